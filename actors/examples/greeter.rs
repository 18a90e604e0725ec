// A server with one tool, on stdio: `cargo run -p mcp-actors --example greeter`.

use mcp_actors::{Access, Call, Server, Text, Tool, ToolError};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    /// Whom to greet.
    name: String,
}

struct Greet;

impl Tool for Greet {
    type Input = Person;
    type Output = Text;

    const NAME: &str = "greet";
    const DESCRIPTION: &str = "Greets someone by name.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, person: Person, _: Call) -> Result<Text, ToolError> {
        Ok(Text(format!("Hello, {}!", person.name)))
    }
}

fn main() {
    let server = Server::builder("greeter", "1.0.0").tool(Greet).build();
    actix::System::new().block_on(server.serve_stdio());
}
