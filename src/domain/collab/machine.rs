//! The protocol: what `COLLAB_MODE.yaml` holds, and which moves change it.

use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Phase, Role, State};
use crate::domain::{
    error::{Error, Result},
    review::Verdict,
    text,
};

pub const SCHEMA_VERSION: u32 = 2;
/// Git has the rest.
const HISTORY_KEPT: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mode {
    /// 0 if the file has none.
    #[serde(default)]
    pub schema_version: u32,
    pub state: State,
    pub phase: Option<Phase>,
    pub branch: Option<String>,
    pub goal: Option<String>,
    pub round: u32,
    pub base_commit: Option<CommitId>,
    pub review_commit: Option<CommitId>,
    pub verdict: Option<Verdict>,
    pub lease: Option<Lease>,
    pub reason: Option<String>,
    pub history: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lease {
    pub role: Role,
    pub owner: String,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub step: u32,
    pub state: State,
    pub round: u32,
    pub at: Timestamp,
    pub by: String,
}

/// Only a whole id parses, so it is safe on git's command line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(pub String);

impl TryFrom<String> for CommitId {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then_some(Self(id)).ok_or("expected a commit's whole id")
    }
}

/// `policy.yaml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub lease_seconds: NonZeroU32,
}

impl Default for Policy {
    fn default() -> Self {
        Self { lease_seconds: const { NonZeroU32::new(7200).unwrap() } }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    Claim(Role),
    Submit,
    Judge(Verdict),
    Close { reason: Option<String>, abandons: bool },
}

/// Who moves, and what git says of the branch.
#[derive(Debug, Clone)]
pub struct Facts {
    pub owner: String,
    pub now: Timestamp,
    pub policy: Policy,
    /// The commit that the move builds on.
    pub tip: CommitId,
    /// The code at `tip` is not that of `review_commit`.
    pub is_stale: bool,
}

impl Default for Mode {
    fn default() -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            state: State::Closed,
            phase: None,
            branch: None,
            goal: None,
            round: 0,
            base_commit: None,
            review_commit: None,
            verdict: None,
            lease: None,
            reason: None,
            history: Vec::new(),
        }
    }
}

impl Mode {
    pub fn opened(phase: Phase, goal: Option<String>, facts: &Facts) -> Self {
        let (branch, base_commit) = (Some(phase.branch()), Some(facts.tip.clone()));
        Self { phase: Some(phase), branch, goal, base_commit, ..Self::default() }
            .entering(State::WaitingForClaude, facts)
    }

    pub fn step(&self) -> u32 {
        self.history.last().map_or(0, |last| last.step)
    }

    pub fn is_open(&self) -> bool {
        self.state != State::Closed
    }

    /// The commit that a verdict now stands on, or will.
    pub fn commit_under_review(&self) -> Option<&CommitId> {
        self.review_commit
            .as_ref()
            .filter(|_| matches!(self.state, State::CodexReviewing | State::CodexPassed))
    }

    pub fn after(&self, next: &Move, facts: &Facts) -> Result<Self> {
        let mut mode = Self { lease: None, ..self.clone() };
        let state = match next {
            Move::Claim(role) => {
                self.check_claim(*role, facts)?;
                let term = SignedDuration::from_secs(facts.policy.lease_seconds.get().into());
                let expires_at = facts.now.saturating_add(term).unwrap_or(Timestamp::MAX);
                mode.lease = Some(Lease { role: *role, owner: facts.owner.clone(), expires_at });
                if *role == Role::Reviewer {
                    (mode.review_commit, mode.verdict) = (Some(facts.tip.clone()), None);
                }
                role.at_work()
            }
            Move::Submit => self.check_holds(Role::Worker, &facts.owner).map(|()| State::WaitingForCodex)?,
            Move::Judge(verdict) => {
                self.check_holds(Role::Reviewer, &facts.owner)?;
                self.check_fresh(facts.is_stale)?;
                mode.verdict = Some(*verdict);
                mode.round = mode.round.saturating_add((*verdict == Verdict::Fail).into());
                if *verdict == Verdict::Pass { State::CodexPassed } else { State::WaitingForClaude }
            }
            Move::Close { reason, abandons } => {
                match self.state {
                    State::Closed => return Err(self.out_of_turn("be closed", "open another phase")),
                    _ if *abandons => mode.verdict = None,
                    State::CodexPassed => self.check_fresh(facts.is_stale)?,
                    _ => {
                        return Err(self.out_of_turn(
                            "be closed before a PASS",
                            "finish the review, or close it with `abandon`",
                        ));
                    }
                }
                mode.reason = reason.clone().or(Some(if *abandons { "abandoned" } else { "passed" }.into()));
                State::Closed
            }
        };
        Ok(mode.entering(state, facts))
    }

    fn entering(mut self, state: State, facts: &Facts) -> Self {
        let (step, round) = (self.step().saturating_add(1), self.round);
        self.history.push(Step { step, state, round, at: facts.now, by: facts.owner.clone() });
        self.history.drain(..self.history.len().saturating_sub(HISTORY_KEPT));
        Self { state, ..self }
    }

    fn check_claim(&self, role: Role, facts: &Facts) -> Result<()> {
        let reviews_again = role == Role::Reviewer && facts.is_stale;
        if self.state == role.awaited() || (reviews_again && self.state == State::CodexPassed) {
            return Ok(());
        }
        if self.state != role.at_work() {
            return Err(self.out_of_turn(
                &format!("be claimed for {role}"),
                &format!("wait until it is {}", role.awaited()),
            ));
        }
        match self.lease.as_ref().filter(|lease| lease.expires_at > facts.now) {
            None => Ok(()),
            Some(lease) if lease.owner != facts.owner => Err(lease.is_foreign()),
            Some(_) if reviews_again => Ok(()),
            Some(_) => Err(Error::refused("this clone already holds the lease", "carry on with the work")),
        }
    }

    /// A lease that has expired still holds, until someone else takes it.
    pub fn check_holds(&self, role: Role, owner: &str) -> Result<()> {
        match &self.lease {
            Some(lease) if self.state == role.at_work() && lease.owner == owner => Ok(()),
            Some(lease) if self.state == role.at_work() => Err(lease.is_foreign()),
            _ if role == Role::Worker => {
                Err(self.out_of_turn("take a report", "claim the work first (claim_work)"))
            }
            _ => Err(self.out_of_turn("take a verdict", "claim the review first (claim_review)")),
        }
    }

    pub fn check_fresh(&self, is_stale: bool) -> Result<()> {
        match &self.review_commit {
            Some(CommitId(reviewed)) if is_stale => Err(Error::refused(
                format!("the verdict is stale: the code has changed since {reviewed:.12} was reviewed"),
                "review the new code, starting with claim_review",
            )),
            _ => Ok(()),
        }
    }

    fn out_of_turn(&self, act: &str, hint: &str) -> Error {
        Error::refused(format!("the phase is {}, so it cannot {act}", self.state), hint)
    }
}

impl Lease {
    fn is_foreign(&self) -> Error {
        Error::refused(
            format!(
                "{} holds the lease for {}, until {:.0}",
                text::headline(&self.owner, 100),
                self.role,
                self.expires_at
            ),
            "wait for them, or claim it once the lease has expired",
        )
    }
}

impl Role {
    pub fn awaited(self) -> State {
        if self == Self::Worker { State::WaitingForClaude } else { State::WaitingForCodex }
    }

    pub fn at_work(self) -> State {
        if self == Self::Worker { State::ClaudeWorking } else { State::CodexReviewing }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_move() -> impl Strategy<Value = Move> {
        prop_oneof![
            8 => Just(Move::Claim(Role::Worker)),
            8 => Just(Move::Claim(Role::Reviewer)),
            8 => Just(Move::Submit),
            8 => Just(Move::Judge(Verdict::Pass)),
            8 => Just(Move::Judge(Verdict::Fail)),
            8 => Just(Move::Close { reason: None, abandons: false }),
            1 => Just(Move::Close { reason: None, abandons: true }),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn only_a_fresh_pass_closes_and_no_active_lease_is_taken(
            moves in prop::collection::vec((any_move(), 0..2u8, 0..1500i64, prop::bool::weighted(0.05)), 0..150),
        ) {
            let commit = |code: u32| CommitId(format!("{code:040}"));
            let (mut code, mut passed, mut fails) = (0, None, 0);
            let mut facts = Facts {
                owner: String::new(), now: Timestamp::UNIX_EPOCH, policy: Policy::default(), tip: commit(0), is_stale: false,
            };
            let mut mode = Mode::opened("p".to_owned().try_into().unwrap(), None, &facts);
            for (next, owner, seconds, edits) in moves {
                code += u32::from(edits);
                (facts.owner, facts.tip) = (owner.to_string(), commit(code));
                facts.now += SignedDuration::from_secs(seconds);
                facts.is_stale = mode.commit_under_review().is_some_and(|reviewed| *reviewed != facts.tip);
                let Ok(after) = mode.after(&next, &facts) else { continue };

                let holder = mode.lease.as_ref().filter(|lease| lease.owner != facts.owner);
                match next {
                    Move::Claim(_) => prop_assert!(holder.is_none_or(|lease| lease.expires_at <= facts.now)),
                    Move::Submit => prop_assert!(holder.is_none() && mode.state == State::ClaudeWorking),
                    Move::Judge(verdict) => {
                        prop_assert!(holder.is_none() && mode.review_commit == Some(commit(code)));
                        passed = (verdict == Verdict::Pass).then_some(code);
                        fails += u32::from(verdict == Verdict::Fail);
                    }
                    Move::Close { abandons, .. } => {
                        prop_assert!(abandons || passed == Some(code));
                        prop_assert_eq!(after.verdict == Some(Verdict::Pass), !abandons);
                    }
                }
                prop_assert!(mode.is_open());
                prop_assert_eq!((after.step(), after.round), (mode.step() + 1, fails));
                prop_assert_eq!(after.lease.as_ref().map(|lease| lease.role.at_work()).unwrap_or(after.state), after.state);
                prop_assert_eq!(after.lease.is_some(), matches!(after.state, State::ClaudeWorking | State::CodexReviewing));
                mode = after;
            }
        }
    }
}
