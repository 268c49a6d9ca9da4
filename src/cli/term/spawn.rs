use std::path::PathBuf;

use super::Waiting;
use crate::{
    cli::{Exit, output, tasks::Format},
    client::Client,
    domain::{
        error::{Error, Result},
        terminal::Wait,
        text,
    },
    msgs::protocol::SpawnTerminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// Start it in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Add a variable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// The screen's width
    #[arg(long, default_value_t = 120)]
    cols: u64,
    /// The screen's height
    #[arg(long, default_value_t = 30)]
    rows: u64,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    format: Format,
    /// One command line for your shell, or a program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub async fn spawn(client: &Client, args: Args) -> Result<Exit> {
    let command = match &args.command[..] {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))
            .map_err(|error| Error::usage(error.to_string(), "leave it out"))?,
    };
    let (wait, env) = (Wait::from(args.waiting), args.env.into_iter().collect());
    let shown = client
        .call(SpawnTerminal {
            command,
            cwd: args.cwd,
            env,
            size: (args.cols, args.rows),
            keep: true,
            wait: wait.clone(),
        })
        .await?;
    if args.format.json {
        return Ok(super::show(&shown, &wait, args.format));
    }
    output::note(&text::inert(&shown.view.screen));
    let exit = super::conclude(&shown, &wait, args.format);
    output::print(&format!("{}\n", shown.terminal.id));
    Ok(exit)
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}
