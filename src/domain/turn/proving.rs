//! A turn whose agent has finished is not done, if its work is held to a standard.

use std::mem;

use super::{Effect, Halt, Turn};
use crate::domain::{
    error::Error,
    event::{Ending, Outcome},
    review,
    rounds::{Next, Proof, Rounds},
    task::Status,
    transcript::Kind,
};

impl Turn {
    /// Whether the agent's process has ended with work that is now to be proved.
    pub fn awaits_proof(&mut self, ending: &mut Ending) -> bool {
        let awaits = self.rounds.is_some()
            && !self.is_stopping
            && matches!(self.outcome, Some(Outcome { failure: None, .. }));
        if awaits {
            self.note_leftovers(ending);
            ending.ended.clear();
        }
        awaits
    }

    pub fn earlier_findings(&self) -> String {
        // The latest come first, since the oldest are cut if there are too many.
        self.rounds
            .iter()
            .flat_map(|rounds| rounds.findings.iter().rev().cloned())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    /// Tells the rounds what has happened.
    pub fn prove(&mut self, step: impl FnOnce(&mut Rounds, &mut Proof) -> Next) -> Vec<Effect> {
        let (Some(rounds), false) = (&mut self.rounds, self.is_stopping) else { return vec![] };
        if !self.queued.is_empty() {
            rounds.make_room_for_message();
        }
        let proof = &mut self.task.turn.proof;
        let feedback = match step(rounds, proof) {
            Next::Check => return vec![Effect::Publish, Effect::Check],
            Next::Review => return vec![Effect::Publish, Effect::Review],
            Next::Stop(error) => return self.halt(Halt::Failed(error)),
            Next::Pass if self.queued.is_empty() => {
                self.rounds = None;
                return vec![Effect::Stop];
            }
            Next::Pass => {
                rounds.next_round(proof);
                None
            }
            Next::Retry(feedback) => Some(feedback),
        };
        self.earlier_answer = self.outcome.take().and_then(|outcome| outcome.answer);
        self.usage_before_launch = self.task.turn.turn_usage;
        self.task.turns += 1;
        let message =
            feedback.iter().cloned().chain(mem::take(&mut self.queued)).collect::<Vec<_>>().join("\n\n");
        let note = feedback.map(|feedback| Effect::Note(Kind::Prompt, feedback));
        note.into_iter().chain([Effect::Publish, Effect::NextRound(message)]).collect()
    }

    /// A review with no verdict is neither a pass nor a rejection.
    pub(super) fn read_verdict(&mut self, status: Status, error: Option<Error>) -> (Status, Option<Error>) {
        let task = &mut self.task;
        if !task.is_review || task.race.is_some() {
            return (status, error);
        }
        let said = task.turn.result.as_deref().filter(|_| status == Status::Done);
        task.turn.verdict = said.and_then(review::conclusion).map(|(verdict, _)| verdict);
        // A follow-up may only ask about the review.
        let is_owed = task.turns == 1 && status == Status::Done && task.turn.verdict.is_none();
        let silent = || {
            Error::refused(
                "its answer does not end with a verdict",
                "read it in the transcript, or try again",
            )
        };
        match error.or(is_owed.then(silent)) {
            Some(error) if status != Status::Interrupted => (
                Status::Failed,
                Some(Error { message: format!("reviewer failed: {}", error.message), ..error }),
            ),
            error => (status, error),
        }
    }
}
