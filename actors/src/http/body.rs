//! Reads a message from a request's body, within the limits on one message and on all of them.

use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::Payload;
use bytes::Bytes;
use futures_util::StreamExt;

use super::{Worker, era};
use crate::protocol::{MAX_MESSAGE_BYTES, Message, RpcError};
use crate::{Permit, ToolError};

const MAX_SILENCE: Duration = Duration::from_secs(30);
/// A larger message is decoded on a blocking thread, so that it holds up no other connection.
const MAX_INLINE_BYTES: usize = 4 << 20;

pub(super) struct Body {
    pub message: Message,
    pub bytes: usize,
    pub permit: Permit,
}

pub(super) async fn read(request: &HttpRequest, mut payload: Payload) -> Result<Body, RpcError> {
    let load = &Worker::of(request).http.server.0.load;
    let too_large = || {
        load.count_refusal("message_too_large");
        RpcError::too_large()
    };
    let overloaded = || {
        load.count_refusal("overloaded");
        RpcError::from(ToolError::overloaded()).with_status(503)
    };
    let declared = era::header(request, CONTENT_LENGTH.as_str()).and_then(|length| length.parse::<usize>().ok());
    if declared.is_some_and(|length| length > MAX_MESSAGE_BYTES) {
        return Err(too_large());
    }
    // Only bytes that have arrived count, so that a mere promise of many takes nothing from others.
    let mut permit = load.request_bytes.take(0).ok_or_else(overloaded)?;
    let mut body = Vec::new();
    let silent = |_| RpcError::invalid_request("the body stopped arriving.").with_status(408);
    while let Some(chunk) = tokio::time::timeout(MAX_SILENCE, payload.next()).await.map_err(silent)? {
        let chunk = chunk.map_err(RpcError::parse)?;
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(too_large());
        }
        if !load.request_bytes.grow(&mut permit, chunk.len()) {
            return Err(overloaded());
        }
        let length = body.len() + chunk.len();
        if length > body.capacity() {
            // Plain doubling could take twice the largest message.
            body.reserve_exact((2 * length).min(declared.unwrap_or(MAX_MESSAGE_BYTES)).max(length) - body.len());
        }
        body.extend_from_slice(&chunk);
    }
    let (bytes, body) = (body.len(), Bytes::from(body));
    let message = if bytes <= MAX_INLINE_BYTES {
        Message::decode(&body)
    } else {
        crate::blocking(move || Message::decode(&body)).await?
    };
    Ok(Body { message, bytes, permit })
}
