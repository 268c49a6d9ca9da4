//! The rows that have left the screen, as text in a ring of files.

use std::{
    borrow::Cow,
    collections::VecDeque,
    fs::{self, File},
    io,
    ops::Range,
    path::PathBuf,
};

use alacritty_terminal::term::cell::Cell;

use super::rows;
use crate::adapters::{platform::FileExt, store::files};

/// Ends a row whose line goes on in the next. Other rows end in a newline.
pub const WRAP: u8 = b'\r';
const BLOCK_BYTES: usize = 32 << 10;
/// The oldest file goes as a whole, so the disk holds up to one file more than is asked.
const FILES: u64 = 8;

pub struct History {
    log: Log,
    limit: u64,
    file: Option<File>,
}

/// All that is needed to read the history. A clone stays true while more is written.
#[derive(Clone)]
pub struct Log {
    directory: PathBuf,
    blocks: VecDeque<Block>,
    /// The latest rows, not yet written.
    tail: Vec<u8>,
    tail_start: Position,
    lines: u64,
}

/// Counted from the terminal's start, whatever has been dropped since.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub byte: u64,
    pub line: u64,
}

/// Whole rows, written at once.
#[derive(Clone, Copy)]
struct Block {
    start: Position,
    length: usize,
    /// The byte at which its file starts, which also names that file.
    file: u64,
}

impl History {
    pub fn new(directory: PathBuf, limit: u64) -> Self {
        let log = Log {
            directory,
            blocks: VecDeque::new(),
            tail: Vec::new(),
            tail_start: Position::default(),
            lines: 0,
        };
        Self { log, limit, file: None }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn end(&self) -> Position {
        self.log.end()
    }

    /// Adds to `old` the bytes that were on the screen before the last input.
    pub fn push(&mut self, cells: &[Cell], old: &mut Vec<Range<u64>>) {
        let base = self.log.tail_start.byte;
        self.log.push(cells, |bytes| {
            let bytes = base + bytes.start as u64..base + bytes.end as u64;
            match old.last_mut() {
                Some(last) if last.end == bytes.start => last.end = bytes.end,
                _ => old.push(bytes),
            }
        });
        if self.log.tail.len() >= BLOCK_BYTES {
            self.flush();
        }
    }

    /// A block that cannot be written leaves a gap, and the next starts a new file.
    fn flush(&mut self) {
        if self.limit > 0 {
            match self.write_tail() {
                Ok(block) => self.log.blocks.push_back(block),
                Err(_) => self.file = None,
            }
        }
        self.log.tail_start = self.log.end();
        self.log.tail.clear();
        self.drop_oldest();
    }

    fn write_tail(&mut self) -> io::Result<Block> {
        let (start, tail) = (self.log.tail_start, &self.log.tail);
        let current = self.log.blocks.back().map(|last| last.file);
        if let (Some(open), Some(file)) = (&self.file, current)
            && start.byte - file < self.limit / FILES
        {
            open.write_all_at(tail, start.byte - file)?;
            return Ok(Block { start, length: tail.len(), file });
        }
        let path = self.log.path(start.byte);
        let open = self.file.insert(files::private().write(true).truncate(true).open(&path)?);
        open.write_all_at(tail, 0).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Block { start, length: tail.len(), file: start.byte })
    }

    fn drop_oldest(&mut self) {
        while let Some(&Block { file, .. }) = self.log.blocks.front() {
            let count = self.log.blocks.partition_point(|block| block.file == file);
            let last = self.log.blocks[count - 1];
            if self.log.tail_start.byte - (last.start.byte + last.length as u64) < self.limit {
                return;
            }
            self.log.blocks.drain(..count);
            let _ = fs::remove_file(self.log.path(file));
        }
    }
}

impl Log {
    pub fn push(&mut self, cells: &[Cell], on_old: impl FnMut(Range<usize>)) {
        rows::write(rows::content(cells), &mut self.tail, on_old);
        self.tail.push(if rows::wraps(cells) { WRAP } else { b'\n' });
        self.lines += 1;
    }

    pub fn end(&self) -> Position {
        Position { byte: self.tail_start.byte + self.tail.len() as u64, line: self.lines }
    }

    /// Runs of whole rows, from the run that holds the last position which `is_reached` accepts.
    /// Rows that are no longer kept, or cannot be read, are left out.
    pub fn read(
        &self,
        is_reached: impl Fn(Position) -> bool,
    ) -> impl Iterator<Item = (Position, Cow<'_, [u8]>)> {
        let first = if is_reached(self.tail_start) {
            self.blocks.len()
        } else {
            self.blocks.partition_point(|block| is_reached(block.start)).saturating_sub(1)
        };
        let mut open: Option<(u64, File)> = None;
        let written = self.blocks.range(first..).filter_map(move |block| {
            if open.as_ref().is_none_or(|(file, _)| *file != block.file) {
                open = Some((block.file, File::open(self.path(block.file)).ok()?));
            }
            let mut text = vec![0; block.length];
            open.as_ref()?.1.read_exact_at(&mut text, block.start.byte - block.file).ok()?;
            Some((block.start, text.into()))
        });
        written.chain([(self.tail_start, self.tail.as_slice().into())])
    }

    fn path(&self, file: u64) -> PathBuf {
        self.directory.join(format!("history-{file:016}"))
    }
}

/// Each row's text, and whether its line goes on in the next.
pub fn split(text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', WRAP, text).map(move |end| {
        let row = &text[start..end];
        start = end + 1;
        (row, text[end] == WRAP)
    })
}

pub fn count_rows(text: &[u8]) -> u64 {
    (memchr::memchr_iter(b'\n', text).count() + memchr::memchr_iter(WRAP, text).count()) as u64
}

/// Fills `lines` with the same text, its wrapped rows joined.
pub fn join_wrapped(text: &[u8], lines: &mut Vec<u8>) {
    lines.clear();
    let mut start = 0;
    for end in memchr::memchr_iter(WRAP, text).chain([text.len()]) {
        lines.extend_from_slice(&text[start..end]);
        start = end + 1;
    }
}
