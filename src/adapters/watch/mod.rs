//! The watcher's dealings with the world: its config, its files, its channels and its children.

pub mod channels;
pub mod config;
pub mod files;
pub mod lock;
pub(crate) mod outline;
pub mod server;
pub mod tail;
pub mod trigger;
