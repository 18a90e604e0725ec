//! The web files, which are part of the binary, and how they are joined.
//!
//! A chat's frame may load nothing, and the page starts sooner on two requests than on fifty. So modules are joined
//! into one script. They may not import in a circle, and the linter holds them to the two forms that this reads:
//! `import { names } from "path";` and `export` before a declaration of one name.

use std::collections::HashSet;

use anyhow::Context;
use include_dir::{Dir, File, include_dir};
use itertools::Itertools;
use regex::Regex;
use url::Url;

const SHARED_STYLES: [&str; 4] = ["base", "parts", "board", "task"];

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/dashboard/web");

pub fn read(path: &str) -> anyhow::Result<String> {
    let text = FILES.get_file(path.trim_start_matches('/')).and_then(File::contents_utf8);
    Ok(text.with_context(|| format!("no web file {path}"))?.to_owned())
}

/// The shared style sheets, then those named.
pub fn styles(own: &[&str]) -> anyhow::Result<String> {
    SHARED_STYLES.iter().chain(own).map(|name| read(&format!("css/{name}.css"))).try_collect()
}

/// The module `entry`, after all that it needs.
pub fn script(entry: &str) -> anyhow::Result<String> {
    let mut linker = Linker {
        import: Regex::new(r#"(?m)^import (\{[^}]*\}) from "([^"]+)";"#)?,
        export: Regex::new(r"(?m)^export ((?:async function|function|const|class) ([A-Za-z0-9_]+))")?,
        seen: HashSet::new(),
        script: "const modules = {};\n".to_owned(),
    };
    linker.add(&Url::parse("web:/")?.join(entry)?)?;
    Ok(linker.script)
}

/// The MCP App, as one document.
pub fn chat_page() -> anyhow::Result<String> {
    let (styles, script, version) = (styles(&["app"])?, script("app/main.js")?, env!("CARGO_PKG_VERSION"));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Task board</title>
<style>{styles}</style></head>
<body><div id="root" data-version="{version}"></div><script type="module">{script}</script></body>
</html>"#
    ))
}

struct Linker {
    import: Regex,
    export: Regex,
    seen: HashSet<Url>,
    script: String,
}

impl Linker {
    /// Appends a module after those that it imports, in a scope of its own.
    fn add(&mut self, module: &Url) -> anyhow::Result<()> {
        if !self.seen.insert(module.clone()) {
            return Ok(());
        }
        let source = read(module.path())?;
        let mut body = String::new();
        for import in self.import.clone().captures_iter(&source) {
            let other = module.join(&import[2])?;
            self.add(&other)?;
            body += &format!("const {} = modules[\"{other}\"];\n", &import[1]);
        }
        body += &self.export.replace_all(&self.import.replace_all(&source, ""), "$1");
        let names = self.export.captures_iter(&source).map(|export| export[2].to_owned()).join(", ");
        self.script += &format!("modules[\"{module}\"] = (() => {{\n{body}\nreturn {{ {names} }};\n}})();\n");
        Ok(())
    }
}
