//! What a turn hands down to the tasks that its agent starts.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    adapters::repair::Repaired,
    domain::{
        budget::{Caps, Spending},
        error::{Error, Result},
        permission::Attendance,
        settings::{Dollars, Settings},
        usage::Usage,
    },
};

pub struct Family {
    pub parent: Option<Arc<Family>>,
    /// A worker's own variables would let it choose its own rules, so its work gets these.
    pub repaired: Repaired,
    pub settings: Settings,
    pub allow: Vec<String>,
    pub allowed_tools: Vec<String>,
    pub attendance: Attendance,
    /// Its agent cannot ask, and does what it likes.
    pub is_unrestricted: bool,
    pub purse: Purse,
    /// Set when the turn begins to end.
    pub ending: CancellationToken,
    /// A token for each child's turn.
    pub children: TaskTracker,
}

/// A turn's caps, which count its descendants' spending with its own.
pub struct Purse {
    caps: Caps,
    /// Of the task's earlier turns.
    before: Usage,
    turns: Mutex<HashMap<String, Usage>>,
}

impl Purse {
    pub fn new(caps: Caps, before: Usage) -> Self {
        Self { caps: Caps { day: None, ..caps }, before, turns: Mutex::default() }
    }

    fn turns(&self) -> MutexGuard<'_, HashMap<String, Usage>> {
        self.turns.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spending(&self) -> Spending {
        let run = self.turns().values().fold(Usage::default(), |sum, &turn| sum + turn);
        Spending { run, task: self.before + run, day: 0.0 }
    }
}

impl Family {
    /// This turn's, then its parent's, and so on.
    fn line(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |family| family.parent.as_deref())
    }

    /// 0 for a turn that no worker started.
    pub fn depth(&self) -> usize {
        self.line().count() - 1
    }

    /// Notes what a turn has used so far. An error if a cap that it shares with others is used up.
    pub fn spend(&self, turn: &str, usage: Usage) -> Result<()> {
        for family in self.line() {
            family.purse.turns().insert(turn.into(), usage);
        }
        let mut shared = self.line().map(|family| &family.purse).filter(|purse| purse.turns().len() > 1);
        shared
            .find_map(|purse| purse.caps.breach(&purse.spending()))
            .map_or(Ok(()), |error| Err(shared_cap(error)))
    }

    /// A child's caps, lowered to what every ancestor has left.
    pub fn limit(&self, mut caps: Caps) -> Result<Caps> {
        for purse in self.line().map(|family| &family.purse) {
            let spent = purse.spending();
            purse.caps.breach(&spent).map_or(Ok(()), |error| Err(shared_cap(error)))?;
            let tokens_left = purse.caps.run_tokens.map(|cap| cap.saturating_sub(spent.run.tokens()));
            caps.run = Dollars::lower(caps.run, purse.caps.remainder(&spent));
            caps.run_tokens = caps.run_tokens.into_iter().chain(tokens_left).min();
        }
        Ok(caps)
    }
}

fn shared_cap(error: Error) -> Error {
    Error { message: format!("with delegated tasks counted in, {}", error.message), ..error }
}
