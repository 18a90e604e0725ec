//! `mcp-tasks-from-file`

use std::sync::Arc;

use mcp_actors::{Access, Call, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::arguments::wait_seconds;
use crate::formats::{DateOrder, Format, Options, Source};
use crate::import::{self, Import, Imported, Opened, Outcome};
use crate::service::jobs::await_job;
use crate::settings::Entry;
use crate::store::request_keys::RequestKey;
use crate::tools::Context;

pub struct FromFile(pub Context);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    file_path: String,
    /// Wait up to 45 s for its end
    wait_seconds: Option<u64>,
    dry_run: Option<bool>,
    /// Also apply changed rows
    update: Option<bool>,
    /// Recognised if left out
    format: Option<String>,
    /// Such as ["title=Name"]
    columns: Option<Vec<String>>,
    /// Such as ["DONE=Fertig"]
    values: Option<Vec<String>>,
    date_order: Option<DateOrder>,
    encoding: Option<String>,
    sheet: Option<String>,
    /// Names the file across moves, to match its rows
    source: Option<String>,
    project: Option<String>,
    request_key: Option<String>,
}

impl Tool for FromFile {
    type Input = Input;
    type Output = Imported;

    const NAME: &str = import::TOOL;
    const DESCRIPTION: &str = "Import a file as a job: JSON, CSV, xlsx, Markdown or another tracker's export. \
                               Importing an export again adds only new rows.";
    const ACCESS: Access = Access::Write;

    async fn call(&self, input: Input, call: Call) -> Result<Imported, ToolError> {
        let Context { store, service, settings } = &self.0;
        let caller = self.0.caller(&call, input.project.as_deref(), None).await?;
        let format = input.format.as_deref().map(str::parse::<Format>).transpose();
        let format = format.map_err(|reason| ToolError::validation(format!("format: {reason}")))?;
        let (columns, values) = (input.columns.unwrap_or_default(), input.values.unwrap_or_default());
        let options = Options {
            encoding: input.encoding,
            date_order: input.date_order,
            sheet: input.sheet,
            timezone: settings.timezone,
            source: input.source.unwrap_or_default(),
            ..Options::assigning(&columns, &values).map_err(ToolError::validation)?
        };
        let file = match call.context::<Arc<Opened>>() {
            Some(file) => file.clone(),
            None => self.open(&call, input.file_path.clone()).await?,
        };
        let content = match (&input.request_key, &file.source, file.clone()) {
            (Some(_), Source::File { .. }, file) => Some(import::reading(move || file.digest()).await?),
            _ => None,
        };
        let request = json!({
            "path": input.file_path, "content": content, "format": format, "columns": columns, "values": values,
            "update": input.update.unwrap_or_default(),
            "dateOrder": options.date_order, "encoding": options.encoding, "sheet": options.sheet, "source": options.source,
        });
        let key = RequestKey::new(input.request_key.as_deref(), &caller, Self::NAME, &request);
        let backlog = service.backlog(caller.project.clone(), &caller.agent);
        let import = Import { file, format, options, is_dry_run: input.dry_run.unwrap_or_default(), caller, key };
        let (outcome, comparison) = import.run(store, &call).await?;
        let reply = match outcome {
            Outcome::DryRun(reply) => reply,
            Outcome::Accepted(job) => {
                Imported::of_job(await_job(store, job, wait_seconds(input.wait_seconds), &call).await?)?
            }
        };
        let reply = comparison.complete(reply, input.update.unwrap_or_default(), &backlog, &call).await?;
        if let Some(job) = reply.job_id.filter(|_| reply.status.is_some_and(|status| !status.is_final())) {
            call.offer_task(job.to_string());
        }
        Ok(reply)
    }
}

impl FromFile {
    async fn open(&self, call: &Call, name: String) -> Result<Arc<Opened>, ToolError> {
        call.principal().require(Access::Admin, "Reading a file on the server, unlike sending it to POST /import,")?;
        let files = self.0.settings.files();
        let open = move || {
            let (entry, path) = files.open(&name)?;
            let source = match entry {
                Entry::File(file) => Source::File { file, name },
                Entry::Dir(dir) => Source::Folder { dir, name },
            };
            Ok(Opened::new(source, Some(path)))
        };
        mcp_actors::blocking(open).await?
    }
}
