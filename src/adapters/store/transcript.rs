//! Appending to a transcript.

use std::{fs::File, io::Write, path::PathBuf};

use tokio::sync::watch;

use super::{
    StateDir, TaskFile,
    feed::{Feed, Mark},
    files,
};
use crate::{
    adapters::platform::FileExt,
    domain::{
        error::{Doing, Result},
        task::TaskId,
        transcript::Lines,
    },
};

/// The index has a mark about this often, which bounds the search for a line.
const INDEX_STEP: u64 = 256 << 10;

/// The one writer of a task's transcript.
pub struct Transcript {
    file: File,
    path: PathBuf,
    index: PathBuf,
    indexed_to: u64,
    feed: Feed,
    end: watch::Sender<Mark>,
}

impl Transcript {
    pub fn open(state: &StateDir, task: TaskId) -> Result<Self> {
        let path = state.task_file(task, TaskFile::Transcript);
        let mut file = files::private().read(true).append(true).open(&path).doing("open", &path)?;
        // A crash can leave half a line. It is kept, as a line of its own.
        let mut last = [b'\n'];
        if let Some(offset) = file.metadata().doing("read", &path)?.len().checked_sub(1) {
            file.read_exact_at(&mut last, offset).doing("read", &path)?;
        }
        if last != [b'\n'] {
            file.write_all(b"\n").doing("write", &path)?;
        }
        let (feed, end) = Feed::open_live(state, task)?;
        let indexed_to = feed.last_indexed().offset;
        Ok(Self { file, path, index: state.task_file(task, TaskFile::Index), indexed_to, feed, end })
    }

    pub fn feed(&self) -> Feed {
        self.feed.clone()
    }

    pub fn end(&self) -> Mark {
        *self.end.borrow()
    }

    /// Readers learn of lines only once they are in the file.
    pub fn append(&mut self, lines: Lines) -> Result<()> {
        if lines.count() == 0 {
            return Ok(());
        }
        let start = self.end();
        if let Err(error) = self.file.write_all(lines.bytes()) {
            let _ = self.file.set_len(start.offset);
            return Err(error).doing("write", &self.path);
        }
        let end = start.after(&lines);
        self.feed.remember(start, lines);
        if end.offset >= self.indexed_to + INDEX_STEP {
            self.indexed_to = end.offset;
            self.feed.index(end);
            // The index only saves time, so a failure to write it costs nothing else.
            let _ = files::private()
                .append(true)
                .open(&self.index)
                .and_then(|mut index| index.write_all(&end.to_bytes()));
        }
        self.end.send_replace(end);
        Ok(())
    }
}
