//! The commands on tasks.

mod arguments;
mod describe;

use clap::Subcommand;
use serde_json::{Value, json};

use self::arguments::{Changes, Fields, Filters, Output, Write};
use super::{Shell, output};
use crate::domain::task::TaskId;

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Create a task
    Add {
        #[arg(required = true)]
        title: Vec<String>,
        #[command(flatten)]
        fields: Fields,
        #[command(flatten)]
        write: Write,
    },
    /// List, search and filter tasks
    #[command(visible_alias = "list")]
    Find {
        /// Words in any order or form
        query: Vec<String>,
        #[command(flatten)]
        filters: Filters,
        /// At most this many
        #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
        /// Go on from an earlier nextCursor
        #[arg(long)]
        cursor: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Show tasks in full
    Show {
        #[arg(required = true)]
        ids: Vec<TaskId>,
        /// Also who changed what
        #[arg(long)]
        history: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Change tasks, add a note, or restore deleted tasks
    Update {
        #[arg(required = true)]
        ids: Vec<TaskId>,
        #[command(flatten)]
        changes: Changes,
        #[command(flatten)]
        write: Write,
    },
    /// Delete tasks; `update --restore` brings them back
    Delete {
        #[arg(required = true)]
        ids: Vec<TaskId>,
        #[command(flatten)]
        write: Write,
    },
    /// Take a task, so that no other agent gets it
    Claim {
        /// Default: the best ready task
        id: Option<TaskId>,
        /// Only a task with all of these labels
        #[arg(short, long = "label", alias = "labels", value_delimiter = ',', value_name = "LABEL,...")]
        labels: Vec<String>,
        /// Wait up to 45 seconds for work
        #[arg(long, alias = "wait-seconds", value_name = "SECONDS", num_args = 0..=1, default_missing_value = "45")]
        wait: Option<u64>,
        #[command(flatten)]
        write: Write,
    },
    /// End the work on a task
    #[command(visible_alias = "done")]
    Finish {
        /// A claim's id, or the id of a task that is yours or unclaimed
        claim: String,
        /// done, failed, released or needs-input
        #[arg(short, long, default_value = "done")]
        outcome: String,
        /// What the next agent should know, or your question
        #[arg(short, long, allow_hyphen_values = true)]
        result: Option<String>,
        /// Also claim the next task
        #[arg(long, alias = "claim-next")]
        next: bool,
        #[command(flatten)]
        write: Write,
    },
    /// Counts, your claims, what is ready and what waits for a person
    Summary {
        #[command(flatten)]
        output: Output,
    },
}

fn with(object: impl serde::Serialize, more: Value) -> Value {
    let mut object = json!(object);
    more.as_object().into_iter().flatten().for_each(|(name, value)| object[name] = value.clone());
    object
}

impl Write {
    async fn send(
        self,
        shell: &Shell,
        tool: &str,
        arguments: Value,
        describe: fn(&Value) -> String,
    ) -> anyhow::Result<Value> {
        shell.show(tool, &with(arguments, json!({"requestKey": self.request_key})), self.json, describe).await
    }
}

impl TaskCommand {
    pub async fn run(self, shell: &Shell) -> anyhow::Result<u8> {
        let reply = match self {
            Self::Add { title, fields, write } => {
                let tasks = json!({"tasks": [with(fields, json!({"title": title.join(" ")}))]});
                write.send(shell, "mcp-tasks", tasks, describe::created).await?
            }
            Self::Update { ids, changes, write } => {
                let updates: Vec<Value> = ids.iter().map(|id| with(&changes, json!({"id": id}))).collect();
                write.send(shell, "mcp-tasks-update", json!({"updates": updates}), describe::updated).await?
            }
            Self::Delete { ids, write } => {
                write.send(shell, "mcp-tasks-delete", json!({"ids": ids}), describe::deleted).await?
            }
            Self::Claim { id, labels, wait, write } => {
                let wanted = json!({"id": id, "labels": labels, "waitSeconds": wait});
                write.send(shell, "mcp-tasks-claim", wanted, describe::claim).await?
            }
            Self::Finish { claim, outcome, result, next, write } => {
                let subject = shell.reported(subject(shell, claim).await, write.json)?;
                let ending = json!({"outcome": outcome, "result": result, "claimNext": next});
                write.send(shell, "mcp-tasks-finish", with(subject, ending), describe::finished).await?
            }
            Self::Summary { output } => {
                shell.show("mcp-tasks-summary", &json!({}), output.json, describe::summary).await?
            }
            Self::Find { query, filters, limit, cursor, output } => {
                let arguments = with(filters, json!({"query": query.join(" "), "cursor": cursor}));
                let found = shell.reported(find(shell, arguments, limit as usize).await, output.json)?;
                output.print(found, describe::found)?
            }
            Self::Show { ids, history, output } => {
                let tasks = shell.reported(get(shell, json!({"ids": ids, "history": history})).await, output.json)?;
                output.print(tasks, describe::tasks)?
            }
        };
        Ok(match reply["reason"].as_str() {
            Some("all done") => 3,
            Some(_) => 4,
            None => reply.get("notFound").is_some().into(),
        })
    }
}

impl Output {
    fn print(self, reply: Value, describe: fn(&Value) -> String) -> anyhow::Result<Value> {
        output::print(&if self.json { output::json(&reply.to_string()) } else { describe(&reply) })?;
        Ok(reply)
    }
}

type Replied = Result<Value, mcp_actors::ToolError>;

/// People name a task that they hold by its id.
async fn subject(shell: &Shell, claim: String) -> Replied {
    let Ok(id) = claim.parse::<TaskId>() else { return Ok(json!({"claimId": claim})) };
    let task: Value = shell.call("mcp-tasks-get", &json!({"ids": [id]})).await?.parse()?;
    Ok(json!({"id": id, "claimId": task["tasks"][0]["claim"]["claimId"]}))
}

fn take_list(object: &mut Value, name: &str) -> Vec<Value> {
    serde_json::from_value(object.get_mut(name).map(Value::take).unwrap_or_default()).unwrap_or_default()
}

/// Puts the list `name` of `earlier` in front of that of `later`.
fn prepend(earlier: &mut Value, later: &mut Value, name: &str) {
    if earlier.get(name).is_some() {
        let mut list = take_list(earlier, name);
        list.extend(take_list(later, name));
        later[name] = list.into();
    }
}

/// A terminal has room for more than one reply's worth.
async fn find(shell: &Shell, mut arguments: Value, limit: usize) -> Replied {
    let mut found = json!({"tasks": []});
    let count = |found: &Value| found["tasks"].as_array().map_or(0, Vec::len);
    loop {
        arguments["limit"] = (limit - count(&found)).into();
        let mut page: Value = shell.call("mcp-tasks-find", &arguments).await?.parse()?;
        ["tasks", "deleted"].iter().for_each(|list| prepend(&mut found, &mut page, list));
        found = page;
        match found.get("nextCursor") {
            Some(cursor) if count(&found) < limit => arguments["cursor"] = cursor.clone(),
            _ => return Ok(found),
        }
    }
}

/// Reads every page, and joins the parts of a task that was split.
async fn get(shell: &Shell, mut arguments: Value) -> Replied {
    let (mut tasks, mut earlier) = (Vec::<Value>::new(), json!({}));
    loop {
        let mut page: Value = shell.call("mcp-tasks-get", &arguments).await?.parse()?;
        for part in take_list(&mut page, "tasks") {
            match tasks.last_mut().filter(|task| task["id"] == part["id"]) {
                Some(task) => append_part(task, part),
                None => tasks.push(part),
            }
        }
        prepend(&mut earlier, &mut page, "notFound");
        match page.get("nextCursor") {
            Some(cursor) => arguments["cursor"] = cursor.clone(),
            None => return Ok(with(page, json!({"tasks": tasks}))),
        }
        earlier = page;
    }
}

fn append_part(task: &mut Value, mut part: Value) {
    let append_text = |whole: &mut Value, rest: &Value| match (whole, rest.as_str()) {
        (Value::String(whole), Some(rest)) => whole.push_str(rest),
        (whole, _) => *whole = rest.clone(),
    };
    if let Some(rest) = part.get("details") {
        append_text(&mut task["details"], rest);
        task.as_object_mut().map(|task| task.shift_remove("truncated"));
    }
    for (list, text) in [("notes", "text"), ("history", "before")] {
        let mut entries = take_list(task, list);
        for mut entry in take_list(&mut part, list) {
            if let Some(mut start) = entries.pop_if(|last| last["continues"] == true) {
                append_text(&mut start[text], &entry[text]);
                entry[text] = start[text].take();
            }
            entries.push(entry);
        }
        if task.get(list).is_some() || !entries.is_empty() {
            task[list] = entries.into();
        }
    }
}
