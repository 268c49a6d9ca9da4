//! What to do after a poll. Nothing is done on any older knowledge.

use std::time::Duration;

use super::{
    config::Config,
    memory::{Memory, Progress, Stage},
    verbs::Verb,
};
use crate::domain::{
    collab::{
        Phase, Role, State,
        status::{Status, Sync},
    },
    text,
};

/// What the watcher knows beside the status.
#[derive(Debug, Clone, Copy, Default)]
pub struct Facts {
    pub kill_switch_is_on: bool,
    pub trigger_is_running: bool,
    /// Since the verdict's file was written.
    pub verdict_age: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Rest,
    /// There is something to do, and this is why it is not done.
    Hold(String),
    Call(Verb),
    /// Write the request file, and run the role's trigger.
    Dispatch(Role),
}

pub fn next(config: &Config, status: &Status, memory: &Memory, facts: Facts) -> Next {
    let permit = config.permit();
    if permit.side.is_some() && facts.kill_switch_is_on {
        let switch = config.kill_switch();
        return Next::Hold(format!(
            "auto-execute is off while {} exists; remove it to go on",
            switch.display()
        ));
    }
    let Some(phase) = status.phase.as_ref().filter(|_| status.state != State::Closed) else {
        return Next::Rest;
    };
    let progress = memory.phases.get(phase).cloned().unwrap_or_default();
    let turn = Turn { config, status, phase, progress, facts };
    let role = match status.state {
        State::WaitingForClaude | State::ClaudeWorking => Role::Worker,
        _ => Role::Reviewer,
    };
    let next = match status.branch_matches {
        false if permit.allows(Verb::Fetch) => Next::Call(Verb::Fetch),
        false => turn.hold(&format!("its branch is not checked out; run `supervise collab fetch {phase}`")),
        true if permit.plays(role) => turn.play(role),
        true => Next::Rest,
    };
    match next {
        Next::Rest | Next::Hold(_) => next,
        Next::Call(verb) if !permit.allows(verb) => {
            turn.hold(&format!("{verb} is due, but is not on the allowlist; call it yourself"))
        }
        // A trigger that lingers after its verdict, such as an editor, need not hold up the other side.
        Next::Call(Verb::PushVerdict | Verb::Close) => next,
        _ if facts.trigger_is_running => Next::Rest,
        _ => next,
    }
}

struct Turn<'a> {
    config: &'a Config,
    status: &'a Status,
    phase: &'a Phase,
    progress: Progress,
    facts: Facts,
}

impl Turn<'_> {
    fn play(&self, role: Role) -> Next {
        let status = self.status;
        if let Some(lease) = status.lease.as_ref().filter(|lease| !lease.ours && !lease.expired) {
            let (owner, until) = (text::headline(&lease.owner, 100), lease.expires_at);
            return self.hold(&format!("{owner} holds the lease until {until:.0}, so this watcher waits"));
        }
        if matches!(status.sync, Sync::Behind | Sync::Diverged | Sync::Unpublished) {
            return self
                .hold("this clone is out of step with the remote; `supervise collab status` says how");
        }
        let Some(lease) = status.lease.as_ref().filter(|lease| lease.ours) else { return self.start(role) };
        let dispatch = self.progress.dispatch.filter(|dispatch| dispatch.step == status.step);
        match (status.state, dispatch.map(|dispatch| dispatch.stage)) {
            (State::CodexReviewing, _) if status.stale => self.start(role),
            (State::CodexReviewing, _) if status.written_verdict.is_some() => self.push_verdict(),
            (State::ClaudeWorking | State::CodexReviewing, stage) => match stage {
                None if lease.expired => self.start(role),
                None => self.within_cap(role, Next::Dispatch(role)),
                Some(Stage::Agent) => Next::Dispatch(role),
                // Another go costs money and edits files, so it takes a claim by hand.
                Some(_) if lease.expired && !self.facts.trigger_is_running => self.hold(&format!(
                    "the lease has run out with the turn unfinished; finish it, or call {} to run the trigger again",
                    Verb::claim(role)
                )),
                Some(Stage::Command | Stage::Over) => Next::Rest,
            },
            _ => self.start(role),
        }
    }

    fn start(&self, role: Role) -> Next {
        match self.status.state {
            State::CodexPassed if !self.status.stale => Next::Call(Verb::Close),
            _ => self.within_cap(role, Next::Call(Verb::claim(role))),
        }
    }

    fn push_verdict(&self) -> Next {
        let limit = self.config.safety.auto_execute.push_verdict_freshness.max_age_sec.seconds();
        if self.facts.verdict_age <= limit {
            return Next::Call(Verb::PushVerdict);
        }
        self.hold(&format!(
            "the verdict is over {} old; write it again, or push it yourself",
            text::duration(limit)
        ))
    }

    /// The rounds count too, since they outlast the watcher's memory.
    fn within_cap(&self, role: Role, next: Next) -> Next {
        let cap = self.config.safety.auto_execute.max_loops_per_phase.0;
        if self.progress.turns(role).max(self.status.round) < cap {
            return next;
        }
        self.hold(&format!("the loop cap of {cap} is reached; go on by hand, or raise max_loops_per_phase"))
    }

    fn hold(&self, reason: &str) -> Next {
        Next::Hold(format!("{}: {reason}", self.phase))
    }
}
