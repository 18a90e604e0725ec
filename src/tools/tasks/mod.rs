//! The `tasks` toolset: a file per tool.

mod arguments;
mod board;
mod claim;
mod create;
mod delete;
mod find;
mod finish;
mod from_file;
mod get;
mod help;
mod job_cancel;
mod job_status;
mod job_tasks;
mod list;
mod prompts;
mod resources;
mod schema;
mod summary;
mod update;

use mcp_actors::ServerBuilder;

pub use self::help::WORKFLOW;
pub use self::{create::Create, find::Find, finish::FinishTask, get::Get, summary::Summarise, update::UpdateTasks};
use super::Context;

pub fn register(builder: ServerBuilder, context: &Context) -> ServerBuilder {
    let context = || context.clone();
    builder
        .instructions(help::WORKFLOW.join("\n"))
        .tool(help::Help)
        .tool(schema::TaskSchema)
        .tool(create::Create(context()))
        .tool(from_file::FromFile(context()))
        .tool(job_status::JobStatus(context()))
        .tool(job_cancel::JobCancel(context()))
        .tool(summary::Summarise(context()))
        .tool(list::List(context()))
        .tool(find::Find(context()))
        .tool(get::Get(context()))
        .tool(update::UpdateTasks(context()))
        .tool(delete::Delete(context()))
        .tool(claim::ClaimTask(context()))
        .tool(finish::FinishTask(context()))
        .tool(board::Board(context()))
        .tasks(job_tasks::JobTasks(context()))
        .prompt(prompts::CreateTasks)
        .prompt(prompts::SummarizeByStatus(context()))
        .prompt(prompts::ReportTemplate(context()))
        .resource(resources::AllTasks(context()))
        .resource(resources::Statistics(context()))
        .resource(resources::OneTask(context()))
        .resource(board::BoardPage)
}
