//! Pages and searches history and the screen as they were at one moment.

use std::{collections::VecDeque, fmt::Write, mem};

use regex::bytes::Regex;

use super::{
    emulator::Emulator,
    history::{self, Log},
    pattern,
};
use crate::domain::{
    error::Result,
    screen::{Excerpt, Hits},
    text,
};

const CONTEXT_LINES: usize = 2;
/// How much of one line a hit shows.
const SHOWN_BYTES: usize = 400;
/// A longer line is searched in parts.
const MAX_LINE_BYTES: usize = 1 << 20;

pub struct Archive {
    log: Log,
}

impl Archive {
    pub(super) fn of(emulator: &Emulator) -> Self {
        let mut log = emulator.history.log().clone();
        emulator.rows().take(emulator.used_rows()).for_each(|cells| log.push(cells, |_| {}));
        Self { log }
    }

    /// Lines are rows, as on the screen. A page ends early where lines were lost.
    pub fn page(&self, from_line: u64, max_bytes: usize) -> Result<Excerpt> {
        let total_lines = self.log.end().line;
        let mut page =
            Excerpt { text: String::new(), from_line: total_lines, to_line: total_lines, total_lines };
        'reading: for (start, rows) in self.log.read(|position| position.line <= from_line) {
            for (line, (row, _)) in (start.line..).zip(history::split(&rows)).filter(|row| row.0 >= from_line)
            {
                let row = String::from_utf8_lossy(row.trim_ascii_end());
                if page.from_line == total_lines {
                    page.from_line = line;
                    page.text = text::clip(&row, max_bytes).into_owned();
                } else if line == page.to_line && page.text.len() + row.len() < max_bytes {
                    page.text.extend(["\n", &row]);
                } else {
                    break 'reading;
                }
                page.to_line = line + 1;
            }
        }
        Ok(page)
    }

    /// Wrapped rows are one line here, numbered by its first row. It ends when no more hits fit.
    pub fn search(&self, pattern: &str, from_line: u64, max_bytes: usize) -> Result<Hits> {
        let mut search = Search::new(pattern, from_line, max_bytes)?;
        let (mut line, mut next_row) = (Line::default(), 0);
        // Starting early gives the first hit its context.
        let early = from_line.saturating_sub(64);
        for (start, rows) in self.log.read(|position| position.line <= early) {
            if start.line != next_row {
                search.take_unfinished(&mut line);
            }
            next_row = start.line;
            let (mut rest, mut may_skip) = (&rows[..], search.can_skip);
            while let Some((row, wraps)) = history::split(rest).next() {
                if line.text.is_empty() {
                    line.number = next_row;
                }
                (next_row, rest) = (next_row + 1, &rest[row.len() + 1..]);
                line.text.extend_from_slice(row);
                if !wraps || line.text.len() > MAX_LINE_BYTES {
                    search.take(&mut line);
                }
                if !wraps && !search.owes_context() && mem::take(&mut may_skip) {
                    let skipped = rest.split_off(..search.needless_bytes(rest)).unwrap_or_default();
                    next_row += history::count_rows(skipped);
                }
            }
            if search.hits.next_line.is_some() {
                break;
            }
        }
        search.take_unfinished(&mut line);
        Ok(search.finish())
    }
}

#[derive(Default)]
struct Line {
    number: u64,
    text: Vec<u8>,
    /// Where its first match starts.
    hit: Option<usize>,
}

struct Search {
    regex: Regex,
    /// One look at many lines can rule them all out.
    can_skip: bool,
    joined: Vec<u8>,
    from_line: u64,
    max_bytes: usize,
    /// The latest lines. A hit is written out once those after it are here too.
    lines: VecDeque<Line>,
    hits: Hits,
}

impl Search {
    fn new(pattern: &str, from_line: u64, max_bytes: usize) -> Result<Self> {
        let (regex, can_skip) = (pattern::compile(pattern)?, pattern::matches_among_lines(pattern));
        let (joined, lines, hits) = Default::default();
        Ok(Self { regex, can_skip, joined, from_line, max_bytes, lines, hits })
    }

    fn owes_context(&self) -> bool {
        self.lines.iter().rev().take(CONTEXT_LINES).any(|line| line.hit.is_some())
    }

    /// If these rows have no match, all but the last lines, which a later hit may need as its context.
    fn needless_bytes(&mut self, rows: &[u8]) -> usize {
        history::join_wrapped(rows, &mut self.joined);
        if self.regex.is_match(&self.joined) {
            return 0;
        }
        memchr::memrchr_iter(b'\n', rows).nth(CONTEXT_LINES).map_or(0, |newline| newline + 1)
    }

    /// Leaves an empty line in its place.
    fn take(&mut self, line: &mut Line) {
        line.hit = self.regex.find(&line.text).map(|found| found.start());
        let is_full = self.lines.len() > 2 * CONTEXT_LINES;
        let mut spare = self.lines.pop_front_if(|_| is_full).unwrap_or_default();
        spare.text.clear();
        self.lines.push_back(mem::replace(line, spare));
        if let Some(index) = self.lines.len().checked_sub(CONTEXT_LINES + 1) {
            self.report(index);
        }
    }

    fn take_unfinished(&mut self, line: &mut Line) {
        if !line.text.is_empty() {
            self.take(line);
        }
    }

    fn report(&mut self, index: usize) {
        let Line { number, hit: Some(_), .. } = self.lines[index] else { return };
        if number < self.from_line || self.hits.next_line.is_some() {
            return;
        }
        let mut entry = String::new();
        for (at, line) in self.lines.iter().enumerate().skip(index.saturating_sub(CONTEXT_LINES)) {
            let marker = if at == index { ">>>" } else { "   " };
            let _ = writeln!(entry, "{marker} L{}: {}", line.number, line.shown());
        }
        entry.push_str("---\n");
        if self.hits.text.len() + entry.len() <= self.max_bytes {
            self.hits.text.push_str(&entry);
        } else if self.hits.text.is_empty() {
            let hit = format!(">>> L{number}: {}", self.lines[index].shown());
            self.hits.text = format!("{}\n", text::clip(&hit, self.max_bytes));
        } else {
            self.hits.next_line = Some(number);
        }
    }

    fn finish(mut self) -> Hits {
        (self.lines.len().saturating_sub(CONTEXT_LINES)..self.lines.len())
            .for_each(|index| self.report(index));
        if self.hits.text.pop().is_none() {
            self.hits.text.push_str("(no matches found)");
        }
        self.hits
    }
}

impl Line {
    /// The part around the match, if the line is long.
    fn shown(&self) -> String {
        let hit = self.hit.filter(|_| self.text.len() > SHOWN_BYTES).unwrap_or(0);
        let (before, after) = self.text.split_at(hit);
        let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(after));
        let before = text::clip_start(&before, SHOWN_BYTES / 4);
        format!("{before}{}", text::clip(&after, SHOWN_BYTES - before.len()))
    }
}
