use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// How soon, and how often, a failed actor is started again.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub first_delay: Duration,
    pub longest_delay: Duration,
    pub most_restarts: usize,
    pub window: Duration,
}

/// One actor's recent failures.
#[derive(Debug, Default)]
pub struct Failures(VecDeque<Instant>);

impl Failures {
    /// The delay before the next start, or `None` once the policy's limit has run out.
    pub fn record(&mut self, policy: &Policy, now: Instant) -> Option<Duration> {
        self.0.retain(|&failure| now.duration_since(failure) < policy.window);
        let earlier = self.0.len();
        self.0.push_back(now);
        let delay = policy.first_delay.saturating_mul(1 << earlier.min(31));
        (earlier < policy.most_restarts).then_some(delay.min(policy.longest_delay))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_until_the_limit_and_a_quiet_window_forgives() {
        let millis = Duration::from_millis;
        let policy = Policy {
            first_delay: millis(10),
            longest_delay: millis(30),
            most_restarts: 3,
            window: millis(1000),
        };
        let (mut failures, start) = (Failures::default(), Instant::now());

        let delays = [0, 1, 2, 3, 5000].map(|at| failures.record(&policy, start + millis(at)));

        assert_eq!(delays, [Some(millis(10)), Some(millis(20)), Some(millis(30)), None, Some(millis(10))]);
    }
}
