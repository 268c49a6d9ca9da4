//! Whose a change is. It is the turn's, unless something shows that it is not.

use std::{
    collections::{HashMap, HashSet},
    iter,
    path::PathBuf,
};

use super::tree::{Change, Name, Nanoseconds, Snapshot};

/// A command may be at work for this long before its agent's word of it has reached us.
const REPORT_DELAY: Nanoseconds = 250_000_000;

#[derive(Debug, Clone, PartialEq)]
pub enum ToolUse {
    /// With the files that it edits, if it names them.
    Began(Vec<PathBuf>),
    Ended,
    /// One has run that the agent never announced.
    Missed,
}

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// If so, what changes while it runs none is someone else's.
    pub reports_tools: bool,
    pub edited_by_others: HashSet<Name>,
    /// Set if the second snapshot came later than the turn's end.
    pub ended_at: Option<Nanoseconds>,
    /// When any tool was running. The last one has no end while `running` is above zero.
    spans: Vec<(Nanoseconds, Nanoseconds)>,
    running: usize,
    /// The last span in which the agent said that it would edit each file.
    edited: HashMap<Name, usize>,
}

impl Evidence {
    pub fn late(ended_at: Option<Nanoseconds>) -> Self {
        Self { ended_at, ..Self::default() }
    }

    pub fn beside(self, edited_by_others: HashSet<Name>) -> Self {
        Self { edited_by_others, ..self }
    }

    /// `edits` is `None` for a tool that names no files.
    pub fn began(&mut self, edits: Option<&[Name]>, now: Nanoseconds) {
        let start = if edits.is_none() { now - REPORT_DELAY } else { now };
        match self.spans.last_mut().filter(|_| self.running > 0) {
            Some(span) => span.0 = span.0.min(start),
            None => self.spans.push((start, Nanoseconds::MAX)),
        }
        self.running += 1;
        self.edited.extend(edits.into_iter().flatten().map(|name| (name.clone(), self.spans.len() - 1)));
    }

    pub fn ended(&mut self, now: Nanoseconds) {
        if let (1, Some(span)) = (self.running, self.spans.last_mut()) {
            span.1 = now;
        }
        self.running = self.running.saturating_sub(1);
    }

    /// It ran at some time since the last one that we know of.
    pub fn missed(&mut self, now: Nanoseconds) {
        if self.running == 0 {
            self.spans.push((self.spans.last().map_or(0, |span| span.1), now));
        }
    }

    /// The turn's own changes, and the rest.
    pub fn divide(
        &self,
        changes: Vec<Change>,
        before: &Snapshot,
        after: &Snapshot,
    ) -> (Vec<Change>, Vec<Change>) {
        let verdicts: Vec<bool> = changes.iter().map(|change| self.is_own(change, before, after)).collect();
        // A directory's own time is that of its latest entry, so it goes with what is in it.
        let holds_own = |at: usize| {
            let inside = changes[at + 1..].iter().take_while(|inner| inner.name.is_within(&changes[at].name));
            let inside = &verdicts[at + 1..][..inside.count()];
            (!inside.is_empty()).then(|| inside.contains(&true))
        };
        let verdicts: Vec<bool> =
            (0..changes.len()).map(|at| holds_own(at).unwrap_or(verdicts[at])).collect();
        let mut verdicts = verdicts.into_iter();
        changes.into_iter().partition(|_| verdicts.next() == Some(true))
    }

    fn is_own(&self, change: &Change, before: &Snapshot, after: &Snapshot) -> bool {
        if self.edited_by_others.contains(&change.name) {
            return false;
        }
        // A deletion leaves no time behind.
        let Some(entry) = after.get(&change.name) else {
            return !self.reports_tools || !self.spans.is_empty();
        };
        // What a renamed directory holds keeps its old time, so it goes by the directory's.
        let entries = iter::once(entry).chain(change.name.parents().filter_map(|parent| after.get(&parent)));
        let at = entries.map(|entry| entry.stamp.changed).find(|&at| !before.is_later_than(at));
        let at = at.unwrap_or(entry.stamp.changed);
        // Some file systems round down to the second.
        let latest = if at % 1_000_000_000 == 0 { at + 1_000_000_000 } else { at };
        let was_announced = self.edited.get(&change.name).is_some_and(|&span| at <= self.spans[span].1);
        let was_busy = || self.spans.iter().any(|&(start, end)| start <= latest && at <= end);
        self.ended_at.is_none_or(|end| at <= end) && (!self.reports_tools || was_announced || was_busy())
    }
}
