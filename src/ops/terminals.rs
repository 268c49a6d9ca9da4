//! Spawning and driving terminals.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::join_all;

use super::Context;
use crate::{
    adapters::{
        audit::{self, Entry},
        platform,
        process::Launch,
        screen::Finder,
    },
    domain::{
        error::{Error, Result},
        event::Exit,
        screen::Size,
        settings::Settings,
        terminal::{Terminal, Until, Wait},
    },
    msgs::{
        protocol::{CloseTerminal, Front, ListTerminals, PaintTerminal, SpawnTerminal, UseTerminal},
        terminal::{Painted, Shown, Sight, TerminalHandle, TerminalOrder, Usage},
    },
};

/// These describe the terminal that the client runs in, and not the new one.
const OTHER_TERMINALS: [&str; 9] = [
    "COLUMNS",
    "LINES",
    "TERMCAP",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "SSH_TTY",
];

pub async fn spawn(context: &Context, call: SpawnTerminal) -> Result<Shown> {
    let settings = context.settings()?;
    if call.command.trim().is_empty() || call.command.contains('\0') {
        return Err(Error::usage(
            "the command is blank, or holds a NUL character",
            "give a command line, such as `python3`",
        ));
    }
    if let Some((name, _)) = call
        .env
        .iter()
        .find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
    {
        return Err(Error::usage(
            format!("the variable `{name}` cannot be set"),
            "use a name without `=`, and no NUL character",
        ));
    }
    let (size, usage) = (checked(call.size, &settings)?, usage(call.wait)?);
    let cwd = context.directory(call.cwd.as_deref(), &settings)?;
    let mut environment = context.worker_environment(&cwd).await;
    OTHER_TERMINALS.iter().for_each(|name| environment.remove(name));
    environment.set("TERM", "xterm-256color");
    call.env.iter().for_each(|(name, value)| environment.set(name, value));
    let command = platform::users_shell(&call.command, &context.repaired().await.environment);
    let entry = Entry::TerminalSpawn {
        command: audit::passage(&call.command),
        cwd: &cwd,
        env_names: call.env.keys().collect(),
    };
    context.services.audit.append(&context.logs(&settings), &entry.line(None, Some(&context.by()))).await?;
    let with_client = (!call.keep && context.caller.front == Front::Mcp).then(|| context.connection.clone());
    let order = TerminalOrder {
        command: call.command,
        launch: Launch {
            task: context.visitor.peer.worker_of,
            ..Launch::new(command, cwd, environment, context.caller.inheritance)
        },
        size,
        history_bytes: settings.max_history_bytes.get(),
        most_terminals: settings.max_terminals.get(),
        owner: context.parent.as_ref().map(|parent| parent.family.ending.clone()).or(with_client),
    };
    let terminal = context.services.registry.open_terminal(order).await?;
    let shown = terminal.operate(usage).await?.shown;
    if let Some(Exit::NotStarted(reason)) = &shown.terminal.exit {
        terminal.close().await?;
        return Err(Error::refused(
            format!("the shell could not be started: {reason}"),
            "check the variable SHELL",
        ));
    }
    context.parent.iter().for_each(|parent| parent.family.terminals().push(shown.terminal.id.clone()));
    Ok(shown)
}

pub async fn operate(context: &Context, call: UseTerminal) -> Result<Shown> {
    let UseTerminal { id, resize, input, wait, from_line, search, image, max_bytes } = call;
    let resize = resize.map(|size| checked(size, &context.settings()?)).transpose()?;
    search.as_deref().map(Finder::new).transpose()?;
    let usage = Usage {
        resize,
        input,
        wants_archive: from_line.is_some() || search.is_some(),
        wants_picture: image,
        ..usage(wait)?
    };
    let Sight { mut shown, archive, picture } = find(context, &id).await?.operate(usage).await?;
    if archive.is_none() && picture.is_none() {
        return Ok(shown);
    }
    let slow = move || {
        match (archive, search) {
            (Some(archive), Some(pattern)) => {
                shown.hits = Some(archive.search(&pattern, from_line.unwrap_or(0), max_bytes)?)
            }
            (Some(archive), None) => shown.excerpt = Some(archive.page(from_line.unwrap_or(0), max_bytes)?),
            (None, _) => {}
        }
        shown.png_base64 =
            picture.map(|picture| picture.png()).transpose()?.map(|png| BASE64_STANDARD.encode(png));
        Ok(shown)
    };
    tokio::task::spawn_blocking(slow)
        .await
        .map_err(|error| Error::refused(format!("reading the terminal failed: {error}"), "try again"))?
}

pub async fn list(context: &Context, _: ListTerminals) -> Result<Vec<Terminal>> {
    let terminals = context.services.registry.terminals().await?;
    Ok(join_all(terminals.iter().map(TerminalHandle::describe)).await.into_iter().flatten().collect())
}

pub async fn paint(context: &Context, call: PaintTerminal) -> Result<Painted> {
    find(context, &call.id).await?.paint(call.after_version, call.within).await
}

pub async fn close(context: &Context, call: CloseTerminal) -> Result<Shown> {
    let shown = find(context, &call.id).await?.close().await?.shown;
    context.record(None, Entry::TerminalClose { session_id: &call.id }).await;
    Ok(shown)
}

async fn find(context: &Context, id: &str) -> Result<TerminalHandle> {
    context.services.registry.terminal(id).await
}

fn usage(wait: Wait) -> Result<Usage> {
    let finder = if let Until::Pattern(pattern) = &wait.until { Some(Finder::new(pattern)?) } else { None };
    Ok(Usage { resize: None, input: None, wait, finder, wants_archive: false, wants_picture: false })
}

fn checked((cols, rows): (u64, u64), settings: &Settings) -> Result<Size> {
    let most = settings.max_terminal_side.get();
    let side =
        |length: u64, least| u16::try_from(length).ok().filter(|length| (least..=most).contains(length));
    side(cols, 2).zip(side(rows, 1)).map(|(cols, rows)| Size { cols, rows }).ok_or_else(|| {
        Error::usage(
            format!("a terminal cannot be {cols}x{rows}"),
            format!("choose from 2x1 to {most}x{most} (max_terminal_side)"),
        )
    })
}
