//! Resources: data that a client reads by URI.

use serde_json::Value;

use crate::{Arguments, Call, Contents, ToolError};

/// Data at a fixed URI, or at each URI that fits a template. Any caller may read it and subscribe to it.
pub trait Resource: Send + Sync + 'static {
    /// A URI such as `db://stats`, or a template such as `task://{id}`. Fixed URIs are matched first.
    const URI: &'static str;
    /// A short name.
    const NAME: &'static str;
    /// What it holds.
    const DESCRIPTION: &'static str;
    /// The media type of what it holds.
    const MIME_TYPE: &'static str = "application/json";

    /// Reads it. `variables` holds the template's variables as they stand in the URI.
    fn read(&self, variables: Arguments, call: Call) -> impl Future<Output = Result<Contents, ToolError>>;

    /// Values for a template's `variable` that fit what has been typed so far.
    fn complete(
        &self,
        variable: &str,
        typed: &str,
        call: Call,
    ) -> impl Future<Output = Result<Vec<String>, ToolError>> {
        let _ = (variable, typed, call);
        async { Ok(Vec::new()) }
    }

    /// The `_meta` of its listing and of its contents.
    fn meta(&self) -> Option<Value> {
        None
    }
}

/// The variables of `template` in `uri`, if it fits. A variable is not empty and holds no `/`.
pub(crate) fn match_template(mut template: &str, mut uri: &str) -> Option<Arguments> {
    let mut variables = Arguments::new();
    while let Some((literal, rest)) = template.split_once('{') {
        let (name, rest) = rest.split_once('}')?;
        uri = uri.strip_prefix(literal)?;
        let end = match rest.chars().next() {
            Some(next) => uri.find(next)?,
            None => uri.len(),
        };
        let value = &uri[..end];
        if value.is_empty() || value.contains('/') {
            return None;
        }
        variables.insert(name.to_owned(), value.to_owned());
        (template, uri) = (rest, &uri[end..]);
    }
    (template == uri).then_some(variables)
}

#[cfg(test)]
mod tests {
    use super::match_template;

    #[test]
    fn a_template_matches_whole_segments_only() {
        let id = |uri| match_template("a://items/{id}/data", uri).map(|variables| variables["id"].clone());
        assert_eq!(id("a://items/é7/data").as_deref(), Some("é7"));
        for uri in ["a://items//data", "a://items/7", "a://items/7/8/data", "a://items/7/data/more", "b://items/7/data"]
        {
            assert_eq!(id(uri), None, "{uri}");
        }
    }
}
