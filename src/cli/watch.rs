//! `supervise --watch`, and the verbs of `supervise watch`.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::{Exit, output};
use crate::{
    actors::watcher,
    adapters::{
        platform::Signal,
        watch::{
            channels::Channels,
            config::{self, Watched},
            files::{Files, LOG},
            lock::Holder,
            tail::Tail,
        },
    },
    client::Client,
    domain::{
        error::{Doing, Error, Result},
        text,
        watch::{
            event::{Event, Kind},
            memory::Memory,
        },
    },
    msgs::protocol::Admit,
};

#[derive(clap::Args)]
pub struct Args {
    /// A watch.yaml; repeat it for several repositories [default: .agent/watch.yaml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Watch in the foreground, as `supervise --watch` does
    #[command(after_help = "Example: supervise watch start --config a.yaml --config b.yaml")]
    Start,
    /// Print, as JSON, whether a watcher runs and what it last saw
    #[command(after_help = "Example: supervise watch status")]
    Status,
    /// Stop the watcher, and wait until it has gone
    #[command(after_help = "Example: supervise watch stop")]
    Stop,
    /// Have the watcher poll now
    #[command(after_help = "Example: supervise watch poll")]
    Poll,
    /// Follow the log of events
    #[command(after_help = "Example: supervise watch tail -n 20")]
    Tail {
        /// Begin with this many earlier events
        #[arg(short = 'n', long, default_value_t = 0, value_name = "COUNT")]
        lines: usize,
    },
    /// Send one event through every channel
    #[command(after_help = "Example: supervise watch test-notify")]
    TestNotify,
    /// Check the config, and change nothing
    #[command(after_help = "Example: supervise watch validate --config .agent/watch.yaml")]
    Validate,
}

pub async fn watch(client: Client, Args { config, verb }: Args) -> Result<Exit> {
    let named: Vec<_> =
        if config.is_empty() { vec![None] } else { config.iter().map(|file| Some(&**file)).collect() };
    let caller = &client.caller;
    let files = |file: &Option<&Path>| config::locate(*file, caller.origin()).map(|repo| Files::of(&repo));
    match verb {
        Verb::Start | Verb::Poll | Verb::TestNotify => client.admit(Admit::ToCall).await?,
        Verb::Stop => client.admit(Admit::ToTakeCharge).await?,
        Verb::Status | Verb::Tail { .. } | Verb::Validate => {}
    }
    match verb {
        Verb::Start => {
            let repositories = load(&client, &named).await?;
            watcher::run(client, repositories).await?;
        }
        Verb::Status => named.iter().try_for_each(|file| status(&files(file)?))?,
        Verb::Stop => named.iter().try_for_each(|file| stop(&files(file)?))?,
        Verb::Poll => named.iter().try_for_each(|file| poll(&files(file)?))?,
        Verb::Tail { lines } => match &named[..] {
            [file] => tail(&files(file)?, lines)?,
            _ => return Err(Error::usage("tail follows one repository", "give one --config")),
        },
        Verb::TestNotify => {
            for watched in load(&client, &named).await? {
                let mut channels = Channels::open(watched.into(), &caller.environment, caller.inheritance);
                let sent = channels.deliver(&Event::new(
                    Kind::Test,
                    "this is a test notification",
                    Timestamp::now(),
                ));
                channels.close().await;
                sent?;
            }
        }
        Verb::Validate => {
            for Watched { config, file, repo, .. } in load(&client, &named).await? {
                let verdict = file.map_or("there is no watch.yaml, so the defaults apply".into(), |file| {
                    format!("{} is valid", file.display())
                });
                let every = config.watch.poll_interval_sec.0;
                say(&format!("{verdict}: {} every {every}s, {}", repo.display(), config.mode()));
            }
        }
    }
    Ok(Exit::Done)
}

async fn load(client: &Client, named: &[Option<&Path>]) -> Result<Vec<Watched>> {
    let (settings, mut loaded) = (client.settings()?, Vec::<Watched>::new());
    for file in named {
        let watched =
            config::load(*file, client.caller.origin(), client.caller.inheritance, &settings).await?;
        if loaded.iter().any(|earlier| earlier.repo == watched.repo) {
            let message = format!("two configs are for {}", watched.repo.display());
            return Err(Error::usage(
                message,
                "a repository has one watcher: drop one, or correct its repo.path",
            ));
        }
        loaded.push(watched);
    }
    Ok(loaded)
}

fn status(files: &Files) -> Result<()> {
    #[derive(Serialize)]
    struct Snapshot {
        repo: String,
        running: bool,
        pid: Option<u32>,
        #[serde(flatten)]
        memory: Memory,
    }
    let holder = Holder::of(files)?;
    let memory = files
        .memory()
        .unwrap_or_else(|damage| Some(Memory { last_error: Some(damage.message), ..Memory::default() }));
    output::leave_if_unread(output::json(&Snapshot {
        repo: files.repo().to_string_lossy().into(),
        running: holder.is_some(),
        pid: holder.and_then(|holder| holder.pid),
        memory: memory.unwrap_or_default(),
    }));
    Ok(())
}

fn stop(files: &Files) -> Result<()> {
    match Holder::of(files)? {
        Some(holder) => say(&format!("stopped the watcher with pid {}", holder.stop()?)),
        None => say(&format!("no watcher is running in {}", files.repo().display())),
    }
    Ok(())
}

fn poll(files: &Files) -> Result<()> {
    let absent = || {
        Error::refused(
            format!("no watcher is running in {}", files.repo().display()),
            "start one with `supervise --watch`",
        )
    };
    Holder::of(files)?.ok_or_else(absent)?.signal(Signal::USR1).map(drop)
}

fn tail(files: &Files, count: usize) -> Result<()> {
    let path = files.path(LOG)?;
    let (mut tail, mut lines) = Tail::open(&path).doing("follow", &path)?;
    lines.drain(..lines.len().saturating_sub(count));
    output::note(&output::paint(output::DIM, &format!("following {}", path.display())));
    loop {
        lines.iter().for_each(|line| say(line));
        lines = tail.wait().doing("follow", &path)?;
    }
}

fn say(line: &str) {
    output::print(&format!("{}\n", text::inert(line)));
}
