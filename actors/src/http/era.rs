//! Tells apart the three kinds of client that post to one URL.

use std::borrow::Cow;

use actix_web::HttpRequest;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::error::excerpt;
use crate::protocol::{Entry, Message, Request, Revision, RpcError};

pub(super) const SESSION_ID: &str = "mcp-session-id";
pub(super) const VERSION: &str = "mcp-protocol-version";

pub(super) enum Era<'a> {
    /// A request that stands alone: plain JSON-RPC, or the stateless revision.
    Lone(Revision),
    /// A handshake that opens a session.
    Opening(Revision),
    InSession(&'a str),
}

/// A value that is not ASCII counts as empty, which matches nothing.
pub(super) fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default().trim())
}

/// The revision whose form of error suits a request that has not been understood.
pub(super) fn presumed(request: &HttpRequest) -> Revision {
    match (header(request, VERSION), header(request, SESSION_ID)) {
        (None, None) => Revision::Plain,
        (None, Some(_)) => Revision::V2025_03_26,
        (Some(version), _) => Revision::with_handshake(version).unwrap_or(Revision::STATELESS),
    }
}

pub(super) fn classify<'a>(http: &'a HttpRequest, message: &Message) -> Result<Era<'a>, RpcError> {
    let version = header(http, VERSION);
    let claims_stateless = version == Some(Revision::STATELESS.as_str());
    match message.as_request() {
        Some(request) if request.method == "initialize" && !request.params.meta.is_stateless() => {
            return Ok(Era::Opening(request.params.negotiate()));
        }
        Some(request) if request.params.meta.is_stateless() || claims_stateless => {
            // The revision sets no rules for the headers of a notification.
            if request.id.is_some() {
                check_headers(http, request)?;
            }
            return Ok(Era::Lone(Revision::STATELESS));
        }
        _ if claims_stateless => return Ok(Era::Lone(Revision::STATELESS)),
        _ => {}
    }
    match (session_id(http)?, message) {
        (Some(id), _) => Ok(Era::InSession(id)),
        (None, _) if version.is_none() => Ok(Era::Lone(Revision::Plain)),
        (None, Message::Single(Entry::Invalid(_, error))) => Err(error.clone()),
        (None, _) => Err(RpcError::invalid_request("the Mcp-Session-Id header is missing. Send `initialize` first.")),
    }
}

/// The session that a request names, once its version header has been checked. The stateless revision has none.
pub(super) fn session_id(http: &HttpRequest) -> Result<Option<&str>, RpcError> {
    match header(http, VERSION) {
        Some(version) if version == Revision::STATELESS.as_str() => Ok(None),
        Some(version) if Revision::with_handshake(version).is_none() => Err(RpcError::unsupported_version(version)),
        _ => Ok(header(http, SESSION_ID)),
    }
}

/// Proxies route on these headers, so they must say what the body says.
fn check_headers(http: &HttpRequest, request: &Request) -> Result<(), RpcError> {
    let params = &request.params;
    let name = match request.method.as_str() {
        "tools/call" | "prompts/get" => &params.name,
        "resources/read" => &params.uri,
        "tasks/get" | "tasks/cancel" | "tasks/update" => &params.task_id,
        _ => &None,
    };
    let expect = |title: &str, given: Option<&str>, expected: &str| match given {
        Some(given) if given == expected => Ok(()),
        _ => Err(RpcError::header_mismatch(format!("The {title} header must be `{}`.", excerpt(expected)))),
    };
    expect("MCP-Protocol-Version", header(http, VERSION), params.meta.require_fields()?)?;
    expect("Mcp-Method", header(http, "mcp-method"), &request.method)?;
    let given_name = header(http, "mcp-name").and_then(decode_value);
    name.as_ref().map_or(Ok(()), |name| expect("Mcp-Name", given_name.as_deref(), name))
}

fn decode_value(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(value)),
    }
}
