//! Running a command line on another machine, through the user's own `ssh`.
//!
//! ```text
//! supervise --host ── ssh ── supervise --relay ── supervise --relayed ── socket ── daemon
//! ```

pub mod marks;
pub mod messages;
pub mod relay;
pub mod ssh;
