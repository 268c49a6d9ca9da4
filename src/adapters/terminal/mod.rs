//! The system's side of a terminal. What it shows is in `adapters::screen`.

pub mod pty;
pub mod recording;
