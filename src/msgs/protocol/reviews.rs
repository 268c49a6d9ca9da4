//! The calls for a review and for a race.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Presence, Prompt};
use crate::{
    adapters::git::unreviewed::Scope,
    domain::{select::Selector, settings::Dollars},
};

/// Starts a task that reviews. There is none if nothing has changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct StartReview {
    pub subject: Subject,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub cwd: Option<PathBuf>,
    /// What the change is meant to do.
    pub request: Option<String>,
    pub budget: Option<Dollars>,
    pub presence: Presence,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Subject {
    Checkout(Scope),
    Task(Selector),
}

/// The prompt's caps on the run hold for all entrants together.
#[derive(Debug, Serialize, Deserialize)]
pub struct StartRace {
    pub agents: Vec<String>,
    pub prompt: Prompt,
    /// Cancel the rest when one passes.
    pub first: bool,
}

/// Reads a race's standings, once they differ from the revision that was seen.
#[derive(Debug, Serialize, Deserialize)]
pub struct WatchRace {
    pub race_id: String,
    pub seen: Option<u64>,
    pub limit: Option<Duration>,
}
