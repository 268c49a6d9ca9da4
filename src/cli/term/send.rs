use std::time::Duration;

use super::Waiting;
use crate::{
    cli::{Exit, piped, tasks::Format},
    client::Client,
    domain::{
        error::{Error, Result},
        terminal::{Input, Wait},
    },
    msgs::protocol::UseTerminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// The terminal, as `term spawn` or `term ls` printed it
    id: String,
    /// Typed, and then Enter. `-` takes it from stdin, which keeps a password out of your shell's history
    #[arg(required_unless_present = "key", conflicts_with = "key")]
    text: Option<String>,
    /// Press a key, such as enter, down, ctrl+c or click:ROW,COL
    #[arg(short, long, num_args = 1..)]
    key: Vec<String>,
    /// Press no Enter after the text
    #[arg(long, conflicts_with = "key")]
    no_enter: bool,
    /// The text is a password: keep it nowhere
    #[arg(long, conflicts_with = "key")]
    secret: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    format: Format,
}

pub async fn send(client: &Client, args: Args) -> Result<Exit> {
    let input = match args.text {
        Some(mut text) => {
            if text == "-" {
                let piped = piped::complete(text, &client.settings()?)?;
                let line = piped.strip_suffix('\n').filter(|_| !args.no_enter);
                text = line.map_or(&*piped, |line| line.strip_suffix('\r').unwrap_or(line)).into();
            }
            Input::Text { text, presses_enter: !args.no_enter, is_secret: args.secret }
        }
        None => Input::Keys {
            keys: args.key.iter().map(|key| key.parse()).collect::<Result<_>>()?,
            pause: Duration::ZERO,
        },
    };
    let wait = Wait::from(args.waiting);
    let shown = client
        .call(UseTerminal { input: Some(input), ..UseTerminal::waiting(args.id, wait.clone()) })
        .await?;
    if shown.is_input_refused {
        return Err(Error::refused(
            format!("nothing was sent, since the program is gone: {}", shown.terminal.state()),
            "close it, and spawn another",
        ));
    }
    Ok(super::show(&shown, &wait, args.format))
}
