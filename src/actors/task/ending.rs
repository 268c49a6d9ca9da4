//! The end of a turn: stop the agent, read its last output and cost, and say how it went.

use std::{mem, time::Duration};

use jiff::Timestamp;

use super::{Stage, State};
use crate::{
    adapters::{agents::conversation::Conversation, audit::Entry, store::records},
    domain::{
        event::Exit,
        task::Status,
        text,
        transcript::{Kind, Lines},
        turn::{Remains, Then, Turn},
    },
};

/// An agent gets this long to act on an interrupt, and this long to exit once its stdin is closed.
/// With the keeper's own two steps, a stop takes under two seconds.
const INTERRUPT_GRACE: Duration = Duration::from_millis(600);
const STOP_GRACE: Duration = Duration::from_millis(500);

impl State {
    pub(super) async fn end(&mut self) {
        self.kin.begin_to_end().iter().for_each(|remark| self.turn.warn(remark));
        self.stop_command().await;
        let remains = self.stop_agent().await;
        self.close_allocation(&remains.ending.exit).await;
        self.kin.family.dismiss_children().await;
        let _ = self.spend_from_family();
        let today = self.services.budget.spend(&self.turn.task).await;
        today.iter().for_each(|&today| drop(self.turn.spent(Ok(today), Then::Nothing)));
        let version = match self.turn.suspects_drift(&remains.ending.exit) {
            true => self.launcher.version(self.services.program.clone()).await,
            false => None,
        };
        let was_over_budget = self.turn.is_over_budget();
        self.turn.conclude(remains, version, Timestamp::now());
        self.take_last_snapshot().await;
        self.sign_off();
        let task = &mut self.turn.task;
        task.turn.warnings.extend(today.err().map(|error| error.to_string()));
        records::shelve_long_result(&self.services.state, task);
        let task = &self.turn.task;
        if was_over_budget {
            self.audit(Entry::BudgetStop { reason: task.turn.error.as_deref() }, None);
        } else if task.turn.status == Status::Canceled {
            self.audit(Entry::Cancel, self.kin.family.canceller.get());
        }
        self.audit(Entry::turn_end(task), None);
        if let Some(trail) = self.trail.take() {
            let unwritten = trail.close().await.err().filter(|_| self.was_launched);
            self.turn.task.turn.warnings.extend(unwritten.map(|error| error.to_string()));
        }
        self.publish();
        self.kin.leave();
        // Whoever cancels a task knows that it has ended.
        if self.turn.task.turn.status != Status::Canceled {
            self.notify(&self.turn.task);
        }
    }

    /// The agent's own interrupt, then the keeper's steps.
    async fn stop_agent(&mut self) -> Remains {
        let is_listening = !self.turn.has_outcome() && self.converse(Conversation::interrupt) == Some(true);
        if is_listening {
            let _ = tokio::time::timeout(INTERRUPT_GRACE, self.drain_until(Turn::has_outcome)).await;
        }
        if let Stage::Running { link, .. } = &self.stage {
            link.finish(if is_listening || self.turn.has_outcome() { STOP_GRACE } else { Duration::ZERO });
        }
        self.drain_until(|_| false).await;
        match mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Ended(remains) => remains,
            _ => self.proving.remains.take().unwrap_or_else(|| Remains {
                ending: Exit::NotStarted("it was still waiting to start".into()).into(),
                last_words: String::new(),
                unfinished: None,
            }),
        }
    }

    async fn drain_until(&mut self, is_enough: fn(&Turn) -> bool) {
        while let (Stage::Running { link, .. }, false) = (&mut self.stage, is_enough(&self.turn)) {
            let report = link.report().await;
            self.take_in(report);
        }
    }

    /// Ends the transcript with how the turn ended.
    fn sign_off(&mut self) {
        let (task, mut lines) = (&self.turn.task, Lines::default());
        task.remarks().iter().for_each(|remark| lines.note(Kind::Note, remark));
        match (task.turn.status, &task.turn.error) {
            (Status::Done, _) => {
                lines.note(Kind::Done, &text::headline(task.turn.result.as_deref().unwrap_or("done"), 200))
            }
            (status, error) => lines.note(Kind::Failed, error.as_deref().unwrap_or(status.name())),
        }
        if let Err(error) = self.transcript.append(lines) {
            self.turn.task.turn.warnings.push(format!("the transcript is incomplete: {error}"));
        }
    }
}
