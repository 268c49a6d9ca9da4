//! Drops duplicates and limits the rate. The latest event on each topic may wait, but is never dropped.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{config::Config, event::Event};

const MINUTE: Duration = Duration::from_secs(60);

pub struct Outbox {
    dedupe_window: Duration,
    per_minute: usize,
    /// The latest event on each topic, and when it was accepted.
    latest: Vec<(Event, Instant)>,
    waiting: Vec<Event>,
    sent: VecDeque<Instant>,
    skipped: u32,
}

impl Outbox {
    /// `waiting` is what an earlier watcher still had to deliver.
    pub fn new(config: &Config, waiting: Vec<Event>) -> Self {
        Self {
            dedupe_window: config.notifications.dedupe_window_sec.seconds(),
            per_minute: config.limits.max_events_per_min.0 as usize,
            latest: Vec::new(),
            waiting,
            sent: VecDeque::new(),
            skipped: 0,
        }
    }

    /// Only a repeat of its topic's latest event is a duplicate: down, up and down again is news.
    pub fn offer(&mut self, event: Event, now: Instant) {
        self.latest.retain(|(_, at)| now.duration_since(*at) < self.dedupe_window);
        if self.latest.iter().any(|(latest, _)| latest.kind == event.kind && latest.message == event.message)
        {
            return;
        }
        self.latest.retain(|(latest, _)| !latest.shares_topic(&event));
        self.latest.push((event.clone(), now));
        self.waiting.push(event);
    }

    /// What may be delivered now.
    pub fn release(&mut self, now: Instant) -> Vec<Event> {
        self.sent.retain(|&at| now.duration_since(at) < MINUTE);
        let room = self.per_minute.saturating_sub(self.sent.len());
        while self.waiting.len() > room
            && let Some(index) = self.oldest_superseded()
        {
            self.waiting.remove(index);
            self.skipped += 1;
        }
        if self.waiting.len() > room {
            self.waiting.sort_by_key(|event| !event.is_of_state());
        }
        let released = self.take(room);
        self.sent.extend(released.iter().map(|_| now));
        released
    }

    /// Everything, for when the watcher stops.
    pub fn flush(&mut self) -> Vec<Event> {
        self.take(usize::MAX)
    }

    /// For events that a channel did not take. Only those of state will still matter at the next start.
    pub fn put_back(&mut self, events: &[Event]) {
        self.waiting.splice(..0, events.iter().filter(|event| event.is_of_state()).cloned());
    }

    pub fn waiting(&self) -> &[Event] {
        &self.waiting
    }

    /// When there will be room for what waits.
    pub fn due(&self) -> Option<Instant> {
        self.sent.front().filter(|_| !self.waiting.is_empty()).map(|&oldest| oldest + MINUTE)
    }

    fn oldest_superseded(&self) -> Option<usize> {
        let waiting = &self.waiting;
        (0..waiting.len())
            .find(|&index| waiting[index + 1..].iter().any(|later| later.shares_topic(&waiting[index])))
    }

    fn take(&mut self, count: usize) -> Vec<Event> {
        let mut taken: Vec<_> = self.waiting.drain(..count.min(self.waiting.len())).collect();
        if let Some(first) = taken.first_mut() {
            first.skipped = Some(std::mem::take(&mut self.skipped)).filter(|&count| count > 0);
        }
        taken
    }
}
