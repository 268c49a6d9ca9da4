//! One task, as a person at a shell sees it.

use serde_json::Value;

use super::{Outcome, World, eventually, text};

pub struct Task<'a> {
    world: &'a World,
    id: String,
}

impl<'a> Task<'a> {
    pub fn new(world: &'a World, id: &str) -> Self {
        Self { world, id: id.into() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    #[track_caller]
    pub fn record(&self) -> Value {
        let record = self.world.records().into_iter().find(|record| record["task_id"] == self.id());
        record.unwrap_or_else(|| panic!("{} is not listed", self.id))
    }

    #[track_caller]
    pub fn status(&self) -> String {
        text(&self.record()["status"]).into()
    }

    /// The compact transcript so far.
    #[track_caller]
    pub fn transcript(&self) -> String {
        self.world.supervise(["logs", self.id(), "--no-follow", "-n", "-1"]).stdout
    }

    /// The prompt is in the transcript too, so wait for words that it lacks.
    #[track_caller]
    pub fn wait_for_output(&self, wanted: &str) {
        self.world.command(["logs", self.id(), "-n", "-1"]).spawn().stdout.wait_for(wanted);
    }

    /// From then on the task can be resumed, whatever is killed.
    #[track_caller]
    pub fn wait_for_session(&self) {
        eventually("the session is saved", || self.record()["session_id"].is_string());
    }

    #[track_caller]
    pub fn wait(&self) -> Outcome {
        self.world.supervise(["wait", self.id()])
    }

    #[track_caller]
    pub fn cancel(&self) -> Outcome {
        self.world.supervise(["cancel", self.id()]).succeeds()
    }

    #[track_caller]
    pub fn follow_up(&self, message: &str) -> Outcome {
        self.world.supervise(["-r", self.id(), message])
    }
}
