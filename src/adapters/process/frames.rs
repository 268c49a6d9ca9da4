//! What passes between the daemon and a keeper: a tag byte, a 32-bit length and that many bytes.

use std::{io, path::PathBuf, time::Duration};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use crate::{
    adapters::platform::Inheritance,
    domain::{environment::Environment, task::TaskId},
};

pub const HEADER: usize = 5;

/// To the keeper: a [`Launch`]. It comes first, and once.
pub const LAUNCH: u8 = b'L';
pub const STDIN: u8 = b'I';
pub const CLOSE_STDIN: u8 = b'C';
/// To the keeper: close stdin, and end whatever is left after this many milliseconds.
pub const FINISH: u8 = b'F';
/// The same, but leftovers are spared if the launch said so.
pub const DISMISS: u8 = b'D';

pub const STDOUT: u8 = b'O';
pub const STDERR: u8 = b'E';
/// From the keeper: an `Ending`. It comes again whenever a spared process ends, and last when none is left.
pub const ENDED: u8 = b'X';

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    /// The program's full path, then its arguments.
    pub command: Vec<String>,
    pub cwd: PathBuf,
    pub environment: Environment,
    pub inheritance: Inheritance,
    /// Held while anything runs, so that two turns of a task never overlap.
    pub lock: Option<PathBuf>,
    /// The program runs on this terminal, and not on pipes to the keeper.
    pub terminal: Option<PathBuf>,
    /// What the program leaves running is kept, until a `FINISH` or the end of the lifeline.
    pub spares_leftovers: bool,
    /// Added to the time from TERM to KILL.
    pub extra_term_grace: Duration,
    /// Whatever calls the daemon from below this keeper is that task's worker.
    #[serde(skip)]
    pub task: Option<TaskId>,
}

impl Launch {
    pub fn new(
        command: Vec<String>,
        cwd: PathBuf,
        environment: Environment,
        inheritance: Inheritance,
    ) -> Self {
        Self {
            command,
            cwd,
            environment,
            inheritance,
            lock: None,
            terminal: None,
            spares_leftovers: false,
            extra_term_grace: Duration::ZERO,
            task: None,
        }
    }
}

pub fn header(tag: u8, length: usize) -> [u8; HEADER] {
    let [a, b, c, d] = (length as u32).to_le_bytes();
    [tag, a, b, c, d]
}

pub fn encode(tag: u8, payload: &[u8]) -> Vec<u8> {
    [&header(tag, payload.len()), payload].concat()
}

pub fn encode_json(tag: u8, value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(encode(tag, &serde_json::to_vec(value)?))
}

/// Takes one frame from `buffer`, if it holds a whole one.
pub fn decode(buffer: &mut BytesMut) -> Option<(u8, Bytes)> {
    let &[tag, a, b, c, d] = buffer.first_chunk()?;
    let length = u32::from_le_bytes([a, b, c, d]) as usize;
    if buffer.len() < HEADER + length {
        return None;
    }
    buffer.advance(HEADER);
    Some((tag, buffer.split_to(length).freeze()))
}

/// Reads once into `buffer`, and tells whether the stream is still open.
pub fn fill(buffer: &mut BytesMut, scratch: &mut [u8], mut source: impl io::Read) -> bool {
    let count = source.read(scratch).unwrap_or(0);
    buffer.put_slice(&scratch[..count]);
    count > 0
}
