use super::{Exit, output, remote::relayed, tasks::Format};
use crate::{
    client::Client,
    domain::{error::Result, select::Selector, text},
    msgs::protocol::MergeWork,
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, part of one, a name or `latest` [default: this directory's latest]
    task: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn merge(client: &Client, args: Args) -> Result<Exit> {
    let task = Selector::text_or_latest_in(args.task, &client.caller.cwd);
    let merged = client.call(MergeWork { task }).await?;
    if args.format.json {
        output::leave_if_unread(output::json(&merged));
    } else {
        output::print(&text::inert(&(merged.merge.describe(&merged.task).join("\n") + "\n")));
        let next =
            relayed::addressed(&format!("`supervise discard {}` removes the worktree", merged.task.task_id));
        output::note(&output::paint(output::DIM, &next));
    }
    Ok(Exit::Done)
}
