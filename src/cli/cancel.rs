use super::{
    Exit,
    output::{self, YELLOW, paint},
    tasks::Format,
};
use crate::{
    client::{Client, Reader},
    domain::{error::Result, race, select::Selector},
    msgs::protocol::Cancel,
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, part of one, a name, `latest`, `running`, or a race's id [default: this directory's latest]
    task: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn cancel(client: &Client, args: Args) -> Result<Exit> {
    if let Some(race_id) = args.task.clone().filter(|text| race::is_id(text)) {
        return super::race::cancel(client, race_id, args.format.json).await.map(|()| Exit::Done);
    }
    let found =
        Reader::open(client).await?.find(Selector::text_or_latest_in(args.task, &client.caller.cwd)).await?;
    // Even for a finished task: a daemon that starts sweeps up after one that was killed.
    let task = client.call(Cancel { task: Selector::Id(found.task_id), turn: None }).await?;
    if args.format.json {
        output::leave_if_unread(output::json(&task));
    } else if !found.is_live() && found.has_processes() {
        found.kept_processes.iter().for_each(|kept| output::print(&format!("ended {kept}\n")));
    } else if found.is_live() {
        output::print(&format!("{} is {}\n", task.task_id, task.state()));
        task.remarks().iter().for_each(|remark| output::note(&paint(YELLOW, &format!("! {remark}"))));
        super::turn::show_whereabouts(&task);
    } else {
        output::print(&format!("{} had already ended: it is {}\n", task.task_id, task.state()));
    }
    Ok(Exit::Done)
}
