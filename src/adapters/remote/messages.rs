//! What passes over ssh's stdin and stdout, once the relay has greeted. A change here needs the
//! protocol's `VERSION` raised.

use std::{collections::BTreeMap, io, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::domain::{screen::Size, task::TaskId};

/// The version follows, to the end of the line. This keeps its shape in every version.
pub const GREETING: &str = "supervise relay, version ";
/// sshd may take hours to notice a machine that has gone to sleep, so the relay listens for a pulse.
pub const PULSE: Duration = Duration::from_secs(10);
const LONGEST: usize = 1 << 30;
/// It begins each message, and is in no text. So what a login's background job prints between two is skipped.
const START: u8 = 0xff;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// It comes first, and once.
    Start(Box<Request>),
    Input(Vec<u8>),
    EndOfInput,
    Keys(Vec<u8>),
    Resize(Size),
    Interrupt,
    Pulse,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// As the user named it.
    pub host: String,
    pub arguments: Vec<String>,
    pub directory: Option<String>,
    pub variables: Vec<(String, String)>,
    pub terminal: Option<Terminal>,
    pub progress: Progress,
}

/// Which of the user's streams are a terminal. The command gets the same.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Terminal {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    pub size: Size,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// A note comes with the output that it accounts for, so a lost connection cannot part them.
    Output(Stream, Vec<u8>, Option<Note>),
    Exit(u8),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What the command tells the user's side.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// Nothing is taken from the user's stdin until this, as nothing would be on their own machine.
    Reads {
        even_if_silent: bool,
    },
    Listens(bool),
    DiscardsTyped,
    /// The output from here to the next note is shown whole or not at all.
    Begins,
    Follows(TaskId),
    FollowsRace(String),
    /// Each transcript has been shown up to this line.
    Shown(Vec<(TaskId, u64)>),
    Answered,
}

/// How far a command had come. With this, it goes on over a new connection.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub task: Option<TaskId>,
    pub race: Option<String>,
    pub lines: Option<BTreeMap<TaskId, u64>>,
    pub has_answered: bool,
}

impl Progress {
    /// Otherwise a second run could do something twice.
    pub fn can_resume(&self) -> bool {
        self.task.is_some() || self.lines.is_some()
    }
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    Ok([&[START][..], &(body.len() as u32).to_le_bytes(), &body].concat())
}

/// `None` once the connection has ended, or is garbled.
pub async fn receive<T: DeserializeOwned>(source: &mut (impl AsyncRead + Unpin)) -> Option<T> {
    while source.read_u8().await.ok()? != START {}
    let length =
        usize::try_from(source.read_u32_le().await.ok()?).ok().filter(|&length| length <= LONGEST)?;
    let mut body = vec![0; length];
    source.read_exact(&mut body).await.ok()?;
    postcard::from_bytes(&body).ok()
}
