//! `supervise open`: a task's conversation, in the agent's own interface.

use std::time::Duration;

use super::{
    Exit,
    output::{self, DIM, paint},
    remote::relayed,
    trust,
};
use crate::{
    adapters::{
        agents::catalog,
        platform::{self, Keyboard, Signal},
        store::{TaskFile, files},
    },
    client::{Client, Reader},
    domain::{
        error::{Doing, Error, Result},
        select::Selector,
    },
    msgs::protocol::Admit,
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, part of one, a name or `latest` [default: this directory's latest]
    task: Option<String>,
}

pub async fn open(client: &Client, args: Args) -> Result<Exit> {
    client.admit(Admit::ToTakeCharge).await?;
    let (origin, settings) = (client.caller.origin(), client.settings()?);
    let task = Reader::open(client).await?.find(Selector::text_or_latest_in(args.task, origin.cwd)).await?;
    let id = task.task_id;
    // While this is held, no follow-up can put a second agent on the same session.
    let lock = client.state.task_file(id, TaskFile::Open);
    let Some(_held) =
        files::lock_within(&lock, Duration::ZERO).doing("lock", &lock)?.filter(|_| !task.is_live())
    else {
        return Err(Error::refused(
            format!("{id} is in the middle of a turn, or open elsewhere"),
            "wait for it, or cancel it",
        ));
    };
    let agent = catalog::find(&settings, &task.agent)?;
    let arguments = agent.interactive_arguments(&task)?;
    let (program, cwd) = (agent.locate(origin)?, &task.cwd);
    origin.workspace(&task.home(), &settings)?;
    if task.isolation.is_some() {
        task.worktree()?;
    }
    if !agent.asks_about_trust() {
        let survey = || agent.survey(cwd, &[], origin.environment, &client.state);
        if let Some(mut keyboard) = Keyboard::open() {
            trust::offer(client, &mut keyboard, &survey(), &agent.name, &task.home()).await;
        }
        survey().refuse_untrusted(&agent.name)?;
    }
    output::note(&paint(
        DIM,
        &format!("opening {id} in {}, under {}'s own permissions", cwd.display(), agent.name),
    ));
    // Ctrl-C is for the agent, and must not end us and our lock first.
    let _caught = [Signal::INT, Signal::QUIT].map(platform::catch);
    let _listening = relayed::listen();
    let mut command = tokio::process::Command::new(&program);
    command
        .args(arguments)
        .current_dir(cwd)
        .env_clear()
        .envs(origin.environment.for_worker().iter())
        .env("PWD", cwd);
    Ok(if command.status().await.doing("run", &program)?.success() { Exit::Done } else { Exit::Failed })
}
