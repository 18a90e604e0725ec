//! The page's files, which are part of the binary.

use actix_web::http::header::{self, EntityTag, IfNoneMatch};
use actix_web::{HttpMessage, HttpRequest, HttpResponse, web};
use rust_embed::Embed;

/// Only our own files run, nothing is loaded from elsewhere, and no script may turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(Embed)]
#[folder = "src/dashboard/web"]
pub struct Files;

pub async fn index(request: HttpRequest) -> HttpResponse {
    respond(&request, "index.html", "text/html; charset=utf-8")
}

pub async fn file(request: HttpRequest, path: web::Path<String>) -> HttpResponse {
    let media_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return HttpResponse::NotFound().finish(),
    };
    respond(&request, &path, media_type)
}

fn respond(request: &HttpRequest, path: &str, media_type: &'static str) -> HttpResponse {
    let Some(file) = Files::get(path) else { return HttpResponse::NotFound().finish() };
    let tag = EntityTag::new_strong(hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_known = match request.get_header() {
        Some(IfNoneMatch::Items(known)) => known.iter().any(|known| known.weak_eq(&tag)),
        _ => false,
    };
    let mut response = if is_known { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response
        .insert_header(header::ETag(tag))
        // A browser asks each time, so an upgrade never leaves it with a mix of old and new files.
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::REFERRER_POLICY, "same-origin"));
    if is_known { response.finish() } else { response.content_type(media_type).body(file.data.into_owned()) }
}
