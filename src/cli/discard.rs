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
    /// An id, part of one, a name or `latest` [default: this directory's latest]
    task: Option<String>,
    /// Also if that drops work which exists nowhere else
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn discard(client: &Client, args: Args) -> Result<Exit> {
    let task = Selector::text_or_latest_in(args.task, &client.caller.cwd);
    let Discarded { task, warning } = client.call(DiscardWork { task, force: args.force }).await?;
    if args.format.json {
        output::leave_if_unread(output::json(&task));
    } else {
        let branch = if warning.is_none() { " and branch" } else { "" };
        output::print(&format!("Removed the worktree{branch} of {}.\n", task.task_id));
    }
    warning.iter().for_each(|warning| output::note(&paint(YELLOW, &format!("! {warning}"))));
    Ok(Exit::Done)
}
