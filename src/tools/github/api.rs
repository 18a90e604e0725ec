//! Requests to GitHub. None is ever repeated: a write whose answer was lost may have been applied.
//!
//! They go through octocrab's raw interface, as its typed one drops the rate limit headers and does not escape paths.

use std::error::Error;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, HeaderValue, LINK};
use http::{Method, Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Limited};
use mcp_actors::ToolError;
use octocrab::Octocrab;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::Result;
use super::refusal::{self, Refusal};
use crate::settings::{Secret, Settings};

const JSON: &str = "application/vnd.github+json";
/// Clients give up on a call after 60 seconds.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// Above the largest tree that GitHub sends.
const JSON_BYTES: usize = 32 << 20;

pub type Body = BoxBody<Bytes, octocrab::Error>;

pub struct GitHub {
    url: String,
    token: Option<Secret>,
    /// Built on first use, as loading the root certificates would slow every start.
    client: OnceCell<Octocrab>,
    /// GitHub may ban a client that goes on asking while it is limited.
    limited_until: Mutex<Option<Instant>>,
}

/// A path under the API's address, with words for what it stands for.
pub struct Route {
    pub path: String,
    /// Such as `branch "main" in octo/shop`.
    pub subject: String,
}

impl Route {
    /// Adds the parameters that are given.
    pub fn query(mut self, parameters: &[(&str, Option<&str>)]) -> Self {
        for (name, value) in parameters.iter().filter_map(|(name, value)| Some((name, (*value)?))) {
            let value: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            self.path += &format!("{}{name}={value}", if self.path.contains('?') { '&' } else { '?' });
        }
        self
    }
}

impl GitHub {
    pub fn new(settings: &Settings) -> Self {
        Self {
            url: settings.github_api_url.clone(),
            token: settings.github_token.clone(),
            client: OnceCell::new(),
            limited_until: Mutex::new(None),
        }
    }

    pub fn require_token(&self) -> Result<()> {
        let advice = "Writing to GitHub needs a token. Set GITHUB_PERSONAL_ACCESS_TOKEN, and restart the server.";
        self.token.as_ref().map(drop).ok_or_else(|| ToolError::forbidden(advice))
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &Route) -> Result<T, Refusal> {
        self.get_as(JSON, route).await
    }

    pub async fn get_as<T: DeserializeOwned>(&self, media_type: &str, route: &Route) -> Result<T, Refusal> {
        self.decode(self.send(Method::GET, route, media_type, None).await?.into_body()).await
    }

    /// One page of a list, and whether another follows.
    pub async fn get_page<T: DeserializeOwned>(&self, route: &Route) -> Result<(Vec<T>, bool), Refusal> {
        let (head, body) = self.send(Method::GET, route, JSON, None).await?.into_parts();
        let mut links = head.headers.get_all(LINK).iter().filter_map(|links| links.to_str().ok());
        let has_more = links.any(|links| links.contains("rel=\"next\""));
        Ok((self.decode(body).await?, has_more))
    }

    /// A blob's bytes, as they arrive.
    pub async fn get_raw(&self, route: &Route) -> Result<Body, Refusal> {
        Ok(self.send(Method::GET, route, "application/vnd.github.raw+json", None).await?.into_body())
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, route: &Route, body: &Value) -> Result<T, Refusal> {
        self.decode(self.send(method, route, JSON, Some(body)).await?.into_body()).await
    }

    async fn send(
        &self,
        method: Method,
        route: &Route,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Response<Body>, Refusal> {
        if let Some(wait) = self.limited_until.lock().and_then(|end| end.checked_duration_since(Instant::now())) {
            return Err(refusal::rate_limited(wait.as_secs() + 1, self.token.is_some()).into());
        }
        let client = self.client.get_or_try_init(|| async { self.connect() }).await?;
        let request = Request::builder().method(method).uri(&route.path).header(ACCEPT, media_type);
        let request = client.build_request(request, body).map_err(ToolError::internal)?;
        let response = client.execute(request).await.map_err(|error| self.no_answer(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        // A proxy's error page is not JSON, and its status says enough.
        let reason = self.without_token(refusal::reason(&self.decode(body).await.unwrap_or_default()));
        let refusal = Refusal::of(&head, reason, &route.subject, self.token.is_some());
        if let Some(seconds) = refusal.error.retry_after_seconds {
            *self.limited_until.lock() = Some(Instant::now() + Duration::from_secs(seconds));
        }
        Err(refusal)
    }

    fn connect(&self) -> Result<Octocrab> {
        let mut builder = Octocrab::builder()
            .set_connect_timeout(Some(CONNECT_TIMEOUT))
            .set_read_timeout(Some(SILENCE_TIMEOUT))
            .set_write_timeout(Some(SILENCE_TIMEOUT));
        if let Some(token) = &self.token {
            // octocrab would panic.
            HeaderValue::from_str(token.expose()).map_err(|_| {
                ToolError::forbidden("GITHUB_PERSONAL_ACCESS_TOKEN has a line break or control character in it.")
            })?;
            builder = builder.personal_token(token.expose());
        }
        builder.base_uri(&self.url).and_then(|builder| builder.build()).map_err(|error| self.no_answer(&error))
    }

    async fn decode<T: DeserializeOwned>(&self, body: Body) -> Result<T, Refusal> {
        let bytes = Limited::new(body, JSON_BYTES).collect().await.map_err(|error| self.no_answer(&*error))?;
        Ok(serde_json::from_slice(&bytes.to_bytes()).map_err(|error| self.no_answer(&error))?)
    }

    pub fn no_answer(&self, mut error: &dyn Error) -> ToolError {
        while let Some(cause) = error.source() {
            error = cause;
        }
        let cause = self.without_token(error.to_string());
        ToolError::unavailable(format!("GitHub gave no usable answer ({cause}). Check the network and GITHUB_API_URL."))
    }

    /// A proxy may echo the request in its refusal.
    fn without_token(&self, text: String) -> String {
        match &self.token {
            Some(token) => text.replace(token.expose(), "<token>"),
            None => text,
        }
    }
}
