//! `supervise term …`

mod attach;
mod read;
mod send;
mod spawn;

use std::{path::PathBuf, time::Duration};

use super::{
    Exit,
    output::{self, DIM, paint},
    tasks::Format,
};
use crate::{
    client::Client,
    domain::{
        error::Result,
        terminal::{Reason, Until, Wait},
    },
    mcp::terminals::replies,
    msgs::{protocol::CloseTerminal, terminal::Shown},
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Start a command in a terminal that stays until it is closed, and print its id
    #[command(after_help = "Example: id=$(supervise term spawn python3)")]
    Spawn(spawn::Args),
    /// List the terminals, and which of them await input
    #[command(after_help = "Example: supervise term ls --json")]
    Ls(Format),
    /// Type text or press keys, and print the screen once the program waits for more
    #[command(after_help = "Example: supervise term send s1 'make test' --wait-for 'passed|failed'")]
    Send(send::Args),
    /// Print a terminal's screen, or read its history
    #[command(after_help = "Example: supervise term screen s1 --search error")]
    Screen(read::ScreenArgs),
    /// Wait for a pattern in what has appeared since the last input or, without one, for the exit
    #[command(after_help = "Example: supervise term wait s1 'listening on' --timeout 60")]
    Wait(read::WaitArgs),
    /// Watch a terminal and type into it; Ctrl-] detaches
    #[command(after_help = "Example: supervise term attach s1")]
    Attach(attach::Args),
    /// Write all that a terminal has shown as an asciicast
    #[command(after_help = "Example: supervise term export s1 build.cast")]
    Export {
        /// The terminal, as `term spawn` or `term ls` printed it
        id: String,
        /// Where to write it [default: stdout]
        file: Option<PathBuf>,
    },
    /// End terminals, and every process that they started
    #[command(after_help = "Example: supervise term close s1")]
    Close {
        /// The terminals, as `term ls` lists them
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
}

pub async fn term(client: &Client, verb: Verb) -> Result<Exit> {
    match verb {
        Verb::Spawn(args) => spawn::spawn(client, args).await,
        Verb::Ls(format) => read::list(client, format).await,
        Verb::Send(args) => send::send(client, args).await,
        Verb::Screen(args) => read::screen(client, args).await,
        Verb::Wait(args) => read::wait(client, args).await,
        Verb::Attach(args) => attach::attach(client, args).await,
        Verb::Export { id, file } => read::export(client, id, file).await,
        Verb::Close { ids } => close(client, ids).await,
    }
}

/// One id that is wrong does not leave the others running.
async fn close(client: &Client, ids: Vec<String>) -> Result<Exit> {
    let mut outcome = Ok(Exit::Done);
    for id in ids {
        match client.call(CloseTerminal { id }).await {
            Ok(Shown { terminal, .. }) => output::print(&format!("{}: {}\n", terminal.id, terminal.state())),
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome
}

/// How long a verb that types waits for the answer.
#[derive(clap::Args)]
struct Waiting {
    /// Wait for this regex, and not for the program to settle
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    wait_for: Option<String>,
    /// The longest wait; 0 returns at once [default: 2, or 30 with --wait-for]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl From<Waiting> for Wait {
    fn from(Waiting { wait_for, timeout }: Waiting) -> Self {
        let usual = Duration::from_secs(if wait_for.is_some() { 30 } else { 2 });
        Self { until: wait_for.map_or(Until::Settled, Until::Pattern), limit: timeout.unwrap_or(usual) }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    Duration::try_from_secs_f64(text.parse().map_err(|_| "expected a number of seconds")?)
        .map_err(|error| error.to_string())
}

/// Prints the screen, and on stderr why the wait ended. It fails if what was waited for never came.
fn show(shown: &Shown, wait: &Wait, format: Format) -> Exit {
    if format.json {
        output::leave_if_unread(output::json(&replies::fields(shown, wait, usize::MAX)));
    } else {
        output::leave_if_unread(output::verbatim(&format!("{}\n", shown.view.screen)));
    }
    conclude(shown, wait, format)
}

fn conclude(shown: &Shown, wait: &Wait, format: Format) -> Exit {
    let has_come = match wait.until {
        Until::Settled => true,
        Until::Pattern(_) => shown.reason == Reason::Matched,
        Until::Exit => shown.reason == Reason::Exited,
    };
    let why = match shown.reason {
        Reason::Matched => "matched".into(),
        Reason::Quiet => "quiet".into(),
        Reason::TimedOut if !has_come => format!("timed out; {}", shown.terminal.state()),
        Reason::Exited if !has_come => format!("no match; {}", shown.terminal.state()),
        _ => shown.terminal.state(),
    };
    if !format.json {
        let scrolled = if shown.scrolled_since_input > 0 {
            format!("; {} lines scrolled past", shown.scrolled_since_input)
        } else {
            String::new()
        };
        output::note(&paint(DIM, &format!("{}: {why}{scrolled}", shown.terminal.id)));
    }
    if has_come { Exit::Done } else { Exit::Failed }
}
