//! Prompts: messages that a person picks from a menu.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Call, Content, ToolError};

/// The arguments of a prompt, or the variables of a resource's URI, by name.
pub type Arguments = BTreeMap<String, String>;

/// A message template. Any caller may use it.
pub trait Prompt: Send + Sync + 'static {
    /// The name in the menu.
    const NAME: &'static str;
    /// What it is for.
    const DESCRIPTION: &'static str;
    /// What the person is asked for.
    const ARGUMENTS: &'static [PromptArgument] = &[];

    /// Fills in the template. Every required argument is present, and no argument is empty.
    fn get(&self, arguments: Arguments, call: Call) -> impl Future<Output = Result<Vec<PromptMessage>, ToolError>>;

    /// The description that goes with the filled-in prompt.
    fn describe(&self, arguments: &Arguments) -> String {
        let _ = arguments;
        Self::DESCRIPTION.to_owned()
    }

    /// Values for `argument` that fit what has been typed so far.
    fn complete(
        &self,
        argument: &str,
        typed: &str,
        call: Call,
    ) -> impl Future<Output = Result<Vec<String>, ToolError>> {
        let _ = (argument, typed, call);
        async { Ok(Vec::new()) }
    }
}

/// One argument of a prompt.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PromptArgument {
    /// Its name.
    pub name: &'static str,
    /// What to give.
    pub description: &'static str,
    /// Whether it must be given.
    pub required: bool,
}

/// One message of a filled-in prompt.
#[derive(Clone, Debug, Serialize)]
pub struct PromptMessage {
    role: &'static str,
    content: Content,
}

impl PromptMessage {
    /// A message from the user.
    pub fn user(content: Content) -> Self {
        Self { role: "user", content }
    }

    /// A message from the assistant.
    pub fn assistant(content: Content) -> Self {
        Self { role: "assistant", content }
    }

    /// Text from the user.
    pub fn text(text: impl Into<String>) -> Self {
        Self::user(Content::text(text))
    }
}
