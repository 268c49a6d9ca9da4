//! Running a command, and judging its output and exit status together.

use std::{
    ffi::OsStr,
    fmt,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, ChildStdin, Stdio},
};

use serde_json::Value;

use super::{Mcp, Opening, Process, Stream, Terminal, excerpt};

#[must_use]
pub struct Command {
    inner: process::Command,
    input: Option<Vec<u8>>,
}

impl Command {
    pub fn new(mut inner: process::Command) -> Self {
        inner.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Self { inner, input: None }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.inner.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.inner.env_remove(name);
        self
    }

    pub fn cwd(mut self, directory: impl AsRef<Path>) -> Self {
        self.inner.current_dir(directory);
        self
    }

    /// Pipes these bytes in, and then closes the pipe.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self.open_stdin() }
    }

    /// Gives it a pipe that stays open, as `Running::stdin`.
    pub fn open_stdin(mut self) -> Self {
        self.inner.stdin(Stdio::piped());
        self
    }

    /// Sends stdout into a pipe whose reader has gone.
    pub fn unread_stdout(self) -> Self {
        self.stdout(io::pipe().unwrap().1)
    }

    pub fn stdout(mut self, target: impl Into<Stdio>) -> Self {
        self.inner.stdout(target);
        self
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    /// It leads a process group of its own.
    pub fn spawn(mut self) -> Running {
        let mut child = self.inner.spawn().unwrap();
        if let Some(input) = self.input {
            let mut stdin = child.stdin.take().unwrap();
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let words = [self.inner.get_program()].into_iter().chain(self.inner.get_args());
        Running {
            typed: words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "),
            process: Process::with_pid(child.id()),
            stdin: child.stdin.take(),
            stdout: child.stdout.take().map_or_else(|| Stream::collect(io::empty()), Stream::collect),
            stderr: Stream::collect(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn in_terminal(self) -> Terminal {
        Terminal::open(&self.inner)
    }

    /// Starts it as an MCP server, and opens with `initialize`.
    #[track_caller]
    pub fn mcp(self) -> Mcp {
        let mut client = self.mcp_unopened();
        client.open(Opening::Initialize);
        client
    }

    pub fn mcp_unopened(self) -> Mcp {
        Mcp::new(self.open_stdin().spawn())
    }
}

/// Dropping it kills the command.
pub struct Running {
    pub process: Process,
    pub stdin: Option<ChildStdin>,
    pub stdout: Stream,
    pub stderr: Stream,
    typed: String,
    child: process::Child,
}

impl Running {
    /// Waits for its exit, and for the end of its output.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let has_ended = self.process.exits_in_time();
        assert!(has_ended, "`{}` hangs, having said:\n{}", self.typed, excerpt(&self.stderr.so_far()));
        let code = self.child.wait().unwrap().code();
        Outcome { typed: self.typed.clone(), code, stdout: self.stdout.all(), stderr: self.stderr.all() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    typed: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code} of {self:?}");
        self
    }

    /// This is the whole of stdout.
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert!(self.stdout == stdout, "expected {:?} on stdout of {self:?}", excerpt(stdout));
        self
    }

    /// Stdout has this in it.
    #[track_caller]
    pub fn shows(self, wanted: &str) -> Self {
        assert!(self.stdout.contains(wanted), "expected {wanted:?} on stdout of {self:?}");
        self
    }

    /// Stderr has this in it.
    #[track_caller]
    pub fn notes(self, wanted: &str) -> Self {
        assert!(self.stderr.contains(wanted), "expected {wanted:?} on stderr of {self:?}");
        self
    }

    /// Neither stream has this in it.
    #[track_caller]
    pub fn omits(self, unwanted: &str) -> Self {
        let is_there = self.stdout.contains(unwanted) || self.stderr.contains(unwanted);
        assert!(!is_there, "did not expect {unwanted:?} from {self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} on stdout of {self:?}"))
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [typed, stdout, stderr] = [&self.typed, &self.stdout, &self.stderr].map(|text| excerpt(text));
        write!(out, "`{typed}`\n--- exit: {:?}\n--- stdout:\n{stdout}\n--- stderr:\n{stderr}", self.code)
    }
}
