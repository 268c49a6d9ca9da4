//! Tells the echo of what was typed from the program's own words.
//!
//! The echo of a typed line is its first new occurrence after that of the line before. Blanks and
//! box borders are ignored, since line editors indent, wrap and frame what they show.

use std::{ops::Range, sync::Arc};

use memchr::memmem;

use super::passage::Passage;

/// Anything shorter occurs by chance, so it counts as echo only where an echo would stand.
const DISTINCTIVE_BYTES: usize = 4;
/// A long line is followed in pieces, so that it need not be seen all at once.
const PIECE_BYTES: usize = 128;
const MAX_PIECES: usize = 1 << 16;
/// How many lines in a row may go unechoed without our losing track.
const LOOKAHEAD: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Echo {
    /// Empty if nothing will be echoed.
    pub text: String,
    /// It was typed ahead: the terminal echoes it now, and a shell may show it again when it reads it.
    pub may_repeat: bool,
}

/// The echoes still to come, and how far into a passage they have been followed.
#[derive(Clone, Default)]
pub struct Echoes {
    first: Queue,
    repeats: Queue,
}

#[derive(Clone, Default)]
struct Queue {
    pieces: Arc<[Piece]>,
    next: usize,
    /// Where in the passage the last echo ended.
    from: usize,
}

#[derive(Clone)]
struct Piece {
    text: Box<[u8]>,
    /// What stood before the cursor, if this was the first thing typed there.
    prompt: Option<Box<[u8]>>,
}

impl Echoes {
    /// Adds an input to those whose echo is outstanding.
    pub fn then(self, echo: &Echo, prompt: &[u8]) -> Self {
        let mut prompt = (!echo.may_repeat).then(|| Squeezed::of(prompt).text.into());
        let mut typed = Vec::new();
        for line in echo.text.split(['\r', '\n']) {
            if typed.len() >= MAX_PIECES {
                break;
            }
            let line = Squeezed::of(line.as_bytes()).text;
            let count = line.len().div_ceil(PIECE_BYTES);
            let pieces = (0..count).map(|n| &line[n * line.len() / count..(n + 1) * line.len() / count]);
            typed.extend(pieces.map(|text| Piece { text: text.into(), prompt: prompt.take() }));
        }
        let repeats = match echo.may_repeat {
            true => self.repeats.then(&typed),
            false if typed.is_empty() => self.repeats.then(&[]),
            // The program is reading again, so what was typed ahead has been read.
            false => Queue::default(),
        };
        Self { first: self.first.then(&typed), repeats }
    }

    pub fn is_empty(&self) -> bool {
        self.first.waiting().is_empty() && self.repeats.waiting().is_empty()
    }

    /// Whether any of the input has been echoed for the first time.
    pub fn has_begun(&self) -> bool {
        self.first.next > 0
    }

    pub fn only_repeats(self) -> Self {
        Self { first: Queue::default(), ..self }
    }

    /// Takes the echoes that have arrived out of the passage's news.
    pub fn mask(&mut self, passage: &mut Passage) {
        if !self.is_empty() {
            let squeezed = Squeezed::of(&passage.text);
            self.first.mask(passage, &squeezed);
            self.repeats.mask(passage, &squeezed);
        }
    }

    /// Does the same for an echo that has arrived only as far as the byte `end`.
    pub fn mask_partial(&self, passage: &mut Passage, end: usize) {
        if !self.is_empty() {
            let squeezed = Squeezed::of(&passage.text[..end]);
            self.first.mask_partial(passage, &squeezed);
            self.repeats.mask_partial(passage, &squeezed);
        }
    }

    /// Follows the passage's loss of its first bytes.
    pub fn shift(&mut self, bytes: usize) {
        self.first.from = self.first.from.saturating_sub(bytes);
        self.repeats.from = self.repeats.from.saturating_sub(bytes);
    }
}

impl Queue {
    fn waiting(&self) -> &[Piece] {
        &self.pieces[self.next..]
    }

    fn then(&self, typed: &[Piece]) -> Self {
        let excess = (self.waiting().len() + typed.len()).saturating_sub(MAX_PIECES);
        let earlier = self.waiting().iter().skip(excess);
        Self { pieces: earlier.chain(typed).cloned().collect(), next: 0, from: 0 }
    }

    /// The pieces that may be echoed next.
    fn candidates(&self) -> Range<usize> {
        self.next..self.pieces.len().min(self.next + LOOKAHEAD)
    }

    fn mask(&mut self, passage: &mut Passage, squeezed: &Squeezed) {
        loop {
            let from = squeezed.index_of(self.from);
            let found = self.candidates().find_map(|index| {
                let text = &self.pieces[index].text;
                let mut starts = memmem::find_iter(&squeezed.text[from..], text).map(|start| from + start);
                Some((index, starts.find_map(|at| self.echo(index, passage, squeezed, at..at + text.len()))?))
            });
            let Some((index, bytes)) = found else { return };
            self.next = index + 1;
            self.from = bytes.end;
            passage.is_new[bytes].fill(false);
        }
    }

    fn mask_partial(&self, passage: &mut Passage, squeezed: &Squeezed) {
        let end = squeezed.text.len();
        let found = self.candidates().find_map(|index| {
            let text = &self.pieces[index].text;
            let mut lengths =
                (1..text.len()).rev().filter(|&length| squeezed.text.ends_with(&text[..length]));
            lengths.find_map(|length| self.echo(index, passage, squeezed, end - length..end))
        });
        if let Some(bytes) = found {
            passage.is_new[bytes].fill(false);
        }
    }

    /// The bytes of the passage that are echo, if this occurrence of the piece at `index` is one.
    fn echo(
        &self,
        index: usize,
        passage: &Passage,
        squeezed: &Squeezed,
        found: Range<usize>,
    ) -> Option<Range<usize>> {
        let bytes = squeezed.offsets[found.start]..squeezed.offsets[found.end - 1] + 1;
        if !passage.has_news(bytes.clone()) {
            return None;
        }
        let line = passage.line_around(bytes.start);
        let before = &squeezed.text[squeezed.index_of(line.start)..found.start];
        let prompt = self.pieces[index].prompt.as_deref();
        let follows_prompt = prompt == Some(before);
        if found.len() < DISTINCTIVE_BYTES {
            let follows_echo = self.from > line.start && squeezed.index_of(self.from) == found.start;
            let starts_word = before.is_empty()
                || (prompt.is_none() && !passage.text[bytes.start - 1].is_ascii_alphanumeric());
            let ends_line = squeezed.index_of(line.end) <= found.end;
            let next_key = self.pieces.get(index + 1).and_then(|next| next.text.first());
            let ends_input = !passage.has_news(bytes.end..passage.len().min(bytes.end + 1))
                || squeezed.text.get(found.end) == next_key;
            let is_placed = ((follows_prompt || follows_echo) && ends_input) || (starts_word && ends_line);
            if !is_placed {
                return None;
            }
        }
        // Some line editors draw the prompt again with each key.
        Some(if follows_prompt { line.start..bytes.end } else { bytes })
    }
}

/// Text without its blanks, control characters and box borders.
struct Squeezed {
    text: Vec<u8>,
    /// Where each byte came from.
    offsets: Vec<usize>,
}

impl Squeezed {
    fn of(source: &[u8]) -> Self {
        let (mut text, mut offsets) = (Vec::with_capacity(source.len()), Vec::with_capacity(source.len()));
        let mut at = 0;
        while at < source.len() {
            at += match source[at..] {
                [..=b' ' | 0x7f, ..] => 1,
                // A no-break space, and the block of box drawing characters.
                [0xc2, 0xa0, ..] => 2,
                [0xe2, 0x94 | 0x95, _, ..] => 3,
                _ => {
                    text.push(source[at]);
                    offsets.push(at);
                    1
                }
            };
        }
        Self { text, offsets }
    }

    /// Where the first byte at or after `offset` in the source went.
    fn index_of(&self, offset: usize) -> usize {
        self.offsets.partition_point(|&earlier| earlier < offset)
    }
}
