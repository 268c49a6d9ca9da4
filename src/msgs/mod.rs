//! Each actor's messages behind a handle of plain verbs, and the protocol that clients speak.

pub mod audit;
pub mod budget;
pub mod family;
pub mod persistence;
pub mod protocol;
pub mod races;
pub mod registry;
pub mod root;
pub mod service;
pub mod session;
pub mod sponsors;
pub mod task;
pub mod terminal;
pub mod workspaces;

use std::path::PathBuf;

use crate::adapters::store::StateDir;

/// The way to every long-lived part of one tree.
#[derive(Clone)]
pub struct Services {
    pub state: StateDir,
    /// The `supervise` binary, which is also the keeper.
    pub program: PathBuf,
    pub root: root::Root,
    pub persistence: persistence::Persistence,
    pub audit: audit::Audit,
    pub budget: budget::Budget,
    pub registry: registry::Registry,
    pub races: races::Races,
    pub stirs: root::Stirs,
    pub sponsors: sponsors::Sponsors,
    pub workspaces: workspaces::Workspaces,
}
