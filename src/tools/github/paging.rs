//! The page that a list tool asks GitHub for.

use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Serialize;

use super::Result;
use super::api::Route;

const DEFAULT_SIZE: u32 = 30;
const LARGEST_SIZE: u32 = 100;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Paging {
    page: u32,
    per_page: u32,
    /// Null on the last page.
    next_page: Option<u32>,
}

impl Paging {
    /// Models fill in 0 for a number that they do not want.
    pub fn new(page: Option<u32>, per_page: Option<u32>) -> Result<Self> {
        let per_page = per_page.filter(|size| *size > 0).unwrap_or(DEFAULT_SIZE);
        if per_page > LARGEST_SIZE {
            return Err(ToolError::validation(format!(
                "perPage: {per_page} is over GitHub's limit of {LARGEST_SIZE}. Use page for the rest."
            )));
        }
        Ok(Self { page: page.unwrap_or(1).max(1), per_page, next_page: None })
    }

    pub fn of(&self, route: Route) -> Route {
        route.query(&[("per_page", Some(&self.per_page.to_string())), ("page", Some(&self.page.to_string()))])
    }

    pub fn followed(self, has_more: bool) -> Self {
        Self { next_page: self.page.checked_add(1).filter(|_| has_more), ..self }
    }
}
