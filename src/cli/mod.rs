//! The command line. Commands on tasks call the same tools as any client.

mod adopt;
mod call;
mod catch_up;
mod connect;
mod db;
mod doctor;
mod export;
mod hook;
mod import;
mod job;
mod key;
pub mod output;
mod project;
mod remote;
mod run;
mod shell;
mod sync;
mod tasks;
mod terms;
mod watch;

use std::convert::Infallible;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::shell::Shell;
use crate::app::App;
use crate::logging;
use crate::settings::{Settings, SettingsArgs, Transports};

const NAME: &str = env!("CARGO_PKG_NAME");

/// A task list on PostgreSQL for AI agents and the people who run them.
///
/// With no command it serves MCP on stdio, for an IDE's agent.
#[derive(Parser)]
#[command(name = NAME, version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    settings: SettingsArgs,
}

const EXIT_CODES: &str = "Exit codes: 0 done, 1 refused or failed, 2 bad usage; \
                          claim found no task: 3 all done, 4 all blocked or taken.";

#[derive(Subcommand)]
enum Command {
    /// Serve HTTP, and print the endpoint and a dashboard link
    Serve,
    #[command(flatten)]
    Tasks(Box<tasks::TaskCommand>),
    /// List, set, rename or remove projects
    #[command(subcommand)]
    Project(project::ProjectCommand),
    /// Import files: our own JSON, CSV, xlsx, Markdown, or another tracker's export
    Import(import::ImportArgs),
    /// Write tasks to standard output or a file
    Export(export::ExportArgs),
    /// Sync the project with .tasks/ in this repository, or with GitHub Issues
    Sync(sync::SyncArgs),
    /// Show, follow, cancel or undo an import
    Job(job::JobArgs),
    /// Hand ready tasks to agents, and land what passes a check on a branch
    Run(Box<run::RunArgs>),
    /// Print claims, changes and imports as they happen
    Watch(watch::WatchCommand),
    /// Call any tool by name and print its result
    Call(call::CallArgs),
    /// Add this server to an MCP client's config
    Connect(connect::ConnectCommand),
    /// Say what is wrong with the set-up, and how to fix it
    Doctor(doctor::DoctorCommand),
    /// What the hooks that `connect --hooks` adds call
    #[command(subcommand)]
    Hook(hook::HookCommand),
    /// Manage API keys
    #[command(subcommand)]
    Key(key::KeyCommand),
    /// Look after the database
    #[command(subcommand)]
    Db(DbCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Finish the imports and indexing that a command has left behind
    #[command(hide = true)]
    CatchUp,
}

#[derive(Subcommand)]
enum DbCommand {
    #[command(flatten)]
    Own(db::DbCommand),
    /// Copy the tasks of the Java server's database, keeping their ids
    Adopt(adopt::AdoptArgs),
}

pub fn main() {
    let cli = Cli::parse();
    let command = async {
        let code = run(cli).await.unwrap_or_else(|error| {
            eprintln!("error: {}", output::lines(&format!("{error:#}")));
            1
        });
        // Dropping the runtime would wait for any blocking work that was abandoned.
        std::process::exit(code.into())
    };
    // A task of its own, as the future given to `block_on` is polled whenever any actor on this thread wakes.
    let Err(panicked): Result<Infallible, _> = actix::System::new().block_on(async { actix::spawn(command).await });
    std::panic::resume_unwind(panicked.into_panic())
}

async fn run(Cli { command, settings: flags }: Cli) -> anyhow::Result<u8> {
    if let Some(Command::Hook(command)) = command {
        return command.run(&flags).await.map(|()| 0);
    }
    // It reports bad settings itself.
    if let Some(Command::Doctor(command)) = command {
        return command.run(&flags).await.map(|()| 0);
    }
    let settings = Settings::load(&flags)?;
    match &command {
        Some(Command::Key(_)) if settings.url.is_some() => return Err(shell::needs_database("`key`")),
        // MCP_URL may be set for the other commands, but the flag was meant for this one.
        None | Some(Command::Serve | Command::Db(_)) if flags.url.is_some() => {
            anyhow::bail!(
                "--url is for the commands on tasks. To give an agent that server, use `connect CLIENT --url URL`."
            );
        }
        _ => {}
    }
    let command = match command {
        None if run::is_for_agent(&settings) => return Shell::run(settings, &flags, run::serve_agent).await,
        None => return serve(settings.transport, settings).await,
        Some(Command::Serve) if settings.transport == Transports::Both => {
            return serve(Transports::Both, settings).await;
        }
        Some(Command::Serve) => return serve(Transports::Http, settings).await,
        Some(command) => command,
    };
    logging::init(&settings);
    match command {
        Command::Connect(command) => command.run(&settings, &flags).map(|()| 0),
        Command::Key(command) => command.run(&settings).await.map(|()| 0),
        Command::Db(DbCommand::Own(command)) => command.run(&settings).await.map(|()| 0),
        Command::CatchUp => catch_up::run(settings).await.map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end()).map(|()| 0)
        }
        command => Shell::run(settings, &flags, async |shell| call_tools(command, shell).await).await,
    }
}

async fn call_tools(command: Command, shell: &Shell) -> anyhow::Result<u8> {
    match command {
        Command::Tasks(command) => command.run(shell).await,
        Command::Project(command) => command.run(shell).await,
        Command::Job(command) => command.run(shell).await,
        Command::Watch(command) => command.run(shell).await,
        Command::Call(command) => command.run(shell).await,
        Command::Run(command) => command.run(shell).await,
        Command::Import(command) => command.run(shell).await,
        Command::Sync(command) => command.run(shell).await,
        Command::Export(command) => command.run(shell).await,
        Command::Db(DbCommand::Adopt(command)) => command.run(shell).await,
        _ => unreachable!("the others call no tools"),
    }
}

async fn serve(transports: Transports, settings: Settings) -> anyhow::Result<u8> {
    logging::init_serving(&settings);
    let app = App::start(settings, transports != Transports::Stdio)?;
    app.start_chores();
    let served = crate::serve::run(&app, transports).await;
    app.stop().await;
    served.map(|()| 0)
}
