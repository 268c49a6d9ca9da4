//! The numbered lines: how the agent writes them, and how a watcher checks them.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Script {
    /// Bytes in a line, without its newline.
    pub width: usize,
    pub count: u32,
}

/// The argument that makes this program the agent.
pub const AGENT: &str = "agent";

/// A locked gate, and the command of an agent that waits for it.
pub fn held_back(script: Script, gate: &Path) -> (File, Vec<String>) {
    let lock = File::create(gate).unwrap();
    lock.lock().unwrap();
    let [program, gate] = [&std::env::current_exe().unwrap(), gate].map(|path| path.display().to_string());
    (lock, vec![program, AGENT.into(), serde_json::to_string(&script).unwrap(), gate])
}

/// The agent. It starts writing once the lock on `gate` is free.
pub fn emit(script: Script, gate: &Path) {
    File::open(gate).unwrap().lock().unwrap();
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut line = [vec![b'.'; script.width], vec![b'\n']].concat();
    for number in 0..script.count {
        let text = &mut line[..script.width];
        *text.first_chunk_mut().unwrap() = stamp(number);
        *text.last_chunk_mut().unwrap() = stamp(number);
        out.write_all(&line).unwrap();
    }
    out.flush().unwrap();
}

/// What one watcher has seen so far.
pub struct Tally {
    script: Script,
    seen: u32,
}

impl Tally {
    pub fn new(script: Script) -> Self {
        Self { script, seen: 0 }
    }

    /// The number is at both ends, so that a line spliced from two fails as well.
    pub fn check(&mut self, line: &[u8]) {
        let stamp = Some(&stamp(self.seen));
        let is_next =
            line.len() == self.script.width && line.first_chunk() == stamp && line.last_chunk() == stamp;
        assert!(is_next, "line {} is {:?}", self.seen, String::from_utf8_lossy(line));
        self.seen += 1;
    }

    pub fn check_complete(&self) {
        assert_eq!(self.seen, self.script.count, "a watcher did not get every line once");
    }
}

/// Eight letters, one for each four bits. Formatting digits would cost more than a delivery does.
fn stamp(number: u32) -> [u8; 8] {
    let number = u64::from(number);
    let nibbles = (number & 0xf0f0_f0f0) << 28 | (number & 0x0f0f_0f0f);
    (nibbles + u64::from_ne_bytes([b'a'; 8])).to_be_bytes()
}
