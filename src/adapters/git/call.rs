//! One run of git.

use std::{
    ffi::{OsStr, OsString},
    io,
    process::Stdio,
    time::Duration,
};

use tokio::{io::AsyncWriteExt, process::Command};

use super::Git;
use crate::{
    adapters::{
        platform::{self, Signal},
        process::sweep,
    },
    domain::{
        error::{Doing, Error, Result},
        text,
    },
};

/// Enough to check out a very large repository.
const USUAL_LIMIT: Duration = Duration::from_secs(600);
/// On TERM, git removes its lock files.
const TERM_GRACE: Duration = Duration::from_millis(400);

const FATAL: i32 = 128;
const LOGIN_LEFT_OUT: &str = "(This repository's own credential helper and ssh command are left out until the user runs `supervise trust` in it.)";

/// Dropping a run that is under way ends git and what it started.
#[must_use]
pub struct Call<'a> {
    git: &'a Git,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    stdin: Vec<u8>,
    limit: Duration,
}

pub struct Output {
    verb: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl<'a> Call<'a> {
    pub(super) fn new(git: &'a Git, arguments: Vec<OsString>) -> Self {
        Self { git, arguments, variables: Vec::new(), stdin: Vec::new(), limit: USUAL_LIMIT }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// All of stdout, if git succeeds.
    pub async fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        if output.succeeded() { Ok(output.stdout) } else { Err(output.error()) }
    }

    /// Stdout less its last newline, if git succeeds.
    pub async fn text(self) -> Result<String> {
        self.bytes().await.map(|bytes| line(&bytes))
    }

    /// For a question that git answers with status 1 for no, such as `rev-parse --verify --quiet`.
    pub async fn answer(self) -> Result<Option<String>> {
        let output = self.output().await?;
        match output.code {
            Some(0) => Ok(Some(line(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(output.error()),
        }
    }

    /// An error only if git could not be run, or ran out of time.
    pub async fn output(self) -> Result<Output> {
        let Self { git, arguments, variables, stdin, limit } = self;
        let verb = arguments.first().map(|verb| verb.to_string_lossy().into_owned()).unwrap_or_default();
        let mut command = Command::new(&git.program);
        command.args(arguments).current_dir(&git.directory);
        command.env_clear().envs(git.environment.iter()).envs(variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        platform::seclude(command.as_std_mut(), git.inheritance);
        let (mut child, owned) = sweep::spawn_owned(&mut command).doing("run git in", &git.directory)?;
        let mut group = Group(Some(owned.pid()));
        let pipe = child.stdin.take();
        let feed = async {
            // If git stops reading, its status says why.
            pipe.ok_or(io::ErrorKind::BrokenPipe)?.write_all(&stdin).await
        };
        let mut run = std::pin::pin!(async { tokio::join!(feed, child.wait_with_output()).1 });
        let Ok(output) = tokio::time::timeout(limit, &mut run).await else {
            for signal in [Signal::TERM, Signal::KILL] {
                platform::signal_group(owned.pid(), signal);
                if tokio::time::timeout(TERM_GRACE, &mut run).await.is_ok() {
                    break;
                }
            }
            group.0 = None;
            let message = format!("git {verb} did not finish within {}", text::duration(limit));
            return Err(Error::refused(message, "run it by hand to see what holds it up"));
        };
        group.0 = None;
        let output = output.doing("run git in", &git.directory)?;
        let mut stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        if git.lacks_own_login
            && output.status.code() == Some(FATAL)
            && matches!(&*verb, "fetch" | "push" | "ls-remote")
        {
            stderr += LOGIN_LEFT_OUT;
        }
        Ok(Output { verb, code: output.status.code(), stdout: output.stdout, stderr })
    }
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// The failure, in git's words.
    pub fn error(&self) -> Error {
        let stdout = String::from_utf8_lossy(&self.stdout);
        let words = if self.stderr.trim().is_empty() { &*stdout } else { &self.stderr };
        let words = match text::headline(words, 1000) {
            words if !words.is_empty() => words,
            _ => self.code.map_or("it was killed".into(), |code| format!("status {code}")),
        };
        Error::refused(format!("git {} failed: {words}", self.verb), "put that right, then try again")
    }
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}

/// The process group of a run that has not ended.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|leader| platform::signal_group(leader, Signal::TERM));
    }
}
