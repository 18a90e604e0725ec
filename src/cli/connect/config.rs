//! Edits a client's config file, keeping its comments, layout and everything that is not ours.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Config {
    pub path: PathBuf,
    original: String,
    document: Document,
}

enum Document {
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl Config {
    /// A file that does not exist is an empty one.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::parse(path, String::new()),
            text => Self::parse(path, text.with_context(|| format!("cannot read {}", path.display()))?),
        }
    }

    pub fn parse(path: &Path, original: String) -> anyhow::Result<Self> {
        let text = original.trim_start_matches(BYTE_ORDER_MARK);
        let document = if path.extension().is_some_and(|extension| extension == "toml") {
            // The parser's own message quotes the line, which may hold a secret.
            text.parse().map(Document::Toml).map_err(|error| {
                let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
                format!("{} on line {}", error.message().trim(), before.matches('\n').count() + 1)
            })
        } else {
            let options = ParseOptions {
                allow_loose_object_property_names: false,
                allow_missing_commas: false,
                allow_single_quoted_strings: false,
                ..ParseOptions::default()
            };
            CstRootNode::parse(text, &options).map(Document::Json).map_err(|error| error.to_string())
        };
        let document = document.map_err(|reason| anyhow::anyhow!("cannot parse {}: {reason}", path.display()))?;
        Ok(Self { path: path.to_owned(), original, document })
    }

    /// The servers listed under `section`, by name.
    pub fn servers(&self, section: &str) -> Map<String, Value> {
        let mut whole = match &self.document {
            Document::Json(root) => root.to_serde_value(),
            Document::Toml(document) => toml::from_str(&document.to_string()).ok(),
        };
        whole.as_mut().and_then(|whole| whole.get_mut(section)?.as_object_mut()).map(std::mem::take).unwrap_or_default()
    }

    /// Applies `patch` as a JSON merge patch: objects merge, `null` removes, and anything else replaces.
    pub fn apply(&mut self, patch: &Value) -> anyhow::Result<()> {
        match &mut self.document {
            Document::Json(root) => root.object_value_or_create().and_then(|root| patch_json(&root, patch)),
            Document::Toml(document) => patch_toml(document.as_table_mut(), patch),
        }
        .with_context(|| format!("{} does not list its servers as an object by name", self.path.display()))
    }

    pub fn text(&self) -> String {
        let text = match &self.document {
            Document::Json(root) => root.to_string(),
            Document::Toml(document) if self.original.contains("\r\n") => {
                document.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Document::Toml(document) => document.to_string(),
        };
        let mark = if self.original.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        format!("{mark}{text}")
    }

    /// Returns whether anything changed.
    pub fn save(&self) -> anyhow::Result<bool> {
        let text = self.text();
        if text == self.original {
            return Ok(false);
        }
        replace_file(&self.path, &text).with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(true)
    }
}

/// The file changes whole or not at all, and keeps its mode; a new one is its owner's alone. A symlink stays one.
pub fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(existing) = fs::metadata(&path) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// `None` if something that should be an object is not.
fn patch_json(object: &CstObject, patch: &Value) -> Option<()> {
    for (key, value) in patch.as_object()? {
        match (value, object.get(key)) {
            (Value::Null, existing) => existing.into_iter().for_each(|property| property.remove()),
            (Value::Object(_), _) => patch_json(&object.object_value_or_create(key)?, value)?,
            (_, Some(existing)) if existing.to_serde_value().as_ref() == Some(value) => {}
            (_, Some(existing)) => existing.set_value(json_leaf(value)),
            (_, None) => _ = object.append(key, json_leaf(value)),
        }
    }
    Some(())
}

/// An entry holds only text and lists of text.
fn json_leaf(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_leaf).collect()),
        text => text.as_str().unwrap_or_default().into(),
    }
}

fn patch_toml(table: &mut dyn TableLike, patch: &Value) -> Option<()> {
    for (key, value) in patch.as_object()? {
        let mut leaf: toml_edit::Value = match value {
            Value::Null => {
                table.remove(key);
                continue;
            }
            Value::Object(_) => {
                if !table.contains_key(key) {
                    let mut inner = Table::new();
                    inner.set_implicit(true);
                    table.insert(key, Item::Table(inner));
                }
                patch_toml(table.get_mut(key)?.as_table_like_mut()?, value)?;
                continue;
            }
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            text => text.as_str()?.into(),
        };
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(existing) => {
                *leaf.decor_mut() = existing.decor().clone();
                *existing = leaf;
            }
            None => _ = table.insert(key, Item::Value(leaf)),
        }
    }
    Some(())
}
