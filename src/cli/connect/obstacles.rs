//! What will make a host ignore an entry, or deny its calls, when nobody is there to be asked.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::target::{CLAUDE_OWN_SETTINGS, CLAUDE_SHARED_SETTINGS, Target, claude_user_settings, url_of};
use super::{Client, Config, hooks};
use crate::agent::git;

/// The loop stops without any one of these.
const LOOP_TOOLS: [&str; 4] = ["mcp-tasks", "mcp-tasks-claim", "mcp-tasks-update", "mcp-tasks-finish"];

pub struct Obstacle {
    /// Follows the host's name.
    pub found: String,
    pub fix: String,
}

pub fn find(target: &Target, entry: &Value) -> Vec<Obstacle> {
    let has_hooks = |file: &PathBuf| Config::read(file).is_ok_and(|config| !hooks::find(target, &config).is_empty());
    let hooks_file = hooks::files(target).into_iter().find(has_hooks);
    let mut review = Review { target, entry, hooks_file, obstacles: Vec::new() };
    match target.client {
        Client::ClaudeCode => review.claude(),
        Client::Codex => review.codex(),
        Client::Gemini => review.gemini(),
        _ => {}
    }
    review.obstacles
}

struct Review<'a> {
    target: &'a Target,
    entry: &'a Value,
    hooks_file: Option<PathBuf>,
    obstacles: Vec<Obstacle>,
}

/// A host ignores a file that it cannot parse, or reports it itself.
fn read(file: &Path) -> Value {
    Config::read(file).map(|config| config.get::<&str>(&[])).unwrap_or_default()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn lists(list: &Value, item: &str) -> bool {
    texts(list).any(|listed| listed == item)
}

/// Whether a rule names the tool, or a start of its name that ends in `*`.
fn covers(rule: &str, tool: &str) -> bool {
    rule.strip_suffix('*').map_or(rule == tool, |start| tool.starts_with(start))
}

impl Review<'_> {
    fn add(&mut self, applies: bool, found: impl Into<String>, fix: impl Into<String>) {
        if applies {
            self.obstacles.push(Obstacle { found: found.into(), fix: fix.into() });
        }
    }

    fn require_approval(&mut self, is_approved: impl Fn(&str) -> bool) {
        if let Some(tool) = LOOP_TOOLS.iter().find(|tool| !is_approved(tool)) {
            let url = url_of(self.entry).map(|url| format!(" --url {url}")).unwrap_or_default();
            let fix = format!("Run `{}{url}`, which approves the tasks toolset.", self.target.command());
            self.add(true, format!("will deny {tool} when it runs unattended"), fix);
        }
    }

    fn require_offer(&mut self, only: &str, except: &str) {
        let entry = self.entry;
        let is_hidden =
            |tool: &&&str| lists(&entry[except], tool) || (entry[only].is_array() && !lists(&entry[only], tool));
        if let Some(tool) = LOOP_TOOLS.iter().find(is_hidden) {
            self.add(true, format!("will hide {tool}"), format!("Change the entry's `{only}` or `{except}`."));
        }
    }

    fn claude(&mut self) {
        const TRUST: &str = "Start `claude` here once, and trust the folder.";
        let Target { root, name, .. } = self.target;
        let project = read(&self.target.user_file)["projects"][self.target.main_root()].clone();
        let is_trusted = project["hasTrustDialogAccepted"] == true;
        let is_tracked = git::is_tracked(root, CLAUDE_OWN_SETTINGS);
        let user = claude_user_settings().map(|file| read(&file)).unwrap_or_default();
        let own = [root, Path::new(&self.target.main_root())].map(|root| read(&root.join(CLAUDE_OWN_SETTINGS)));
        let shared = read(&root.join(CLAUDE_SHARED_SETTINGS));
        let all = [&user, &own[0], &own[1], &shared];

        let server = format!("mcp__{}", self.target.plain_name());
        let rules = |settings: &Value, kind: &str, tool: &str| {
            texts(&settings["permissions"][kind])
                .any(|rule| rule == server || covers(rule, &format!("{server}__{tool}")))
        };
        let counted = if is_trusted { &all[..] } else { &all[..3] };
        self.require_approval(|tool| counted.iter().any(|settings| rules(settings, "allow", tool)));
        let needs_own = !LOOP_TOOLS.iter().all(|tool| rules(&user, "allow", tool));
        let found = format!("will ignore its approvals, as git tracks {CLAUDE_OWN_SETTINGS}");
        self.add(needs_own && is_tracked && !is_trusted, found, TRUST);
        for kind in ["deny", "ask"] {
            let is_ruled = LOOP_TOOLS.iter().any(|tool| all.iter().any(|settings| rules(settings, kind, tool)));
            let found = format!("has a rule in `permissions.{kind}` against the loop's tools");
            self.add(is_ruled, found, "Remove it in Claude Code, under /permissions.");
        }
        let is_off = lists(&project["disabledMcpServers"], name)
            || all.into_iter().chain([&project]).any(|settings| lists(&settings["disabledMcpjsonServers"], name));
        self.add(
            is_off,
            "has this server switched off",
            "Take it out of `disabledMcpjsonServers`, or enable it under /mcp.",
        );
        let needs_trust = self.entry.get("headersHelper").is_some() && !self.target.is_global;
        self.add(
            needs_trust && !is_trusted,
            "cannot tell the server which agent it is until the folder is trusted",
            TRUST,
        );
        let skips_hooks = self.hooks_file.is_some() && all.iter().any(|settings| settings["disableAllHooks"] == true);
        self.add(skips_hooks, "will skip the hooks", "Remove `disableAllHooks` from its settings.");
    }

    fn codex(&mut self) {
        let (entry, user) = (self.entry, read(&self.target.user_file));
        let roots = [self.target.root.display().to_string(), self.target.main_root()];
        let level = roots.iter().find_map(|root| user["projects"][root]["trust_level"].as_str());
        self.add(
            !self.target.is_global && level != Some("trusted"),
            "will ignore the entry until the project is trusted",
            "Start `codex` here once and trust it, or pass `--trust` to `codex exec`.",
        );
        self.add(entry["enabled"] == false, "has this server switched off", "Remove `enabled = false` from the entry.");
        self.require_offer("enabled_tools", "disabled_tools");
        self.require_approval(|tool| {
            entry["tools"][tool].get("approval_mode").unwrap_or(&entry["default_tools_approval_mode"]) == "approve"
        });
        let is_reviewed = |file: &PathBuf| {
            let mut states = user["hooks"]["state"].as_object().into_iter().flatten();
            states
                .any(|(hook, state)| hook.starts_with(&*file.to_string_lossy()) && state.get("trusted_hash").is_some())
        };
        self.add(
            self.hooks_file.as_ref().is_some_and(|file| !is_reviewed(file)),
            "will skip the hooks until they are reviewed",
            "Start `codex` here, and trust them under /hooks.",
        );
    }

    fn gemini(&mut self) {
        let Target { root, name, user_file, .. } = self.target;
        let (entry, user) = (self.entry, read(user_file));
        let workspace = self.target.client.project_file().map(|file| read(&root.join(file))).unwrap_or_default();
        let setting = |path: &str| workspace.pointer(path).or(user.pointer(path)).cloned().unwrap_or_default();

        let moved = std::env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
        let folders = read(&moved.unwrap_or_else(|| user_file.with_file_name("trustedFolders.json")));
        let verdicts = folders.as_object().into_iter().flatten().filter_map(|(folder, rule)| {
            let folder = if rule == "TRUST_PARENT" { Path::new(folder).parent()? } else { Path::new(folder) };
            root.starts_with(folder).then_some((folder, rule))
        });
        let is_trusted = verdicts.max_by_key(|(folder, _)| *folder).is_some_and(|(_, rule)| rule != "DO_NOT_TRUST")
            || user["security"]["folderTrust"]["enabled"] == false
            || std::env::var("GEMINI_CLI_TRUST_WORKSPACE").is_ok_and(|value| value == "true");
        self.add(
            !is_trusted,
            "will start no server until the folder is trusted",
            "Start `gemini` here once and trust it, or set GEMINI_CLI_TRUST_WORKSPACE=true.",
        );
        let allowed = setting("/mcp/allowed");
        let is_off = [&user, &workspace].iter().any(|settings| lists(&settings["mcp"]["excluded"], name))
            || (texts(&allowed).next().is_some() && !lists(&allowed, name))
            || read(&user_file.with_file_name("mcp-server-enablement.json"))[name]["enabled"] == false;
        let fix =
            format!("Check `mcp.allowed` and `mcp.excluded` in its settings, and run `gemini mcp enable {name}`.");
        self.add(is_off, "has this server switched off", fix);
        self.require_offer("includeTools", "excludeTools");
        let (rules, server) = (setting("/tools/allowed"), self.target.plain_name());
        self.require_approval(|tool| {
            entry["trust"] == true || texts(&rules).any(|rule| covers(rule, &format!("mcp_{server}_{tool}")))
        });
        let skips_hooks = self.hooks_file.is_some() && setting("/hooksConfig/enabled") == false;
        self.add(skips_hooks, "will skip the hooks", "Remove `hooksConfig.enabled` from its settings.");
    }
}
