//! The outside world. Adapters know the domain, and nothing of actors or front ends.

pub mod agents;
pub mod audit;
pub mod clients;
pub mod collab;
pub mod directories;
pub mod doctor;
pub mod git;
pub mod headroom;
pub mod notification;
pub mod permissions;
pub mod platform;
pub mod process;
pub mod remote;
pub mod repair;
pub mod repository;
pub mod screen;
pub mod secret;
pub mod settings;
pub mod snapshots;
pub mod socket;
pub mod store;
pub mod terminal;
pub mod watch;
pub mod worktree;
pub mod yaml;
