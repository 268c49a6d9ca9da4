//! Following the event log through its rotations.

use std::{
    fs::File,
    io::{self, BufRead, Read},
    path::{Path, PathBuf},
};

use super::{files::rotated, lock::is_same_file};
use crate::adapters::platform::Writes;

pub struct Tail {
    path: PathBuf,
    changes: Writes,
    current: Option<File>,
    /// The start of a line that is still being written.
    partial: Vec<u8>,
}

impl Tail {
    /// The log need not exist yet. What it holds now is returned too.
    pub fn open(path: &Path) -> io::Result<(Self, Vec<String>)> {
        let changes = Writes::watch(path.parent().unwrap_or(path))?;
        let current = File::open(path).ok();
        let mut tail = Self { path: path.into(), changes, current, partial: Vec::new() };
        tail.read().map(|lines| (tail, lines))
    }

    /// Blocks until something in the log's directory has been written, and gives the new lines.
    pub fn wait(&mut self) -> io::Result<Vec<String>> {
        self.changes.wait()?;
        // Found first, so that the current file has had its last line by the time that it is read.
        let newer = self.newer_files();
        let mut lines = self.read()?;
        for file in newer.into_iter().rev() {
            self.current = Some(file);
            lines.extend(self.read()?);
        }
        Ok(lines)
    }

    /// Newest first. That is the way that files move, so a rotation under way hides none.
    fn newer_files(&self) -> Vec<File> {
        let (mut newer, mut missing) = (Vec::<File>::new(), 0);
        for age in 0.. {
            match File::open(rotated(&self.path, age)) {
                Ok(file) if self.current.as_ref().is_some_and(|current| is_same_file(current, &file)) => {
                    break;
                }
                Ok(file) if newer.iter().any(|seen| is_same_file(seen, &file)) => missing = 0,
                Ok(file) => {
                    newer.push(file);
                    missing = 0;
                }
                // A rotation leaves a gap of one.
                Err(_) if missing == 0 => missing = 1,
                Err(_) => break,
            }
        }
        newer
    }

    fn read(&mut self) -> io::Result<Vec<String>> {
        if let Some(file) = &mut self.current {
            file.read_to_end(&mut self.partial)?;
        }
        let end = memchr::memrchr(b'\n', &self.partial).map_or(0, |newline| newline + 1);
        let whole: Vec<u8> = self.partial.drain(..end).collect();
        BufRead::split(&whole[..], b'\n').map(|line| Ok(String::from_utf8_lossy(&line?).into())).collect()
    }
}
