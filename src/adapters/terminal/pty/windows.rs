//! A pseudo-console of Windows. Its pipes cannot be waited on, so a thread serves each.

use std::{
    collections::VecDeque,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use portable_pty::{Child, CommandBuilder, MasterPty, native_pty_system};
use tokio::sync::Notify;

use super::{Modes, pty_size};
use crate::{
    adapters::platform,
    domain::{screen::Size, terminal::Readiness},
};

const QUEUED_BYTES: usize = 64 << 10;
/// What a program waits for cannot be seen, and programs start slowly here.
const QUIET: Duration = Duration::from_millis(500);

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    anchor: Box<dyn Child + Send + Sync>,
    /// The anchor's pid, by which a keeper finds this console.
    path: PathBuf,
    output: Arc<Queue>,
    input: Arc<Queue>,
}

/// Bytes between the runtime and a thread.
#[derive(Default)]
struct Queue {
    state: Mutex<Queued>,
    for_thread: Condvar,
    for_runtime: Notify,
}

#[derive(Default)]
struct Queued {
    bytes: VecDeque<u8>,
    is_closed: bool,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, Queued> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` once it is closed.
    fn when(&self, is_ready: impl Fn(usize) -> bool) -> Option<MutexGuard<'_, Queued>> {
        let must_wait = |queued: &mut Queued| !queued.is_closed && !is_ready(queued.bytes.len());
        self.for_thread.wait_while(self.lock(), must_wait).ok().filter(|queued| !queued.is_closed)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queued) -> T) -> T {
        let outcome = change(&mut self.lock());
        self.for_thread.notify_one();
        outcome
    }

    async fn until(self: Arc<Self>, is_ready: fn(usize) -> bool) {
        loop {
            let changed = self.for_runtime.notified();
            if is_ready(self.lock().bytes.len()) {
                return;
            }
            changed.await;
        }
    }

    /// It reads on after a close, since closing a console waits for its output to be taken.
    fn fill_from(&self, mut source: impl Read) {
        let mut buffer = vec![0; QUEUED_BYTES];
        while let Ok(count @ 1..) = source.read(&mut buffer) {
            if let Some(mut queued) = self.when(|length| length < QUEUED_BYTES) {
                queued.bytes.extend(&buffer[..count]);
            }
            self.for_runtime.notify_waiters();
        }
    }

    fn empty_into(&self, mut sink: impl Write) {
        let take = || Some(Vec::from(std::mem::take(&mut self.when(|length| length > 0)?.bytes)));
        while take().is_some_and(|bytes| sink.write_all(&bytes).is_ok()) {
            self.for_runtime.notify_waiters();
        }
    }
}

impl Pty {
    pub fn open(size: Size) -> io::Result<Self> {
        let pair = native_pty_system().openpty(pty_size(size)).map_err(io::Error::other)?;
        let source = pair.master.try_clone_reader().map_err(io::Error::other)?;
        let sink = pair.master.take_writer().map_err(io::Error::other)?;
        let (output, input) = (Arc::<Queue>::default(), Arc::<Queue>::default());
        let (filled, emptied) = (output.clone(), input.clone());
        thread::Builder::new().spawn(move || filled.fill_from(source))?;
        let mut command = CommandBuilder::new(platform::own_program());
        command.arg(platform::ANCHOR_ARGUMENT);
        let anchor = pair.slave.spawn_command(command).map_err(io::Error::other)?;
        let path = anchor.process_id().unwrap_or(0).to_string().into();
        let pty = Self { master: pair.master, anchor, path, output, input };
        thread::Builder::new().spawn(move || emptied.empty_into(sink))?;
        Ok(pty)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        self.master.resize(pty_size(size)).map_err(io::Error::other)
    }

    /// Only 0 means that nothing is left.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        self.output.change(|queued| queued.bytes.read(buffer).unwrap_or(0))
    }

    /// How many of the bytes the terminal had room for.
    pub fn write(&self, bytes: &[u8]) -> usize {
        self.input.change(|queued| {
            let count = bytes.len().min(QUEUED_BYTES - queued.bytes.len());
            queued.bytes.extend(&bytes[..count]);
            count
        })
    }

    /// Refused, since a secret that was echoed would be recorded.
    pub fn write_unechoed(&self, _: &[u8]) -> io::Result<usize> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "on Windows only the program can do that"))
    }

    pub fn readable(&self) -> impl Future<Output = ()> + use<> {
        self.output.clone().until(|length| length > 0)
    }

    pub fn writable(&self) -> impl Future<Output = ()> + use<> {
        self.input.clone().until(|length| length < QUEUED_BYTES)
    }

    /// They cannot be seen from this end, so it is taken to echo. It cuts no line short.
    pub fn modes(&self) -> Modes {
        Modes { reads_lines: false, echoes: true, makes_signals: true }
    }

    /// Only what the console has not taken yet.
    pub fn discard_unread_input(&self) {
        self.input.lock().bytes.clear();
    }

    pub fn has_unread_input(&self) -> bool {
        !self.input.lock().bytes.is_empty()
    }

    pub fn readiness(&self, keeper: u32) -> Readiness {
        if self.has_unread_input() || !platform::Job::has_members(keeper) {
            Readiness::Busy
        } else {
            Readiness::Unsure(QUIET)
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        for queue in [&self.input, &self.output] {
            queue.change(|queued| queued.is_closed = true);
        }
        let _ = self.anchor.kill();
    }
}
