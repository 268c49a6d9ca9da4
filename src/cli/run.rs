//! `supervise [run] [AGENT] MESSAGE`

use std::path::PathBuf;

use clap::CommandFactory;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Cli, Exit,
    grammar::{self, Form},
    output::{self, DIM, paint},
    piped, trust,
    turn::{self, Display},
};
use crate::{
    adapters::{agents::catalog, keyboard::Keyboard},
    client::Client,
    domain::{
        error::{Doing, Error, Result},
        select::Selector,
        settings::Dollars,
        task::Access,
    },
    msgs::protocol::{Cancel, Conversation, Presence, Prompt, Prompted},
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
    /// Start a conversation in a git worktree of its own; `supervise merge` brings the work home
    #[arg(long, conflicts_with = "resume")]
    isolate: bool,
    /// Work in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Let the agent use this directory too
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// What the agent may do: only read, edit this directory and ask for the rest, or anything [default: edit]
    #[arg(long, value_name = "LEVEL")]
    access: Option<Access>,
    /// Allow commands that start like this, for this run
    #[arg(long, value_name = "PREFIX")]
    allow: Vec<String>,
    /// Only make a plan, at read access; the next message carries it out
    #[arg(long)]
    plan: bool,
    /// Stop this run once it has cost this many dollars
    #[arg(long, value_name = "USD")]
    budget: Option<Dollars>,
    /// Stop this run once it has used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// At a usage limit, wait until it resets and carry on
    #[arg(long)]
    wait_for_limit: bool,
    /// Spare what the task starts, such as a dev server, until it is cancelled
    #[arg(long)]
    keep_running: bool,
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
    let mut keyboard = Keyboard::open();
    let prompt = Prompt {
        text: piped::complete(message, &settings)?,
        conversation: match args.resume {
            Some(task) => Conversation::Of(task.into()),
            None if args.new || args.bg || args.name.is_some() => Conversation::New,
            None => Conversation::Latest,
        },
        agent,
        cwd: args.cwd,
        isolate: args.isolate,
        add_dirs: args.add_dir,
        name: args.name,
        model: args.model,
        effort: args.effort,
        access: args.access,
        allow: args.allow,
        plan_only: args.plan,
        budget: args.budget,
        max_tokens: args.max_tokens,
        waits_for_limit: args.wait_for_limit,
        keep_running: args.keep_running,
        presence: match keyboard {
            _ if args.bg => Presence::Background,
            Some(_) => Presence::Attended,
            None => Presence::Script,
        },
        ..Prompt::default()
    };
    if let Some(keyboard) = &mut keyboard {
        trust::offer_for(client, keyboard, &prompt, &settings).await;
    }
    if args.bg {
        return in_background(client, prompt, args.display.json).await;
    }

    // Caught before the turn starts, so that no signal can leave it running unseen.
    let catch = |kind| signal(kind).doing("catch signals for", &client.caller.cwd);
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    let mut signalled = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    let (known, started) = tokio::sync::oneshot::channel();
    let show = async {
        let task = deliver(client, prompt).await?.task;
        let _ = known.send(Cancel { task: Selector::Id(task.task_id), turn: Some(task.turns) });
        turn::follow(client, task, args.display, keyboard).await
    };
    let cancel_on_signal = async {
        signalled().await;
        let cancel = async {
            if let Ok(cancel) = started.await {
                let _ = client.call(cancel).await;
            }
            std::future::pending().await
        };
        // A second signal gives up on a daemon that does not answer.
        tokio::select! { never = cancel => never, () = signalled() => {} }
    };
    tokio::select! {
        ended = show => turn::report(&*ended?, args.display),
        () = cancel_on_signal => Ok(Exit::Cancelled),
    }
}

pub async fn in_background(client: &Client, prompt: Prompt, json: bool) -> Result<Exit> {
    let Prompted { task, delivery, .. } = deliver(client, prompt).await?;
    let id = task.task_id;
    output::note(&paint(
        DIM,
        &format!("{}; follow it with `supervise logs {id}` or `supervise wait {id}`", task.state()),
    ));
    turn::show_whereabouts(&task);
    let mut record = json!(task);
    record["delivery"] = json!(delivery);
    output::leave_if_unread(if json { output::json(&record) } else { output::verbatim(&format!("{id}\n")) });
    Ok(Exit::Done)
}

/// Sends the message, and says where it went.
async fn deliver(client: &Client, prompt: Prompt) -> Result<Prompted> {
    let prompted = client.call(prompt).await?;
    let task = &prompted.task;
    if let Some(way) = prompted.delivery.describe() {
        output::note(&paint(DIM, way));
    } else if task.turns > 1 {
        let place =
            if task.cwd == client.caller.cwd { String::new() } else { format!(" in {}", task.cwd.display()) };
        let name = task.name.clone().unwrap_or_else(|| task.task_id.to_string());
        output::note(&paint(
            DIM,
            &format!("continuing {name}{place}, turn {} (--new starts afresh)", task.turns),
        ));
    }
    Ok(prompted)
}
