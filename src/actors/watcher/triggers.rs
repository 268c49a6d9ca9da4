//! Starting a role's trigger, at most once for each claim.

use std::{io, path::Path, time::Duration};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Watcher, WatcherMsg};
use crate::{
    adapters::{
        platform,
        process::capture::{self, Captured},
        watch::{server::ending, trigger::Request},
    },
    client::Client,
    domain::{
        collab::{Phase, Role, State, status::Status},
        error::Result,
        event::Exit,
        select::{Filter, Selector},
        task::TaskId,
        text,
        watch::{
            config::Trigger,
            event::Kind,
            memory::{Dispatch, Stage},
            verbs::Verb,
        },
    },
    msgs::protocol::{Cancel, FillRole, List, RoleFilled},
};

const OUTPUT_BYTES: usize = 4 << 10;
const CANCEL_AGAIN: Duration = Duration::from_secs(1);

pub struct Running {
    /// The kill switch pulls it, and so does the watcher's end, which spares an agent's task.
    stop: CancellationToken,
    /// The phase that an agent works on. A command may be a person's editor, so it is left to end by itself.
    agents_phase: Option<Phase>,
}

pub enum Outcome {
    Command(Request, Captured),
    Agent(Request, Result<RoleFilled>),
}

impl Watcher {
    pub(super) fn dispatch(&mut self, role: Role, phase: &Phase, status: &Status) -> Result<()> {
        let (watched, step) = (self.watched.clone(), status.step);
        let (trigger, request) =
            (watched.config.trigger(role), Request::new(role, phase, status, &watched.repo));
        let stage = trigger
            .map_or(Stage::Over, |trigger| trigger.agent.as_ref().map_or(Stage::Command, |_| Stage::Agent));
        let is_new = self.memory.begin(phase, Dispatch { role, step, stage });
        self.save()?;
        // The request is the record that outlasts a power cut, and the loss of the memory.
        let (file, is_first) = self.files.request(&request.file_name(), &request)?;
        let what = match trigger {
            Some(Trigger { agent: Some(agent), .. }) => format!("{agent} takes the {role} role"),
            Some(Trigger { command: Some(command), .. }) if is_first => {
                format!("running `{command}` for the {role} role")
            }
            _ => {
                self.memory.end(phase);
                format!("the request for the {role} role is in {}", file.display())
            }
        };
        if is_new {
            let named = trigger.map(
                |trigger| json!({"agent": trigger.agent, "command": trigger.command, "args": trigger.args}),
            );
            self.audit(&entry(
                "dispatch",
                &request,
                json!({"request": file.to_string_lossy(), "trigger": named}),
            ))?;
            self.tell(Kind::Action, &format!("{phase}: {what} (step {step})"));
        }
        let stop = self.stopping.child_token();
        match trigger {
            Some(trigger @ Trigger { agent: Some(agent), .. }) => {
                self.ask_agent(agent, trigger, request, stop.clone())
            }
            Some(trigger @ Trigger { command: Some(command), .. }) if is_first => {
                self.run_command(command, trigger, request, &file, stop.clone());
            }
            _ => return Ok(()),
        }
        self.trigger = Some(Running { stop, agents_phase: (stage == Stage::Agent).then(|| phase.clone()) });
        Ok(())
    }

    /// An agent's work on an abandoned phase could not be delivered, and would hold up the next.
    pub(super) fn end_abandoned_task(&self, status: &Status) {
        let Some(Running { stop, agents_phase: Some(phase) }) = &self.trigger else { return };
        if status.transitions.iter().any(|step| step.phase == *phase && step.state == State::Closed) {
            stop.cancel();
        }
    }

    fn run_command(
        &self,
        program: &str,
        trigger: &Trigger,
        request: Request,
        file: &Path,
        stop: CancellationToken,
    ) {
        let (launch, limit) =
            (self.launch(program, &trigger.args), trigger.timeout_sec.unwrap_or_default().seconds());
        let launch = launch.map(|mut launch| {
            request.brief(file, &mut launch);
            launch
        });
        self.children.spawn(self.job(async move {
            let captured = match launch {
                Ok(launch) => capture::run_until(&platform::own_program(), &launch, limit, &stop).await,
                Err(reason) => {
                    Captured { exit: Exit::NotStarted(reason), stdout: String::new(), stderr: String::new() }
                }
            };
            WatcherMsg::TriggerEnded(Box::new(Outcome::Command(request, captured)))
        }));
    }

    fn ask_agent(&self, agent: &str, trigger: &Trigger, request: Request, stop: CancellationToken) {
        let call = FillRole {
            repo: request.repo.clone(),
            role: request.role,
            phase: request.phase.clone(),
            step: request.step,
            agent: agent.into(),
            model: trigger.model.clone(),
            instructions: trigger.prompt.clone(),
            allow: trigger.allow.clone(),
        };
        let (client, stopping) = (self.client.clone(), self.stopping.clone());
        tokio::spawn(self.job(async move {
            let mut filling = std::pin::pin!(client.call(call));
            let filled = match stop.run_until_cancelled(&mut filling).await {
                Some(filled) => filled,
                None if stopping.is_cancelled() => filling.await,
                // The task may not have begun yet.
                None => loop {
                    let _ = cancel_tasks(&client, &request.repo).await;
                    if let Ok(filled) = tokio::time::timeout(CANCEL_AGAIN, &mut filling).await {
                        break filled;
                    }
                },
            };
            WatcherMsg::TriggerEnded(Box::new(Outcome::Agent(request, filled)))
        }));
    }

    pub(super) fn trigger_ended(&mut self, outcome: Outcome) -> Result<()> {
        let was_killed = self.trigger.take().is_some_and(|running| running.stop.is_cancelled());
        let (request, details, kind, what) = match outcome {
            Outcome::Command(request, captured) => {
                let how = match &captured.exit {
                    Exit::Stopped if was_killed => "was ended by the kill switch".into(),
                    Exit::Stopped => "was ended at its timeout_sec".into(),
                    exit => ending(exit),
                };
                let [stdout, stderr] =
                    [&captured.stdout, &captured.stderr].map(|output| text::clip(output, OUTPUT_BYTES));
                let details = json!({"outcome": how, "stdout": stdout, "stderr": stderr});
                if captured.exit == Exit::Code(0) {
                    (request, details, Kind::Action, "the trigger is done".into())
                } else {
                    let what = format!(
                        "the trigger {how}; its output is in .agent/watch.audit.jsonl. {}",
                        by_hand(request.role)
                    );
                    (request, details, Kind::Warning, what)
                }
            }
            Outcome::Agent(request, Ok(RoleFilled { task, problem: None })) => {
                let what = format!("{} has delivered, as {}", task.agent, task.task_id);
                (request, json!({"outcome": "delivered", "task_id": task.task_id}), Kind::Action, what)
            }
            Outcome::Agent(request, Ok(RoleFilled { problem: Some(problem), .. })) => {
                return self.agent_failed(&request, &problem);
            }
            Outcome::Agent(request, Err(error)) => return self.agent_failed(&request, &error.to_string()),
        };
        self.memory.end(&request.phase);
        self.audit(&entry("trigger_end", &request, details))?;
        self.tell(kind, &format!("{} (step {}): {what}", request.phase, request.step));
        self.poll()
    }

    /// The daemon is asked again at each later poll, since a follow-up can still finish the task.
    fn agent_failed(&mut self, request: &Request, problem: &str) -> Result<()> {
        let warning = format!("{} (step {}): {problem}", request.phase, request.step);
        if self.said.agent_problem.replace(warning.clone()).as_ref() == Some(&warning) {
            return Ok(());
        }
        self.tell(Kind::Warning, &warning);
        self.audit(&entry("trigger_end", request, json!({"outcome": problem})))
    }

    pub(super) fn report_interrupted(&mut self) -> Result<()> {
        for (phase, Dispatch { role, step, .. }) in self.memory.take_interrupted() {
            self.audit(&json!({"event": "trigger_interrupted", "role": role, "phase": phase, "step": step}))?;
            let what = "the last watcher ended during this step's trigger, which is not run again";
            self.tell(Kind::Warning, &format!("{phase} (step {step}): {what}. {}", by_hand(role)));
        }
        Ok(())
    }

    /// Whether it is on. If so, a trigger that still runs is ended.
    pub(super) fn heed_kill_switch(&mut self) -> bool {
        let found = self.origin().absolute(&self.watched.config.kill_switch()).symlink_metadata();
        // A switch that cannot be seen may be on.
        let is_on = !found.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        let was_on = std::mem::replace(&mut self.said.kill_switch, is_on);
        match &self.trigger {
            Some(running) if is_on => running.stop.cancel(),
            // An earlier watcher may have left a task.
            None if is_on && !was_on => {
                let (client, watched) = (self.client.clone(), self.watched.clone());
                tokio::spawn(
                    self.job(
                        async move { WatcherMsg::Cancelled(cancel_tasks(&client, &watched.repo).await) },
                    ),
                );
            }
            _ => {}
        }
        is_on
    }

    pub(super) fn cancelled(&mut self, tasks: Result<Vec<TaskId>>) -> Result<()> {
        // The next poll tries again.
        self.said.kill_switch &= tasks.is_ok();
        for task in tasks.unwrap_or_default() {
            self.tell(Kind::Warning, &format!("{task} was canceled by the kill switch"));
            self.audit(
                &json!({"event": "trigger_end", "outcome": "canceled by the kill switch", "task_id": task}),
            )?;
        }
        Ok(())
    }
}

/// Those that fill a role in this clone.
async fn cancel_tasks(client: &Client, repo: &Path) -> Result<Vec<TaskId>> {
    let live = List { filter: Filter { live_only: true, ..Filter::default() }, after_revision: None };
    let mut tasks = client.call(live).await?.tasks;
    tasks.retain(|task| task.cwd == repo && task.collab.is_some());
    for task in &tasks {
        client.call(Cancel { task: Selector::Id(task.task_id), turn: None }).await?;
    }
    Ok(tasks.iter().map(|task| task.task_id).collect())
}

fn by_hand(role: Role) -> String {
    format!(
        "If the turn is unfinished, finish it by hand, or call {} once the lease has run out",
        Verb::claim(role)
    )
}

fn entry(event: &str, request: &Request, details: Value) -> Value {
    let mut entry =
        json!({"event": event, "role": request.role, "phase": request.phase, "step": request.step});
    if let (Value::Object(entry), Value::Object(details)) = (&mut entry, details) {
        entry.extend(details);
    }
    entry
}
