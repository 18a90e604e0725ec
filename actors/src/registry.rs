//! The tools, prompts and resources of a server, behind types that hide their own.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::error::{excerpt, suggestion};
use crate::protocol::Json;
use crate::resource::match_template;
use crate::{
    Arguments, Call, Contents, Prompt, PromptArgument, Reply, Resource, Tool, ToolError, ToolInfo, ToolOutput,
    arguments,
};

/// Larger arguments are decoded on a blocking thread, so that they hold up no other call.
const MAX_INLINE_BYTES: usize = 256 << 10;

pub(crate) type Pending<'a, T> = LocalBoxFuture<'a, Result<T, ToolError>>;

pub(crate) trait AnyTool: Send + Sync {
    fn call(&self, index: usize, arguments: Json, call: Call) -> Pending<'_, Reply>;
}

impl<T: Tool> AnyTool for T {
    fn call(&self, index: usize, json: Json, call: Call) -> Pending<'_, Reply> {
        Box::pin(async move {
            let is_small = json.len() <= MAX_INLINE_BYTES;
            let caller = call.clone();
            let decode = move || arguments::decode(json.as_str(), caller.catalogue()[index].input_schema(), T::ALIASES);
            let input = if is_small { decode()? } else { crate::blocking(decode).await?? };
            Tool::call(self, input, call).await?.into_reply()
        })
    }
}

pub(crate) trait AnyPrompt: Send + Sync {
    fn get(&self, arguments: Arguments, call: Call) -> Pending<'_, Value>;
    fn complete<'a>(&'a self, argument: &'a str, typed: &'a str, call: Call) -> Pending<'a, Vec<String>>;
}

impl<P: Prompt> AnyPrompt for P {
    fn get(&self, arguments: Arguments, call: Call) -> Pending<'_, Value> {
        let description = self.describe(&arguments);
        Box::pin(async move {
            Ok(json!({ "description": description, "messages": Prompt::get(self, arguments, call).await? }))
        })
    }

    fn complete<'a>(&'a self, argument: &'a str, typed: &'a str, call: Call) -> Pending<'a, Vec<String>> {
        Prompt::complete(self, argument, typed, call).boxed_local()
    }
}

pub(crate) trait AnyResource: Send + Sync {
    fn read(&self, variables: Arguments, call: Call) -> Pending<'_, Contents>;
    fn complete<'a>(&'a self, variable: &'a str, typed: &'a str, call: Call) -> Pending<'a, Vec<String>>;
}

impl<R: Resource> AnyResource for R {
    fn read(&self, variables: Arguments, call: Call) -> Pending<'_, Contents> {
        Resource::read(self, variables, call).boxed_local()
    }

    fn complete<'a>(&'a self, variable: &'a str, typed: &'a str, call: Call) -> Pending<'a, Vec<String>> {
        Resource::complete(self, variable, typed, call).boxed_local()
    }
}

pub(crate) struct PromptEntry {
    pub name: &'static str,
    pub description: &'static str,
    pub arguments: &'static [PromptArgument],
    pub handler: Box<dyn AnyPrompt>,
}

impl PromptEntry {
    pub fn new<P: Prompt>(prompt: P) -> Self {
        Self { name: P::NAME, description: P::DESCRIPTION, arguments: P::ARGUMENTS, handler: Box::new(prompt) }
    }
}

pub(crate) struct ResourceEntry {
    pub uri: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub mime_type: &'static str,
    pub meta: Option<Value>,
    pub handler: Box<dyn AnyResource>,
}

impl ResourceEntry {
    pub fn new<R: Resource>(resource: R) -> Self {
        Self {
            uri: R::URI,
            name: R::NAME,
            description: R::DESCRIPTION,
            mime_type: R::MIME_TYPE,
            meta: resource.meta(),
            handler: Box::new(resource),
        }
    }

    pub fn is_template(&self) -> bool {
        self.uri.contains('{')
    }
}

pub(crate) struct Registry {
    pub catalogue: Arc<[ToolInfo]>,
    /// In the order of the catalogue.
    pub tools: Vec<Box<dyn AnyTool>>,
    pub prompts: Vec<PromptEntry>,
    /// Fixed URIs come first.
    pub resources: Vec<ResourceEntry>,
    /// `tools/list`, rendered once for each shape and level of access.
    pub tool_lists: [[OnceLock<String>; 3]; 3],
    tool_index: HashMap<&'static str, usize>,
}

impl Registry {
    pub fn new(
        tools: Vec<(ToolInfo, Box<dyn AnyTool>)>,
        prompts: Vec<PromptEntry>,
        mut resources: Vec<ResourceEntry>,
    ) -> Self {
        let (catalogue, tools): (Vec<_>, _) = tools.into_iter().unzip();
        resources.sort_by_key(ResourceEntry::is_template);
        index_by_name("prompt", prompts.iter().map(|prompt| prompt.name));
        index_by_name("resource", resources.iter().map(|resource| resource.uri));
        let tool_index = index_by_name("tool", catalogue.iter().map(|tool| tool.name));
        Self { catalogue: catalogue.into(), tools, prompts, resources, tool_lists: Default::default(), tool_index }
    }

    pub fn tool_named(&self, name: &str) -> Option<&ToolInfo> {
        self.tool_index.get(name).map(|index| &self.catalogue[*index])
    }

    pub fn find_tool(&self, name: &str) -> Result<usize, ToolError> {
        let names = self.catalogue.iter().map(|tool| tool.name);
        self.tool_index.get(name).copied().ok_or_else(|| unknown("tool", name, names))
    }

    pub fn find_prompt(&self, name: &str) -> Result<usize, ToolError> {
        let names = || self.prompts.iter().map(|prompt| prompt.name);
        names().position(|other| other == name).ok_or_else(|| unknown("prompt", name, names()))
    }

    pub fn find_resource(&self, uri: &str) -> Option<(usize, Arguments)> {
        let mut resources = self.resources.iter().enumerate();
        resources.find_map(|(index, resource)| Some((index, match_template(resource.uri, uri)?)))
    }
}

fn index_by_name(kind: &str, names: impl Iterator<Item = &'static str>) -> HashMap<&'static str, usize> {
    let mut index = HashMap::new();
    for (position, name) in names.enumerate() {
        assert!(index.insert(name, position).is_none(), "the {kind} `{name}` is registered twice");
    }
    index
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> ToolError {
    ToolError::not_found(format!("Unknown {kind} `{}`.{}", excerpt(name), suggestion(name, known)))
}
