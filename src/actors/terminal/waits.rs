//! The callers who wait on a terminal.
//!
//! Output and exits are events. That a program has gone back to reading its terminal is not, so
//! while someone waits for that it is looked for: at once after each sign of life, then ever more rarely.

use std::time::{Duration, Instant};

use ractor::RpcReplyPort;

use super::State;
use crate::{
    domain::{
        error::Result,
        terminal::{Readiness, Reason, Until, Wait},
    },
    msgs::terminal::{Shown, Sight, Usage},
};

/// Timers tick in whole milliseconds, and most answers come sooner than that.
const EAGER_LOOKS: u32 = 48;
const LONGEST_GAP: Duration = Duration::from_millis(50);
/// With no output at all since the input, even its echo may still be crossing a network.
const SILENT_FACTOR: u32 = 4;

pub struct Waiter {
    usage: Usage,
    began: Instant,
    has_typed: bool,
    is_input_refused: bool,
    reply: RpcReplyPort<Result<Sight>>,
}

impl Waiter {
    pub fn new(usage: Usage, is_input_refused: bool, reply: RpcReplyPort<Result<Sight>>) -> Self {
        let has_typed = usage.input.is_some();
        // What was typed is not kept for a moment longer than it takes to send it.
        Self {
            usage: Usage { input: None, ..usage },
            began: Instant::now(),
            has_typed,
            is_input_refused,
            reply,
        }
    }

    pub fn for_exit(reply: RpcReplyPort<Result<Sight>>) -> Self {
        let wait = Wait { until: Until::Exit, limit: Duration::MAX };
        Self::new(
            Usage {
                resize: None,
                input: None,
                wait,
                finder: None,
                wants_archive: false,
                wants_picture: false,
            },
            false,
            reply,
        )
    }

    fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.usage.wait.limit)
    }

    fn awaits_settling(&self) -> bool {
        matches!(self.usage.wait.until, Until::Settled) && !self.usage.wait.limit.is_zero()
    }
}

/// The signs of life since the last input, and the looks taken.
pub struct Watchfulness {
    last_sign: Instant,
    has_heard: bool,
    looks: u32,
    not_before: Instant,
}

impl Watchfulness {
    pub fn new(now: Instant) -> Self {
        Self { last_sign: now, has_heard: false, looks: 0, not_before: now }
    }

    pub fn typed(&mut self, now: Instant) {
        self.last_sign = now;
    }

    pub fn heard(&mut self, now: Instant) {
        // Output after a pause earns fresh attention. A steady flood does not.
        if now - self.last_sign > Duration::from_millis(2) {
            self.looks = self.looks.min(EAGER_LOOKS - 8);
        }
        (self.last_sign, self.has_heard) = (now, true);
    }

    pub fn quiet_for(&self, now: Instant) -> Duration {
        (now - self.last_sign) / if self.has_heard { 1 } else { SILENT_FACTOR }
    }

    fn may_look(&self, now: Instant) -> bool {
        self.looks < EAGER_LOOKS || now >= self.not_before
    }

    pub fn next_look(&mut self, readiness: Readiness, now: Instant) -> Instant {
        self.looks = self.looks.saturating_add(1);
        self.not_before = now + ((now - self.last_sign) / 4).clamp(Duration::from_micros(500), LONGEST_GAP);
        if readiness == Readiness::Busy && self.looks < EAGER_LOOKS {
            // The program may need this very core.
            std::thread::yield_now();
            return now;
        }
        self.not_before
    }
}

impl State {
    /// Answers those whose wait is over, and says when to look again.
    pub(super) fn serve_waiters(&mut self) -> Option<Instant> {
        self.waiters.retain(|waiter| !waiter.reply.is_closed());
        let can_settle =
            self.record.exit.is_none() && self.typing.is_idle() && self.screen.sync_deadline().is_none();
        let (settled, next_look) = match can_settle && self.waiters.iter().any(Waiter::awaits_settling) {
            true => self.look(),
            false => (None, None),
        };
        let now = Instant::now();
        for mut waiter in std::mem::take(&mut self.waiters) {
            let matched = waiter.usage.finder.as_mut().and_then(|finder| self.screen.find(finder));
            let reason = match settled {
                _ if matched.is_some() => Reason::Matched,
                _ if self.record.exit.is_some() => Reason::Exited,
                Some(reason) if waiter.awaits_settling() => reason,
                _ if waiter.usage.wait.limit.is_zero() && waiter.usage.finder.is_none() => Reason::NotWaited,
                _ if waiter.deadline().is_some_and(|deadline| deadline <= now) => Reason::TimedOut,
                _ => {
                    self.waiters.push(waiter);
                    continue;
                }
            };
            self.answer(waiter, reason, matched);
        }
        let next_look = next_look.filter(|_| self.waiters.iter().any(Waiter::awaits_settling));
        self.waiters.iter().filter_map(Waiter::deadline).chain(next_look).min()
    }

    fn look(&mut self) -> (Option<Reason>, Option<Instant>) {
        if !self.watchfulness.may_look(Instant::now()) {
            return (None, Some(self.watchfulness.not_before));
        }
        let readiness = self.readiness();
        let settled = match readiness {
            Readiness::Waiting => Some(Reason::WaitingForInput),
            Readiness::Unsure(quiet) if self.watchfulness.quiet_for(Instant::now()) >= quiet => {
                Some(Reason::Quiet)
            }
            _ => None,
        };
        // Its last output may have come after our last read, and may hold a query that it now waits on.
        let has_more = settled.is_some() && self.read_output();
        if has_more && (settled == Some(Reason::Quiet) || !self.typing.is_idle() || self.read_output()) {
            return (None, Some(Instant::now()));
        }
        (settled, settled.is_none().then(|| self.watchfulness.next_look(readiness, Instant::now())))
    }

    fn answer(&mut self, waiter: Waiter, reason: Reason, matched: Option<String>) {
        let readiness = match reason {
            Reason::WaitingForInput | Reason::Quiet => Readiness::Waiting,
            Reason::TimedOut => self.readiness(),
            Reason::NotWaited if !waiter.has_typed => self.readiness(),
            Reason::Matched if self.pty.modes().hides_a_line() => self.readiness(),
            Reason::Matched | Reason::Exited | Reason::NotWaited => Readiness::Busy,
        };
        let view = self.screen.view();
        let shown = Shown {
            terminal: self.describe(readiness),
            scrolled_since_input: view.scrolled.saturating_sub(self.scrolled_at_input),
            view,
            reason,
            matched,
            elapsed: waiter.began.elapsed(),
            is_input_refused: waiter.is_input_refused,
            excerpt: None,
            hits: None,
            png_base64: None,
        };
        let archive = waiter.usage.wants_archive.then(|| self.screen.archive());
        let picture = waiter.usage.wants_picture.then(|| self.screen.picture());
        let _ = waiter.reply.send(Ok(Sight { shown, archive, picture }));
    }
}
