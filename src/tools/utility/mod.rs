//! The `utility` toolset: files, text, the machine, time and arithmetic. Every reply is plain text.

mod calculate;
mod files;
mod system;
mod text;
mod time;

use std::sync::Arc;

use mcp_actors::{Access, Call, Hints, NoArguments, ServerBuilder, Text, Tool, ToolError};

use super::Context;
use crate::settings::Settings;

type Answer = Result<String, ToolError>;

const READS: Hints = Hints { read_only: Some(true), ..Hints::NONE };
const OVERWRITES: Hints = Hints { destructive: true, idempotent: true, ..Hints::NONE };

/// Makes a tool of each `fn(&Settings, Input) -> Answer`. They may block, so they run off the receiving thread.
macro_rules! tools {
    ($($name:literal: $handler:path, $input:ty, $hints:expr, $description:literal;)+) => {
        pub fn register(builder: ServerBuilder, context: &Context) -> ServerBuilder {
            builder$(.tool({
                struct Utility(Arc<Settings>);

                impl Tool for Utility {
                    type Input = $input;
                    type Output = Text;
                    const NAME: &str = $name;
                    const DESCRIPTION: &str = $description;
                    const ACCESS: Access = Access::Admin;
                    const HINTS: Hints = $hints;

                    async fn call(&self, input: $input, _: Call) -> Result<Text, ToolError> {
                        let settings = self.0.clone();
                        mcp_actors::blocking(move || $handler(&settings, input)).await?.map(Text)
                    }
                }

                Utility(context.settings.clone())
            }))+
        }
    };
}

tools! {
    "read_file": files::read, files::Location, READS,
        "Read a text file of up to 10 MiB beneath the file root.";
    "write_file": files::write, files::NewContent, OVERWRITES,
        "Create or replace a text file of up to 10 MiB beneath the file root, with any missing folders.";
    "list_dir": files::list, files::Folder, READS,
        "List a folder beneath the file root, by name, with sizes.";
    "file_info": files::describe, files::Location, READS,
        "Give the kind, size, modification time and permissions of a file or folder beneath the file root.";
    "word_count": text::count, text::Plain, READS,
        "Count the characters, words and lines of a text.";
    "base64_encode": text::to_base64, text::Plain, READS,
        "Encode a text's UTF-8 bytes as standard Base64.";
    "base64_decode": text::from_base64, text::Encoded, READS,
        "Decode standard Base64 that holds UTF-8 text.";
    "url_encode": text::to_form, text::Plain, READS,
        "Encode a text for a query string or form: a space becomes +.";
    "url_decode": text::from_form, text::Plain, READS,
        "Decode a text from a query string or form: + becomes a space.";
    "system_info": system::describe, NoArguments, READS,
        "Give the server's operating system, CPU count and memory.";
    "env_var": system::variable, system::Variable, READS,
        "Read one of the environment variables that the operator has listed in MCP_ENV_ALLOWLIST.";
    "uuid": system::random_uuid, NoArguments, READS,
        "Make a random (version 4) UUID.";
    "list_timezones": time::zones, time::Filter, READS,
        "List IANA time zone names.";
    "current_time": time::now, time::Zone, READS,
        "Give the date and time in a time zone.";
    "calculate": calculate::calculate, calculate::Expression, READS,
        "Work out arithmetic with + - * / and parentheses, to 15 significant digits.";
}
