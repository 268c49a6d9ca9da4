use std::time::{Duration, Instant};

use super::{error::Error, settings::Settings, text};

/// A turn's limits on time. It stands still while the turn waits for a person or a usage limit.
#[derive(Debug)]
pub struct TurnClock {
    limit: Option<Duration>,
    stall_after: Duration,
    started: Instant,
    last_output: Instant,
    pause: Option<Pause>,
}

#[derive(Debug)]
struct Pause {
    since: Instant,
    until: Option<Instant>,
}

impl TurnClock {
    /// A clock that has not begun to run.
    pub fn paused(settings: &Settings, now: Instant) -> Self {
        let pause = Some(Pause { since: now, until: None });
        Self {
            limit: settings.turn_timeout(),
            stall_after: settings.stall_after(),
            started: now,
            last_output: now,
            pause,
        }
    }

    /// Stops the clock, if it runs, and waits up to `patience` from now.
    pub fn pause(&mut self, patience: Option<Duration>, now: Instant) {
        let since = self.pause.as_ref().map_or(now, |pause| pause.since);
        self.pause = Some(Pause { since, until: patience.and_then(|patience| now.checked_add(patience)) });
    }

    pub fn resume(&mut self, now: Instant) {
        if let Some(pause) = self.pause.take() {
            self.started += now - pause.since;
            self.last_output = now;
        }
    }

    pub fn heard(&mut self, now: Instant) {
        self.last_output = now;
    }

    pub fn has_waited_enough(&self, now: Instant) -> bool {
        self.pause.as_ref().and_then(|pause| pause.until).is_some_and(|until| now >= until)
    }

    /// How long the agent has been silent, if that counts as a stall.
    pub fn stall(&self, now: Instant) -> Option<Duration> {
        Some(now - self.last_output).filter(|&silence| self.pause.is_none() && silence >= self.stall_after)
    }

    pub fn timeout(&self, now: Instant) -> Option<Error> {
        let limit =
            text::duration(self.limit.filter(|&limit| self.pause.is_none() && now - self.started >= limit)?);
        let silence = text::duration(now - self.last_output);
        Some(Error::refused(
            format!("timed out after {limit} (the agent had been silent for {silence})"),
            "send a follow-up to carry on, or raise task_timeout_seconds",
        ))
    }

    /// The next moment at which any limit could be reached.
    pub fn next_check(&self, now: Instant) -> Option<Instant> {
        let moments = match &self.pause {
            Some(pause) => [pause.until, None],
            None => [self.limit.map(|limit| self.started + limit), Some(self.last_output + self.stall_after)],
        };
        moments.into_iter().flatten().filter(|&moment| moment > now).min()
    }
}
