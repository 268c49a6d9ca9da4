//! A transcript's lines, and the two views of them.
//!
//! A stored line is a run of items, each a kind byte, its escaped text and a tab. If the line came
//! from the agent's stdout, a `|` and those bytes follow; a `=` in its place means that the bytes
//! are plain text, and their own compact form.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

use super::text::decode;

const PROTOCOL: u8 = b'|';
const PLAIN: u8 = b'=';

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u8)]
pub enum Kind {
    Prompt = b'p',
    Text = b't',
    Tool = b'u',
    ToolResult = b'r',
    ToolFailure = b'x',
    Warning = b'w',
    Note = b'n',
    Done = b'd',
    Failed = b'f',
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Prompt,
        Self::Text,
        Self::Tool,
        Self::ToolResult,
        Self::ToolFailure,
        Self::Warning,
        Self::Note,
        Self::Done,
        Self::Failed,
    ];

    pub fn mark(self) -> &'static str {
        match self {
            Self::Prompt => "> ",
            Self::Text => "",
            Self::Tool => "⚙ using ",
            Self::ToolResult => "↳ ",
            Self::ToolFailure => "↳ ✗ ",
            Self::Warning => "⚠ ",
            Self::Note => "· ",
            Self::Done => "✓ ",
            Self::Failed => "✗ ",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item(pub Kind, pub String);

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.0.mark(), self.1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    Compact,
    /// The agent's own stdout.
    Raw,
}

impl View {
    pub fn raw_if(raw: bool) -> Self {
        if raw { Self::Raw } else { Self::Compact }
    }

    /// What one stored line shows. A torn or damaged line shows what can be made out.
    pub fn items(self, mut line: &[u8], mut each: impl FnMut(Kind, Cow<str>)) {
        while let Some((&tag, rest)) = line.split_first() {
            if tag == PROTOCOL || tag == PLAIN {
                if self == Self::Raw || tag == PLAIN {
                    each(Kind::Text, decode(rest));
                }
                return;
            }
            let end = memchr::memchr(b'\t', line).unwrap_or(line.len());
            if let (Self::Compact, Some(kind)) = (self, Kind::ALL.into_iter().find(|&kind| kind as u8 == tag))
            {
                each(kind, unescape(decode(&line[1..end])));
            }
            line = line.get(end + 1..).unwrap_or_default();
        }
    }

    /// Whether a stored line has a compact item of one of these kinds. It decodes nothing.
    pub fn has_any(line: &[u8], kinds: &[Kind]) -> bool {
        let starts = [0].into_iter().chain(memchr::memchr_iter(b'\t', line).map(|tab| tab + 1));
        let mut tags = starts.map_while(|at| line.get(at).filter(|&&tag| tag != PROTOCOL && tag != PLAIN));
        tags.any(|&tag| kinds.iter().any(|&kind| kind as u8 == tag))
    }
}

/// Whole stored lines, with where each ends.
#[derive(Debug, Default)]
pub struct Lines {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Lines {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::new() }
    }

    /// The whole lines at the start of `bytes`.
    pub fn parse(mut bytes: Vec<u8>) -> Self {
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', &bytes).map(|at| at + 1).collect();
        bytes.truncate(ends.last().copied().unwrap_or(0));
        Self { bytes, ends }
    }

    /// Adds an item to the line under way.
    pub fn show(&mut self, kind: Kind, parts: &[&str]) {
        self.bytes.push(kind as u8);
        for part in parts {
            let mut rest = part.as_bytes();
            while let Some(at) = memchr::memchr3(b'\\', b'\n', b'\t', rest) {
                self.bytes.extend_from_slice(&rest[..at]);
                self.bytes.extend_from_slice(match rest[at] {
                    b'\n' => b"\\n",
                    b'\t' => b"\\t",
                    _ => b"\\\\",
                });
                rest = &rest[at + 1..];
            }
            self.bytes.extend_from_slice(rest);
        }
        self.bytes.push(b'\t');
    }

    /// Ends the line under way with the agent's own bytes.
    pub fn end_with(&mut self, raw: &[u8], is_plain: bool) {
        self.bytes.push(if is_plain { PLAIN } else { PROTOCOL });
        self.bytes.extend_from_slice(raw);
        self.end();
    }

    /// Ends the line under way, if there is one.
    pub fn end(&mut self) {
        if self.bytes.len() > self.ends.last().copied().unwrap_or(0) {
            self.bytes.push(b'\n');
            self.ends.push(self.bytes.len());
        }
    }

    /// A line that is not from the agent's stdout.
    pub fn note(&mut self, kind: Kind, text: &str) {
        self.show(kind, &[text]);
        self.end();
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The memory that these lines hold.
    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }

    /// Each line after the first `skip`, without its newline.
    pub fn after(&self, skip: usize) -> impl Iterator<Item = &[u8]> {
        let mut start = skip.checked_sub(1).map_or(0, |last| self.ends[last]);
        self.ends[skip..].iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end - 1])
    }
}

fn unescape(text: Cow<str>) -> Cow<str> {
    if memchr::memchr(b'\\', text.as_bytes()).is_none() {
        return text;
    }
    let pieces = text.split("\\\\").map(|piece| piece.replace("\\n", "\n").replace("\\t", "\t"));
    pieces.collect::<Vec<_>>().join("\\").into()
}

/// Which part of a transcript to read.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    pub view: View,
    pub since_line: u64,
    /// Skip ahead, if need be, so that at most this many lines are left.
    pub last: Option<u64>,
    pub max_lines: Option<u64>,
    /// The page ends before the line that would pass this, but holds at least one.
    pub max_bytes: usize,
    /// Shorten each item to this many bytes.
    pub clip_to: Option<usize>,
}

impl Window {
    pub fn from_line(view: View, since_line: u64) -> Self {
        Self { view, since_line, last: None, max_lines: None, max_bytes: 256 << 10, clip_to: None }
    }

    /// Its page says only where the lines are, for a reader that has the file.
    pub fn without_lines(self) -> Self {
        Self { max_lines: Some(0), ..self }
    }

    /// A glimpse of the newest output after `since_line`.
    pub fn glimpse(since_line: u64) -> Self {
        Self { last: Some(64), clip_to: Some(500), ..Self::from_line(View::Compact, since_line) }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub from_line: u64,
    /// Exclusive, so it is the next `since_line`.
    pub to_line: u64,
    pub total_lines: u64,
    /// Where those lines end in the file.
    pub total_bytes: u64,
    pub items: Vec<Item>,
}

impl Page {
    pub fn has_news(&self) -> bool {
        !self.items.is_empty() || self.to_line < self.total_lines
    }

    pub fn text(&self) -> String {
        self.items.iter().map(Item::to_string).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(lines: &Lines, view: View) -> Vec<Item> {
        let mut items = Vec::new();
        for line in Lines::parse(lines.bytes().to_vec()).after(0) {
            view.items(line, |kind, text| items.push(Item(kind, text.into())));
        }
        items
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_reads_back_as_written(texts in prop::collection::vec("[\\\\nt\n\t|=é]{0,8}", 0..4), raw in "[^\n]{0,9}") {
            let mut lines = Lines::default();
            texts.iter().for_each(|text| lines.show(Kind::Tool, &[text]));
            lines.end_with(raw.as_bytes(), false);

            let written: Vec<Item> = texts.into_iter().map(|text| Item(Kind::Tool, text)).collect();
            prop_assert_eq!(read(&lines, View::Compact), written);
            prop_assert_eq!(read(&lines, View::Raw), [Item(Kind::Text, raw)]);
        }
    }
}
