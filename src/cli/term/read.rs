//! The verbs that only read a terminal.

use std::{
    fs,
    io::{self, BufWriter, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    adapters::{store::files, terminal::recording},
    cli::{
        Exit,
        output::{self, BOLD, YELLOW, paint},
        tasks::Format,
    },
    client::Client,
    domain::{
        error::{Doing, Result},
        terminal::{Until, Wait},
        text,
    },
    mcp::terminals::replies,
    msgs::protocol::{ListTerminals, UseTerminal},
};

pub async fn list(client: &Client, format: Format) -> Result<Exit> {
    let terminals = if client.has_daemon().await? { client.call(ListTerminals).await? } else { Vec::new() };
    if format.json {
        output::leave_if_unread(output::json(
            &json!({"sessions": terminals.iter().map(replies::summary).collect::<Vec<_>>()}),
        ));
    } else if terminals.is_empty() {
        output::print("No terminals. Start one with `supervise term spawn COMMAND`.\n");
    } else {
        let width = terminals.iter().map(|terminal| terminal.state().len()).max().unwrap_or(0);
        output::print(
            &(paint(BOLD, &format!("{:<6}{:<width$}  {:<9}COMMAND", "ID", "STATE", "SIZE")) + "\n"),
        );
        for terminal in terminals {
            let row = format!(
                "{:<6}{:<width$}  {:<9}{}",
                terminal.id,
                terminal.state(),
                terminal.size.to_string(),
                text::headline(&terminal.command, 80)
            );
            output::print(
                &(paint(if terminal.awaits.is_some() { YELLOW } else { anstyle::Style::new() }, &row) + "\n"),
            );
        }
    }
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct ScreenArgs {
    /// The terminal, as `term spawn` or `term ls` printed it
    id: String,
    /// Print the history from this line on; 0 for all
    #[arg(long, value_name = "LINE")]
    from_line: Option<u64>,
    /// Print the lines of the history that match this regex
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    search: Option<String>,
    /// Save a picture of the screen
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from_line", "search"])]
    png: Option<PathBuf>,
    /// Print JSON
    #[arg(long, conflicts_with_all = ["from_line", "search"])]
    json: bool,
}

pub async fn screen(client: &Client, args: ScreenArgs) -> Result<Exit> {
    let (mut from_line, mut end) = (args.from_line, None);
    loop {
        let call = UseTerminal {
            from_line,
            search: args.search.clone(),
            image: args.png.is_some(),
            ..UseTerminal::waiting(args.id.clone(), Wait::NONE)
        };
        let shown = client.call(call).await?;
        if let Some((path, png)) = args.png.as_ref().zip(shown.png_base64.as_ref()) {
            BASE64_STANDARD
                .decode(png)
                .map_err(io::Error::other)
                .and_then(|png| fs::write(path, png))
                .doing("write", path)?;
        }
        let (text, next) = match (&shown.hits, &shown.excerpt) {
            (Some(hits), _) => (&hits.text, hits.next_line),
            (_, Some(page)) => (&page.text, Some(page.to_line).filter(|&next| next < page.total_lines)),
            _ => return Ok(super::show(&shown, &Wait::NONE, Format { json: args.json })),
        };
        output::leave_if_unread(output::verbatim(&format!("{}\n", text.trim_end_matches('\n'))));
        // A program that goes on printing must not keep this going for ever.
        let end = *end.get_or_insert(shown.view.scrolled + u64::from(shown.terminal.size.rows));
        from_line = next.filter(|&next| next < end);
        if from_line.is_none() {
            return Ok(Exit::Done);
        }
    }
}

#[derive(clap::Args)]
pub struct WaitArgs {
    /// The terminal, as `term spawn` or `term ls` printed it
    id: String,
    /// A regex; case is ignored
    pattern: Option<String>,
    /// Give up after this long [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

pub async fn wait(client: &Client, args: WaitArgs) -> Result<Exit> {
    let wait = Wait {
        until: args.pattern.map_or(Until::Exit, Until::Pattern),
        limit: args.timeout.unwrap_or(Duration::MAX),
    };
    Ok(super::show(&client.call(UseTerminal::waiting(args.id, wait.clone())).await?, &wait, args.format))
}

pub async fn export(client: &Client, id: String, file: Option<PathBuf>) -> Result<Exit> {
    let terminal = client.call(UseTerminal::waiting(id, Wait::NONE)).await?.terminal;
    match file {
        Some(path) => {
            let created = files::private().write(true).truncate(true).open(&path);
            created
                .and_then(|file| recording::export(&terminal, &mut BufWriter::new(file)))
                .doing("write", &path)?;
        }
        None if io::stdout().is_terminal() => {
            let mut cast = Vec::new();
            let exported = recording::export(&terminal, &mut cast);
            output::leave_if_unread(
                exported.and_then(|()| output::verbatim(&text::inert_json(&String::from_utf8_lossy(&cast)))),
            );
        }
        None => output::leave_if_unread(recording::export(&terminal, &mut BufWriter::new(io::stdout()))),
    }
    Ok(Exit::Done)
}
