//! One client's connection. Its end stops the client's waits and terminals, and none of its tasks.

use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::Mutex,
};
use tokio_util::{sync::DropGuard, task::AbortOnDropHandle};

use crate::{
    adapters::{
        platform::{Stream, WriteHalf},
        process::peer::Peer,
    },
    domain::error::Error,
    msgs::{
        Services,
        protocol::{self, Frame, Hello, Reply, Request, VERSION, Welcome},
        session::SessionMsg,
    },
    ops::Context,
};

/// When the daemon stops, replies that are ready get this long to leave.
const FAREWELL: Duration = Duration::from_millis(100);

pub struct SessionActor(pub Services);

pub struct Session {
    /// `None` until the hello.
    context: Option<Arc<Context>>,
    /// The client's process.
    pid: Option<u32>,
    client: Writer,
    calls: HashMap<u64, AbortOnDropHandle<()>>,
    reader: AbortOnDropHandle<()>,
    /// Ends the terminals that belong to this connection.
    connection: Option<DropGuard>,
}

#[derive(Clone)]
struct Writer(Arc<Mutex<WriteHalf>>);

impl Writer {
    /// The write has a task of its own, since abandoning it halfway would tear the line.
    fn send<M: Serialize>(&self, message: &M) -> tokio::task::JoinHandle<()> {
        let (client, line) = (self.0.clone(), protocol::line(message).unwrap_or_default());
        tokio::spawn(async move { drop(client.lock().await.write_all(&line).await) })
    }
}

impl Actor for SessionActor {
    type Msg = SessionMsg;
    type State = Session;
    type Arguments = Stream;

    async fn pre_start(
        &self,
        myself: ActorRef<SessionMsg>,
        client: Stream,
    ) -> Result<Session, ActorProcessingErr> {
        let pid = client.client();
        let (input, output) = client.into_split();
        let reader = tokio::spawn(async move {
            let mut lines = BufReader::new(input).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                let _ = myself.cast(SessionMsg::Received(line));
            }
            let _ = myself.drain();
        });
        let client = Writer(Arc::new(Mutex::new(output)));
        Ok(Session {
            context: None,
            pid,
            client,
            calls: HashMap::new(),
            reader: AbortOnDropHandle::new(reader),
            connection: None,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<SessionMsg>,
        message: SessionMsg,
        session: &mut Session,
    ) -> Result<(), ActorProcessingErr> {
        match (message, &session.context) {
            (SessionMsg::Received(line), None) => session.greet(&self.0, &line)?,
            (SessionMsg::Received(line), Some(context)) => match serde_json::from_str(&line)? {
                Frame::Call(id, request) => {
                    let call = answer(context.clone(), id, *request, session.client.clone(), myself);
                    session.calls.insert(id, AbortOnDropHandle::new(tokio::spawn(call)));
                }
                Frame::Abandon(id) => drop(session.calls.remove(&id)),
            },
            (SessionMsg::Answered(id), _) => drop(session.calls.remove(&id)),
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        _: ActorRef<SessionMsg>,
        session: &mut Session,
    ) -> Result<(), ActorProcessingErr> {
        if !session.reader.is_finished() {
            let replies = async {
                for (_, call) in session.calls.drain() {
                    let _ = call.await;
                }
            };
            let _ = tokio::time::timeout(FAREWELL, replies).await;
        }
        Ok(())
    }
}

impl Session {
    fn greet(&mut self, services: &Services, line: &str) -> Result<(), ActorProcessingErr> {
        let hello: Hello<&RawValue> = serde_json::from_str(line)?;
        if hello.version == VERSION {
            let caller = serde_json::from_str(hello.caller.get())?;
            let context =
                Context::new(services.clone(), caller, Peer::of(self.pid).ok_or("the client has gone")?);
            self.connection = Some(context.connection.clone().drop_guard());
            self.context = Some(Arc::new(context));
            self.client.send(&Welcome::Ready);
        } else {
            let caller: serde_json::Value = serde_json::from_str(hello.caller.get())?;
            let is_viewer = caller["front"] == serde_json::json!(protocol::Front::Web);
            tokio::spawn(turn_away(services.clone(), self.client.clone(), is_viewer));
        }
        Ok(())
    }
}

async fn answer(
    context: Arc<Context>,
    id: u64,
    request: Request,
    client: Writer,
    session: ActorRef<SessionMsg>,
) {
    let outcome = AssertUnwindSafe(context.run(request)).catch_unwind().await;
    let outcome =
        outcome.unwrap_or_else(|_| Err(Error::refused("the daemon failed on this request", "read its log")));
    let _ = client.send(&Reply { id, outcome }).await;
    let _ = session.cast(SessionMsg::Answered(id));
}

/// Makes way for a client of another version, unless that would end running work.
/// A viewer greets each daemon as it starts, so one left open over an upgrade would end them all.
async fn turn_away(services: Services, client: Writer, is_viewer: bool) {
    if !is_viewer && services.root.describe().await.is_ok_and(|tree| !tree.is_busy) {
        services.root.stop("a client of another version connected");
        client.send(&Welcome::Retiring);
    } else {
        client.send(&Welcome::OtherVersion { version: VERSION.into() });
    }
}
