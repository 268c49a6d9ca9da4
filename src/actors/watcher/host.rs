//! The process that hosts the watchers.

use std::{io, path::Path, sync::Arc};

use futures_util::future::{join_all, select_all};
use ractor::{Actor, ActorRef};
use tokio::sync::oneshot;

use super::{Start, WatcherActor, WatcherMsg};
use crate::{
    adapters::{
        platform::{self, Caught, Signal},
        watch::{config::Watched, files::Files, lock::Lock},
    },
    client::Client,
    domain::error::{Doing, Error, Result},
};

/// Returns on a signal, or when any watcher gives up: a process that went on with the rest would look well.
pub async fn run(client: Client, repositories: Vec<Watched>) -> Result<()> {
    // Before any lock shows our pid, since either signal would otherwise kill us.
    let mut signals = Signals::catch().doing("catch the signals of", Path::new("the watcher"))?;
    let take = |watched: Watched| Ok((Lock::take(&Files::of(&watched.repo))?, watched));
    let locked = repositories.into_iter().map(take).collect::<Result<Vec<_>>>()?;
    let client = Arc::new(client);
    let (mut watchers, mut lives, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
    for (lock, watched) in locked {
        let (verdict, outcome) = oneshot::channel();
        let start = Start { client: client.clone(), watched, lock, verdict };
        let (watcher, life) = Actor::spawn(None, WatcherActor, start).await.map_err(|_| crashed())?;
        watchers.push(watcher);
        lives.push(life);
        outcomes.push(outcome);
    }
    let ended = tokio::select! {
        () = signals.relay(&watchers) => None,
        (_, index, _) = select_all(&mut lives) => Some(index),
    };
    ended.map(|index| lives.remove(index));
    watchers.iter().for_each(|watcher| watcher.stop(None));
    join_all(lives).await;
    join_all(outcomes).await.into_iter().try_for_each(|outcome| outcome.unwrap_or_else(|_| Err(crashed())))
}

fn crashed() -> Error {
    Error::refused("the watcher crashed", "start it again, and it goes on where it was")
}

struct Signals {
    ends: [Caught; 3],
    poll: Caught,
}

impl Signals {
    fn catch() -> io::Result<Self> {
        let ends =
            [platform::catch(Signal::TERM)?, platform::catch(Signal::INT)?, platform::catch(Signal::HUP)?];
        Ok(Self { ends, poll: platform::catch(Signal::USR1)? })
    }

    /// Passes on each request for a poll, until a signal says to stop.
    async fn relay(&mut self, watchers: &[ActorRef<WatcherMsg>]) {
        let [terminate, interrupt, hangup] = &mut self.ends;
        loop {
            tokio::select! {
                _ = self.poll.recv() => watchers.iter().for_each(|watcher| drop(watcher.cast(WatcherMsg::Poll))),
                _ = terminate.recv() => return,
                _ = interrupt.recv() => return,
                _ = hangup.recv() => return,
            }
        }
    }
}
