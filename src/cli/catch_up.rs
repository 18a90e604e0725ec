//! Work that outlasts a command goes on in the background, as there may be no server to do it.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::app::App;
use crate::settings::{Settings, SettingsArgs, create_private_dir};

/// After this long without progress, the job is one that this version cannot run.
const PATIENCE: Duration = Duration::from_mins(2);

pub fn spawn(flags: &SettingsArgs) -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("catch-up").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    for (flag, path) in [("--config", &flags.config), ("--env-file", &flags.env_file), ("--data-dir", &flags.data_dir)]
    {
        if let Some(path) = path {
            command.arg(flag).arg(path);
        }
    }
    // It may hold a password, which other users could read in a command line.
    command.envs(flags.database_url.iter().map(|url| ("MCP_DATABASE_URL", url)));
    command.spawn().map(drop)
}

pub async fn run(settings: Settings) -> anyhow::Result<()> {
    create_private_dir(&settings.data_dir)?;
    let only_one = File::create(settings.data_dir.join("catch-up.lock"))?;
    if only_one.try_lock().is_err() {
        return Ok(());
    }
    let app = App::start(settings, false)?;
    let mut changes = app.store.changes.subscribe();
    app.follow_changes();
    while app.store.has_unfinished_jobs().await? {
        app.store.wake_supervisor();
        tokio::time::timeout(PATIENCE, changes.jobs_changed()).await?;
    }
    // A command that comes meanwhile leaves its work to this process.
    while app.store.catch_up().await? > 0 {}
    app.store.forget_expired(app.settings.retention).await?;
    app.stop().await;
    Ok(())
}
