//! How an argument names a stored task: by its id, or by its `ref`.

use std::borrow::Cow;
use std::str::FromStr;

use mcp_actors::{ErrorCode, ToolError};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::bounded::Bounded;
use super::fields;
use super::project::Project;
use super::task::TaskId;
use super::text::quoted;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum TaskRef {
    Id(TaskId),
    /// The tag of the database that created the task, and its id there: `k3f9x-12`.
    Ref(String),
}

impl TaskRef {
    /// Refs are looked up before any rule sees them. No task has the id 0.
    pub fn id(&self) -> TaskId {
        match self {
            Self::Id(id) => *id,
            Self::Ref(_) => 0,
        }
    }

    /// Models fill in 0 for a number that they do not want.
    pub fn given(self) -> Option<Self> {
        (self != Self::Id(0)).then_some(self)
    }
}

impl FromStr for TaskRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.trim().trim_start_matches('#');
        let is_tag = |tag: &str| tag.len() == 5 && tag.bytes().all(|byte| byte.is_ascii_alphanumeric());
        match (plain.trim_end_matches(".0").parse(), plain.split_once('-')) {
            (Ok(id), _) => Ok(Self::Id(id)),
            (_, Some((tag, id))) if is_tag(tag) && id.parse::<u64>().is_ok() => Ok(Self::Ref(plain.to_lowercase())),
            _ => Err(format!("{} is not a task's id or ref", quoted(text))),
        }
    }
}

impl<'de> Deserialize<'de> for TaskRef {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Bounded::deserialize(input)?.0 {
            value if value.is_i64() => Ok(Self::Id(value.as_i64().unwrap_or_default())),
            value => fields::word(value).map_err(de::Error::custom),
        }
    }
}

impl JsonSchema for TaskRef {
    fn schema_name() -> Cow<'static, str> {
        "TaskRef".into()
    }

    fn inline_schema() -> bool {
        true
    }

    /// Some clients refuse a list of types.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer"})
    }
}

const NO_TASK: &str = "There is no task ";

/// `name` is an id or a ref.
pub fn no_such_task(name: impl std::fmt::Display, project: &Project) -> ToolError {
    let project = quoted(&project.name);
    ToolError::not_found(format!("{NO_TASK}{name} in project {project}; look for it with mcp-tasks-find."))
}

/// The id that a [`no_such_task`] is about, also inside a longer refusal.
pub fn missing_id(error: &ToolError) -> Option<TaskId> {
    let (_, rest) = error.message.split_once(NO_TASK).filter(|_| error.code == ErrorCode::NotFound)?;
    rest.split(' ').next()?.parse().ok()
}
