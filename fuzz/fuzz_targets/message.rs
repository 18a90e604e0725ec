//! Any bytes, as a JSON-RPC message and as a tool's arguments.
#![no_main]

use std::collections::BTreeMap;

use actix::{System, SystemRunner};
use mcp_actors::{Access, Call, Client, ErrorCode, Principal, RateLimits, Server, Tool, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Input {
    text: String,
    ids: Option<Vec<i64>>,
    flag: Option<bool>,
    ratio: Option<f64>,
    colour: Option<Colour>,
    items: Option<Vec<Item>>,
    named: Option<BTreeMap<String, u32>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Colour {
    Red,
    Green,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Item {
    size: Option<u8>,
    tags: Option<Vec<String>>,
}

struct Echo;

impl Tool for Echo {
    type Input = Input;
    type Output = Input;

    const NAME: &str = "echo";
    const DESCRIPTION: &str = "Returns its arguments.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, input: Input, _: Call) -> Result<Input, ToolError> {
        Ok(input)
    }
}

thread_local! {
    static RUNTIME: &'static (SystemRunner, Client) = {
        let server = Server::builder("fuzz", "1").tool(Echo).rate_limits(RateLimits::off()).build();
        let system = System::new();
        let client = system.block_on(async { server.client(Principal::local()) });
        // A runtime cannot be dropped while its thread ends.
        Box::leak(Box::new((system, client)))
    };
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let json = serde_json::from_slice::<&RawValue>(bytes);
    if mcp_actors::protocol::decodes(bytes) && bytes.is_ascii() && !bytes.contains(&b'\x0c') {
        assert!(json.is_ok(), "a message that is not JSON was accepted");
    }
    if let Ok(arguments) = json
        && let Err(error) = RUNTIME.with(|(system, client)| system.block_on(client.call(Echo::NAME, arguments)))
    {
        assert_eq!(error.code, ErrorCode::Validation, "{error}");
        assert!(error.message.len() < 2000, "{error}");
    }
});
