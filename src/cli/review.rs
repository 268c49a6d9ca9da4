//! `supervise review`

use std::path::PathBuf;

use serde_json::json;

use super::{
    Exit,
    output::{self, DIM, paint},
    run,
    turn::Display,
};
use crate::{
    adapters::git::unreviewed::Scope,
    client::Client,
    domain::{error::Result, settings::Dollars},
    msgs::protocol::{Presence, StartReview, Subject},
};

#[derive(clap::Args)]
pub struct Args {
    /// The reviewer [default: the default agent]
    agent: Option<String>,
    /// Review what is staged, and not all uncommitted work
    #[arg(long, group = "subject")]
    staged: bool,
    /// Review the commits since this branch left REF
    #[arg(long, group = "subject", value_name = "REF")]
    base: Option<String>,
    /// Review what a task changed
    #[arg(long, group = "subject")]
    task: Option<String>,
    /// What the change is meant to do
    #[arg(long, value_name = "TEXT")]
    request: Option<String>,
    /// The model, in place of the configured one
    #[arg(short, long)]
    model: Option<String>,
    /// Review this checkout
    #[arg(long, value_name = "DIR", conflicts_with = "task")]
    cwd: Option<PathBuf>,
    /// Stop the review once it has cost this many dollars
    #[arg(long, value_name = "USD")]
    budget: Option<Dollars>,
    #[command(flatten)]
    display: Display,
}

pub async fn review(client: &Client, args: Args) -> Result<Exit> {
    let Args { agent, staged, base, task, request, model, cwd, budget, display } = args;
    let scope = base.map_or(if staged { Scope::Staged } else { Scope::Uncommitted }, Scope::Since);
    let subject = task.map_or(Subject::Checkout(scope), |task| Subject::Task(task.into()));
    let call = StartReview { subject, agent, model, cwd, request, budget, presence: Presence::Script };
    let start = async { Ok(client.call(call).await?.map(|started| started.task)) };
    Ok(run::attend(client, start, display, None).await?.unwrap_or_else(|| {
        output::note(&paint(DIM, "nothing has changed, so there is nothing to review"));
        if display.json {
            output::leave_if_unread(output::json(&json!({"verdict": null})));
        }
        Exit::Done
    }))
}
