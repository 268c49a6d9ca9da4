use super::{
    Exit,
    turn::{self, Display},
};
use crate::{
    client::{Client, Reader},
    domain::{error::Result, select::Selector},
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, part of one, a name, `latest` or `running` [default: this directory's latest]
    task: Option<String>,
    #[command(flatten)]
    display: Display,
}

pub async fn wait(client: &Client, Args { task, display }: Args) -> Result<Exit> {
    let mut task =
        Reader::open(client).await?.find(Selector::text_or_latest_in(task, &client.caller.cwd)).await?;
    if task.is_live() || display.raw || display.verbose {
        task = turn::follow(client, task, display).await?;
    }
    turn::report(&task, display)
}
