//! What a turn hands down to the tasks that its agent starts.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use ractor::ActorRef;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{audit::Logs, task::TaskMsg};
use crate::{
    adapters::repair::Repaired,
    domain::{
        budget::{Caps, Spending},
        error::{Error, Result},
        pairing::By,
        permission::Attendance,
        settings::{Dollars, Settings},
        task::Task,
        usage::Usage,
    },
};

pub struct Family {
    pub parent: Option<Arc<Family>>,
    /// A worker's own variables would let it choose its own rules, so its work gets these.
    pub repaired: Repaired,
    pub settings: Settings,
    pub logs: Logs,
    pub allow: Vec<String>,
    pub allowed_tools: Vec<String>,
    pub attendance: Attendance,
    /// Its agent cannot ask, and does what it likes.
    pub is_unrestricted: bool,
    pub purse: Purse,
    /// The budget of its race.
    pub pot: Option<Arc<Purse>>,
    pub actor: OnceLock<ActorRef<TaskMsg>>,
    /// A stop carries no message, so whoever cancels the turn signs here.
    pub canceller: OnceLock<By>,
    /// The ids of those that its worker opened.
    pub terminals: Mutex<Vec<String>>,
    /// Set when the turn begins to end.
    pub ending: CancellationToken,
    /// A token for each child's turn.
    pub children: TaskTracker,
    /// Set to stop the children of the present round.
    pub dismissal: Mutex<CancellationToken>,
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

    /// A task's caps, lowered to what is left here.
    pub fn limit(&self, caps: Caps) -> Result<Caps> {
        let spent = self.spending();
        self.caps.breach(&spent).map_or(Ok(()), |error| Err(shared_cap(error)))?;
        let tokens_left = self.caps.run_tokens.map(|cap| cap.saturating_sub(spent.run.tokens()));
        Ok(Caps {
            run: Dollars::lower(caps.run, self.caps.remainder(&spent)),
            run_tokens: caps.run_tokens.into_iter().chain(tokens_left).min(),
            ..caps
        })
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

    fn purses(&self) -> impl Iterator<Item = &Purse> {
        self.line().flat_map(|family| [&family.purse].into_iter().chain(family.pot.as_deref()))
    }

    pub fn terminals(&self) -> MutexGuard<'_, Vec<String>> {
        self.terminals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A worker cannot answer its child's request, and the user is watching an ancestor.
    pub fn pass_up_request(&self, task: &Task) {
        for actor in self.line().skip(1).filter_map(|family| family.actor.get()) {
            let _ = actor.cast(TaskMsg::AskedBelow(task.clone().into()));
        }
    }

    /// Notes what a turn has used so far. An error if a cap that it shares with others is used up.
    pub fn spend(&self, turn: &str, usage: Usage) -> Result<()> {
        for purse in self.purses() {
            purse.turns().insert(turn.into(), usage);
        }
        let mut shared = self.purses().filter(|purse| purse.turns().len() > 1);
        shared
            .find_map(|purse| purse.caps.breach(&purse.spending()))
            .map_or(Ok(()), |error| Err(shared_cap(error)))
    }

    /// A child's caps, lowered to what every ancestor has left.
    pub fn limit(&self, caps: Caps) -> Result<Caps> {
        self.purses().try_fold(caps, |caps, purse| purse.limit(caps))
    }

    /// Resolves when a child that starts now must stop.
    pub fn dismissed(&self) -> impl Future<Output = ()> + use<> {
        let (ending, dismissal) =
            (self.ending.clone(), self.dismissal.lock().unwrap_or_else(PoisonError::into_inner).clone());
        async move {
            ending.run_until_cancelled(dismissal.cancelled()).await;
        }
    }

    /// Returns once no child is left.
    pub async fn dismiss_children(&self) {
        std::mem::take(&mut *self.dismissal.lock().unwrap_or_else(PoisonError::into_inner)).cancel();
        self.children.close();
        self.children.wait().await;
    }
}

fn shared_cap(error: Error) -> Error {
    Error { message: format!("with the tasks that share it counted in, {}", error.message), ..error }
}
