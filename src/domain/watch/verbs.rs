//! Which tools a watcher may call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::domain::collab::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    ClaimWork,
    ClaimReview,
    PushVerdict,
    Close,
    SyncStatus,
    Fetch,
    OpenPhase,
    SubmitReport,
    WriteVerdict,
}

impl Verb {
    pub fn claim(role: Role) -> Self {
        match role {
            Role::Worker => Self::ClaimWork,
            Role::Reviewer => Self::ClaimReview,
        }
    }

    /// The role for which a watcher can be allowed to call it.
    pub fn role(self) -> Option<Role> {
        match self {
            Self::ClaimWork => Some(Role::Worker),
            Self::ClaimReview | Self::PushVerdict | Self::Close => Some(Role::Reviewer),
            Self::SyncStatus | Self::Fetch | Self::OpenPhase | Self::SubmitReport | Self::WriteVerdict => {
                None
            }
        }
    }

    /// It says something in a person's or an agent's name, so no watcher calls it.
    pub fn bears_content(self) -> bool {
        matches!(self, Self::OpenPhase | Self::SubmitReport | Self::WriteVerdict)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// The roles that a watcher plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Claude,
    Codex,
    Both,
}

impl Side {
    pub fn plays(self, role: Role) -> bool {
        matches!((self, role), (Self::Both, _) | (Self::Claude, Role::Worker) | (Self::Codex, Role::Reviewer))
    }
}

impl fmt::Display for Side {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// Checked again at every call, so it does not rely on the config having been validated.
#[derive(Debug, Clone)]
pub struct Permit {
    /// `None` for a watcher that only notifies.
    pub side: Option<Side>,
    pub allowlist: Vec<Verb>,
    pub checks_out: bool,
}

impl Permit {
    pub fn plays(&self, role: Role) -> bool {
        self.side.is_some_and(|side| side.plays(role))
    }

    pub fn allows(&self, verb: Verb) -> bool {
        match verb {
            Verb::SyncStatus => true,
            Verb::Fetch => self.side.is_some() && self.checks_out,
            _ => verb.role().is_some_and(|role| self.plays(role)) && self.allowlist.contains(&verb),
        }
    }
}
