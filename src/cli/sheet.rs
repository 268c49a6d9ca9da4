//! Printing a transcript's items.

use std::io::{self, IsTerminal, Write};

use anstream::ColorChoice;
use anstyle::Style;

use super::output::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};
use crate::domain::{
    text,
    transcript::{Item, Kind, View},
};

/// Items on their way to stdout, with a tag before each line.
pub struct Sheet<'a> {
    tag: &'a str,
    is_painted: bool,
    /// The agent's own stream goes unchanged to a pipe or file.
    is_verbatim: bool,
    unprinted: String,
}

impl<'a> Sheet<'a> {
    pub fn new(view: View, tag: &'a str) -> Self {
        Self {
            tag,
            is_painted: view == View::Compact
                && anstream::AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            is_verbatim: view == View::Raw && !io::stdout().is_terminal(),
            unprinted: String::new(),
        }
    }

    pub fn add(&mut self, kind: Kind, text: &str) {
        let (mark, shown) = match (self.is_painted, self.is_verbatim) {
            (true, _) => ("", painted(&Item(kind, text.into())).into()),
            (_, true) => ("", text.into()),
            _ => (kind.mark(), text::inert(text)),
        };
        if self.tag.is_empty() {
            self.unprinted.extend([mark, &shown]);
        } else {
            self.unprinted.extend([self.tag, mark, &shown.replace('\n', &format!("\n{}", self.tag))]);
        }
        self.unprinted.push('\n');
    }

    pub fn print(&mut self) -> io::Result<()> {
        let bytes = self.unprinted.as_bytes();
        let written =
            if self.is_painted { anstream::stdout().write_all(bytes) } else { io::stdout().write_all(bytes) };
        self.unprinted.clear();
        written
    }
}

pub fn painted(item: &Item) -> String {
    let style = match item.0 {
        Kind::Prompt => BOLD,
        Kind::Text => Style::new(),
        Kind::Tool => CYAN,
        Kind::ToolResult | Kind::Note => DIM,
        Kind::Warning => YELLOW,
        Kind::ToolFailure | Kind::Failed => RED,
        Kind::Done => GREEN,
    };
    paint(style, &item.to_string())
}
