//! Text to match against, with wrapped rows joined.

use std::ops::Range;

use alacritty_terminal::term::cell::Cell;

use super::{history::WRAP, rows};

#[derive(Clone, Default)]
pub struct Passage {
    pub text: Vec<u8>,
    /// For each byte, whether it came after the last input and is not known to be echo.
    pub is_new: Vec<bool>,
}

impl Passage {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn push_row(&mut self, cells: &[Cell]) {
        self.push_cells(rows::content(cells));
        if !rows::wraps(cells) {
            self.push_blank(b'\n');
        }
    }

    pub fn push_cells(&mut self, cells: &[Cell]) {
        rows::write(cells, &mut self.text, |old| {
            self.is_new.resize(old.start, true);
            self.is_new.resize(old.end, false);
        });
        self.is_new.resize(self.text.len(), true);
    }

    pub fn push_blank(&mut self, blank: u8) {
        self.text.push(blank);
        self.is_new.push(false);
    }

    /// Appends rows that begin at the byte `start` of history, of which the bytes in `old` are old.
    pub fn push_history(&mut self, rows: &[u8], mut start: u64, old: &[Range<u64>]) {
        let mut from = 0;
        for to in memchr::memchr_iter(WRAP, rows).chain([rows.len()]) {
            let (base, end) = (self.len(), start + (to - from) as u64);
            self.text.extend_from_slice(&rows[from..to]);
            self.is_new.resize(self.text.len(), true);
            let index = |byte: u64| base + (byte.clamp(start, end) - start) as usize;
            let reaching = &old[old.partition_point(|bytes| bytes.end <= start)..];
            for bytes in reaching.iter().take_while(|bytes| bytes.start < end) {
                self.is_new[index(bytes.start)..index(bytes.end)].fill(false);
            }
            (from, start) = (to + 1, end + 1);
        }
    }

    pub fn remove(&mut self, bytes: Range<usize>) {
        self.text.drain(bytes.clone());
        self.is_new.drain(bytes);
    }

    pub fn has_news(&self, bytes: Range<usize>) -> bool {
        self.first_news(bytes).is_some()
    }

    /// Blanks are never news: a cell that was erased cannot be told from one that was written.
    pub fn first_news(&self, bytes: Range<usize>) -> Option<usize> {
        let mut pairs = self.text[bytes.clone()].iter().zip(&self.is_new[bytes.clone()]);
        pairs.position(|(byte, &is_new)| is_new && !byte.is_ascii_whitespace()).map(|at| bytes.start + at)
    }

    /// The line that holds the byte `at`, without its newline.
    pub fn line_around(&self, at: usize) -> Range<usize> {
        let start = memchr::memrchr(b'\n', &self.text[..at]).map_or(0, |newline| newline + 1);
        start..memchr::memchr(b'\n', &self.text[at..]).map_or(self.len(), |length| at + length)
    }
}
