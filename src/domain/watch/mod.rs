//! The watcher's rules: what it may do, what it does next, and what it tells.

pub mod config;
pub mod event;
pub mod flaws;
pub mod memory;
pub mod outbox;
pub mod plan;
#[cfg(test)]
mod tests;
pub mod verbs;
