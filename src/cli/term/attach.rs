//! A person watches a terminal, and may type into it. What they type is stored nowhere.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use crate::{
    adapters::{
        platform::{self, Keyboard, Signal},
        screen,
    },
    cli::{
        Exit,
        output::{self, DIM, paint},
        remote::relayed,
    },
    client::Client,
    domain::{
        error::{Doing, Error, Result},
        screen::Size,
        terminal::{Input, Wait},
    },
    msgs::protocol::{PaintTerminal, UseTerminal},
};

/// Ctrl-]
const DETACH: u8 = 0x1d;
/// A change after a pause is drawn at once. Under a flood, this many are enough for an eye.
const FRAME: Duration = Duration::from_millis(16);

#[derive(clap::Args)]
pub struct Args {
    /// The terminal, as `term spawn` or `term ls` printed it
    id: String,
    /// Only watch; Ctrl-C detaches too
    #[arg(long)]
    read_only: bool,
}

pub async fn attach(client: &Client, args: Args) -> Result<Exit> {
    let terminal = client.call(UseTerminal::waiting(args.id.clone(), Wait::NONE)).await?.terminal;
    let mut keyboard = Keyboard::open().filter(|_| io::stdout().is_terminal()).ok_or_else(|| {
        Error::usage("attaching needs a terminal", "use `supervise term screen` and `supervise term send`")
    })?;
    output::note(&paint(DIM, &format!("attaching to {} ({}); Ctrl-] detaches", terminal.id, terminal.size)));
    let catch = |kind| platform::catch(kind).doing("catch signals for", &terminal.cwd);
    let (mut terminate, mut hangup) = (catch(Signal::TERM)?, catch(Signal::HUP)?);
    let raw = keyboard.pass_every_key().doing("take over the terminal for", &terminal.cwd)?;
    let listening = relayed::listen();
    draw("\x1b[?1049h");
    let parting = tokio::select! {
        ended = show(client, &args.id) => ended,
        detached = forward(client, &mut keyboard, &args) => detached,
        _ = terminate.recv() => Ok("detached".into()),
        _ = hangup.recv() => Ok("detached".into()),
    };
    draw(&format!("{}\x1b[?1049l", screen::RESTORE));
    drop((listening, raw));
    output::note(&paint(DIM, &format!("{}: {}", args.id, parting?)));
    Ok(Exit::Done)
}

fn draw(sequences: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(sequences.as_bytes()).and_then(|()| stdout.flush());
}

async fn show(client: &Client, id: &str) -> Result<String> {
    let mut resized = platform::catch(Signal::WINCH).doing("catch signals for", &client.caller.cwd)?;
    let mut after_version = None;
    loop {
        let within = terminal_size::terminal_size()
            .map_or(Size { cols: 80, rows: 24 }, |(cols, rows)| Size { cols: cols.0, rows: rows.0 });
        after_version = tokio::select! {
            _ = resized.recv() => None,
            painted = client.call(PaintTerminal { id: id.into(), after_version, within: Some(within) }) => {
                // It was there when we attached, and a terminal does not outlive the daemon.
                let Ok(painted) = painted else { return Ok("closed".into()) };
                if painted.terminal.exit.is_some() {
                    return Ok(painted.terminal.state());
                }
                draw(&painted.paint);
                tokio::time::sleep(FRAME).await;
                Some(painted.version)
            }
        };
    }
}

async fn forward(client: &Client, keyboard: &mut Keyboard, args: &Args) -> Result<String> {
    while let Some(mut typed) = keyboard.read_some().await {
        let leaves_at = typed.iter().position(|&byte| byte == DETACH || (args.read_only && byte == 3));
        typed.truncate(leaves_at.unwrap_or(typed.len()));
        if !args.read_only && !typed.is_empty() {
            let call = UseTerminal {
                input: Some(Input::Raw(typed)),
                ..UseTerminal::waiting(args.id.clone(), Wait::NONE)
            };
            // Input that is refused rings the bell, as a full line does on a real terminal.
            client.call(call).await.map_or_else(|_| draw("\x07"), drop);
        }
        if leaves_at.is_some() {
            break;
        }
    }
    Ok("detached; it goes on".into())
}
