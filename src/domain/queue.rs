use std::collections::{HashSet, VecDeque};

use super::task::TaskId;

/// Who runs and who waits. Each turn brings its own client's limit on how many may run at once.
#[derive(Debug, Default)]
pub struct Queue {
    running: HashSet<TaskId>,
    waiting: VecDeque<(TaskId, usize)>,
}

impl Queue {
    /// Whether the turn may start at once. If not, it waits.
    pub fn join(&mut self, task: TaskId, limit: usize) -> bool {
        let has_room = self.running.len() < limit;
        if has_room {
            self.running.insert(task);
        } else {
            self.waiting.push_back((task, limit));
        }
        has_room
    }

    pub fn is_running(&self, task: TaskId) -> bool {
        self.running.contains(&task)
    }

    /// The turns that may start now that this one has ended, oldest first.
    pub fn leave(&mut self, task: TaskId) -> Vec<TaskId> {
        self.running.remove(&task);
        let waiting = std::mem::take(&mut self.waiting).into_iter();
        waiting.filter(|&(id, limit)| id != task && self.join(id, limit)).map(|(id, _)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #![proptest_config(crate::seeded())]
            #[test]
            fn nobody_waits_while_there_is_room_for_them(
                steps in prop::collection::vec((any::<bool>(), 1..4usize, 0..30u64), 0..30),
            ) {
                let mut queue = Queue::default();
                for (counter, (joins, limit, leaver)) in (0..).zip(steps) {
                    if joins {
                        let started = queue.join(TaskId { counter, random: 0 }, limit);
                        prop_assert!(!started || queue.running.len() <= limit);
                    } else {
                        let started = queue.leave(TaskId { counter: leaver, random: 0 });
    prop_assert!(started.is_sorted());
                    }
                    prop_assert!(queue.waiting.iter().all(|&(_, limit)| queue.running.len() >= limit));
                }
            }
        }
}
