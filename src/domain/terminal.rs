//! Terminals: what clients ask and are told, and the rule for when a program awaits input.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    error::{Error, Result},
    event::Exit,
    keys::Key,
    screen::Size,
};

/// Linux drops the rest of a longer line, unless the program reads key by key.
pub const LONGEST_LINE: usize = 4095;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terminal {
    pub id: String,
    pub command: String,
    pub cwd: PathBuf,
    pub size: Size,
    /// It outlives the connection that spawned it.
    pub is_kept: bool,
    pub started_at: Timestamp,
    pub last_activity: Timestamp,
    pub bytes_received: u64,
    pub exit: Option<Exit>,
    /// It was still running when it was told to close.
    pub was_closed: bool,
    pub awaits: Option<Awaits>,
    /// Holds its history and its recording.
    pub directory: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Awaits {
    Input,
    /// A line that will not be echoed.
    Password,
}

impl Terminal {
    pub fn state(&self) -> String {
        match (&self.exit, self.awaits) {
            (None, None) => "running".into(),
            (None, Some(Awaits::Input)) => "awaiting input".into(),
            (None, Some(Awaits::Password)) => "awaiting input (a password)".into(),
            (Some(Exit::Code(code)), _) if self.was_closed => format!("closed, with status {code}"),
            (Some(Exit::Signal(signal)), _) if self.was_closed => format!("closed, by signal {signal}"),
            (Some(Exit::Code(code)), _) => format!("exited with status {code}"),
            (Some(Exit::Signal(signal)), _) => format!("killed by signal {signal}"),
            (Some(Exit::Stopped), _) => "closed".into(),
            (Some(Exit::NotStarted(reason)), _) => format!("not started: {reason}"),
            (Some(Exit::KeeperLost), _) => "ended, because its keeper was killed".into(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Input {
    /// No input is stored. A secret is not even remembered in order to recognise its echo.
    Text { text: String, presses_enter: bool, is_secret: bool },
    /// Each key follows once the program has dealt with the one before, and no sooner than `pause`.
    Keys { keys: Vec<Key>, pause: Duration },
    /// Straight from a person's keyboard.
    Raw(Vec<u8>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wait {
    pub until: Until,
    pub limit: Duration,
}

impl Wait {
    pub const NONE: Self = Self { until: Until::Settled, limit: Duration::ZERO };
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Until {
    /// The program has taken the input and waits for more.
    Settled,
    Pattern(String),
    Exit,
}

/// Why a wait ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    /// Seen to be blocked on the terminal, and on nothing else.
    WaitingForInput,
    /// That could not be seen, so a spell without output decided.
    Quiet,
    Matched,
    Exited,
    TimedOut,
    NotWaited,
}

/// What one thread in the terminal's foreground is doing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doing {
    Running,
    /// Blocked on the terminal alone, with no timeout.
    Reading,
    ReadingWithTimeout,
    ReadingAmongOthers,
    /// Only another process of the program can wake it.
    WaitingForPeer,
    /// It watches a socket, and not the terminal.
    WatchingSocket,
    Sleeping,
    Hidden,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Readiness {
    /// It is running, or has input still to read.
    Busy,
    /// It waits, but not for the terminal.
    Occupied,
    Waiting,
    /// It may be waiting: it counts as that after so long without output.
    Unsure(Duration),
}

impl Readiness {
    /// `is_raw` tells that the terminal passes on every key, Ctrl-C too.
    pub fn of(threads: &[Doing], is_raw: bool) -> Self {
        let any = |doing| threads.contains(&doing);
        let sleeps = any(Doing::Sleeping) || any(Doing::WatchingSocket);
        if threads.is_empty() || any(Doing::Running) {
            Self::Busy
        } else if any(Doing::ReadingAmongOthers) || any(Doing::Hidden) {
            Self::Unsure(Duration::from_millis(150))
        } else if any(Doing::ReadingWithTimeout) || (any(Doing::Reading) && sleeps) {
            Self::Unsure(Duration::from_millis(40))
        } else if any(Doing::Reading) {
            Self::Waiting
        } else if is_raw && any(Doing::WatchingSocket) {
            // It may have handed the terminal to a server, as tmux and a shared ssh connection do.
            Self::Unsure(Duration::from_millis(150))
        } else {
            Self::Occupied
        }
    }
}

/// For a terminal in line mode that holds `begun` bytes of a line. Gives what it holds after `bytes`.
pub fn check_lines(mut begun: usize, bytes: &[u8]) -> Result<usize> {
    for (index, line) in bytes.split(|byte| matches!(byte, b'\n' | b'\r' | 3 | 4 | 21)).enumerate() {
        begun = line.len() + if index == 0 { begun } else { 0 };
        if begun > LONGEST_LINE {
            return Err(Error::refused(
                format!(
                    "the program reads whole lines, and a terminal cuts a line at {LONGEST_LINE} bytes; nothing was sent"
                ),
                "send shorter lines, or put the text in a file",
            ));
        }
    }
    Ok(begun)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_read_a_raw_terminal_for_its_client() {
        assert!(matches!(Readiness::of(&[Doing::WatchingSocket], true), Readiness::Unsure(_)));
        assert_eq!(Readiness::of(&[Doing::WatchingSocket], false), Readiness::Occupied);
        assert_eq!(Readiness::of(&[Doing::Sleeping], true), Readiness::Occupied);
    }
}
