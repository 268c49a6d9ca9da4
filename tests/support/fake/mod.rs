//! Fake agents. Each is a link to the test executable, beside a directory with its script and logs.

mod performer;
mod script;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use script::{Child, SESSION, Script};

use super::{Process, text};

pub struct FakeAgent {
    pub program: PathBuf,
}

impl FakeAgent {
    pub fn install(program: PathBuf, script: Script) -> Self {
        fs::create_dir(files_of(&program)).unwrap();
        symlink(std::env::current_exe().unwrap(), &program).unwrap();
        let agent = Self { program };
        agent.rescript(script);
        agent
    }

    /// Later launches follow this script. Those under way keep theirs.
    pub fn rescript(&self, script: Script) {
        let draft = files_of(&self.program).join("draft");
        fs::write(&draft, serde_json::to_vec(&script).unwrap()).unwrap();
        fs::rename(draft, files_of(&self.program).join("script")).unwrap();
    }

    /// Oldest first.
    pub fn launches(&self) -> Vec<Launch> {
        let files = files_of(&self.program);
        let log = fs::read_to_string(files.join("launches")).unwrap_or_default();
        let with_stdin = |line| {
            let launch: Launch = serde_json::from_str(line).unwrap();
            let stdin = fs::read_to_string(files.join(format!("stdin-{}", launch.pid))).unwrap_or_default();
            Launch { stdin, ..launch }
        };
        log.lines().map(with_stdin).collect()
    }

    #[track_caller]
    pub fn last_launch(&self) -> Launch {
        self.launches().pop().expect("the agent was never started")
    }
}

fn files_of(program: &Path) -> PathBuf {
    program.with_added_extension("fake")
}

/// How a fake was started.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub pid: u32,
    pub parent: u32,
    /// As much as its script has read.
    pub stdin: String,
}

impl Launch {
    /// The argument after this one.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.arguments.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1].as_str())
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str)
    }

    /// The lines of stdin, as JSON.
    pub fn messages(&self) -> Vec<Value> {
        self.stdin.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first message that a fake Claude Code was sent.
    #[track_caller]
    pub fn prompt(&self) -> String {
        let first = self.messages().into_iter().find(|message| message["type"] == "user");
        text(&first.expect("no prompt was read")["message"]["content"]).into()
    }

    pub fn process(&self) -> Process {
        Process::with_pid(self.pid)
    }

    pub fn keeper(&self) -> Process {
        let keeper = Process::with_pid(self.parent);
        assert!(keeper.is_keeper(), "{keeper:?} is not a keeper");
        keeper
    }
}

/// Holds up any number of fakes until the test opens it. It is a file lock, so they wait on an event.
pub struct Gate {
    lock: File,
    path: PathBuf,
}

impl Gate {
    pub fn closed_in(directory: &Path) -> Self {
        let (lock, path) = tempfile::NamedTempFile::new_in(directory).unwrap().keep().unwrap();
        lock.lock().unwrap();
        Self { lock, path }
    }

    pub fn open(&self) {
        self.lock.unlock().unwrap();
    }
}
