//! The races that the daemon is still steering. The rest of a race is in its tasks' records.

use std::collections::HashSet;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Races(watch::Sender<HashSet<String>>);

/// Until it is dropped, the race is not over.
pub struct Steering(Races, String);

impl Races {
    pub fn steer(&self, race: &str) -> Steering {
        self.0.send_if_modified(|races| races.insert(race.into()));
        Steering(self.clone(), race.into())
    }

    pub fn is_steered(&self, race: &str) -> bool {
        self.0.borrow().contains(race)
    }

    pub async fn let_go(&self, race: &str) {
        let _ = self.0.subscribe().wait_for(|races| !races.contains(race)).await;
    }
}

impl Drop for Steering {
    fn drop(&mut self) {
        self.0.0.send_if_modified(|races| races.remove(&self.1));
    }
}
