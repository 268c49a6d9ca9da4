//! Reading a transcript. Each reader pulls from its own cursor: the newest lines from memory that
//! all of them share, older ones from the file. So a slow reader delays nobody and loses nothing.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::watch;

use super::{StateDir, TaskFile};
use crate::{
    adapters::platform::FileExt,
    domain::{
        error::{Doing, Result},
        task::TaskId,
        text,
        transcript::{Item, Lines, Page, Window},
    },
};

const RECENT_BYTES: usize = 1 << 20;
const READ_BYTES: u64 = 64 << 10;
/// A page covers at most this much of the file, however little of it shows.
const SCAN_BYTES: usize = 16 << 20;

/// The start of a line.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Mark {
    pub line: u64,
    pub offset: u64,
}

impl Mark {
    pub(super) fn after(self, lines: &Lines) -> Self {
        Self { line: self.line + lines.count() as u64, offset: self.offset + lines.bytes().len() as u64 }
    }

    pub(super) fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.offset) << 64 | u128::from(self.line)).to_le_bytes()
    }

    fn from_bytes(bytes: &[u8; 16]) -> Self {
        let both = u128::from_le_bytes(*bytes);
        Self { line: both as u64, offset: (both >> 64) as u64 }
    }
}

#[derive(Clone)]
pub struct Feed {
    source: Arc<Source>,
    end: watch::Receiver<Mark>,
}

struct Source {
    file: File,
    path: PathBuf,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    index: Vec<Mark>,
    recent: VecDeque<(Mark, Arc<Lines>)>,
    recent_bytes: usize,
}

impl Feed {
    /// The transcript as it is now.
    pub fn open(state: &StateDir, task: TaskId) -> Result<Self> {
        Ok(Self::open_live(state, task)?.0)
    }

    pub(super) fn open_live(state: &StateDir, task: TaskId) -> Result<(Self, watch::Sender<Mark>)> {
        let path = state.task_file(task, TaskFile::Transcript);
        let file = File::open(&path).doing("open", &path)?;
        // In this order, since another process may be appending to both.
        let stored = fs::read(state.task_file(task, TaskFile::Index)).unwrap_or_default();
        let length = file.metadata().doing("read", &path)?.len();
        let mut index: Vec<Mark> = stored.as_chunks().0.iter().map(Mark::from_bytes).collect();
        // After a power cut the index can be ahead of the transcript, or torn.
        let is_sound = stored.len().is_multiple_of(16)
            && index.is_sorted_by(|a, b| a.line < b.line && a.offset < b.offset)
            && index.iter().all(|mark| mark.line <= mark.offset && mark.offset <= length);
        if !is_sound {
            index.clear();
            let _ = fs::remove_file(state.task_file(task, TaskFile::Index));
        }
        let mut end = index.last().copied().unwrap_or_default();
        let source = Source { file, path, memory: Mutex::new(Memory { index, ..Memory::default() }) };
        while let Some(lines) = source.read(end.offset, length)? {
            end = end.after(&lines);
        }
        let (sender, end) = watch::channel(end);
        Ok((Self { source: Arc::new(source), end }, sender))
    }

    /// A page of a transcript that nobody is writing, if one is wanted.
    pub fn stored_page(state: &StateDir, task: TaskId, window: Option<Window>) -> Result<Page> {
        window.map_or_else(|| Ok(Page::default()), |window| Self::open(state, task)?.page(&window))
    }

    pub fn total_lines(&self) -> u64 {
        self.end.borrow().line
    }

    pub fn cursor(&self, line: u64) -> Cursor {
        let memory = self.source.memory();
        let marks_before = memory.index.partition_point(|mark| mark.line <= line);
        let near = memory.index[..marks_before].last().copied().unwrap_or_default();
        Cursor { feed: self.clone(), line, near }
    }

    pub fn page(&self, window: &Window) -> Result<Page> {
        let Mark { line: total_lines, offset: total_bytes } = *self.end.borrow();
        let earliest = window.last.map_or(0, |last| total_lines.saturating_sub(last));
        let from_line = window.since_line.max(earliest).min(total_lines);
        let stop =
            window.max_lines.map_or(total_lines, |most| from_line.saturating_add(most).min(total_lines));
        let mut page = Page { from_line, to_line: from_line, total_lines, total_bytes, items: Vec::new() };
        let (mut cursor, mut shown, mut scanned) = (self.cursor(from_line), 0, 0);
        while page.to_line < stop && scanned < SCAN_BYTES {
            let Some(batch) = cursor.pull()? else { break };
            for line in batch.lines().take((stop - page.to_line) as usize) {
                let before = page.items.len();
                window.view.items(line, |kind, item| {
                    let item = text::clip(&item, window.clip_to.unwrap_or(usize::MAX));
                    shown += kind.mark().len() + item.len() + 1;
                    page.items.push(Item(kind, item.into_owned()));
                });
                if shown > window.max_bytes && before > 0 {
                    page.items.truncate(before);
                    return Ok(page);
                }
                page.to_line += 1;
                scanned += line.len();
            }
        }
        Ok(page)
    }

    /// Returns once line number `line` exists. After the writer has gone, it never does.
    pub async fn reaches(&mut self, line: u64) {
        if self.end.wait_for(|end| end.line > line).await.is_err() {
            std::future::pending().await
        }
    }

    pub(super) fn remember(&self, start: Mark, lines: Lines) {
        let mut memory = self.source.memory();
        memory.recent_bytes += lines.footprint();
        memory.recent.push_back((start, Arc::new(lines)));
        while memory.recent_bytes > RECENT_BYTES
            && let Some((_, oldest)) = memory.recent.pop_front()
        {
            memory.recent_bytes -= oldest.footprint();
        }
    }

    pub(super) fn index(&self, mark: Mark) {
        self.source.memory().index.push(mark);
    }

    pub(super) fn last_indexed(&self) -> Mark {
        self.source.memory().index.last().copied().unwrap_or_default()
    }
}

impl Source {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn recent(&self, line: u64) -> Option<(Mark, Arc<Lines>)> {
        let recent = &self.memory().recent;
        let starts_before = recent.partition_point(|(start, _)| start.line <= line);
        recent.get(starts_before.checked_sub(1)?).cloned()
    }

    /// Some whole lines from `offset` on, unless none ends before `end`.
    fn read(&self, offset: u64, end: u64) -> Result<Option<Lines>> {
        let mut bytes = Vec::new();
        loop {
            let have = bytes.len();
            let more = (end - offset - have as u64).min(READ_BYTES.max(have as u64));
            if more == 0 {
                return Ok(None);
            }
            bytes.resize(have + more as usize, 0);
            let read: io::Result<()> = self.file.read_exact_at(&mut bytes[have..], offset + have as u64);
            read.doing("read", &self.path)?;
            if memchr::memchr(b'\n', &bytes[have..]).is_some() {
                return Ok(Some(Lines::parse(bytes)));
            }
        }
    }
}

/// One reader's place.
pub struct Cursor {
    feed: Feed,
    line: u64,
    /// A known place in the file, at or before `line`.
    near: Mark,
}

pub struct Batch {
    lines: Arc<Lines>,
    skip: usize,
}

impl Batch {
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.lines.after(self.skip)
    }
}

impl Cursor {
    /// The next lines, if there are any yet.
    pub fn pull(&mut self) -> Result<Option<Batch>> {
        let end = *self.feed.end.borrow();
        while self.line < end.line {
            let (start, lines) = match self.feed.source.recent(self.line) {
                Some(recent) => recent,
                None => match self.feed.source.read(self.near.offset, end.offset)? {
                    Some(lines) => (self.near, Arc::new(lines)),
                    None => break,
                },
            };
            self.near = start.after(&lines);
            if self.near.line > self.line {
                let skip = (self.line - start.line) as usize;
                self.line = self.near.line;
                return Ok(Some(Batch { lines, skip }));
            }
        }
        Ok(None)
    }

    /// Waits for the next lines. `None` once the turn is over and all have been read.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        let _ = self.feed.end.wait_for(|end| end.line > self.line).await;
        self.pull()
    }
}

/// A cursor in another process than the writer's. It reads the file itself, as far as it is told that
/// the lines go, so that bulk output costs the daemon nothing.
pub struct Follower {
    cursor: Cursor,
    end: watch::Sender<Mark>,
}

impl Follower {
    pub fn open(state: &StateDir, task: TaskId, line: u64) -> Result<Self> {
        let (feed, end) = Feed::open_live(state, task)?;
        Ok(Self { cursor: feed.cursor(line), end })
    }

    pub fn line(&self) -> u64 {
        self.cursor.line
    }

    /// The next lines of those that there were when `page` was made.
    pub fn pull(&mut self, page: &Page) -> Result<Option<Batch>> {
        self.end.send_replace(Mark { line: page.total_lines, offset: page.total_bytes });
        self.cursor.pull()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{adapters::store::transcript::Transcript, domain::transcript::View};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]
        #[test]
        fn pages_from_memory_or_disk_hold_each_line_once(
            batches in prop::collection::vec((1..40usize, prop_oneof![0..200usize, 0..20_000usize]), 1..25),
            since in 0..300u64,
            max_bytes in 1..400_000usize,
        ) {
            let directory = tempfile::tempdir().unwrap();
            let (state, task) = (StateDir::at(directory.path().into()), TaskId::default());
            state.create().unwrap();
            let mut transcript = Transcript::open(&state, task).unwrap();
            let mut written = Vec::new();
            for (count, width) in batches {
                let mut lines = Lines::default();
                for _ in 0..count {
                    written.push(format!("{}{}", written.len(), "x".repeat(width)));
                    lines.end_with(written.last().unwrap().as_bytes(), true);
                }
                transcript.append(lines).unwrap();
            }
            for feed in [transcript.feed(), Feed::open(&state, task).unwrap()] {
                let (mut window, mut read) = (Window { max_bytes, ..Window::from_line(View::Raw, since) }, Vec::new());
                while window.since_line < feed.total_lines() {
                    let page = feed.page(&window).unwrap();
                    window.since_line = page.to_line;
                    read.extend(page.items.into_iter().map(|item| item.1));
                }
                prop_assert!(read == written.get(since as usize..).unwrap_or_default());
            }
        }
    }
}
