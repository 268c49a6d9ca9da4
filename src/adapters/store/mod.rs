//! The state directory. `docs/architecture.md` describes its files.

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

use std::path::{Path, PathBuf};

use crate::{
    adapters::platform,
    domain::{
        error::{Doing, Result},
        task::TaskId,
    },
};

#[derive(Debug, Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    /// `root` must be absolute: the daemon does not share its clients' directory.
    pub fn at(root: PathBuf) -> Self {
        Self(root)
    }

    pub fn create(&self) -> Result<()> {
        files::create_directory(&self.tasks()).doing("create", &self.tasks())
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
