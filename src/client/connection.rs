//! One connection to the daemon, with any number of calls in flight.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::{mpsc, oneshot},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    adapters::platform::Stream,
    domain::error::{Error, Result},
    msgs::protocol::{self, Call, Caller, Frame, Hello, Reply, VERSION, Welcome},
};

/// A daemon answers a hello at once, unless it is frozen.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);

pub enum Opened {
    Ready(Connection),
    /// The daemon is on its way out.
    Gone,
    Silent,
    OtherVersion(String),
    Refused(Error),
}

pub struct Connection {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    calls: Calls,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct Calls(Arc<Mutex<InFlight>>);

#[derive(Default)]
struct InFlight {
    last_id: u64,
    replies: HashMap<u64, oneshot::Sender<Result<Box<RawValue>>>>,
    is_closed: bool,
}

impl Calls {
    fn lock(&self) -> MutexGuard<'_, InFlight> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Connection {
    pub async fn open(stream: Stream, caller: &Caller) -> Opened {
        let greet = async {
            let (input, mut output) = stream.into_split();
            // A refusal does not wait for this.
            let _ = output.write_all(&protocol::line(&Hello { version: VERSION.into(), caller }).ok()?).await;
            let mut lines = BufReader::with_capacity(64 << 10, input).lines();
            let welcome: Welcome = serde_json::from_str(&lines.next_line().await.ok()??).ok()?;
            Some((welcome, lines, output))
        };
        let (mut lines, mut output) = match tokio::time::timeout(GREETING_PATIENCE, greet).await {
            Ok(Some((Welcome::Ready, lines, output))) => (lines, output),
            Ok(Some((Welcome::OtherVersion { version }, ..))) => return Opened::OtherVersion(version),
            Ok(Some((Welcome::Retiring, mut lines, _output))) => {
                let _ = lines.next_line().await;
                return Opened::Gone;
            }
            Ok(Some((Welcome::Refused(reason), ..))) => return Opened::Refused(reason),
            Ok(None) => return Opened::Gone,
            Err(_) => return Opened::Silent,
        };
        let (outgoing, mut unsent) = mpsc::unbounded_channel::<Vec<u8>>();
        tokio::spawn(async move {
            while let Some(line) = unsent.recv().await
                && output.write_all(&line).await.is_ok()
            {}
        });
        let calls = Calls::default();
        let in_flight = calls.clone();
        let reader = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await
                && let Ok(Reply { id, outcome }) = serde_json::from_str(&line)
            {
                in_flight.lock().replies.remove(&id).map(|reply| reply.send(outcome));
            }
            *in_flight.lock() = InFlight { is_closed: true, ..InFlight::default() };
        });
        Opened::Ready(Self { outgoing, calls, _reader: AbortOnDropHandle::new(reader) })
    }

    pub fn is_closed(&self) -> bool {
        self.calls.lock().is_closed
    }

    /// Dropping the call ends the daemon's wait for it, and nothing else.
    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        let (sender, reply) = oneshot::channel();
        let id = {
            let mut calls = self.calls.lock();
            calls.last_id += 1;
            let id = calls.last_id;
            let sender = Some(sender).filter(|_| !calls.is_closed);
            calls.replies.extend(sender.map(|sender| (id, sender)));
            id
        };
        let _pending = Pending { connection: self, id };
        self.send(&Frame::Call(id, Box::new(call.into())))?;
        let reply = reply.await.map_err(|_| {
            Error::refused(
                "the daemon ended before it answered",
                "its terminals have closed, and its turns are now `interrupted`; send a follow-up to resume one",
            )
        })??;
        serde_json::from_str(reply.get()).map_err(|error| {
            Error::refused(format!("cannot read the daemon's reply: {error}"), "run `supervise daemon stop`")
        })
    }

    fn send(&self, frame: &Frame) -> Result<()> {
        let line = protocol::line(frame).map_err(|error| {
            Error::usage(format!("cannot send the request: {error}"), "use paths in UTF-8")
        })?;
        let _ = self.outgoing.send(line);
        Ok(())
    }
}

struct Pending<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.connection.calls.lock().replies.remove(&self.id).is_some() {
            let _ = self.connection.send(&Frame::Abandon(self.id));
        }
    }
}
