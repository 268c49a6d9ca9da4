//! Matches a pattern against what appeared since the last input, reading history only once.

use std::ops::Range;

use regex::bytes::Regex;

use super::{echo::Echoes, emulator::Emulator, passage::Passage, pattern, rows};
use crate::domain::{error::Result, text};

/// How much history stays in view, and so the longest match that is sure to be found.
const WINDOW_BYTES: usize = 4 << 10;
/// A match this close to the end of what has been read may yet turn out to be echo, or mid-line.
const UNSETTLED_BYTES: usize = 1 << 10;
/// After this much output, an echo has either come or will not.
const ECHO_HORIZON: u64 = 256 << 10;
const MAX_MATCH_BYTES: usize = 2000;

pub struct Finder {
    regex: Regex,
    reading: Option<Reading>,
}

/// How far the output since one input has been read.
struct Reading {
    input: u64,
    next_byte: u64,
    last_frame: u64,
    window: Passage,
    /// The window's first byte is then only there to say whether a line or word starts after it.
    is_cut: bool,
    echoes: Echoes,
}

/// The end of history and the screen as one passage, without the echoes.
struct Present {
    passage: Passage,
    /// The blanks between the cursor and the end of its row's text.
    padding: Range<usize>,
    echoes: Echoes,
}

impl Finder {
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self { regex: pattern::compile(pattern)?, reading: None })
    }

    pub(super) fn find(&mut self, emulator: &Emulator) -> Option<String> {
        let Self { regex, reading } = self;
        reading.take_if(|reading| reading.input != emulator.recent.input);
        let reading = reading.get_or_insert_with(|| Reading::new(emulator));
        let settled = |window: &Passage, from| {
            let is_settled = |found: &Range<usize>| {
                found.end + UNSETTLED_BYTES <= window.len() || found.start + WINDOW_BYTES <= window.len()
            };
            first_match(regex, window, from).filter(is_settled).map(|found| quote(window, found))
        };
        let anywhere = |passage: &Passage, from| Some(quote(passage, first_match(regex, passage, from)?));

        if let Some(found) = reading.catch_up(emulator, settled) {
            return Some(found);
        }
        for (change, frame) in emulator.recent.frames_after(reading.last_frame) {
            // Each frame may show the input afresh.
            let (mut frame, mut echoes) = (frame.clone(), emulator.recent.echoes.clone());
            let end = frame.len();
            echoes.mask(&mut frame);
            echoes.mask_partial(&mut frame, end);
            if let Some(found) = anywhere(&frame, 0) {
                return Some(found);
            }
            reading.last_frame = *change;
        }
        let Present { mut passage, padding, .. } = reading.present(emulator);
        let from = usize::from(reading.is_cut);
        // A prompt's last blank is not in a view, so a pattern may be written with it or without.
        anywhere(&passage, from).or_else(|| {
            (!padding.is_empty()).then(|| passage.remove(padding))?;
            anywhere(&passage, from)
        })
    }
}

/// The echoes of the inputs so far that may still arrive.
pub fn outstanding_echoes(emulator: &Emulator) -> Echoes {
    let recent = &emulator.recent;
    if recent.echoes.is_empty() || emulator.history.end().byte - recent.start.byte > ECHO_HORIZON {
        return recent.echoes.clone().only_repeats();
    }
    let mut reading = Reading::new(emulator);
    reading.catch_up(emulator, |_, _| None);
    let Present { passage, echoes, .. } = reading.present(emulator);
    let answered_without_echo = !echoes.has_begun() && passage.has_news(0..passage.len());
    if answered_without_echo { echoes.only_repeats() } else { echoes }
}

impl Reading {
    fn new(emulator: &Emulator) -> Self {
        let recent = &emulator.recent;
        Self {
            input: recent.input,
            next_byte: recent.start.byte,
            last_frame: 0,
            window: Passage::default(),
            is_cut: false,
            echoes: recent.echoes.clone(),
        }
    }

    /// Moves the window over the unread history, until `look` finds something in it.
    fn catch_up(
        &mut self,
        emulator: &Emulator,
        look: impl Fn(&Passage, usize) -> Option<String>,
    ) -> Option<String> {
        let unread = self.next_byte;
        for (start, rows) in emulator.history.log().read(|position| position.byte <= unread) {
            let from = self.next_byte.max(start.byte);
            let Some(rows @ [_, ..]) = rows.get((from - start.byte) as usize..) else { continue };
            if from > self.next_byte {
                self.window.push_blank(b'\n');
            }
            self.window.push_history(rows, from, &emulator.recent.old);
            self.next_byte = from + rows.len() as u64;
            self.echoes.mask(&mut self.window);
            if let Some(excess @ 1..) = self.window.len().checked_sub(WINDOW_BYTES) {
                if let Some(found) = look(&self.window, self.is_cut.into()) {
                    return Some(found);
                }
                self.window.remove(0..excess - 1);
                self.echoes.shift(excess - 1);
                self.is_cut = true;
            }
        }
        None
    }

    fn present(&self, emulator: &Emulator) -> Present {
        let (mut passage, mut echoes) = (self.window.clone(), self.echoes.clone());
        let cursor_row = usize::from(emulator.cursor().row);
        let (mut cursor, mut padding) = (0, 0..0);
        let count = emulator.used_rows().max(cursor_row + 1);
        for (row, cells) in emulator.rows().take(count).enumerate() {
            let content = rows::content(cells);
            if row == cursor_row {
                let (before, after) = content.split_at(content.len().min(emulator.before_cursor().len()));
                passage.push_cells(before);
                padding.start = passage.len();
                (before.len()..emulator.before_cursor().len()).for_each(|_| passage.push_blank(b' '));
                (cursor, padding.end) = (passage.len(), passage.len());
                passage.push_cells(after);
            } else {
                passage.push_cells(content);
            }
            if row + 1 < count && !rows::wraps(cells) {
                passage.push_blank(b'\n');
            }
        }
        echoes.mask(&mut passage);
        // An echo stops short at the cursor, unless the program parks that elsewhere between keys.
        if !emulator.before_cursor().is_empty() || passage.text[..cursor].last() != Some(&b'\n') {
            echoes.mask_partial(&mut passage, cursor);
        }
        if passage.has_news(cursor..passage.len()) {
            let end = passage.len();
            echoes.mask_partial(&mut passage, end);
        }
        Present { passage, padding, echoes }
    }
}

/// The first match that holds news, and begins on a line that does. One of blanks alone, or of nothing,
/// is judged by its line.
fn first_match(regex: &Regex, passage: &Passage, mut from: usize) -> Option<Range<usize>> {
    while from <= passage.len() {
        let found = regex.find_at(&passage.text, from)?.range();
        let indent = passage.text[found.clone()].iter().position(|byte| !byte.is_ascii_whitespace());
        from = match (indent, passage.first_news(found.clone())) {
            (None, _) if passage.has_news(passage.line_around(found.start)) => return Some(found),
            (Some(indent), Some(news)) => match passage.line_around(news).start {
                line if line <= found.start + indent => return Some(found),
                _ if passage.has_news(passage.line_around(found.start + indent)) => return Some(found),
                // From the end of the line before, for a pattern that starts with a newline.
                line => line - 1,
            },
            _ => found.end.max(found.start + 1),
        };
    }
    None
}

fn quote(passage: &Passage, bytes: Range<usize>) -> String {
    text::clip(&String::from_utf8_lossy(&passage.text[bytes]), MAX_MATCH_BYTES).into_owned()
}
