use std::{
    io::{self, IsTerminal, Write},
    process::Stdio,
    sync::Arc,
};

use anstyle::Style;

use super::{
    Exit,
    output::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint},
    tasks::Format,
};
use crate::{
    adapters::{platform, repository::Repository},
    client::{Client, Reader},
    domain::{error::Result, select::Selector, task::Task, text},
};

#[derive(clap::Args)]
pub struct Args {
    /// An id, part of one, a name or `latest` [default: this directory's latest]
    task: Option<String>,
    /// Only this turn, counted from 1
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// A line for each file, in place of the patch
    #[arg(long, visible_alias = "summary")]
    stat: bool,
    /// Never use a pager
    #[arg(long)]
    no_pager: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn diff(client: &Client, args: Args) -> Result<Exit> {
    let task = match args.task {
        Some(text) => Reader::open(client).await?.find(text.into()).await?,
        None => nearest_task(client).await?,
    };
    let diff = client.diff(task, args.turn, !(args.stat || args.format.json)).await?;
    if args.format.json {
        output::leave_if_unread(output::json(&diff));
        return Ok(Exit::Done);
    }
    if args.stat {
        output::print(&text::inert(&diff.summary().iter().map(|row| format!("{row}\n")).collect::<String>()));
    } else if io::stdout().is_terminal() {
        let painted = painted(&String::from_utf8_lossy(&diff.patch));
        if args.no_pager || !page(&painted) {
            output::print(&painted);
        }
    } else {
        let mut stdout = io::stdout();
        output::leave_if_unread(stdout.write_all(&diff.patch).and_then(|()| stdout.flush()));
    }
    diff.notes.iter().for_each(|note| output::note(&paint(YELLOW, &format!("! {note}"))));
    output::note(&paint(DIM, &diff.total()));
    Ok(Exit::Done)
}

/// The latest task of this directory or, failing that, of the nearest above it in the checkout.
pub(super) async fn nearest_task(client: &Client) -> Result<Arc<Task>> {
    let (here, reader) = (&client.caller.cwd, Reader::open(client).await?);
    let (top, found) =
        (Repository::of(here).checkout, reader.find(Selector::text_or_latest_in(None, here)).await);
    let above =
        here.ancestors().skip(1).take_while(|directory| found.is_err() && directory.starts_with(&top));
    for directory in above.collect::<Vec<_>>() {
        if let Ok(task) = reader.find(Selector::text_or_latest_in(None, directory)).await {
            return Ok(task);
        }
    }
    found
}

fn painted(patch: &str) -> String {
    let (mut is_header, mut is_binary) = (false, false);
    let mut painted = String::new();
    for line in patch.lines() {
        if line.starts_with("diff --git ") {
            (is_header, is_binary) = (true, false);
        }
        is_header &= !line.starts_with("@@");
        let style = match line.as_bytes().first() {
            _ if is_binary => continue,
            _ if is_header => BOLD,
            Some(b'@') => CYAN,
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            _ => Style::new(),
        };
        is_binary = line == "GIT binary patch";
        painted += &(paint(style, if is_binary { "(binary)" } else { line }) + "\n");
    }
    painted
}

/// Whether a pager showed it. What fits on the screen needs none.
fn page(painted: &str) -> bool {
    const NOT_FOUND: i32 = if cfg!(windows) { 1 } else { 127 };
    let rows = terminal_size::terminal_size().map_or(usize::MAX, |(_, height)| height.0.into());
    let pager = std::env::var_os("PAGER").unwrap_or_else(|| "less".into());
    if painted.lines().count() + 2 < rows || pager.is_empty() {
        return false;
    }
    let shell = platform::shell(&pager.to_string_lossy());
    let Ok(mut command) = platform::command(&shell, &platform::own_environment()) else { return false };
    command.env("LESS", std::env::var_os("LESS").unwrap_or_else(|| "FRX".into()));
    let Ok(mut pager) = command.stdin(Stdio::piped()).spawn() else { return false };
    let has_colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let shown = if has_colour { painted.into() } else { text::uncoloured(painted) };
    let _ = pager.stdin.take().map(|mut input| input.write_all(shown.as_bytes()));
    pager.wait().is_ok_and(|status| status.code() != Some(NOT_FOUND))
}
