use std::collections::{HashMap, VecDeque};

use super::task::TaskId;

/// Who runs and who waits.
#[derive(Debug, Default)]
pub struct Queue {
    running: HashMap<TaskId, Ticket>,
    waiting: VecDeque<(TaskId, Ticket)>,
}

#[derive(Debug, Clone)]
pub struct Ticket {
    /// Each runner has slots of its own.
    pub runner: Option<String>,
    /// The client's own limit on how many turns may run at once.
    pub limit: usize,
    pub claim: Claim,
}

/// A turn's hold on what is left of the day's budget.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim {
    None,
    /// It reports each model call, so others can draw on the remainder beside it.
    Shared,
    /// Its cost is known only at its end, so it could be spending all that is left.
    Whole,
}

impl Queue {
    /// Whether the turn may start at once. If not, it waits.
    pub fn join(&mut self, task: TaskId, ticket: Ticket) -> bool {
        let has_room = self.has_room(&ticket);
        if has_room {
            self.running.insert(task, ticket);
        } else {
            self.waiting.push_back((task, ticket));
        }
        has_room
    }

    pub fn is_running(&self, task: TaskId) -> bool {
        self.running.contains_key(&task)
    }

    /// The turns that may start now that this one has ended, oldest first.
    pub fn leave(&mut self, task: TaskId) -> Vec<TaskId> {
        self.running.remove(&task);
        let waiting = std::mem::take(&mut self.waiting).into_iter();
        waiting.filter_map(|(id, ticket)| (id != task && self.join(id, ticket)).then_some(id)).collect()
    }

    fn has_room(&self, ticket: &Ticket) -> bool {
        let clashes = |other: &Ticket| {
            matches!(
                (ticket.claim, other.claim),
                (Claim::Whole, Claim::Shared | Claim::Whole) | (Claim::Shared, Claim::Whole)
            )
        };
        let beside = self.running.values().filter(|other| other.runner == ticket.runner);
        beside.count() < ticket.limit && !self.running.values().any(clashes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #![proptest_config(crate::seeded())]
            #[test]
            fn nobody_waits_while_there_is_room_and_no_remainder_is_spent_twice(
            steps in prop::collection::vec((any::<bool>(), 1..4usize, 0..3usize, 0..30u64), 0..30),
        ) {
            let mut queue = Queue::default();
            for (counter, (joins, limit, claim, leaver)) in (0..).zip(steps) {
                if joins {
                    let claim = [Claim::None, Claim::Shared, Claim::Whole][claim];
                    let started = queue.join(TaskId { counter, random: 0 }, Ticket { runner: None, limit, claim });
                    prop_assert!(!started || queue.running.len() <= limit);
                } else {
                    let started = queue.leave(TaskId { counter: leaver, random: 0 });
                    prop_assert!(started.is_sorted());
                }
                let holding = |claim| queue.running.values().filter(|held| held.claim == claim).count();
                prop_assert!(holding(Claim::Whole) == 0 || holding(Claim::Whole) + holding(Claim::Shared) == 1);
                prop_assert!(queue.waiting.iter().all(|(_, ticket)| !queue.has_room(ticket)));
            }
        }
    }
}
