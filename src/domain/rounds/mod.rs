//! Proving a turn's work: a check, then a review, and what goes back to the agent if either fails.

pub mod excerpt;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    changes::report,
    error::{Error, Result},
    review::{Verdict, section},
    task::TaskId,
    text,
    usage::Usage,
};

pub const USUAL_ROUNDS: u32 = 3;
pub const MOST_ROUNDS: u32 = 20;
const FINDINGS_BYTES: usize = 20_000;
const REWRITES_NAMED: usize = 100;

/// What a task's work is held to. Follow-ups that name the task keep it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Standard {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    /// The command came from a caller who may not run it unasked, and nobody has allowed it yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub verify_unapproved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_rounds: Option<u32>,
}

/// The part of a record that says how the latest message's work has fared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    /// The agent's turns on this message so far. `None` if the work is held to nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// Set while the agent rests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// What the reviewers have used, in tasks of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review_usage: Option<Usage>,
    /// Added and deleted, in a race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines_changed: Option<[usize; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Checking,
    Reviewing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub round: u32,
    pub passed: bool,
    /// `None` if it was killed, or ran out of time.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    /// The useful part. The transcript has all of it.
    pub output: String,
    /// Files that changed on each of two passing runs, so that neither was on what they now hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub round: u32,
    pub task_id: TaskId,
    pub verdict: Verdict,
    pub findings: String,
    /// A hash of the files that were judged.
    pub snapshot: String,
}

/// How the files that git would not ignore have changed during a check or a review.
#[derive(Debug, Clone, Default)]
pub struct Drift {
    pub added: Vec<String>,
    pub altered: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Check,
    Review,
    /// The agent gets another turn, with this message.
    Retry(String),
    Pass,
    Stop(Error),
}

pub struct Rounds {
    standard: Standard,
    rounds_allowed: u32,
    /// What checks write by themselves, such as a log.
    by_products: BTreeSet<String>,
    /// What had changed when the check last had to run again, in this round.
    unsettled: Option<Vec<String>>,
    has_reviewed_again: bool,
    has_message: bool,
    /// Of every failed review, oldest first.
    pub findings: Vec<String>,
}

impl Standard {
    pub fn is_set(&self) -> bool {
        self.verify.is_some() || self.reviewer.is_some()
    }
}

impl Rounds {
    pub fn new(standard: Standard, proof: &mut Proof) -> Self {
        proof.round = Some(1);
        Self {
            rounds_allowed: standard.max_rounds.unwrap_or(USUAL_ROUNDS),
            standard,
            by_products: BTreeSet::new(),
            unsettled: None,
            has_reviewed_again: false,
            has_message: false,
            findings: Vec::new(),
        }
    }

    /// The agent has finished, and says that all is well.
    pub fn begin(&mut self, proof: &mut Proof) -> Next {
        self.unsettled = None;
        if self.standard.verify.is_none() {
            return self.after_check(proof);
        }
        proof.stage = Some(Stage::Checking);
        Next::Check
    }

    /// An error is why the check could not be started.
    pub fn checked(&mut self, proof: &mut Proof, check: Result<Check, String>, drift: Drift) -> Next {
        let (command, check) = match (self.standard.verify.as_deref().unwrap_or_default(), check) {
            (command, Ok(check)) => (command, proof.check.insert(check)),
            (command, Err(reason)) => {
                let message =
                    format!("the check `{}` could not be started: {reason}", text::headline(command, 200));
                return stop(
                    proof,
                    Error::refused(message, "correct the command, and send a follow-up with it"),
                );
            }
        };
        self.by_products.extend(drift.added);
        let altered: Vec<_> =
            drift.altered.into_iter().filter(|name| !self.by_products.contains(name)).collect();
        if !check.passed {
            let feedback = format!(
                "Your work does not pass its check yet. This command {}:\n\n{}{}Put the cause right. Do not weaken the \
                 check or the tests.",
                check.outcome(),
                section("command", command),
                section("output", &check.output),
            );
            let complaint = format!("the check `{}` still {}", text::headline(command, 200), check.outcome());
            return self.retry(proof, feedback, &complaint);
        }
        match self.unsettled.replace(altered.clone()) {
            _ if altered.is_empty() => self.after_check(proof),
            // A formatter is at rest the second time. So is a person who saved a file.
            None => Next::Check,
            Some(before) if altered.iter().all(|name| before.contains(name)) => {
                check.rewrites = altered.into_iter().take(REWRITES_NAMED).collect();
                self.after_check(proof)
            }
            Some(_) => {
                proof.check = None;
                stop(proof, kept_changing("checked", &altered))
            }
        }
    }

    fn after_check(&self, proof: &mut Proof) -> Next {
        proof.stage = self.standard.reviewer.as_ref().map(|_| Stage::Reviewing);
        if proof.stage.is_some() { Next::Review } else { Next::Pass }
    }

    pub fn reviewed(&mut self, proof: &mut Proof, review: Result<Review>, drift: Drift) -> Next {
        let mut review = match review {
            Ok(review) => review,
            Err(error) => return stop(proof, error),
        };
        review.findings = text::clip(&review.findings, FINDINGS_BYTES).into();
        let changed = [drift.added, drift.altered].concat();
        if review.verdict == Verdict::Fail {
            let feedback = format!(
                "A reviewer has looked at your work, and does not pass it yet.\n\n{}Put each finding right, or say why it \
                 is mistaken.",
                section("findings", &review.findings)
            );
            self.findings.push(format!("Round {}:\n{}", review.round, review.findings));
            proof.review = Some(review);
            return self.retry(proof, feedback, "the reviewer has not approved the work");
        }
        if changed.is_empty() {
            (proof.review, proof.stage) = (Some(review), None);
            return Next::Pass;
        }
        proof.check = None;
        match std::mem::replace(&mut self.has_reviewed_again, true) {
            false => self.begin(proof),
            true => stop(proof, kept_changing("reviewed", &changed)),
        }
    }

    fn retry(&mut self, proof: &mut Proof, feedback: String, complaint: &str) -> Next {
        let round = proof.round.unwrap_or(1);
        if round >= self.rounds_allowed {
            let hint = "send a follow-up to go on, or take the rounds back with undo";
            return stop(proof, Error::refused(format!("after {round} round(s), {complaint}"), hint));
        }
        self.next_round(proof);
        Next::Retry(feedback)
    }

    /// A message that came while the agent rested gets a round, which does not count against the cap.
    pub fn make_room_for_message(&mut self) {
        self.rounds_allowed += u32::from(!std::mem::replace(&mut self.has_message, true));
    }

    /// A pass says nothing about the files to come. A failure stays, as what is still open.
    pub fn next_round(&mut self, proof: &mut Proof) {
        (proof.round, proof.stage) = (proof.round.map(|round| round + 1), None);
        proof.check.take_if(|check| check.passed);
        proof.review.take_if(|review| review.verdict == Verdict::Pass);
        (self.has_reviewed_again, self.has_message) = (false, false);
    }
}

fn stop(proof: &mut Proof, error: Error) -> Next {
    proof.stage = None;
    Next::Stop(error)
}

fn kept_changing(step: &str, names: &[String]) -> Error {
    Error::refused(
        format!(
            "files kept changing while they were {step}, so the result is on none of them: {}",
            report::list(names)
        ),
        "stop what writes them, or ignore them in git, then send a follow-up",
    )
}

impl Check {
    pub fn about_rewrites(&self) -> Option<String> {
        report::labelled("these change on every run of the check, so its pass is not on them", &self.rewrites)
    }

    pub fn outcome(&self) -> String {
        match self.exit_code {
            _ if self.passed => "passed".into(),
            _ if self.timed_out => "ran past verify_timeout_seconds".into(),
            Some(code) => format!("failed with status {code}"),
            None => "was killed".into(),
        }
    }
}

impl Proof {
    /// A line for the check, and one for the review.
    pub fn lines(&self) -> Vec<String> {
        let check =
            self.check.as_ref().map(|check| format!("check {} in round {}", check.outcome(), check.round));
        let cost = self
            .review_usage
            .and_then(|usage| usage.cost_label())
            .unwrap_or_else(|| "an unknown amount".into());
        let review = self.review.as_ref().map(|review| {
            format!(
                "review: {} in round {}, by {}; reviews cost {cost}",
                review.verdict, review.round, review.task_id
            )
        });
        check.into_iter().chain(review).collect()
    }

    /// What is still open.
    pub fn evidence(&self) -> String {
        self.evidence_within(usize::MAX)
    }

    /// The check and the review each get `room` bytes.
    pub fn evidence_within(&self, room: usize) -> String {
        let output = self
            .check
            .iter()
            .filter(|check| !check.passed)
            .map(|check| ("The check's output", &check.output));
        let failed = self.review.iter().filter(|review| review.verdict == Verdict::Fail);
        let parts = output
            .chain(failed.map(|review| ("Open findings", &review.findings)))
            .filter(|(_, words)| !words.is_empty());
        parts
            .map(|(heading, words)| format!("{heading}:\n{}", text::clip_middle(words.trim_end(), room)))
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}
