//! The keeper: a small process that owns one agent or terminal program, and all that it starts.
//!
//! It needs nothing but its stdin and stdout, and the end of its stdin is the order to end everything.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

#[cfg(unix)]
use unix::run;
#[cfg(windows)]
use windows::run;

pub const ARGUMENT: &str = "__keeper";

/// From TERM to KILL.
pub const TERM_GRACE: Duration = Duration::from_millis(400);
/// From KILL to giving up on what cannot be killed.
pub const KILL_GRACE: Duration = Duration::from_millis(300);
const READ_BYTES: usize = 64 << 10;

pub fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "supervise keeper: {error}");
            ExitCode::FAILURE
        }
    }
}
