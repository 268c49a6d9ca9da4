//! The state directory. `docs/formats.md` describes its files.

pub mod catalog;
pub mod feed;
pub mod files;
pub mod grants;
pub mod ledger;
pub mod pairing;
pub mod records;
mod summaries;
pub mod terminals;
pub mod transcript;
pub mod trust;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{
    adapters::platform,
    domain::{
        error::{Doing, Error, Result},
        task::TaskId,
    },
};

/// Of the directory as a whole. Raise it with any change that an older version would misread.
const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// `root` must be absolute: the daemon does not share its clients' directory.
    pub fn at(root: PathBuf) -> Self {
        Self(root)
    }

    pub fn create(&self) -> Result<()> {
        self.check_format()?;
        files::create_directory(&self.tasks()).doing("create", &self.tasks())?;
        match files::private().write(true).create_new(true).open(self.format()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => file
                .and_then(|mut file| file.write_all(format!("{FORMAT}\n").as_bytes()))
                .doing("write", &self.format()),
        }
    }

    pub fn check_format(&self) -> Result<()> {
        match fs::read_to_string(self.format()).unwrap_or_default().trim().parse::<u32>() {
            Ok(format) if format > FORMAT => Err(Error::refused(
                format!(
                    "{} was written by a newer supervise (format {format}, and this one reads {FORMAT})",
                    self.0.display()
                ),
                "use that version, or give this one its own SUPERVISE_STATE_DIR",
            )),
            _ => Ok(()),
        }
    }

    fn format(&self) -> PathBuf {
        self.0.join("format")
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn config_lock(&self) -> PathBuf {
        self.0.join("config.lock")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("daemon.sock")
    }

    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    pub fn election_lock(&self) -> PathBuf {
        self.0.join("election.lock")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn grants(&self) -> PathBuf {
        self.0.join("grants.json")
    }

    pub fn trust(&self) -> PathBuf {
        self.0.join("trust.json")
    }

    pub fn pairing(&self) -> PathBuf {
        self.0.join("pairing.json")
    }

    pub fn audit(&self) -> PathBuf {
        self.0.join("audit.jsonl")
    }

    pub fn spending_on(&self, day: jiff::civil::Date) -> PathBuf {
        self.0.join(format!("spending/{day}.jsonl"))
    }

    /// Holds a directory for each running turn that needs one.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub fn terminals(&self) -> PathBuf {
        self.0.join("terminals")
    }

    pub fn tasks(&self) -> PathBuf {
        self.0.join("tasks")
    }

    pub fn summaries(&self) -> PathBuf {
        self.0.join("summaries")
    }

    /// Whether `supervise open` has handed the task to a person.
    pub fn is_open(&self, task: TaskId) -> bool {
        std::fs::File::open(self.task_file(task, TaskFile::Open))
            .is_ok_and(|lock| platform::try_lock_shared(&lock).is_err())
    }

    pub fn task_file(&self, task: TaskId, file: TaskFile) -> PathBuf {
        self.tasks().join(format!("{task}.{}", file.extension()))
    }
}

#[derive(Debug, Clone, Copy)]
pub enum TaskFile {
    Record,
    Transcript,
    Index,
    Lock,
    Open,
    Result,
    Before,
    Changes,
}

impl TaskFile {
    /// The record comes last, so that a removal that is cut short is taken up again.
    pub const ALL: [Self; 8] = [
        Self::Before,
        Self::Changes,
        Self::Open,
        Self::Index,
        Self::Transcript,
        Self::Lock,
        Self::Result,
        Self::Record,
    ];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Record => "json",
            Self::Transcript => "log",
            Self::Index => "index",
            Self::Lock => "lock",
            Self::Open => "open",
            Self::Result => "result",
            Self::Before => "before",
            Self::Changes => "changes",
        }
    }
}
