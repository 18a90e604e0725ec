//! Who an agent on this machine is: a host program, such as Claude Code, at work in a worktree.

pub mod git;
mod host;
mod registry;
mod worktree;

use std::sync::LazyLock;

pub use self::host::Host;
pub use self::registry::{Identity, Registration, Registry};
pub use self::worktree::Worktree;

/// The default name of whoever types a command.
pub static USER_AT_HOST: LazyLock<String> = LazyLock::new(|| {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}@{}", user.map_or_else(|| nix::unistd::getuid().to_string(), |user| user.name), host.display())
});

/// HTTP headers with which a client says what a stdio server finds out for itself. Values are percent-encoded.
pub mod headers {
    pub const AGENT: &str = "X-Mcp-Agent";
    pub const PROJECT: &str = "X-Mcp-Project";
    pub const WORKTREE: &str = "X-Mcp-Worktree";
    pub const BRANCH: &str = "X-Mcp-Branch";

    pub fn encode(value: &str) -> String {
        // Hosts expand `$NAME` in their configs.
        const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%').add(b'$');
        percent_encoding::utf8_percent_encode(value, ESCAPED).to_string()
    }
}
