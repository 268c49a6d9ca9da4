//! Running the check and the review that `domain::rounds` asks for, and watching the files meanwhile.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio_util::task::AbortOnDropHandle;

use super::{Stage, State};
use crate::{
    adapters::{
        audit::Entry,
        snapshots::{self, in_background, look::Look},
        store::records,
    },
    domain::{
        error::{Error, Result},
        event::Exit,
        review::{self, Dossier, section},
        rounds::{Check, Review},
        settings::seconds,
        task::{Status, Task},
        text,
        transcript::Kind,
        turn::{Effect, Halt, Remains},
    },
    msgs::task::{Finished, Reviewer, TaskMsg},
};

/// How a shell says that it could not run a program, or find it.
const NOT_STARTED: [i32; 2] = [126, 127];

#[derive(Default)]
pub struct Proving {
    /// All that the user has asked of the task.
    pub request: String,
    pub reviewer: Option<Reviewer>,
    /// Of the agent's latest run, while it rests.
    pub remains: Option<Remains>,
    /// The files, as of the end of the latest step.
    look: Option<Arc<Look>>,
    has_timed_out: bool,
}

impl Proving {
    pub fn new(request: String, reviewer: Option<Reviewer>) -> Self {
        Self { request, reviewer, ..Self::default() }
    }
}

impl State {
    /// A step has ended. What follows depends on whether the files are still the same.
    pub(super) fn look_after(&mut self, step: impl Future<Output = Finished> + Send + 'static) {
        self.clock.pause(None, Instant::now());
        let (store, task, myself) = (self.store(), self.turn.task.clone(), self.myself.clone());
        let family = self.kin.family.clone();
        self.stage = Stage::Proving(AbortOnDropHandle::new(tokio::spawn(async move {
            let finished = step.await;
            // One that is still at work could change the files after they were judged.
            family.dismiss_children().await;
            let look = in_background(move || store()?.look(&task)).await;
            let _ = myself.cast(TaskMsg::Looked(Box::new(finished), look));
        })));
    }

    pub(super) fn looked(&mut self, finished: Finished, look: Result<Look>) {
        self.stage = Stage::Idle;
        let look = match look {
            Ok(look) => Arc::new(look),
            Err(error) => return self.advance(|turn| turn.halt(Halt::Failed(error))),
        };
        let before = self.proving.look.replace(look.clone());
        let drift = before.as_ref().map(|before| before.drift(&look)).unwrap_or_default();
        self.turn.task.turn.proof.lines_changed = look.lines_changed;
        match finished {
            Finished::Agent => self.advance(|turn| turn.prove(|rounds, proof| rounds.begin(proof))),
            Finished::Check(check) => {
                self.advance(|turn| turn.prove(|rounds, proof| rounds.checked(proof, check, drift)))
            }
            Finished::Review(reviewer) => {
                let snapshot = before.map(|before| before.hash()).unwrap_or_default();
                let review = self.read_review(reviewer, snapshot);
                self.advance(|turn| turn.prove(|rounds, proof| rounds.reviewed(proof, review, drift)));
            }
        }
    }

    pub(super) fn check(&mut self) {
        let command = self.turn.task.standard.verify.clone().unwrap_or_default();
        // What it writes is the turn's, so that an undo takes that back too.
        self.snapshots.iter_mut().for_each(|snapshots| snapshots.evidence.began(None, snapshots::now()));
        let limit = Some(self.settings.verify_timeout_seconds).filter(|&limit| limit > 0).map(seconds);
        self.clock.pause(limit, Instant::now());
        self.check_clock_soon();
        self.proving.has_timed_out = false;
        self.run_command(format!("verify: {command}"), self.launcher.shell(&command), Self::checked);
    }

    pub(super) fn time_check_out(&mut self) {
        if let Stage::Commanding(command) = &self.stage {
            command.link.finish(Duration::ZERO);
            self.proving.has_timed_out = true;
        }
    }

    fn checked(&mut self, exit: Exit, output: String) {
        self.snapshots.iter_mut().for_each(|snapshots| snapshots.evidence.ended(snapshots::now()));
        let (round, timed_out) = (self.turn.task.turn.proof.round.unwrap_or(1), self.proving.has_timed_out);
        let check = match exit {
            Exit::NotStarted(reason) => Err(reason),
            Exit::Code(code) if NOT_STARTED.contains(&code) && !timed_out => {
                Err(text::clip_start(output.trim(), 500).into())
            }
            Exit::Code(code) if !timed_out => Ok(Some(code)),
            _ => Ok(None),
        };
        let check = check.map(|exit_code| Check {
            round,
            passed: exit_code == Some(0),
            exit_code,
            timed_out,
            output,
            rewrites: Vec::new(),
        });
        if let Ok(check @ Check { passed, exit_code, .. }) = &check {
            self.audit(Entry::Check { round, passed: *passed, exit_code: *exit_code }, None);
            self.perform([Effect::Note(Kind::Note, format!("the check {}", check.outcome()))]);
        }
        self.look_after(async { Finished::Check(check) });
    }

    pub(super) fn review(&mut self) {
        let Some(reviewer) = self.proving.reviewer.clone() else { return };
        self.release_allocation();
        let (task, family, store) = (Arc::new(self.turn.task.clone()), self.kin.family.clone(), self.store());
        let (request, earlier_findings, report) = (
            self.proving.request.clone(),
            self.turn.earlier_findings(),
            self.turn.answer_so_far().to_owned(),
        );
        self.perform([Effect::Note(
            Kind::Tool,
            format!("review: {}", task.standard.reviewer.as_deref().unwrap_or_default()),
        )]);
        let worker = task.clone();
        let prompt = in_background(move || {
            let diff = store()?.diff(&worker, None, true)?;
            let check = worker.turn.proof.check.as_ref().zip(worker.standard.verify.as_ref());
            let check = check
                .map(|(check, command)| format!("`{command}` {}.\n{}", check.outcome(), check.output))
                .unwrap_or_default();
            let patch = String::from_utf8_lossy(&diff.patch);
            let dossier = Dossier {
                request: &request,
                report: &report,
                patch: &patch,
                omissions: &diff.notes,
                check: &check,
                earlier_findings: &earlier_findings,
                instructions: "",
            };
            Ok(dossier.prompt())
        });
        self.look_after(async move {
            Finished::Review(async { reviewer(task, family, prompt.await?).await }.await)
        });
    }

    fn read_review(&mut self, reviewer: Result<Arc<Task>>, snapshot: String) -> Result<Review> {
        let failed = |cause: &str| {
            Error::refused(
                format!("reviewer failed: {cause}"),
                "the work is kept but not approved; a follow-up has it reviewed again",
            )
        };
        let reviewer = reviewer.map_err(|error| failed(&error.to_string()))?;
        let proof = &mut self.turn.task.turn.proof;
        proof.review_usage = Some(proof.review_usage.unwrap_or_default() + reviewer.usage.with_gaps_marked());
        let (round, task_id, answer) = (
            proof.round.unwrap_or(1),
            reviewer.task_id,
            records::whole_result(&reviewer)?.unwrap_or_default(),
        );
        let Some((verdict, findings)) =
            review::conclusion(&answer).filter(|_| reviewer.turn.status == Status::Done)
        else {
            let cause = reviewer.turn.error.as_deref().unwrap_or(reviewer.state());
            return Err(failed(&format!("{task_id}: {}", cause.trim_start_matches("reviewer failed: "))));
        };
        self.audit(Entry::Review { round, reviewer: task_id, verdict }, None);
        self.perform([Effect::Note(Kind::Note, format!("the review, {task_id}, ends with {verdict}"))]);
        Ok(Review { round, task_id, verdict, findings: findings.into(), snapshot })
    }

    pub(super) fn next_round(&mut self, message: String) {
        let remembers = self.launcher.agent.keeps_sessions() && self.turn.task.session_id.is_some();
        let reminder = || {
            format!(
                "You were given this request, and your work on it so far is in the files.\n\n{}",
                section("request", &self.proving.request)
            )
        };
        self.launcher.brief.prompt = if remembers { message } else { reminder() + &message };
        (self.proving.remains, self.proving.look) = (None, None);
        self.clock.resume(Instant::now());
        self.take_first_snapshot();
    }
}
