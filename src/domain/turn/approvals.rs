//! A turn's open requests. Clients see the oldest, and the first answer to it wins.

use jiff::Timestamp;

use super::{Effect, Turn};
use crate::domain::{
    error::{Error, Result},
    permission::{Action, Ask, Attendance, Decision, Ruling, Verdict},
    task::Status,
    text,
    transcript::Kind,
};

const GO_ON: &str = "Go on without it, and say what you could not do.";

impl Turn {
    pub fn ruled(&mut self, ask: Ask, ruling: Ruling, serial: u32, now: Timestamp) -> Vec<Effect> {
        let (decision, by) = match ruling {
            _ if self.is_stopping => return vec![],
            Ruling::Allow => (Decision::Allow, "allowed by a rule"),
            Ruling::Deny(reason) => (Decision::Deny(reason), "denied by a rule"),
            Ruling::Ask if self.terms.attendance == Attendance::Nobody => (
                Decision::Deny(format!("Nobody is here to answer this. {GO_ON}")),
                "denied, with nobody to ask",
            ),
            Ruling::Ask => {
                self.open.push_back((ask.request(self.task.task_id, serial, now), ask));
                return self.show_oldest();
            }
        };
        self.settle(None, ask, decision, by)
    }

    pub fn answer(&mut self, request: &str, verdict: Verdict) -> Result<Vec<Effect>> {
        let Some((_, ask)) = self.open.front().filter(|(open, _)| open.id == request) else {
            return Err(gone(request));
        };
        let (decision, by) = match (verdict, &ask.action) {
            (Verdict::Allow(answers), Action::Question(question)) => {
                (Decision::Reply(question.reply(&answers)?), "answered")
            }
            (Verdict::Allow(answers), _) if answers.is_empty() => (Decision::Allow, "approved"),
            (Verdict::Allow(_), _) => {
                return Err(Error::usage(
                    format!("{request} is no question"),
                    "approve it without an answer",
                ));
            }
            (Verdict::Deny(reason), _) => {
                (Decision::Deny(reason.unwrap_or_else(|| format!("The user denied this. {GO_ON}"))), "denied")
            }
        };
        Ok(self.settle_oldest(decision, by))
    }

    pub fn went_unanswered(&mut self) -> Vec<Effect> {
        self.settle_oldest(
            Decision::Deny(format!("Nobody answered in time. {GO_ON}")),
            "denied, with no answer in time",
        )
    }

    /// Drops the requests that the agent no longer waits for.
    pub(super) fn withdraw(&mut self, is_withdrawn: impl Fn(&Ask) -> bool) -> Vec<Effect> {
        let withdrawn = self.open.iter().map(|(_, ask)| ask).filter(|ask| is_withdrawn(ask));
        // Nobody denied these, though an interrupted agent may list them so.
        self.denied_calls.extend(withdrawn.filter_map(|ask| ask.call.clone()));
        self.open.retain(|(_, ask)| !is_withdrawn(ask));
        self.show_oldest()
    }

    fn settle_oldest(&mut self, decision: Decision, by: &'static str) -> Vec<Effect> {
        let Some((request, ask)) = self.open.pop_front() else { return vec![] };
        let mut effects = self.settle(Some(request.id), ask, decision, by);
        effects.extend(self.show_oldest());
        effects
    }

    fn settle(
        &mut self,
        request: Option<String>,
        ask: Ask,
        decision: Decision,
        by: &'static str,
    ) -> Vec<Effect> {
        let denial = ask.denial();
        let note = Effect::Note(Kind::Note, format!("{by}: {denial}"));
        let decided = Effect::Decided { request, action: denial.clone(), how: by };
        if matches!(decision, Decision::Deny(_)) {
            self.deny(ask.call, denial);
        }
        vec![note, decided, Effect::Answer { key: ask.key, decision }]
    }

    fn show_oldest(&mut self) -> Vec<Effect> {
        let (turn, oldest) = (&mut self.task.turn, self.open.front().map(|(request, _)| request));
        if turn.pending_permission.as_ref() == oldest {
            return vec![];
        }
        turn.pending_permission = oldest.cloned();
        turn.stalled_since = None;
        let Some(request) = oldest else {
            turn.status = Status::Running;
            return vec![Effect::ResumeClock, Effect::Publish];
        };
        turn.status = Status::Waiting;
        let patience =
            if let Attendance::WaitsFor(patience) = self.terms.attendance { Some(patience) } else { None };
        let note = format!("waiting for an answer to {}: it {}", request.id, request.summary(300));
        vec![Effect::Note(Kind::Note, note), Effect::PauseClock(patience), Effect::Publish]
    }
}

pub fn gone(request: &str) -> Error {
    Error::refused(
        format!(
            "the request {} is not open: it was answered, timed out or withdrawn",
            text::headline(request, 40)
        ),
        "nothing was approved; see what waits with `supervise permissions` or agent_list_permissions",
    )
}
