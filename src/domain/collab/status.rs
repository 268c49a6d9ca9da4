//! How a phase stands, as one clone sees it. Every collab result has these fields.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Phase, Role, State};
use crate::domain::{review::Verdict, text};

/// It is of the phase that is checked out, if that is open. Otherwise it is of the newest open phase
/// on the remote or, with none open, of the one that changed last.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    pub phase: Option<Phase>,
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// The FAILs so far.
    pub round: u32,
    /// Counts the phase's changes, from 1.
    pub step: u32,
    pub lease: Option<LeaseStatus>,
    /// The latest one that was pushed.
    pub verdict: Option<Verdict>,
    /// The code that is, or was, under review.
    pub review_commit: Option<String>,
    /// The code has changed since `review_commit`.
    pub stale: bool,
    /// This clone has a verdict, on the review under way, that is not pushed yet.
    pub written_verdict: Option<Verdict>,
    /// Why the phase was closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub current_branch: Option<String>,
    /// The phase's branch is checked out.
    pub branch_matches: bool,
    /// The clone against the remote, as of the last fetch.
    pub sync: Sync,
    pub head: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_open_phases: Vec<Phase>,
    /// Why the clone was not brought up to date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The latest changes of all phases, oldest first. Only `sync_status` gives them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub transitions: Vec<Transition>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseStatus {
    pub role: Role,
    pub owner: String,
    pub expires_at: Timestamp,
    /// This clone holds it.
    pub ours: bool,
    pub expired: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sync {
    #[default]
    Current,
    Ahead,
    Behind,
    Diverged,
    /// The remote has no such branch.
    Unpublished,
    NotCheckedOut,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    pub phase: Phase,
    pub step: u32,
    pub state: State,
    pub round: u32,
    pub at: Timestamp,
    pub by: String,
}

impl Status {
    /// For people and models, a line each.
    pub fn lines(&self) -> Vec<String> {
        let Some(phase) = &self.phase else {
            return vec![format!("{}: no phase has been opened", self.state)];
        };
        let failed = match self.round {
            0 => String::new(),
            rounds => format!(", after {rounds} failed review(s)"),
        };
        let lease = self.lease.as_ref().map(|lease| {
            let holder = if lease.ours { "this clone" } else { &lease.owner };
            format!(
                "claimed by {holder} {} {:.0}",
                if lease.expired { "but expired at" } else { "until" },
                lease.expires_at
            )
        });
        let place = match self.sync {
            Sync::Current => None,
            Sync::Ahead => Some("this clone has commits that the remote lacks".into()),
            Sync::Behind => Some("this clone is behind the remote".into()),
            Sync::Diverged => Some("this clone and the remote have diverged".into()),
            Sync::Unpublished => Some("the remote does not have this phase's branch".into()),
            Sync::NotCheckedOut => {
                Some(format!("this clone is on {}", self.current_branch.as_deref().unwrap_or("no branch")))
            }
        };
        let others = self.other_open_phases.iter().map(Phase::to_string);
        let details = [
            self.goal.as_ref().map(|goal| format!("goal: {}", text::headline(goal, 300))),
            lease,
            self.stale.then(|| "stale: the code has changed since the review began".into()),
            self.reason.as_ref().map(|reason| format!("reason: {}", text::headline(reason, 300))),
            place,
            (others.len() > 0).then(|| format!("also open: {}", others.collect::<Vec<_>>().join(", "))),
        ];
        let heading = format!("{phase}: {}{failed}", self.state);
        [heading].into_iter().chain(details.into_iter().flatten()).chain(self.warnings.clone()).collect()
    }

    /// `spell` turns a tool's name into what the reader would call or type.
    pub fn next_step(&self, spell: impl Fn(&str) -> String) -> String {
        let is_ours = self.lease.as_ref().is_some_and(|lease| lease.ours);
        let is_free = self.lease.as_ref().is_none_or(|lease| lease.expired);
        match self.state {
            State::Closed => format!("Start a phase with {}.", spell("open_phase")),
            _ if !self.branch_matches => {
                format!("To take part, check it out: {} with its phase.", spell("fetch"))
            }
            State::ClaudeWorking if is_ours => {
                format!(
                    "Do the work, describe it in {}, then {}.",
                    super::REPORT_FILE,
                    spell("submit_report")
                )
            }
            State::CodexReviewing | State::CodexPassed if self.stale && (is_ours || is_free) => {
                format!("The reviewer starts again with {}.", spell("claim_review"))
            }
            State::CodexReviewing if self.written_verdict.is_some() => {
                format!("Publish the verdict with {}.", spell("push_verdict"))
            }
            State::CodexReviewing if is_ours => {
                format!(
                    "Review the code and the report ({}), then {}.",
                    spell("read_report"),
                    spell("write_verdict")
                )
            }
            _ if !is_free => format!("Wait for the other side; {} shows its progress.", spell("sync_status")),
            State::WaitingForClaude if self.round > 0 => {
                format!(
                    "The worker reads the findings with {}, then {}.",
                    spell("read_verdict"),
                    spell("claim_work")
                )
            }
            State::WaitingForClaude | State::ClaudeWorking => {
                format!("The worker begins with {}.", spell("claim_work"))
            }
            State::WaitingForCodex | State::CodexReviewing => {
                format!("The reviewer begins with {}.", spell("claim_review"))
            }
            State::CodexPassed => format!("Either side ends the phase with {}.", spell("close")),
        }
    }
}
