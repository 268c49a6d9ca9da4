use std::time::{Duration, Instant};

use super::{error::Error, settings::Settings, text};

/// A running turn's two limits on time: for silence, and for the whole turn.
#[derive(Debug)]
pub struct TurnClock {
    limit: Option<Duration>,
    stall_after: Duration,
    started: Instant,
    last_output: Instant,
}

impl TurnClock {
    pub fn start(settings: &Settings, now: Instant) -> Self {
        Self {
            limit: settings.turn_timeout(),
            stall_after: settings.stall_after(),
            started: now,
            last_output: now,
        }
    }

    pub fn heard(&mut self, now: Instant) {
        self.last_output = now;
    }

    /// How long the agent has been silent, if that counts as a stall.
    pub fn stall(&self, now: Instant) -> Option<Duration> {
        Some(now - self.last_output).filter(|&silence| silence >= self.stall_after)
    }

    pub fn timeout(&self, now: Instant) -> Option<Error> {
        let limit = text::duration(self.limit.filter(|&limit| now - self.started >= limit)?);
        let silence = text::duration(now - self.last_output);
        Some(Error::refused(
            format!("timed out after {limit} (the agent had been silent for {silence})"),
            "send a follow-up to carry on, or raise task_timeout_seconds",
        ))
    }

    /// The next moment at which either limit could be reached.
    pub fn next_check(&self, now: Instant) -> Option<Instant> {
        let moments = self
            .limit
            .map(|limit| self.started + limit)
            .into_iter()
            .chain([self.last_output + self.stall_after]);
        moments.filter(|&moment| moment > now).min()
    }
}
