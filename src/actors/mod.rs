//! The supervisor tree. No handler waits: what cannot be answered yet is parked.

mod audit;
mod budget;
pub mod daemon;
mod persistence;
mod registry;
pub mod root;
mod session;
mod task;
mod terminal;
pub mod watcher;
