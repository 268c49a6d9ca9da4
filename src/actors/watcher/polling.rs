//! The MCP child's life, the polls, and the calls that follow from them.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Watcher, WatcherMsg};
use crate::{
    adapters::{
        platform,
        watch::server::{self, Fault},
    },
    domain::{
        collab::{Phase, status::Status},
        error::{Error, Result},
        text,
        watch::{
            event::Kind,
            plan::{self, Facts, Next},
            verbs::Verb,
        },
    },
    msgs::protocol::Admit,
};

/// A verb, and the status that called for it.
#[derive(Clone, PartialEq)]
pub struct Call {
    verb: Verb,
    phase: Phase,
    step: u32,
}

impl Watcher {
    pub(super) fn start_child(&mut self) -> Result<()> {
        let (mcp, program) = (&self.watched.config.repo.mcp, platform::own_program());
        let launch = match &mcp.command {
            Some(command) => self.launch(command, &mcp.args),
            None => self.launch(&program.to_string_lossy(), &["mcp", "--tools", "collab"].map(Into::into)),
        };
        let launch = launch.map_err(|reason| {
            Error::usage(
                format!("repo.mcp.command: {reason}"),
                "install it, or remove the key to use supervise itself",
            )
        })?;
        let myself = self.myself.clone();
        let on_ready = move |tools| drop(myself.cast(WatcherMsg::ChildReady(tools)));
        let life = server::run(program, launch, self.watched.clone(), self.stopping.clone(), on_ready);
        let client = self.client.clone();
        self.children.spawn(self.job(async move {
            // The child presents itself at once. If this fails, the first poll says why.
            let _ = client.admit(Admit::ToSponsor).await;
            WatcherMsg::ChildEnded(life.await)
        }));
        Ok(())
    }

    pub(super) fn child_ended(&mut self, reason: &str) -> Result<()> {
        let (policy, now) = (self.watched.config.restart_policy(), Instant::now());
        let trouble = format!("the MCP child {reason}");
        self.tools = None;
        self.memory.last_error = Some(trouble.clone());
        let Some(delay) = self.failures.record(&policy, now) else {
            return Err(Error::refused(
                format!(
                    "{trouble}, and mcp_restart_max allows no more than {} restart(s)",
                    policy.most_restarts
                ),
                "put that right, or check repo.mcp, then start the watcher again",
            ));
        };
        self.memory.mcp_restarts = self.memory.mcp_restarts.saturating_add(1);
        self.tell(Kind::Restarted, &format!("{trouble}; starting it again in {}", text::duration(delay)));
        self.myself.send_after(delay, || WatcherMsg::StartChild);
        Ok(())
    }

    /// With no child there is nothing to do: a new one is polled when it is ready.
    pub(super) fn poll(&mut self) -> Result<()> {
        self.lock.renew(&self.files)?;
        self.heed_kill_switch();
        self.wants_poll = self.is_calling;
        if !self.is_calling {
            self.send(Verb::SyncStatus, Map::new(), WatcherMsg::Polled);
        }
        Ok(())
    }

    pub(super) fn polled(&mut self, answer: Result<Box<Status>, Fault>) -> Result<()> {
        self.is_calling = false;
        match answer {
            Ok(status) => self.observe(&status)?,
            Err(Fault::Failed(error)) => {
                if !std::mem::replace(&mut self.said.outage, true) {
                    self.tell(Kind::Error, &format!("polls fail, and are retried with backoff: {error}"));
                }
                self.memory.fail(text::headline(&error, 1000), Timestamp::now());
            }
            Err(Fault::Gone) => {}
        }
        self.go_on()
    }

    pub(super) fn called(&mut self, call: Call, answer: Result<Box<Status>, Fault>) -> Result<()> {
        self.is_calling = false;
        let Call { verb, phase, step } = &call;
        let has_moved = |status: &Status| match verb {
            Verb::Fetch => status.branch_matches,
            _ => (status.phase.as_ref(), status.step) != (Some(phase), *step),
        };
        let error = match answer {
            Ok(status) if has_moved(&status) => None,
            // Otherwise the poll that follows would ask for the same again, without pause.
            Ok(status) => Some(format!("it changed nothing: {}", status.lines().join("; "))),
            Err(Fault::Failed(error)) => Some(error),
            Err(Fault::Gone) => Some("the MCP child went before it answered".into()),
        };
        if error.is_some() && self.said.failed_call.as_ref() == Some(&call) {
            return self.go_on();
        }
        self.audit(&json!({"event": "result", "verb": verb, "phase": phase, "step": step, "error": error}))?;
        match &error {
            None if *verb == Verb::Fetch => {
                self.tell(Kind::Action, &format!("{phase}: checked out {}", phase.branch()))
            }
            None => self.tell(Kind::Action, &format!("{phase}: called {verb} after step {step}")),
            Some(error) => {
                self.tell(Kind::Warning, &format!("{phase}: {verb} failed, and is retried: {error}"))
            }
        }
        self.wants_poll |= error.is_none();
        self.said.failed_call = error.map(|_| call);
        self.go_on()
    }

    fn observe(&mut self, status: &Status) -> Result<()> {
        if std::mem::take(&mut self.said.outage) {
            self.tell(Kind::Recovered, "polls succeed again");
        }
        let wants_status = !std::mem::replace(&mut self.said.status, true);
        for event in self.memory.observe(status, wants_status, Timestamp::now()) {
            self.outbox.offer(event, Instant::now());
        }
        self.end_abandoned_task(status);
        let facts = Facts {
            kill_switch_is_on: self.heed_kill_switch(),
            trigger_is_running: self.trigger.is_some(),
            verdict_age: self.files.verdict_age(),
        };
        let mut warnings = status.warnings.clone();
        match (plan::next(&self.watched.config, status, &self.memory, facts), &status.phase) {
            (Next::Hold(reason), _) => warnings.push(reason),
            (Next::Call(verb), Some(phase)) => {
                self.call(Call { verb, phase: phase.clone(), step: status.step }, status)?
            }
            (Next::Dispatch(role), Some(phase)) => self.dispatch(role, phase, status)?,
            (Next::Rest, _) | (_, None) => {}
        }
        let earlier = std::mem::replace(&mut self.said.warnings, warnings.clone());
        warnings
            .iter()
            .filter(|warning| !earlier.contains(warning))
            .for_each(|warning| self.tell(Kind::Warning, warning));
        Ok(())
    }

    fn call(&mut self, call: Call, status: &Status) -> Result<()> {
        let Call { verb, phase, step } = &call;
        if self.said.failed_call.as_ref() != Some(&call) {
            self.audit(&json!({"event": "call", "verb": verb, "phase": phase, "step": step}))?;
        }
        let branch = ("expectedBranch", json!(phase.branch()));
        let arguments = match verb {
            Verb::Fetch => vec![("phase", json!(phase))],
            Verb::PushVerdict => vec![branch, ("verdict", json!(status.written_verdict))],
            Verb::Close => vec![branch, ("reason", json!("the review passed"))],
            _ => vec![branch],
        };
        let arguments = arguments.into_iter().map(|(name, value)| (name.into(), value)).collect();
        self.send(*verb, arguments, |answer| WatcherMsg::Called(call, answer));
        Ok(())
    }

    fn send(
        &mut self,
        verb: Verb,
        arguments: Map<String, Value>,
        reply: impl FnOnce(Result<Box<Status>, Fault>) -> WatcherMsg + Send + 'static,
    ) {
        let (Some(tools), client) = (self.tools.clone(), self.client.clone()) else { return };
        (self.is_calling, self.poll_timer) = (true, None);
        let answer = async move {
            // Each time, as the daemon may be a new one. One that the child started would end with its keeper.
            client.call(Admit::ToSponsor).await.map_err(|error| Fault::Failed(error.to_string()))?;
            tools.call(verb, arguments).await.map(Box::new)
        };
        tokio::spawn(self.job(async { reply(answer.await) }));
    }

    fn go_on(&mut self) -> Result<()> {
        if self.wants_poll {
            return self.poll();
        }
        let delay = self.watched.config.poll_delay(self.memory.consecutive_errors);
        self.poll_timer = (!self.is_calling).then(|| self.at(Instant::now() + delay, WatcherMsg::Poll));
        Ok(())
    }
}
