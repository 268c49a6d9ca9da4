//! Pure types and rules. Nothing here does I/O, reads a clock or knows an actor.

pub mod budget;
pub mod changes;
pub mod clock;
pub mod collab;
pub mod environment;
pub mod error;
pub mod event;
pub mod isolation;
pub mod keys;
pub mod pairing;
pub mod permission;
pub mod queue;
pub mod restart;
pub mod review;
pub mod screen;
pub mod select;
pub mod settings;
pub mod task;
pub mod terminal;
pub mod text;
pub mod transcript;
pub mod trust;
pub mod turn;
pub mod usage;
pub mod watch;
