//! Every way in which the revisions differ.

/// The rules that a message is answered by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    /// JSON-RPC with no handshake, as `curl` sends it.
    Plain,
    V2026_07_28,
}

use Revision::*;

impl Revision {
    /// The published revisions, newest first.
    pub const SUPPORTED: [Self; 5] = [V2026_07_28, V2025_11_25, V2025_06_18, V2025_03_26, V2024_11_05];
    pub const STATELESS: Self = V2026_07_28;

    pub const fn as_str(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 | Plain => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }

    /// The revision of this name, if it opens with `initialize`.
    pub fn with_handshake(name: &str) -> Option<Self> {
        Self::SUPPORTED.into_iter().find(|revision| !revision.is_stateless() && revision.as_str() == name)
    }

    /// The answer to a handshake that asks for `requested`.
    pub fn negotiate(requested: Option<&str>) -> Self {
        requested.and_then(Self::with_handshake).unwrap_or(V2025_11_25)
    }

    /// Each request stands alone and says its own version. Results carry `resultType` and cache hints.
    pub fn is_stateless(self) -> bool {
        self == V2026_07_28
    }

    pub fn has_method(self, method: &str) -> bool {
        match method {
            "initialize" | "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
                !self.is_stateless()
            }
            "subscriptions/listen" | "tasks/get" | "tasks/cancel" | "tasks/update" => self.is_stateless(),
            "server/discover" => self >= Plain,
            _ => true,
        }
    }

    pub fn has_batches(self) -> bool {
        self <= V2025_03_26 || self == Plain
    }

    /// MCP forbids the id `null`, and its clients refuse it even in an error.
    pub fn has_null_ids(self) -> bool {
        self == Plain
    }

    /// Tool annotations, audio and the `completions` capability.
    pub fn has_annotations(self) -> bool {
        self >= V2025_03_26
    }

    /// `outputSchema`, `structuredContent` and `_meta` on tools.
    pub fn has_structured_output(self) -> bool {
        self >= V2025_06_18
    }

    pub fn resource_not_found_code(self) -> i32 {
        if self.is_stateless() { -32602 } else { -32002 }
    }
}
