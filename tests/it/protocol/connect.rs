//! `connect` writes an entry that works, and leaves the rest of a config alone.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{App, BINARY, Stdio, Tools};

const CONFIG_DIR: &str = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };

fn parsed(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    if path.extension().unwrap() == "toml" {
        toml::from_str(&text).unwrap()
    } else {
        serde_json::from_str(&text).unwrap()
    }
}

/// Starts the server as a client would: elsewhere, and with none of the shell's variables.
async fn start_as_client(app: &App, entry: &Value) -> Stdio {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = app.program(text(&entry["command"]));
    command.env_clear().current_dir("/").args(entry["args"].as_array().unwrap().iter().map(text));
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
    let server = Stdio::start(app.clone(), command);
    server.initialize("2025-11-25").await;
    server
}

#[tokio::test]
async fn each_client_gets_an_entry_that_reaches_the_same_tasks() {
    let app = App::new().await.with_env("MCP_PROJECT", "shed");
    app.cli(["add", "Seen by all"]).await.ok();
    for (client, file, section) in [
        ("claude-code", app.dir().join(".mcp.json"), "mcpServers"),
        ("claude-desktop", app.home().join(CONFIG_DIR).join("Claude/claude_desktop_config.json"), "mcpServers"),
        ("cursor", app.dir().join(".cursor/mcp.json"), "mcpServers"),
        ("vscode", app.dir().join(".vscode/mcp.json"), "servers"),
        ("codex", app.dir().join(".codex/config.toml"), "mcp_servers"),
        ("gemini", app.dir().join(".gemini/settings.json"), "mcpServers"),
        ("antigravity", app.home().join(".gemini/config/mcp_config.json"), "mcpServers"),
    ] {
        assert!(app.cli(["connect", client, "--print"]).await.ok().contains(BINARY) && !file.exists(), "{client}");
        assert!(app.cli(["connect", client]).await.ok().starts_with("Added"));
        assert!(app.cli(["connect", client]).await.ok().contains("already has"), "{client}");
        let server = start_as_client(&app, &parsed(&file)[section]["tasks"]).await;
        assert_eq!(server.call("mcp-tasks-summary", json!({})).await["totalCount"], 1, "{client}");
    }
}

#[tokio::test]
async fn a_password_stays_out_of_the_config_and_the_output() {
    let password = "a$HOME\"b\\c #d'e";
    let app = App::private().with_env("DB_HOST", "127.0.0.1").with_env("DB_PASSWORD", password);
    for arguments in [&["connect", "claude-code", "--print"][..], &["connect", "claude-code"]] {
        let output = app.cli(arguments).await;
        let said = output.stdout + &output.stderr;
        assert!(said.contains("DB_PASSWORD") && !said.contains("a$HOME"), "{said}");
    }
    let entry = &parsed(&app.dir().join(".mcp.json"))["mcpServers"]["tasks"];
    assert!(!entry.to_string().contains("a$HOME"));
    let file = entry["args"][1].as_str().unwrap();
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        dotenvy::from_path_iter(file).unwrap().flatten().any(|pair| pair == ("DB_PASSWORD".into(), password.into()))
    );
}

#[tokio::test]
async fn comments_layout_mode_and_links_are_kept() {
    let app = App::private();
    let json = "\u{feff}{\r\n\t// Mine\r\n\t\"servers\": {\r\n\t\t\"tasks\": {\r\n\t\t\t\"command\": \"/old/mcp-task-server\",\r\n\
                \t\t\t\"env\": { \"MCP_LOG\": \"debug\" }, /* kept */\r\n\t\t},\r\n\t\t\"other\": { \"n\": 1.50 },\r\n\t},\r\n}\r\n";
    let real = app.write("dotfiles/mcp.json", json);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(app.dir().join(".vscode")).unwrap();
    symlink(&real, app.dir().join(".vscode/mcp.json")).unwrap();
    app.cli(["connect", "vscode"]).await.ok();
    let text = fs::read_to_string(&real).unwrap();
    for kept in
        ["\u{feff}{\r\n\t// Mine\r\n", "/* kept */", "\"MCP_LOG\": \"debug\"", "\"other\": { \"n\": 1.50 },", BINARY]
    {
        assert!(text.contains(kept), "{kept} is not in {text}");
    }
    assert!(!text.contains("/old/") && !text.replace("\r\n", "").contains('\n'), "{text}");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);

    let toml = "# Mine\nmodel = 'x'  # chosen\n\n[mcp_servers.other]\ncommand = \"other\"\n";
    let file = app.write(".codex/config.toml", toml);
    app.cli(["connect", "codex"]).await.ok();
    assert!(fs::read_to_string(&file).unwrap().starts_with(toml));
    assert_eq!(parsed(&file)["mcp_servers"]["tasks"]["command"], BINARY);
}

#[tokio::test]
async fn a_config_that_is_broken_or_has_another_server_by_that_name_is_left_as_it_is() {
    let app = App::private();
    for (client, name, text, reason) in [
        ("codex", ".codex/config.toml", "a = 1\ntoken = \"secret", "line 2"),
        ("cursor", ".cursor/mcp.json", "{\"a\": 1\n\"b\": 2}", "cannot parse"),
        ("cursor", ".cursor/mcp.json", "[]", "object"),
        ("cursor", ".cursor/mcp.json", r#"{"mcpServers": []}"#, "object"),
        (
            "cursor",
            ".cursor/mcp.json",
            r#"{"mcpServers": {"tasks": {"command": "other", "env": {"A": "1"}}}}"#,
            "--force",
        ),
    ] {
        let file = app.write(name, text);
        let message = app.cli(["connect", client]).await.failure();
        assert!(message.contains(reason) && message.contains(name) && !message.contains("secret"), "{message}");
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
    app.cli(["connect", "cursor", "--force"]).await.ok();
    let entry = &parsed(&app.dir().join(".cursor/mcp.json"))["mcpServers"]["tasks"];
    assert_eq!((&entry["command"], entry["env"].get("A")), (&json!(BINARY), None));
}

#[tokio::test]
async fn a_remote_entry_replaces_a_local_one_and_a_global_one_follows_the_folder() {
    let app = App::private();
    app.cli(["connect", "claude-code", "--global"]).await.ok();
    let entry = || parsed(&app.home().join(".claude.json"))["mcpServers"]["tasks"].take();
    assert_eq!((&entry()["command"], entry()["env"].get("MCP_PROJECT")), (&json!(BINARY), None));

    app.cli(["connect", "claude-code", "--global", "--url", "https://tasks.example"]).await.ok();
    let headers = json!({"Authorization": "Bearer ${MCP_API_KEY}"});
    assert_eq!(entry(), json!({"type": "http", "url": "https://tasks.example/mcp", "headers": headers}));
    let message = app.cli(["connect", "claude-desktop", "--url", "https://tasks.example"]).await.failure();
    assert!(message.contains("Connectors"), "{message}");
}
