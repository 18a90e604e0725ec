//! Keeps other sites' pages out: checks `Host` and `Origin`, answers CORS, and sets the protective headers.

use std::net::IpAddr;

use actix_cors::Cors;
use actix_web::HttpRequest;
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::middleware::Next;

use super::{Worker, respond};
use crate::ToolError;
use crate::error::excerpt;

const ANY: &str = "*";
const DEFAULT_HEADERS: [(HeaderName, &str); 3] = [
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Default)]
pub(super) struct Guard {
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    allows_addresses: bool,
}

/// The name and the port of `authority`.
fn split_port(authority: &str) -> (&str, &str) {
    let parts = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    parts.unwrap_or((authority, ""))
}

fn address(name: &str) -> Option<IpAddr> {
    name.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost") || address(name).is_some_and(|address| address.is_loopback())
}

fn lists(list: &[String], given: &str) -> bool {
    list.iter().any(|entry| entry == ANY || entry.eq_ignore_ascii_case(given))
}

impl Guard {
    /// DNS rebinding needs a name, so a server that listens beyond loopback may be called by any bare address.
    pub fn allow_bound_host(&mut self, host: &str) {
        self.allows_addresses = !is_loopback(host);
        self.hosts.push(host.to_owned());
    }

    fn allows_host(&self, host: &str) -> bool {
        let (name, _) = split_port(host);
        is_loopback(name)
            || lists(&self.hosts, name)
            || lists(&self.hosts, host)
            || (self.allows_addresses && address(name).is_some())
    }

    fn allows_origin(&self, origin: &str, host: &str) -> bool {
        let is_own = |authority: &str| {
            let ((name, port), (own_name, own_port)) = (split_port(authority), split_port(host));
            port == own_port && (name.eq_ignore_ascii_case(own_name) || (is_loopback(name) && is_loopback(own_name)))
        };
        origin.strip_prefix("http://").or(origin.strip_prefix("https://")).is_some_and(is_own)
            || lists(&self.origins, origin)
    }

    /// Only allowed origins get this far. Cookies are never shared with them.
    pub fn cors(&self) -> Cors {
        Cors::default()
            .allow_any_origin()
            .allowed_methods(["GET", "POST", "DELETE"])
            .allow_any_header()
            .expose_headers(["mcp-session-id", "www-authenticate", "retry-after", "content-disposition"])
            .max_age(3600)
    }

    /// The reason for the log, and the message for the caller.
    fn objection(&self, request: &HttpRequest) -> Option<(&'static str, String)> {
        let text = |name| request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let host = text(header::HOST);
        if let Some(host) = host.as_deref().filter(|host| !self.allows_host(host)) {
            let message = format!("The host `{}` is not allowed. Add it to MCP_ALLOWED_HOSTS.", excerpt(host));
            return Some(("host_not_allowed", message));
        }
        let origin = text(header::ORIGIN).filter(|origin| !self.allows_origin(origin, &host.unwrap_or_default()))?;
        let message = format!("The origin `{}` is not allowed. Add it to MCP_CORS_ORIGINS.", excerpt(&origin));
        Some(("origin_not_allowed", message))
    }
}

pub(super) async fn check(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let mut response = match Worker::of(request.request()).http.guard.objection(request.request()) {
        None => next.call(request).await?.map_into_boxed_body(),
        Some((reason, message)) => {
            let refusal = respond::turn_away(request.request(), reason, 403, ToolError::forbidden(message));
            request.into_response(refusal)
        }
    };
    for (name, value) in DEFAULT_HEADERS {
        if !response.headers().contains_key(&name) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
    }
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::Guard;

    #[test]
    fn only_loopback_and_listed_hosts_pass() {
        let mut guard = Guard { hosts: vec!["tasks.example".into(), "one.example:81".into()], ..Guard::default() };
        for host in
            ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]", "[::1]:80", "Tasks.Example:9", "one.example:81"]
        {
            assert!(guard.allows_host(host), "{host}");
        }
        for host in ["", "localhost.other.example", "localhost:1@other.example", "one.example:82", "192.0.2.1:80"] {
            assert!(!guard.allows_host(host), "{host}");
        }
        guard.allow_bound_host("0.0.0.0");
        assert!(guard.allows_host("192.0.2.1:80") && !guard.allows_host("other.example"));
    }

    #[test]
    fn only_the_own_and_listed_origins_pass() {
        let guard = Guard { origins: vec!["https://app.example".into()], ..Guard::default() };
        for origin in ["http://127.0.0.1:80", "http://localhost:80", "https://app.example"] {
            assert!(guard.allows_origin(origin, "127.0.0.1:80"), "{origin}");
        }
        for origin in ["null", "", "http://localhost:81", "http://app.example", "https://app.example.other.example"] {
            assert!(!guard.allows_origin(origin, "127.0.0.1:80"), "{origin}");
        }
    }
}
