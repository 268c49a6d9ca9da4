//! The three ways in which lines reach watchers.

use bytes::Bytes;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use serde::{Deserialize, Serialize};
use supervise::{
    domain::{
        select::Selector,
        transcript::{View, Window},
    },
    msgs::protocol::Watch,
};
use tokio::task::JoinSet;

use crate::{
    lines::Tally,
    stage::{self, Stage},
};

/// The baseline lets its mailboxes empty this often, so that no backlog slows it.
const BURST: usize = 64;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Delivery {
    /// Each watcher pulls shared batches from the store.
    Cursor,
    /// The baseline: an actor for each watcher, and a message to it for each line.
    Messages,
    /// A cursor as clients use it: `Watch` calls, with each page encoded and decoded.
    Pages,
}

impl Delivery {
    /// The set is finished when every watcher has read to the end of the turn.
    pub async fn seat(self, watchers: usize, stage: &Stage) -> JoinSet<()> {
        match self {
            Self::Cursor => (0..watchers).map(|_| by_cursor(stage)).collect(),
            Self::Messages => JoinSet::from_iter([by_messages(watchers, stage).await]),
            Self::Pages => (0..watchers).map(|_| by_pages(stage)).collect(),
        }
    }
}

pub fn by_cursor(stage: &Stage) -> impl Future<Output = ()> + use<> {
    let (mut cursor, mut tally) = (stage.feed.cursor(0), Tally::new(stage.script));
    async move {
        while let Some(batch) = cursor.next().await.unwrap() {
            batch.lines().filter_map(from_agent).for_each(|line| tally.check(line));
        }
        tally.check_complete();
    }
}

fn by_pages(stage: &Stage) -> impl Future<Output = ()> + use<> {
    let (context, task, mut tally) = (stage.context.clone(), stage.task, Tally::new(stage.script));
    async move {
        let mut since_line = 0;
        loop {
            let watch = Watch::until_output(Selector::Id(task), Window::from_line(View::Raw, since_line));
            let seen = stage::call(&context, watch).await;
            seen.page.items.iter().for_each(|item| tally.check(item.1.as_bytes()));
            if seen.is_last() {
                return tally.check_complete();
            }
            since_line = seen.page.to_line;
        }
    }
}

async fn by_messages(watchers: usize, stage: &Stage) -> impl Future<Output = ()> + use<> {
    let mut actors = Vec::new();
    for _ in 0..watchers {
        actors.push(Actor::spawn(None, Watcher, Tally::new(stage.script)).await.unwrap().0);
    }
    let mut cursor = stage.feed.cursor(0);
    async move {
        let mut sent = 0;
        while let Some(batch) = cursor.next().await.unwrap() {
            let lines: Vec<Bytes> =
                batch.lines().filter_map(from_agent).map(Bytes::copy_from_slice).collect();
            for line in lines {
                actors.iter().for_each(|actor| actor.cast(WatcherMsg::Line(line.clone())).unwrap());
                sent += 1;
                if sent % BURST == 0 {
                    // Actors run in the order in which they were woken, so the last speaks for all.
                    actors.last().unwrap().call(WatcherMsg::CatchUp, None).await.unwrap().unwrap();
                }
            }
        }
        for actor in actors {
            actor.call(WatcherMsg::End, None).await.unwrap().expect("a watcher failed its check");
        }
    }
}

/// A stored line's plain text. The prompt and the closing notes have none.
fn from_agent(stored: &[u8]) -> Option<&[u8]> {
    stored.strip_prefix(b"=")
}

struct Watcher;

enum WatcherMsg {
    Line(Bytes),
    CatchUp(RpcReplyPort<()>),
    End(RpcReplyPort<()>),
}

impl Actor for Watcher {
    type Msg = WatcherMsg;
    type State = Tally;
    type Arguments = Tally;

    async fn pre_start(&self, _: ActorRef<WatcherMsg>, tally: Tally) -> Result<Tally, ActorProcessingErr> {
        Ok(tally)
    }

    async fn handle(
        &self,
        _: ActorRef<WatcherMsg>,
        message: WatcherMsg,
        tally: &mut Tally,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            WatcherMsg::Line(line) => tally.check(&line),
            WatcherMsg::CatchUp(reply) => reply.send(())?,
            WatcherMsg::End(reply) => {
                tally.check_complete();
                reply.send(())?;
            }
        }
        Ok(())
    }
}
