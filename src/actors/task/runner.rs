//! Holding an allocation for a turn that has a runner, and starting its programs there.

use std::{io, time::Instant};

use jiff::Timestamp;

use super::{Stage, State};
use crate::{
    adapters::{
        process::{
            Launch,
            allocation::{Allocation, News, Request},
            link::{Link, Standby},
        },
        repository::real_path,
        store::TaskFile,
    },
    domain::{
        error::Error,
        event::Exit,
        runner::Fault,
        transcript::Kind,
        turn::{Effect, Halt, Turn},
    },
    msgs::{protocol::VERSION, task::TaskMsg},
};

impl State {
    pub(super) fn lacks_allocation(&self) -> bool {
        self.prefix.is_some() && self.allocation.as_ref().is_none_or(Allocation::is_released)
    }

    /// The turn is queued until it has one, and then goes on with `sequel`.
    pub(super) fn allocate(&mut self, sequel: fn(&mut Self)) {
        let (id, myself) = (self.turn.task.task_id, self.myself.clone());
        let runner = self.turn.task.runner.clone().unwrap_or_default();
        let task = &self.turn.task;
        let directory = task.isolation.as_ref().map_or(&task.cwd, |isolation| &isolation.worktree);
        // A sandbox would make the link's target writable, and a worker can replace its child's directory.
        if real_path(directory) != *directory {
            let error = Error::refused(
                format!(
                    "{} now leads elsewhere, so the runner {runner} was not started",
                    directory.display()
                ),
                "put the directory back, or start a new task",
            );
            return self.advance(|turn| turn.halt(Halt::Failed(error)));
        }
        let launch = Launch {
            command: self.prefix.clone().unwrap_or_default(),
            task: Some(id),
            lock: Some(self.services.state.task_file(id, TaskFile::Lock)),
            ..self.launcher.launch(Vec::new())
        };
        self.clock.pause(None, Instant::now());
        self.perform([Effect::Note(Kind::Note, format!("waiting for the runner {runner}"))]);
        self.advance(Turn::requeue);
        let request = Request { runner: runner.clone(), launch, version: VERSION };
        let tell = move |news| drop(myself.cast(TaskMsg::Runner(news)));
        match Allocation::request(&self.services.program, request, tell) {
            Ok(allocation) => (self.allocation, self.stage) = (Some(allocation), Stage::Allocating(sequel)),
            Err(error) => {
                let error = Fault::Refused(Exit::NotStarted(error.to_string())).explain(&runner, "");
                self.advance(|turn| turn.halt(Halt::Failed(error)));
            }
        }
    }

    pub(super) fn heard_from_runner(&mut self, news: News) {
        match news {
            News::Remark(line) => self.perform([Effect::Note(Kind::Note, line)]),
            News::Granted => {
                if let Stage::Allocating(sequel) = self.stage {
                    self.stage = Stage::Idle;
                    self.advance(|turn| turn.launched(Timestamp::now()));
                    sequel(self);
                }
            }
            News::Lost(error) => {
                self.allocation = None;
                self.advance(|turn| turn.halt(Halt::Failed(error)));
            }
        }
    }

    /// Lets the agent's keeper start up while the snapshot is taken.
    pub(super) fn stand_by(&mut self) {
        if self.prefix.is_none() {
            self.standby = Standby::spawn(&self.services.program, &self.launcher.environment).ok();
        }
    }

    /// Starts a program under a keeper, wherever this turn's programs run.
    pub(super) fn link(&mut self, launch: &Launch) -> io::Result<Link> {
        let myself = self.myself.clone();
        let on_report = move || drop(myself.cast(TaskMsg::Report));
        match (&self.prefix, &self.allocation) {
            (None, _) => match self.standby.take() {
                Some(keeper) => keeper.launch(launch, on_report),
                None => Link::start(&self.services.program, launch, on_report),
            },
            (Some(_), Some(allocation)) => allocation.start(launch, on_report),
            (Some(_), None) => Err(io::Error::other("its runner has ended")),
        }
    }

    /// For a wait that could be long, or that could be for the very slot that this turn holds.
    pub(super) fn release_allocation(&mut self) {
        self.allocation.iter_mut().for_each(Allocation::release);
    }

    /// A scheduler signals the whole job, so the agent's end can be heard before the reason for it.
    pub(super) async fn close_allocation(&mut self, agent: &Exit) {
        let Some(allocation) = self.allocation.take() else { return };
        let Some(error) = allocation.close().await else { return };
        if self.turn.has_outcome() || self.turn.is_stopping() || matches!(agent, Exit::Code(0..128)) {
            self.turn.warn(&error.message);
        } else {
            self.advance(|turn| turn.halt(Halt::Failed(error)));
        }
    }
}
