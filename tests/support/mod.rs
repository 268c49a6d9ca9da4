//! The harness for tests of the real binary. Every wait in it has a deadline.
#![allow(dead_code, unused_imports, reason = "each test binary uses its own part of the harness")]

mod collab;
mod command;
mod fake;
mod mcp;
mod processes;
mod session;
mod stream;
mod task;
mod terminal;
mod viewer;
mod watcher;
mod world;

use std::time::{Duration, Instant};

pub use collab::{Side, two_sides};
pub use command::{Command, Outcome, Running};
pub use fake::{Child, FakeAgent, Gate, Launch, SESSION, Script};
pub use mcp::{Mcp, Opening, Reply};
pub use processes::{Process, Signal};
pub use session::Session;
pub use stream::Stream;
pub use task::Task;
pub use terminal::Terminal;
pub use viewer::Viewer;
pub use watcher::Watcher;
pub use world::World;

/// Only a test that is about to fail waits this long, so it can be generous to a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Polls, for the few conditions that no event announces.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, wanted: &str) {
    assert!(text.as_ref().contains(wanted), "expected {wanted:?} in:\n{}", excerpt(text.as_ref()));
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, unwanted: &str) {
    assert!(!text.as_ref().contains(unwanted), "did not expect {unwanted:?} in:\n{}", excerpt(text.as_ref()));
}

/// The string in a JSON value.
#[track_caller]
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string, not {value}"))
}

/// Keeps a failure readable when the output is huge.
fn excerpt(text: &str) -> String {
    const SIDE: usize = 3000;
    if text.len() <= 2 * SIDE {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(SIDE), text.floor_char_boundary(text.len() - SIDE));
    format!("{}\n[…]\n{}", &text[..head], &text[tail..])
}
