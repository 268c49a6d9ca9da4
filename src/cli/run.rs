//! `supervise [run] [AGENT] MESSAGE`

use std::{path::PathBuf, sync::Arc};

use clap::CommandFactory;
use serde_json::json;

use super::{
    Cli, Exit,
    grammar::{self, Form},
    output::{self, DIM, paint},
    piped,
    remote::relayed,
    trust,
    turn::{self, Display},
};
use crate::{
    adapters::{
        agents::catalog,
        platform::{self, Caught, Keyboard, Signal},
    },
    client::{Client, Reader},
    domain::{
        error::{Doing, Error, Result},
        select::Selector,
        settings::Dollars,
        task::{Access, Task},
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
    /// Let the agent use this directory too
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    #[command(flatten)]
    terms: Terms,
    /// Only make a plan, at read access; the next message carries it out
    #[arg(long)]
    plan: bool,
    /// Spare what the task starts, such as a dev server, until it is cancelled
    #[arg(long)]
    keep_running: bool,
    /// Print the task's id and return at once
    #[arg(long, conflicts_with_all = ["raw", "verbose"])]
    bg: bool,
    #[command(flatten)]
    display: Display,
}

/// What a race takes too.
#[derive(clap::Args)]
pub struct Terms {
    /// Work in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Start the agent under this runner from the settings, such as a Slurm job or a sandbox
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// The work is done only if this command passes; its failures go back to the agent
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// The work is done only if this agent passes it; its findings go back to the worker
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// The most turns that the agent gets to pass [default: 3]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// What the agent may do: only read, edit this directory and ask for the rest, or anything [default: edit]
    #[arg(long, value_name = "LEVEL")]
    access: Option<Access>,
    /// Allow commands that start like this, for this run
    #[arg(long, value_name = "PREFIX")]
    allow: Vec<String>,
    /// Stop this run once it has cost this many dollars
    #[arg(long, value_name = "USD")]
    budget: Option<Dollars>,
    /// Stop this run once it has used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// At a usage limit, wait until it resets and carry on
    #[arg(long)]
    wait_for_limit: bool,
}

impl From<Terms> for Prompt {
    fn from(
        Terms { cwd, runner, verify, reviewer, rounds, access, allow, budget, max_tokens, wait_for_limit }: Terms,
    ) -> Self {
        Self {
            cwd,
            runner,
            verify,
            reviewer,
            max_rounds: rounds,
            access,
            allow,
            budget,
            max_tokens,
            waits_for_limit: wait_for_limit,
            ..Self::default()
        }
    }
}

pub async fn run(client: &Client, mut args: Args, form: Form) -> Result<Exit> {
    if relayed::resumed_task().is_some() {
        return Ok(attend(client, async { Ok(None) }, args.display, Keyboard::open())
            .await?
            .unwrap_or(Exit::Done));
    }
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
        isolate: args.isolate,
        add_dirs: args.add_dir,
        name: args.name,
        model: args.model,
        effort: args.effort,
        plan_only: args.plan,
        keep_running: args.keep_running,
        presence: Presence::of(args.bg, keyboard.is_some()),
        ..args.terms.into()
    };
    if let Some(keyboard) = &mut keyboard {
        trust::offer_for(client, keyboard, &prompt, &settings).await;
    }
    if args.bg {
        return in_background(client, prompt, args.display.json).await;
    }
    let start = async { Ok(Some(deliver(client, prompt).await?.task)) };
    Ok(attend(client, start, args.display, keyboard).await?.unwrap_or(Exit::Done))
}

/// Ctrl-C and TERM.
pub struct Interrupts([Caught; 2]);

impl Interrupts {
    pub fn catch(client: &Client) -> Result<Self> {
        let catch = |kind| platform::catch(kind).doing("catch signals for", &client.caller.cwd);
        Ok(Self([catch(Signal::INT)?, catch(Signal::TERM)?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

/// Starts a turn, shows it and reports it. A signal cancels it. `None` if there was none to start.
pub async fn attend(
    client: &Client,
    start: impl Future<Output = Result<Option<Arc<Task>>>>,
    display: Display,
    keyboard: Option<Keyboard>,
) -> Result<Option<Exit>> {
    // Caught before the turn starts, so that no signal can leave it running unseen.
    let mut interrupts = Interrupts::catch(client)?;
    let (known, started) = tokio::sync::oneshot::channel();
    let show = async {
        let task = match relayed::resumed_task() {
            // It was started over a connection that has since been lost.
            Some(id) => Some(Reader::open(client).await?.find(Selector::Id(id)).await?),
            None => start.await?,
        };
        let Some(task) = task else { return Ok(None) };
        let _ = known.send(Cancel { task: Selector::Id(task.task_id), turn: Some(task.run()) });
        turn::follow(client, task, display, keyboard).await.map(Some)
    };
    let cancel_on_signal = async {
        interrupts.next().await;
        let cancel = async {
            if let Ok(cancel) = started.await {
                let _ = client.call(cancel).await;
            }
            std::future::pending().await
        };
        // A second signal gives up on a daemon that does not answer.
        tokio::select! { never = cancel => never, () = interrupts.next() => {} }
    };
    tokio::select! {
        ended = show => ended?.map(|task| turn::report(&task, display)).transpose(),
        () = cancel_on_signal => Ok(Some(Exit::Cancelled)),
    }
}

pub async fn in_background(client: &Client, prompt: Prompt, json: bool) -> Result<Exit> {
    let Prompted { task, delivery, .. } = deliver(client, prompt).await?;
    let id = task.task_id;
    output::note(&paint(
        DIM,
        &relayed::addressed(&format!(
            "{}; follow it with `supervise logs {id}` or `supervise wait {id}`",
            task.state()
        )),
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
