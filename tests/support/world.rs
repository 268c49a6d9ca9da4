//! A scratch machine: its own home, state, project, environment and `PATH`.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Command, FakeAgent, Gate, Mcp, Outcome, Process, Script, Signal, Task, processes, text};

pub struct World {
    root: PathBuf,
    environment: BTreeMap<OsString, OsString>,
    _scratch: TempDir,
}

impl World {
    /// Its `PATH` has `supervise`, git if the machine has it, and nothing else.
    pub fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("story-").rand_bytes(10).tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let mut world = Self { root, environment: BTreeMap::new(), _scratch: scratch };
        for (name, directory) in [("HOME", "home"), ("PATH", "bin"), ("TMPDIR", "tmp")] {
            world.set_env(name, world.directory(directory));
        }
        world.directory("project");
        symlink(env!("CARGO_BIN_EXE_supervise"), world.path("bin/supervise")).unwrap();
        if let Ok(git) = which::which("git") {
            symlink(git, world.path("bin/git")).unwrap();
        }
        world
    }

    /// Sets a variable for every later command.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.environment.insert(name.into(), value.as_ref().into());
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// Creates a directory under the world's root.
    pub fn directory(&self, relative: &str) -> PathBuf {
        fs::create_dir_all(self.path(relative)).unwrap();
        self.path(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// Where commands run, unless they say otherwise.
    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    pub fn state(&self) -> PathBuf {
        self.path("home/.supervise")
    }

    /// Replaces `config.toml`.
    pub fn configure(&self, toml: &str) {
        fs::write(self.directory("home/.supervise").join("config.toml"), toml).unwrap();
    }

    /// Puts a fake on the `PATH`. Under the name of a built-in agent, it stands in for that one.
    pub fn install(&self, name: &str, script: Script) -> FakeAgent {
        FakeAgent::install(self.path("bin").join(name), script)
    }

    /// Puts a shell script on the `PATH`.
    #[track_caller]
    pub fn install_script(&self, name: &str, script: &str) {
        // Written by another process, since a fork of this one could hold it open for writing.
        let write = ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\" && /bin/chmod +x \"$0\""];
        self.program("/bin/sh", write).arg(self.path("bin").join(name)).arg(script).run().succeeds();
    }

    /// The audit trail's entries of this event.
    #[track_caller]
    pub fn audited(&self, event: &str) -> Vec<Value> {
        let trail = fs::read_to_string(self.state().join("audit.jsonl")).unwrap_or_default();
        let entries = trail.lines().map(|line| line.parse::<Value>().unwrap());
        entries.filter(|entry| entry["event"] == event).collect()
    }

    /// Pairs a token that any program may use, and returns it.
    #[track_caller]
    pub fn pair(&self, label: &str) -> String {
        text(&self.supervise(["pair", "--label", label, "--no-bind", "--json"]).succeeds().json()["token"])
            .into()
    }

    pub fn gate(&self) -> Gate {
        Gate::closed_in(&self.path("tmp"))
    }

    /// Any program, in this world's project and environment.
    pub fn program<S: AsRef<OsStr>>(
        &self,
        program: impl AsRef<Path>,
        arguments: impl IntoIterator<Item = S>,
    ) -> Command {
        let mut command = std::process::Command::new(program.as_ref());
        command.args(arguments).env_clear().envs(&self.environment).current_dir(self.project());
        Command::new(command)
    }

    /// `supervise`, to be adjusted and then started.
    pub fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        self.program(env!("CARGO_BIN_EXE_supervise"), arguments)
    }

    /// Runs `supervise` to its end.
    #[track_caller]
    pub fn supervise<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Outcome {
        self.command(arguments).run()
    }

    /// Sends a message with `--bg`.
    #[track_caller]
    pub fn start<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Task<'_> {
        self.start_with(self.command(arguments))
    }

    #[track_caller]
    pub fn start_with(&self, message: Command) -> Task<'_> {
        self.task(message.arg("--bg").run().succeeds().stdout.trim())
    }

    pub fn task(&self, id: &str) -> Task<'_> {
        Task::new(self, id)
    }

    /// Every task's record, newest first.
    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        let listing = self.supervise(["tasks", "--json", "-n", "0"]).succeeds().json();
        listing["tasks"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn latest(&self) -> Task<'_> {
        self.task(text(&self.records()[0]["task_id"]))
    }

    /// `supervise mcp`, opened with `initialize`.
    #[track_caller]
    pub fn mcp(&self) -> Mcp {
        self.command(["mcp"]).mcp()
    }

    #[track_caller]
    pub fn daemon_status(&self) -> Value {
        self.supervise(["daemon", "status", "--json"]).succeeds().json()
    }

    #[track_caller]
    pub fn daemon(&self) -> Process {
        Process::with_pid(self.daemon_status()["pid"].as_u64().expect("no daemon is running") as u32)
    }

    /// Every living process of this world: clients, daemons, keepers, agents and their children.
    pub fn processes(&self) -> Vec<Process> {
        processes::under(&self.root)
    }

    /// The agents that are alive now, and all that they started.
    pub fn survivors(&self) -> Vec<Process> {
        self.processes().into_iter().filter(Process::is_work).collect()
    }

    /// For when no command's return marks the end of the work, as after a `kill -9`.
    #[track_caller]
    pub fn wait_until_nothing_survives(&self) {
        for process in self.processes().iter().filter(|process| process.is_work() || process.is_keeper()) {
            process.wait_for_exit();
        }
        assert_eq!(self.survivors(), []);
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // One that was forking during a round shows up in the next.
        for _ in 0..10 {
            let left = self.processes();
            if left.is_empty() {
                return;
            }
            left.iter().for_each(|process| process.signal(Signal::KILL));
            left.iter().for_each(|process| _ = process.exits_in_time());
        }
    }
}
