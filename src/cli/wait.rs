use futures_util::future::select_all;

use super::{
    Exit,
    remote::relayed,
    turn::{self, Display},
};
use crate::{
    adapters::remote::messages::Note,
    client::{Client, Reader},
    domain::{error::Result, select::Selector},
    msgs::protocol::Watch,
};

#[derive(clap::Args)]
pub struct Args {
    /// Ids, parts of them, names, `latest` or `running` [default: this directory's latest]
    #[arg(value_name = "TASK")]
    tasks: Vec<String>,
    #[command(flatten)]
    display: Display,
}

pub async fn wait(client: &Client, Args { tasks, display }: Args) -> Result<Exit> {
    let reader = Reader::open(client).await?;
    let mut texts = relayed::resumed_task().map_or(tasks, |id| vec![id.to_string()]).into_iter();
    let mut task = reader.find(Selector::text_or_latest_in(texts.next(), &client.caller.cwd)).await?;
    let mut ids = vec![task.task_id];
    for text in texts {
        ids.push(reader.find(text.into()).await?.task_id);
    }
    if ids.len() > 1 {
        // Nothing has been shown, so after a lost connection it can start again.
        relayed::tell(Note::Shown(Vec::new()));
        let ends =
            ids.into_iter().map(|id| Box::pin(turn::watch(client, Watch::until_end(Selector::Id(id), None))));
        task = select_all(ends).await.0?.task;
    }
    relayed::tell(Note::Follows(task.task_id));
    if task.is_live() || display.raw || display.verbose {
        task = turn::follow(client, task, display, None).await?;
    }
    turn::report(&task, display)
}
