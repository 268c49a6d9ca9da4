use super::{Exit, piped, run, tasks::Format};
use crate::{
    client::Client,
    domain::{
        error::{Error, Result},
        select::Selector,
    },
    msgs::protocol::{Conversation, Presence, Prompt, Watch},
};

#[derive(clap::Args)]
pub struct Args {
    /// The task, then the message. A message alone goes to this directory's latest task
    #[arg(value_name = "[TASK] MESSAGE", required = true)]
    words: Vec<String>,
    /// Hand the task over to this agent
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn send(client: &Client, Args { mut words, agent, format }: Args) -> Result<Exit> {
    let task = (words.len() > 1).then(|| words.remove(0));
    let message = words.join(" ");
    let could_be_task = task.is_none() && message.len() > 3 && !message.contains(char::is_whitespace);
    if could_be_task && client.call(Watch::now(message.clone().into(), None)).await.is_ok() {
        return Err(Error::usage(
            format!("`{message}` is a task, and there is no message"),
            "put the message after it",
        ));
    }
    let prompt = Prompt {
        text: piped::complete(message, &client.settings()?)?,
        conversation: Conversation::Of(Selector::text_or_latest_in(task, &client.caller.cwd)),
        agent,
        presence: Presence::Background,
        ..Prompt::default()
    };
    run::in_background(client, prompt, format.json).await
}
