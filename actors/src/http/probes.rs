//! Health, readiness, status and metrics.

use actix_web::{HttpRequest, HttpResponse};
use serde_json::json;

use super::{Authenticated, Worker};
use crate::ToolError;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn health(request: HttpRequest) -> HttpResponse {
    let server = &Worker::of(&request).http.server;
    HttpResponse::Ok()
        .json(json!({ "status": "UP", "transport": "http", "server": server.name(), "version": server.version() }))
}

/// It needs no key, so it gives no reason.
pub(super) async fn ready(request: HttpRequest) -> HttpResponse {
    let http = &Worker::of(&request).http;
    if !http.server.stopping().is_cancelled() && (http.readiness)().await.is_ok() {
        HttpResponse::Ok().json(json!({ "status": "UP" }))
    } else {
        HttpResponse::ServiceUnavailable().json(json!({ "status": "DOWN" }))
    }
}

pub(super) async fn status(request: HttpRequest, Authenticated(principal): Authenticated) -> HttpResponse {
    let allowed = Worker::of(&request).http.server.tools().iter().filter(|tool| tool.access <= principal.access);
    HttpResponse::Ok().json(json!({ "status": "OK", "tools": allowed.map(|tool| tool.name).collect::<Vec<_>>() }))
}

/// The figures cover every scope, so a caller who is limited to some may not see them.
pub(super) async fn metrics(request: HttpRequest, caller: Authenticated) -> Result<HttpResponse, ToolError> {
    if caller.0.scopes.is_some() {
        return Err(ToolError::forbidden("Metrics cover the whole server. Use a key that is not limited."));
    }
    let mut text = String::new();
    let registry = Worker::of(&request).http.server.metrics();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(ToolError::internal)?;
    Ok(HttpResponse::Ok().content_type(OPEN_METRICS).body(text))
}
