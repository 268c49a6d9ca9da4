//! What a caller sees of a terminal.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.cols, self.rows)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// The visible rows, one line each, trimmed at the right and the bottom.
    pub screen: String,
    pub cursor: Cursor,
    pub highlighted: Vec<Highlight>,
    /// Lines that have left the top, which is also the number of the first visible line.
    pub scrolled: u64,
}

/// A place on the screen, counted from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub row: u16,
    pub col: u16,
}

/// Text whose background stands out, such as a menu's selection.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Highlight {
    pub row: u16,
    pub text: String,
}

/// The lines `from_line..to_line` of history and the screen, counted from 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    /// Later than was asked for, if those lines are no longer kept.
    pub from_line: u64,
    /// Where the next page starts.
    pub to_line: u64,
    pub total_lines: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hits {
    pub text: String,
    /// The first matching line that did not fit.
    pub next_line: Option<u64>,
}

/// A run of cells that look alike, for a page.
#[derive(Debug, Serialize, Deserialize)]
pub struct Span {
    pub text: String,
    /// As `#rrggbb`.
    pub ink: String,
    pub paper: String,
    /// Of `bold`, `italic` and `underlined`.
    pub styles: Vec<String>,
}
