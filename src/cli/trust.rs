//! `supervise trust`, and the offer of it before a run.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{
    Exit,
    output::{self, BOLD, DIM, YELLOW, paint},
    remote::relayed,
    tasks::Format,
};
use crate::{
    adapters::{
        agents::{catalog, project::Project},
        platform::Keyboard,
        repository, store,
    },
    client::{Client, Reader},
    domain::{
        environment::TURN_MARKER,
        error::Result,
        settings::{PermissionMode, Settings},
        task::{Access, Task},
        text, trust,
    },
    msgs::protocol::{Conversation, Prompt, SetTrust},
};

#[derive(clap::Args)]
pub struct Args {
    /// Any directory of the repository [default: this one]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    /// List what is trusted
    #[arg(long, conflicts_with_all = ["directory", "revoke"])]
    list: bool,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn trust(client: &Client, args: Args) -> Result<Exit> {
    let mut trusted = store::trust::load(&client.state)?;
    trusted.retain(|decision| decision.is_trusted);
    let (fields, lines) = if args.list {
        let mut lines: Vec<_> = trusted.iter().map(|trust| trust.directory.display().to_string()).collect();
        if lines.is_empty() {
            lines.push("Nothing is trusted. Trust a repository with `supervise trust DIR`.".into());
        }
        (json!({"trusted": trusted}), lines)
    } else {
        let directory = args.directory.unwrap_or_else(|| client.caller.cwd.clone());
        let decision = client.call(SetTrust { directory, is_trusted: !args.revoke }).await?;
        let name = decision.directory.display();
        let line = match (args.revoke, trust::of(&decision.directory, &trusted)) {
            (false, _) => format!("Trusted {name}: agents may run its hooks, MCP servers and plugins."),
            (true, Some(_)) => {
                format!("{name} is no longer trusted, unless an agent's own settings trust it.")
            }
            (true, None) => format!("{name} was not trusted here; `supervise trust --list` shows what is."),
        };
        (json!(decision), vec![line])
    };
    if args.format.json {
        output::leave_if_unread(output::json(&fields));
    } else {
        lines.iter().for_each(|line| output::print(&(text::exact(line) + "\n")));
    }
    Ok(Exit::Done)
}

/// Whatever is wrong with the message is left for the daemon to say.
pub async fn offer_for(client: &Client, keyboard: &mut Keyboard, prompt: &Prompt, settings: &Settings) {
    let origin = client.caller.origin();
    let survey = async {
        let mut task = match &prompt.conversation {
            Conversation::Of(task) => {
                Task::clone(&*Reader::open(client).await.ok()?.find(task.clone()).await.ok()?)
            }
            _ => Task {
                agent: prompt.agent.clone().unwrap_or_else(|| settings.default_agent.clone()),
                cwd: origin.workspace(prompt.cwd.as_deref().unwrap_or(origin.cwd), settings).ok()?,
                access: if settings.permission_mode == PermissionMode::Plan {
                    Access::Read
                } else {
                    Access::Edit
                },
                ..Task::default()
            },
        };
        for directory in &prompt.add_dirs {
            task.add_dirs.push(origin.workspace(directory, settings).ok()?);
        }
        let access =
            prompt.access.or(task.has_finished_plan().then_some(Access::Edit)).unwrap_or(task.access);
        let agent = catalog::find(settings, &task.agent).ok()?;
        // At read access none of it runs, whatever the answer.
        (access > Access::Read && !prompt.plan_only && agent.locate(origin).is_ok()).then(|| {
            (
                agent.survey(&task.cwd, &task.add_dirs, origin.environment, &client.state),
                agent.name,
                task.home(),
            )
        })
    };
    if let Some((project, agent, home)) = survey.await {
        offer(client, keyboard, &project, &agent, &home).await;
    }
}

/// Asks about each repository that the user has never been asked about. `home` is the task's.
pub async fn offer(client: &Client, keyboard: &mut Keyboard, project: &Project, agent: &str, home: &Path) {
    // A worker's commands may have a terminal, and nobody at it.
    if client.caller.environment.get(TURN_MARKER).is_some() {
        return;
    }
    for finding in project.undecided() {
        // What was typed before the question was shown is no answer to it.
        relayed::discard_typed(keyboard);
        let has = format!("? {} has {}", finding.root.display(), finding.names());
        output::note(&paint(YELLOW.bold(), &text::exact(&has)));
        output::note(&format!("  These can make {agent} run any program as you, without asking."));
        let Some(is_trusted) = read_answer(keyboard).await else { return };
        // The top of the task's own repository may be outside allowed_cwds.
        let is_own = repository::trusted_as_one(home, &client.caller.environment).main == finding.root;
        let directory = if is_own { home.into() } else { finding.root.clone() };
        match client.call(SetTrust { directory, is_trusted }).await {
            Ok(_) if is_trusted => output::note(&paint(
                DIM,
                &relayed::addressed("trusted; `supervise trust --revoke` takes that back"),
            )),
            Ok(_) => {}
            Err(error) => output::error(&error.message, &error.hint),
        }
    }
}

/// `None` at the end of input.
async fn read_answer(keyboard: &mut Keyboard) -> Option<bool> {
    loop {
        output::prompt(&paint(BOLD, "Trust it? You are asked only once. [y]es, [N]o: "));
        match relayed::read_line(keyboard).await?.trim().to_lowercase().as_str() {
            "y" | "yes" => return Some(true),
            "n" | "no" | "" => return Some(false),
            _ => {}
        }
    }
}
