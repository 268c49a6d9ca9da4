//! `supervise [run] [AGENT] MESSAGE`

use std::path::PathBuf;

use clap::CommandFactory;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Cli, Exit,
    grammar::{self, Form},
    output::{self, DIM, paint},
    piped,
    turn::{self, Display},
};
use crate::{
    adapters::agents::catalog,
    client::Client,
    domain::{
        error::{Doing, Error, Result},
        select::Selector,
        task::Task,
    },
    msgs::protocol::{Cancel, Conversation, Prompt},
};

#[derive(clap::Args)]
pub struct Args {
    /// An agent's name if you like, then the message. `-` takes the message from stdin
    #[arg(value_name = "[AGENT] MESSAGE")]
    words: Vec<String>,
    /// The model, in place of the configured one
    #[arg(short, long)]
    model: Option<String>,
    /// Reasoning effort, such as low or high
    #[arg(short, long)]
    effort: Option<String>,
    /// Start a conversation under this name
    #[arg(short, long, group = "conversation")]
    name: Option<String>,
    /// Continue this task, from any directory
    #[arg(short, long, group = "conversation", value_name = "TASK")]
    resume: Option<String>,
    /// Start a new conversation, and leave this directory's last one alone
    #[arg(long, group = "conversation")]
    new: bool,
    /// Work in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Let the agent use this directory too
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// Print the task's id and return at once
    #[arg(long, conflicts_with_all = ["raw", "verbose"])]
    bg: bool,
    #[command(flatten)]
    display: Display,
}

pub async fn run(client: &Client, mut args: Args, form: Form) -> Result<Exit> {
    let settings = client.settings()?;
    let agent = args
        .words
        .first()
        .is_some_and(|first| catalog::find(&settings, first).is_ok())
        .then(|| args.words.remove(0));
    if form == Form::Bare && agent.is_none() && args.resume.is_none() {
        grammar::refuse_slip(&args.words, &Cli::command(), &catalog::names(&settings).collect::<Vec<_>>())?;
    }
    let message = args.words.join(" ");
    if message.trim().is_empty() {
        return Err(Error::usage(
            "the message is blank",
            "say what the agent should do, or use `-` to take it from stdin",
        ));
    }
    let prompt = Prompt {
        text: piped::complete(message, &settings)?,
        conversation: match args.resume {
            Some(task) => Conversation::Of(task.into()),
            None if args.new || args.bg || args.name.is_some() => Conversation::New,
            None => Conversation::Latest,
        },
        agent,
        cwd: args.cwd,
        add_dirs: args.add_dir,
        name: args.name,
        model: args.model,
        effort: args.effort,
        ..Prompt::default()
    };
    if args.bg {
        let task = client.call(prompt).await?;
        announce(client, &task);
        output::note(&paint(
            DIM,
            &format!(
                "{}; follow it with `supervise logs {1}` or `supervise wait {1}`",
                task.state(),
                task.task_id
            ),
        ));
        output::leave_if_unread(if args.display.json {
            output::json(&task)
        } else {
            output::verbatim(&format!("{}\n", task.task_id))
        });
        return Ok(Exit::Done);
    }

    // Caught before the turn starts, so that no signal can leave it running unseen.
    let catch = |kind| signal(kind).doing("catch signals for", &client.caller.cwd);
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    let task = client.call(prompt).await?;
    announce(client, &task);
    let cancel_on_signal = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        let _ = client.call(Cancel { task: Selector::Id(task.task_id), turn: Some(task.turns) }).await;
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = turn::follow(client, task.clone(), args.display) => ended?,
        never = cancel_on_signal => never,
    };
    turn::report(&ended, args.display)
}

fn announce(client: &Client, task: &Task) {
    if task.turns > 1 {
        let place =
            if task.cwd == client.caller.cwd { String::new() } else { format!(" in {}", task.cwd.display()) };
        let name = task.name.clone().unwrap_or_else(|| task.task_id.to_string());
        output::note(&paint(
            DIM,
            &format!("continuing {name}{place}, turn {} (--new starts afresh)", task.turns),
        ));
    }
}
