//! `supervise approve` and `supervise deny`

use std::io::{self, IsTerminal};

use super::{
    Exit, asking,
    output::{self, DIM, paint},
    remote::relayed,
};
use crate::{
    adapters::platform::Keyboard,
    client::{Client, Reader},
    domain::{
        error::{Error, Result},
        permission::Verdict,
        select::{Filter, Selector},
        task::Status,
    },
    msgs::protocol::Answer,
};

#[derive(clap::Args)]
pub struct Approve {
    /// A request's id, or a task [default: the task that waits in this directory]
    #[arg(value_name = "REQUEST|TASK")]
    target: Option<String>,
    /// Also allow this command's prefix in this repository from now on
    #[arg(long)]
    always: bool,
    /// The answer to a question; once for each of its fields
    #[arg(long, value_name = "TEXT", conflicts_with = "always", allow_hyphen_values = true)]
    answer: Vec<String>,
}

#[derive(clap::Args)]
pub struct Deny {
    /// A request's id, or a task [default: the task that waits in this directory]
    #[arg(value_name = "REQUEST|TASK")]
    target: Option<String>,
    /// Tell the agent why
    #[arg(short, long)]
    message: Option<String>,
}

pub async fn approve(client: &Client, Approve { target, always, answer }: Approve) -> Result<Exit> {
    let is_bare = !always && answer.is_empty();
    let mut call = aim(client, target, Verdict::Allow(answer), always).await?;
    // Whoever names no request may not have seen the one that is open now.
    if let (None, true, Some(mut keyboard)) =
        (&call.request, is_bare && io::stdin().is_terminal(), Keyboard::open())
    {
        let task = Reader::open(client).await?.find(call.task.clone()).await?;
        if let Some(request) = &task.turn.pending_permission {
            relayed::discard_typed(&keyboard);
            asking::show(&task, request);
            let typed = asking::read_verdict(&mut keyboard, request).await;
            (call.verdict, call.always) = typed
                .ok_or_else(|| Error::refused("nothing was answered", asking::how_to_answer(request)))?;
            call.request = Some(request.id.clone());
        }
    }
    answer_with(client, call).await
}

pub async fn deny(client: &Client, Deny { target, message }: Deny) -> Result<Exit> {
    answer_with(client, aim(client, target, Verdict::Deny(message), false).await?).await
}

async fn aim(client: &Client, target: Option<String>, verdict: Verdict, always: bool) -> Result<Answer> {
    let task = match target {
        Some(target) => target.into(),
        None => {
            let waiting = Reader::open(client)
                .await?
                .list(Filter { status: Some(Status::Waiting), ..Filter::default() })
                .await?
                .tasks;
            match waiting.iter().filter(|task| task.belongs_to(&client.caller.cwd)).collect::<Vec<_>>()[..] {
                [only] => Selector::Id(only.task_id),
                ref here => {
                    let message = format!("{} tasks wait for an answer in this directory", here.len());
                    return Err(Error::refused(
                        message,
                        "name a request; `supervise permissions` lists them",
                    ));
                }
            }
        }
    };
    let request = if let Selector::Request(id) = &task { Some(id.clone()) } else { None };
    Ok(Answer { task, request, verdict, always })
}

async fn answer_with(client: &Client, call: Answer) -> Result<Exit> {
    let done = if matches!(call.verdict, Verdict::Allow(_)) { "approved" } else { "denied" };
    let answered = client.call(call).await?;
    output::print(&format!("{done}: {} {}\n", answered.task.task_id, answered.request.summary(300)));
    answered.grant.iter().for_each(|grant| output::print(&(paint(DIM, &format!("granted: {grant}")) + "\n")));
    Ok(Exit::Done)
}
