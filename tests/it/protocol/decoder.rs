//! Whatever a client sends, the answer is what JSON-RPC says.

use mcp_actors::protocol::decodes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::rig::Rig;
use super::wire::answer;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = ["name", "arguments", "_meta", "uri", "act", "tag", "read", "echo", "ref", "[\"{", "\\", "é\n"];
    let word = move || proptest::sample::select(words.to_vec()).prop_map(str::to_owned);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        word().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            proptest::collection::vec((word(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Mostly right, with any member missing or of any type.
fn envelope() -> impl Strategy<Value = Value> {
    let member =
        |right: BoxedStrategy<Value>| proptest::option::weighted(0.9, prop_oneof![6 => right, 1 => any_json()]);
    let methods = vec!["ping", "tools/call", "tools/list", "resources/read", "prompts/get", "completion/complete"];
    let members = [
        member(Just(json!("2.0")).boxed()),
        member(any::<u32>().prop_map(Value::from).boxed()),
        member(proptest::sample::select(methods).prop_map(Value::from).boxed()),
        member(any_json().prop_map(|arguments| json!({"name": "read", "arguments": arguments})).boxed()),
    ];
    members.prop_map(|values| {
        ["jsonrpc", "id", "method", "params"]
            .into_iter()
            .zip(values)
            .filter_map(|(key, value)| Some((key, value?)))
            .collect()
    })
}

fn has_usable_id(message: &Value) -> bool {
    matches!(message["id"], Value::Null | Value::Number(_) | Value::String(_))
}

fn is_request(message: &Value) -> bool {
    let params = matches!(message["params"], Value::Null | Value::Object(_) | Value::Array(_));
    message["jsonrpc"] == "2.0" && message["method"].is_string() && has_usable_id(message) && params
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn only_requests_decode_however_they_are_laid_out(message in envelope(), cut in any::<prop::sample::Index>()) {
        for text in [message.to_string(), format!("{message:#}\r\n"), format!("[{message},\n{message}]")] {
            prop_assert_eq!(decodes(text.as_bytes()), is_request(&message), "{}", text);
            let start = &text.as_bytes()[..cut.index(text.trim_end().len())];
            prop_assert!(!decodes(start), "{}", String::from_utf8_lossy(start));
        }
    }
}

#[test]
fn each_request_gets_one_answer_with_its_id() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let rig = runtime.block_on(Rig::start());
    proptest!(config(200), |(batch in proptest::collection::vec(envelope(), 1..5))| {
        let (_, replies) = runtime.block_on(answer(rig.http.post("/mcp").json(&batch)));
        let answered: Vec<_> = batch.iter().filter(|message| !is_request(message) || message.get("id").is_some()).collect();
        let replies = replies.as_array().cloned().unwrap_or_default();
        prop_assert_eq!(replies.len(), answered.len());
        for (message, reply) in answered.into_iter().zip(replies) {
            prop_assert_eq!(&reply["id"], if has_usable_id(message) { &message["id"] } else { &Value::Null });
            prop_assert_eq!(reply["error"]["code"] == -32600, !is_request(message));
            prop_assert!(reply.get("result").is_some() != reply.get("error").is_some());
            prop_assert!(!reply.to_string().contains("INTERNAL_ERROR"));
        }
    });
}
