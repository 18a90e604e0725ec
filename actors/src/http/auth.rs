//! Finds out who is behind a request.

use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, HttpResponse};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Worker, respond};
use crate::{Access, Client, ErrorCode, Principal, ToolError, Transport};

/// Decides who may use the server.
pub trait Authenticator: Send + Sync + 'static {
    /// Names the caller. It runs for every request, so it should answer from memory.
    ///
    /// To end a caller's open streams, fire [`Principal::revoked`].
    fn authenticate(&self, request: &HttpRequest) -> impl Future<Output = Result<Arc<Principal>, Refusal>>;

    /// The `WWW-Authenticate` header that goes with a refusal.
    fn challenge(&self, refusal: &Refusal) -> String {
        let _ = refusal;
        "Bearer".to_owned()
    }

    /// For a caller who could get more access by asking for it, as with OAuth scopes: a call of a tool that needs
    /// more is then answered with 403 and this `WWW-Authenticate` header, in place of a `FORBIDDEN` result.
    fn scope_challenge(&self, principal: &Principal, needed: Access) -> Option<String> {
        let _ = (principal, needed);
        None
    }
}

/// Why a request is not let in.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// It has no credentials: 401.
    Missing,
    /// They are wrong, expired or revoked: 401.
    Invalid,
    /// They cannot be read, for this reason: 400.
    Malformed(String),
    /// Anything else, with the status of the error's code.
    Failed(ToolError),
}

/// The key in `X-API-Key` or `Authorization: Bearer`.
pub fn presented_key(request: &HttpRequest) -> Result<&str, Refusal> {
    let text = |name: &str| {
        let value = request.headers().get(name).map(|value| value.to_str().map(str::trim));
        value.transpose().map_err(|_| Refusal::Malformed(format!("The {name} header is not ASCII text.")))
    };
    if let Some(key) = text("x-api-key")?.filter(|key| !key.is_empty()) {
        return Ok(key);
    }
    match text(AUTHORIZATION.as_str())?.and_then(|value| value.split_once(' ')) {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => Ok(key.trim_start()),
        _ => Err(Refusal::Missing),
    }
}

/// Lets in whoever presents one key, with admin access.
pub struct ApiKey {
    /// Comparing digests does not give away the key's length.
    digest: Vec<u8>,
    principal: Arc<Principal>,
}

impl ApiKey {
    /// Accepts `key`.
    pub fn new(key: impl AsRef<str>) -> Self {
        let principal = Arc::new(Principal::new("admin", "admin", Access::Admin));
        Self { digest: Sha256::digest(key.as_ref()).to_vec(), principal }
    }
}

impl Authenticator for ApiKey {
    async fn authenticate(&self, request: &HttpRequest) -> Result<Arc<Principal>, Refusal> {
        let matches: bool = self.digest.ct_eq(&Sha256::digest(presented_key(request)?)[..]).into();
        matches.then(|| self.principal.clone()).ok_or(Refusal::Invalid)
    }
}

/// Lets everyone in, with admin access. Use it on loopback only.
pub struct NoAuth;

impl Authenticator for NoAuth {
    async fn authenticate(&self, _: &HttpRequest) -> Result<Arc<Principal>, Refusal> {
        Ok(Arc::new(Principal::new("anonymous", "anonymous", Access::Admin)))
    }
}

pub(super) trait AnyAuthenticator: Send + Sync {
    fn identify<'a>(&'a self, request: &'a HttpRequest) -> LocalBoxFuture<'a, Result<Arc<Principal>, Refusal>>;
    fn challenge_for(&self, refusal: &Refusal) -> String;
    fn scope_challenge_for(&self, principal: &Principal, needed: Access) -> Option<String>;
}

impl<A: Authenticator> AnyAuthenticator for A {
    fn identify<'a>(&'a self, request: &'a HttpRequest) -> LocalBoxFuture<'a, Result<Arc<Principal>, Refusal>> {
        self.authenticate(request).boxed_local()
    }

    fn challenge_for(&self, refusal: &Refusal) -> String {
        self.challenge(refusal)
    }

    fn scope_challenge_for(&self, principal: &Principal, needed: Access) -> Option<String> {
        self.scope_challenge(principal, needed)
    }
}

/// The caller, as an extractor for [`Http::routes`](super::Http::routes).
#[derive(Clone, Debug)]
pub struct Authenticated(pub Arc<Principal>);

impl Authenticated {
    fn of(request: &HttpRequest) -> Result<Self, ToolError> {
        request.extensions().get().cloned().ok_or_else(|| ToolError::internal("an open route asked for its caller"))
    }
}

impl FromRequest for Authenticated {
    type Error = ToolError;
    type Future = Ready<Result<Self, ToolError>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

impl FromRequest for Client {
    type Error = ToolError;
    type Future = Ready<Result<Self, ToolError>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let route = Worker::of(request).route.clone();
        ready(Authenticated::of(request).map(|Authenticated(caller)| Client::new(route, caller, Transport::Http)))
    }
}

pub(super) async fn authenticate(request: ServiceRequest, next: Next<BoxBody>) -> actix_web::Result<ServiceResponse> {
    let identified = Worker::of(request.request()).http.authenticator.identify(request.request()).await;
    let response = match identified {
        Ok(principal) => {
            request.extensions_mut().insert(Authenticated(principal));
            return next.call(request).await;
        }
        // A client that probes for OAuth metadata must learn that there is none.
        Err(_) if request.match_pattern().is_none() => respond::no_such_path().await,
        Err(refusal) => refuse(request.request(), &refusal),
    };
    Ok(request.into_response(response))
}

fn refuse(request: &HttpRequest, refusal: &Refusal) -> HttpResponse {
    let unknown = |message: &str| ToolError::forbidden(message);
    let (reason, status, error) = match refusal {
        Refusal::Missing => {
            ("missing_key", 401, unknown("Missing API key. Send it as `X-API-Key` or `Authorization: Bearer`."))
        }
        Refusal::Invalid => ("invalid_key", 401, unknown("Invalid API key. It is wrong, expired or revoked.")),
        Refusal::Malformed(reason) => ("malformed_key", 400, ToolError::validation(reason)),
        Refusal::Failed(error) => ("key_not_accepted", error.code.http_status(), error.clone()),
    };
    let is_about_credentials = matches!(error.code, ErrorCode::Forbidden | ErrorCode::Validation);
    let challenge = is_about_credentials.then(|| Worker::of(request).http.authenticator.challenge_for(refusal));
    with_challenge(respond::turn_away(request, reason, status, error), challenge)
}

/// The answer to a call that needs a scope which the caller could ask for.
pub(super) fn demand_scope(request: &HttpRequest, principal: &Principal, tool: &str) -> Option<HttpResponse> {
    let http = &Worker::of(request).http;
    let needed = http.server.0.registry.tool_named(tool)?.access;
    let error = principal.require(needed, tool).err()?;
    let challenge = http.authenticator.scope_challenge_for(principal, needed)?;
    Some(with_challenge(respond::turn_away(request, "insufficient_scope", 403, error), Some(challenge)))
}

fn with_challenge(mut response: HttpResponse, challenge: Option<String>) -> HttpResponse {
    if let Some(challenge) = challenge.and_then(|challenge| HeaderValue::try_from(challenge).ok()) {
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}
