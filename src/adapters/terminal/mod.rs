//! The system's side of a terminal. What it shows is in `adapters::screen`.

mod foreground;
pub mod pty;
pub mod recording;
