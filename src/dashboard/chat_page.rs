//! The MCP App as one document, as a chat's frame may load nothing.
//!
//! It joins the dashboard's own modules. The linter holds them to the two forms that this reads:
//! `import { names } from "path";` and `export` before a declaration of one name.

use std::collections::HashSet;

use anyhow::Context;
use itertools::Itertools;
use regex::Regex;
use url::Url;

use super::assets::Files;

const STYLES: [&str; 5] = ["css/base.css", "css/parts.css", "css/board.css", "css/task.css", "css/app.css"];

pub fn chat_page() -> anyhow::Result<String> {
    let styles: String = STYLES.into_iter().map(read).try_collect()?;
    let mut linker = Linker {
        import: Regex::new(r#"(?m)^import (\{[^}]*\}) from "([^"]+)";"#)?,
        export: Regex::new(r"(?m)^export ((?:async function|function|const|class) (\w+))")?,
        seen: HashSet::new(),
        script: "const modules = {};\n".to_owned(),
    };
    linker.add(&Url::parse("web:/app/main.js")?)?;
    let (version, script) = (env!("CARGO_PKG_VERSION"), linker.script);
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Task board</title>
<style>{styles}</style></head>
<body><div id="root" data-version="{version}"></div><script type="module">{script}</script></body>
</html>"#
    ))
}

fn read(path: &str) -> anyhow::Result<String> {
    let file = Files::get(path.trim_start_matches('/')).with_context(|| format!("no web file {path}"))?;
    Ok(String::from_utf8(file.data.into_owned())?)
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
