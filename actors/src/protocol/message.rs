//! Decodes the JSON-RPC envelope. Arguments stay a slice of the bytes that they arrived in.

use std::fmt;

use bytes::Bytes;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{MAX_BATCH, MAX_NESTING, Params, RpcError};

const MAX_ID_BYTES: usize = 1024;

/// Valid JSON text.
#[derive(Clone, Debug)]
pub(crate) struct Json(Bytes);

impl Json {
    pub const EMPTY_OBJECT: Self = Self(Bytes::from_static(b"{}"));

    pub fn of(value: &(impl serde::Serialize + ?Sized)) -> serde_json::Result<Self> {
        serde_json::to_vec(value).map(|bytes| Self(bytes.into()))
    }

    pub(super) fn within(source: &Bytes, part: &RawValue) -> Self {
        Self(source.slice_ref(part.get().as_bytes()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("JSON text is UTF-8")
    }
}

/// A request's id as the client wrote it, so that it is echoed unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(Box<str>);

impl Id {
    pub fn new(raw: &RawValue) -> Option<Self> {
        let text = raw.get();
        let is_scalar = text.starts_with(|first: char| matches!(first, '"' | '-' | 'n') || first.is_ascii_digit());
        (is_scalar && text.len() <= MAX_ID_BYTES).then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    pub fn to_value(&self) -> serde_json::Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// A request, or a notification if it has no id.
#[derive(Debug)]
pub(crate) struct Request {
    pub id: Option<Id>,
    pub method: String,
    pub params: Params,
}

#[derive(Debug)]
pub(crate) enum Entry {
    Request(Box<Request>),
    /// This server sends no requests, so it ignores responses.
    Response,
    Invalid(Option<Id>, RpcError),
}

#[derive(Debug)]
pub(crate) enum Message {
    Single(Entry),
    Batch(Vec<Entry>),
}

impl Message {
    pub fn decode(bytes: &Bytes) -> Self {
        Self::try_decode(bytes).unwrap_or_else(Self::invalid)
    }

    pub fn invalid(error: RpcError) -> Self {
        Self::Single(Entry::Invalid(None, error))
    }

    pub fn as_request(&self) -> Option<&Request> {
        match self {
            Self::Single(Entry::Request(request)) => Some(request),
            _ => None,
        }
    }

    pub fn id(&self) -> Option<&Id> {
        match self {
            Self::Single(Entry::Request(request)) => request.id.as_ref(),
            Self::Single(Entry::Invalid(id, _)) => id.as_ref(),
            _ => None,
        }
    }

    fn try_decode(bytes: &Bytes) -> Result<Self, RpcError> {
        let text = str::from_utf8(bytes).map_err(RpcError::parse)?;
        // Windows shells put a byte order mark before what they pipe.
        let text = text.trim_start_matches('\u{feff}').trim_ascii_start();
        if !text.starts_with('[') {
            return decode_entry(bytes, text, MAX_NESTING).map(Self::Single);
        }
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let entries = deserializer.deserialize_seq(BatchVisitor).and_then(|raw| deserializer.end().map(|()| raw));
        match entries {
            Ok(entries) if entries.is_empty() => Err(RpcError::invalid_request("the batch is empty.")),
            Ok(entries) => {
                let entries = entries.into_iter().map(|entry| decode_entry(bytes, entry.get(), MAX_NESTING - 1));
                entries.collect::<Result<_, _>>().map(Self::Batch)
            }
            Err(error) if error.is_data() => Err(RpcError::invalid_request(format_args!(
                "a batch may have at most {MAX_BATCH} entries. Send it in parts."
            ))),
            Err(error) => Err(RpcError::parse(error)),
        }
    }
}

/// Whether `bytes` hold a well-formed JSON-RPC message within the limits.
pub fn decodes(bytes: &[u8]) -> bool {
    let is_valid = |entry: &Entry| !matches!(entry, Entry::Invalid(..));
    match Message::decode(&Bytes::copy_from_slice(bytes)) {
        Message::Single(entry) => is_valid(&entry),
        Message::Batch(entries) => entries.iter().all(is_valid),
    }
}

struct BatchVisitor;

impl<'de> Visitor<'de> for BatchVisitor {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a batch")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut batch = Vec::new();
        while let Some(entry) = entries.next_element()? {
            if batch.len() == MAX_BATCH {
                return Err(serde::de::Error::custom("too long"));
            }
            batch.push(entry);
        }
        Ok(batch)
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// Tells `null` from absent.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

/// Fails only if `text` is not JSON.
fn decode_entry(source: &Bytes, text: &str, max_nesting: usize) -> Result<Entry, RpcError> {
    let envelope = text.starts_with('{').then(|| serde_json::from_str::<Envelope>(text).ok()).flatten();
    let Some(envelope) = envelope else {
        serde_json::from_str::<&RawValue>(text).map_err(RpcError::parse)?;
        return Ok(Entry::Invalid(None, RpcError::invalid_request("a request is an object with no key twice.")));
    };
    let id = envelope.id.and_then(Id::new);
    let invalid = |reason: &str| Ok(Entry::Invalid(id.clone(), RpcError::invalid_request(reason)));
    if envelope.method.is_none() && (envelope.result.is_some() || envelope.error.is_some()) {
        return Ok(Entry::Response);
    }
    if envelope.id.is_some() && id.is_none() {
        return invalid(&format!("`id` must be a string or a number, of at most {MAX_ID_BYTES} bytes."));
    }
    if envelope.jsonrpc.is_none_or(|version| version.get() != r#""2.0""#) {
        return invalid(r#"`jsonrpc` must be "2.0"."#);
    }
    let Some(method) = envelope.method.and_then(|method| serde_json::from_str(method.get()).ok()) else {
        return invalid("`method` must be a string.");
    };
    if is_nested_deeper(text, max_nesting) {
        return invalid(&format!("a message may be nested at most {MAX_NESTING} deep."));
    }
    if envelope.params.is_some_and(|params| !params.get().starts_with(['{', '['])) {
        return invalid("`params` must be an object.");
    }
    Ok(Entry::Request(Box::new(Request { id, method, params: Params::decode(source, envelope.params) })))
}

/// serde_json sets no limit on the depth of a value that it only skips.
fn is_nested_deeper(json: &str, limit: usize) -> bool {
    let (mut bytes, mut depth) = (json.bytes(), 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' if depth == limit => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    false
}
