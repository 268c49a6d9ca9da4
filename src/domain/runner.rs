//! Runners: commands of the user's, such as `srun` or `bwrap`, under which a task's programs start.

use serde::{Deserialize, Serialize};

use super::{error::Error, event::Exit, text};

const LAST_WORDS_BYTES: usize = 600;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runner {
    pub command: Prefix,
    /// 0 lifts the cap.
    pub max_concurrent: Option<usize>,
    /// Where supervise is behind the prefix, if not where it is here.
    pub bin: Option<String>,
}

/// A program and its arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Prefix(Vec<String>);

impl Prefix {
    pub fn program(&self) -> &str {
        &self.0[0]
    }

    /// With `{{cwd}}` filled in, for a sandbox that must be told what to make writable.
    pub fn arguments(&self, cwd: &str) -> impl Iterator<Item = String> {
        self.0[1..].iter().map(move |word| word.replace("{{cwd}}", cwd))
    }
}

impl TryFrom<Vec<String>> for Prefix {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let has_program = words.first().is_some_and(|program| !program.trim().is_empty());
        has_program.then_some(Self(words)).ok_or("expected a program and its arguments")
    }
}

/// How a runner can fail a turn.
pub enum Fault {
    /// The prefix ended before supervise spoke from behind it.
    Refused(Exit),
    Lost(Exit),
    OtherVersion {
        theirs: String,
        ours: &'static str,
    },
    /// With what came in place of a frame.
    Garbled(String),
    Silent,
}

impl Fault {
    /// `words` is the end of what the prefix printed.
    pub fn explain(self, runner: &str, words: &str) -> Error {
        let (cause, hint) = match self {
            Self::Refused(exit) => (
                format!("did not start the task: its command {}", ended(&exit)),
                format!("check runners.{runner}.command, and that supervise is at the same path behind it"),
            ),
            Self::Lost(exit) => (
                format!("ended during the turn: its command {}", ended(&exit)),
                "send a follow-up to carry on; if the job met a limit, raise that first".into(),
            ),
            Self::OtherVersion { theirs, ours } => (
                format!("has supervise {theirs}, and the daemon is {ours}"),
                "install the same version on both sides; after an upgrade, run `supervise daemon stop`"
                    .into(),
            ),
            Self::Garbled(found) => (
                format!("put something else among supervise's output (`{found}`)"),
                format!("have runners.{runner}.command start one copy, and pass its stdout on unchanged"),
            ),
            Self::Silent => (
                "stopped answering, so its command was ended".into(),
                "check that its job has gone, then send a follow-up to carry on".into(),
            ),
        };
        let words = text::uncoloured(words).split_whitespace().collect::<Vec<_>>().join(" ");
        let colon = if words.is_empty() { "" } else { ": " };
        let words = text::clip_start(&words, LAST_WORDS_BYTES);
        Error::refused(format!("the runner {runner} {cause}{colon}{words}"), hint)
    }
}

fn ended(exit: &Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exited with status {code}"),
        Exit::Signal(signal) => format!("was killed by signal {signal}"),
        Exit::NotStarted(reason) => format!("could not be run ({reason})"),
        Exit::Stopped | Exit::KeeperLost => "was stopped from outside".into(),
    }
}
