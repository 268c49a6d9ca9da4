//! Writing to stdout and stderr. Text from agents and users is made inert on its way to a terminal.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::UnicodeWidthChar;

use super::remote::relayed;
use crate::{
    adapters::platform::AsStream,
    domain::{
        task::{Status, Task},
        text,
    },
};

pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", text::inert(text))
}

/// Prints painted text. A reader that has gone, as `head` does, quietly ends the command.
pub fn print(painted: &str) {
    leave_if_unread(anstream::stdout().write_all(painted.as_bytes()));
}

pub fn leave_if_unread(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(closed) if closed.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(failure) => {
            error(&format!("cannot write the output: {failure}"), "check where it is redirected");
            std::process::exit(1);
        }
    }
}

/// Prints an agent's own text: byte for byte to a pipe or file, and inert to a terminal.
pub fn verbatim(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { text::inert(text) } else { text.into() };
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    io::stdout().write_all(text::inert_json(&json).as_bytes())
}

/// Prints painted text as a line on stderr.
pub fn note(painted: &str) {
    prompt(&format!("{painted}\n"));
}

pub fn prompt(painted: &str) {
    let _ = anstream::stderr().write_all(painted.as_bytes());
}

pub fn error(message: &str, hint: &str) {
    note(&format!(
        "{} {}\n{} {}",
        paint(RED.bold(), "error:"),
        text::inert(message),
        paint(CYAN, "hint:"),
        text::inert(&relayed::addressed(hint))
    ));
}

pub fn status_style(task: &Task) -> Style {
    match task.turn.status {
        Status::Running if task.turn.stalled_since.is_none() => CYAN,
        Status::Done if task.turn.verdict == Some(crate::domain::review::Verdict::Fail) => RED,
        Status::Done if task.turn.denials.is_empty() => GREEN,
        Status::Running | Status::Waiting | Status::Done => YELLOW,
        Status::Failed | Status::Interrupted => RED,
        Status::Queued | Status::Canceled => DIM,
    }
}

/// The width of the terminal behind a stream, if one is.
pub fn columns(stream: impl AsStream) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

/// The start of an inert line, within `columns`.
pub fn fit(line: &str, columns: usize) -> String {
    let mut used = 0;
    let overflows = |c: char| {
        used += c.width().unwrap_or(1);
        used >= columns
    };
    line.find(overflows).map_or_else(|| line.into(), |end| format!("{}…", &line[..end]))
}
