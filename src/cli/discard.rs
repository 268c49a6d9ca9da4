use super::{
    Exit,
    output::{self, YELLOW, paint},
    tasks::Format,
};
use crate::{
    client::Client,
    domain::{error::Result, select::Selector},
    msgs::protocol::{DiscardWork, Discarded},
};

#[derive(clap::Args)]
pub struct Args {
    /// Ids, parts of them, names or `latest` [default: this directory's latest]
    tasks: Vec<String>,
    /// Also if that drops work which exists nowhere else
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn discard(client: &Client, args: Args) -> Result<Exit> {
    let select = |task| Selector::text_or_latest_in(task, &client.caller.cwd);
    if args.tasks.len() < 2 {
        return discard_one(client, select(args.tasks.first().cloned()), &args).await.map(|()| Exit::Done);
    }
    let mut exit = Exit::Done;
    for task in &args.tasks {
        if let Err(error) = discard_one(client, select(Some(task.clone())), &args).await {
            output::error(&error.message, &error.hint);
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}

async fn discard_one(client: &Client, task: Selector, args: &Args) -> Result<()> {
    let Discarded { task, warning } = client.call(DiscardWork { task, force: args.force }).await?;
    if args.format.json {
        output::leave_if_unread(output::json(&task));
    } else {
        let branch = if warning.is_none() { " and branch" } else { "" };
        output::print(&format!("Removed the worktree{branch} of {}.\n", task.task_id));
    }
    warning.iter().for_each(|warning| output::note(&paint(YELLOW, &format!("! {warning}"))));
    Ok(())
}
