//! The snapshots before and after a turn, and the evidence of what it did between them.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::State;
use crate::{
    adapters::{
        repository::real_path,
        snapshots::{self, Coverage, Store, in_background, turn::Opened},
    },
    domain::{
        changes::{
            evidence::{Evidence, ToolUse},
            report::Changed,
            tree::Name,
        },
        error::Result,
        select::Selector,
        task::Access,
        transcript::Kind,
        turn::{Effect, Halt, Then},
    },
    msgs::{task::TaskMsg, workspaces::Place},
};

const PROGRESS_EVERY: Duration = Duration::from_millis(500);
const CLOCK_SLACK: Duration = Duration::from_millis(200);

pub struct Snapshots {
    /// `None` for a turn that only reads.
    place: Option<Arc<Place>>,
    pub evidence: Evidence,
    first: JoinHandle<()>,
    give_up: CancellationToken,
    began: (Instant, Timestamp),
}

impl State {
    /// The agent starts when `TaskMsg::Opened` comes.
    pub(super) fn take_first_snapshot(&mut self) {
        self.advance(|turn| turn.launched(Timestamp::now()));
        let (task, myself, store) = (self.turn.task.clone(), self.myself.clone(), self.store());
        // A further round keeps the place of the one before it, and closes that one's snapshot.
        let (place, earlier) = match self.snapshots.take() {
            Some(Snapshots { place: Some(place), evidence, began, .. }) => {
                (Some(place.clone()), Some(weighed(evidence, began).beside(place.edited_by_others())))
            }
            _ => (
                (task.access != Access::Read)
                    .then(|| Arc::new(self.services.workspaces.join(&task.cwd, task.task_id))),
                None,
            ),
        };
        let (give_up, held, registry) =
            (CancellationToken::new(), place.clone(), self.services.registry.clone());
        let given_up = give_up.clone();
        let first = tokio::spawn(async move {
            if earlier.is_some() {
                // After a crash, a record that lacked this turn would give its number to another.
                let saved = async {
                    let mut live = registry.find(&Selector::Id(task.task_id)).await.ok()?.live?;
                    live.record.wait_for(|saved| saved.turns == task.turns).await.ok().map(drop)
                };
                given_up.run_until_cancelled(saved).await;
            } else if let Some(place) = &held
                && given_up.run_until_cancelled(place.is_free()).await.is_none()
            {
                return;
            }
            let (listener, last_said) = (myself.clone(), Mutex::new(Instant::now()));
            let progress = move |done, total| {
                if let Some(mut last) =
                    last_said.try_lock().ok().filter(|last| last.elapsed() >= PROGRESS_EVERY)
                {
                    *last = Instant::now();
                    let _ = listener.cast(TaskMsg::Saving(done, total));
                }
                !given_up.is_cancelled()
            };
            let opened = in_background(move || match held {
                Some(_) => {
                    let store = store()?;
                    earlier
                        .iter()
                        .try_for_each(|evidence| store.close_turn(&task, evidence, true).map(drop))?;
                    store.open_turn(&task, &progress)
                }
                None => Ok(Opened { not_covered: None, untold: store()?.untold(&task)? }),
            });
            let _ = myself.cast(TaskMsg::Opened(opened.await));
        });
        let began = (Instant::now(), Timestamp::now());
        self.snapshots = Some(Snapshots { place, evidence: Evidence::default(), first, give_up, began });
        self.stand_by();
    }

    pub(super) fn store(&self) -> impl FnOnce() -> Result<Store> + use<> {
        let (state, coverage) =
            (self.services.state.clone(), Coverage::new(&self.settings, &self.launcher.environment));
        move || Store::open(&state, coverage)
    }

    pub(super) fn show_saving(&mut self, done: usize, total: usize) {
        self.clock.heard(Instant::now());
        self.turn.task.turn.snapshot_progress = Some(format!("taking a snapshot: {done} of {total} files"));
        self.publish();
    }

    pub(super) fn first_snapshot_taken(&mut self, opened: Result<Opened>) {
        if self.turn.task.turn.snapshot_progress.take().is_some() {
            self.publish();
        }
        let Opened { not_covered, untold } = match opened {
            Ok(opened) => opened,
            Err(mut error) => {
                error.message.insert_str(0, "the agent did not run, since its snapshot failed: ");
                return self.advance(|turn| turn.halt(Halt::Failed(error)));
            }
        };
        if let Some(gap) = not_covered {
            self.turn.task.turn.not_covered = Some(gap.clone());
            self.perform([Effect::Note(Kind::Note, gap), Effect::Publish]);
        }
        // An agent with no session does not remember the work that was undone.
        if !untold.is_empty() && self.launcher.agent.keeps_sessions() {
            let notice = format!("[{} Read those files again before you rely on them.]", untold.join(" "));
            self.launcher.brief.prompt.insert_str(0, &format!("{notice}\n\n"));
            self.perform([Effect::Note(Kind::Note, notice)]);
        }
        self.perform([Effect::Spend(Then::Launch)]);
    }

    pub(super) fn witness(&mut self, tools: Vec<ToolUse>) {
        let Some(Snapshots { place: Some(place), evidence, .. }) = &mut self.snapshots else { return };
        let (cwd, now) = (&self.turn.task.cwd, snapshots::now());
        for tool in tools {
            match tool {
                ToolUse::Began(files) if files.is_empty() => evidence.began(None, now),
                ToolUse::Began(files) => {
                    let files: Vec<PathBuf> = files.iter().map(|file| real_path(&cwd.join(file))).collect();
                    place.report(&files);
                    let names: Vec<Name> =
                        files.iter().filter_map(|file| file.strip_prefix(cwd).ok()).map(Name::of).collect();
                    evidence.began(Some(&names), now);
                }
                ToolUse::Ended => evidence.ended(now),
                ToolUse::Missed => evidence.missed(now),
            }
        }
    }

    pub(super) async fn take_last_snapshot(&mut self) {
        self.turn.task.turn.changed = Changed::nothing();
        let Some(Snapshots { place, evidence, first, give_up, began }) = self.snapshots.take() else {
            return;
        };
        let mut evidence = weighed(evidence, began);
        give_up.cancel();
        let _ = first.await;
        let (task, store, has_run) = (self.turn.task.clone(), self.store(), self.was_launched);
        let can_have_written = has_run && place.is_some();
        // An agent that never ran has run no tool.
        evidence.reports_tools |= !has_run;
        let evidence =
            evidence.beside(place.as_ref().map(|place| place.edited_by_others()).unwrap_or_default());
        let closed = in_background(move || {
            let store = store()?;
            let changed = store.close_turn(&task, &evidence, has_run);
            drop(place);
            store.collect_soon();
            changed
        });
        match closed.await {
            _ if !can_have_written => {}
            Ok(changed) => self.turn.task.turn.changed = changed.unwrap_or_default(),
            Err(error) => {
                self.turn.task.turn.changed = Changed::default();
                self.turn.warn(&format!("the snapshot after the turn failed: {error}"));
            }
        }
    }
}

/// If the clock was set back, a file's time no longer says which tool was running.
fn weighed(mut evidence: Evidence, (instant, time): (Instant, Timestamp)) -> Evidence {
    let by_the_clock = Timestamp::now().duration_since(time).as_secs_f64();
    evidence.reports_tools &= instant.elapsed().as_secs_f64() - by_the_clock < CLOCK_SLACK.as_secs_f64();
    evidence
}
