//! The daemon's end of a runner: its prefix, and the [outpost](super::outpost) behind that.
//!
//! The prefix runs under a keeper here, which ends it if the daemon dies. A request that is still in a
//! scheduler's queue would not notice the end of its stdin.

use std::{
    collections::BTreeMap,
    io,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::{Buf, BytesMut};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep_until},
};

use super::{
    frames::{self, Launch},
    link::{Link, LinkEnd, Report},
    outpost::{self, Errand},
};
use crate::{
    adapters::secret,
    domain::{
        environment::{ALLOCATION_MARKER, Environment},
        error::Error,
        event::Exit,
        runner::Fault,
        task::TaskId,
        text,
    },
};

/// For the prefix to exit once its outpost has been let go.
const EXIT_GRACE: Duration = Duration::from_secs(3);
/// From TERM to KILL, for the prefix to withdraw its request.
const WITHDRAWAL_GRACE: Duration = Duration::from_secs(5);
/// What an outpost gets beyond an order's own grace: its keeper's steps, and the way there and back.
const PATIENCE: Duration = Duration::from_secs(6);
/// Any four characters of text, read as a length, are more than this.
const LONGEST_FRAME: usize = 16 << 20;
const KEPT_BYTES: usize = 4096;
const MOST_REMARKS: usize = 20;

/// The task behind each value of [`ALLOCATION_MARKER`].
static PASSES: Mutex<BTreeMap<String, TaskId>> = Mutex::new(BTreeMap::new());

fn passes() -> MutexGuard<'static, BTreeMap<String, TaskId>> {
    PASSES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The task under whose runner a caller works. A scheduler's job is no descendant of the daemon.
pub fn worker_of(environment: &Environment) -> Option<TaskId> {
    passes().get(environment.get(ALLOCATION_MARKER)?.to_str()?).copied()
}

pub enum News {
    /// A line of the prefix's stderr, during the wait.
    Remark(String),
    Granted,
    /// The prefix has gone. This comes before the last report of a launch that it took with it.
    Lost(Error),
}

pub struct Request {
    pub runner: String,
    /// The prefix, then this program as the other side knows it.
    pub launch: Launch,
    /// The outpost must have the same.
    pub version: &'static str,
}

/// Dropping it releases it.
pub struct Allocation {
    runs: Option<mpsc::UnboundedSender<Run>>,
    relay: JoinHandle<Option<Error>>,
    given: Environment,
    pass: String,
}

struct Run {
    errand: Vec<u8>,
    end: LinkEnd,
    on_report: Box<dyn Fn() + Send + Sync>,
}

impl Allocation {
    pub fn request(
        keeper_program: &Path,
        Request { runner, mut launch, version }: Request,
        tell: impl Fn(News) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        launch.command.push(outpost::ARGUMENT.into());
        launch.extra_term_grace = WITHDRAWAL_GRACE;
        let pass = secret::token().map_err(io::Error::other)?;
        let prefix = Link::start(keeper_program, &launch, || ())?;
        passes().extend(launch.task.map(|task| (pass.clone(), task)));
        let (runs, asked) = mpsc::unbounded_channel();
        let relay = Relay {
            runner,
            version,
            prefix,
            tell: Box::new(tell),
            run: None,
            deadline: None,
            received: BytesMut::new(),
            stderr: Vec::new(),
            remarks: 0,
            is_granted: false,
            is_released: false,
            fault: None,
        };
        Ok(Self { runs: Some(runs), relay: tokio::spawn(relay.run(asked)), given: launch.environment, pass })
    }

    /// As [`Link::start`], for one launch at a time.
    pub fn start(&self, launch: &Launch, on_report: impl Fn() + Send + Sync + 'static) -> io::Result<Link> {
        // The prefix's keeper holds the lock, so the other side need not be able to write there.
        let mut launch = Launch { lock: None, ..launch.clone() };
        launch.environment.set(ALLOCATION_MARKER, &self.pass);
        let errand = frames::encode_json(frames::LAUNCH, &Errand { launch, given: self.given.clone() })?;
        let (link, end) = Link::pair();
        // If the relay has gone, the link reads as lost, and the news of why is on its way.
        let _ = self.runs.as_ref().map(|runs| runs.send(Run { errand, end, on_report: Box::new(on_report) }));
        Ok(link)
    }

    pub fn release(&mut self) {
        self.runs = None;
    }

    pub fn is_released(&self) -> bool {
        self.runs.is_none()
    }

    /// Returns once the prefix has gone, with what went wrong if anything did.
    pub async fn close(mut self) -> Option<Error> {
        self.release();
        (&mut self.relay).await.ok()?
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        passes().remove(&self.pass);
    }
}

struct Relay {
    runner: String,
    version: &'static str,
    prefix: Link,
    tell: Box<dyn Fn(News) + Send + Sync>,
    run: Option<Run>,
    /// By when the run must have ended.
    deadline: Option<Instant>,
    received: BytesMut,
    /// Its end only.
    stderr: Vec<u8>,
    remarks: usize,
    is_granted: bool,
    is_released: bool,
    /// Why the prefix is being ended from here.
    fault: Option<Fault>,
}

impl Relay {
    async fn run(mut self, mut asked: mpsc::UnboundedReceiver<Run>) -> Option<Error> {
        let exit = loop {
            let (orders, graces) =
                self.run.as_mut().map(|run| (&mut run.end.orders, &mut run.end.graces)).unzip();
            tokio::select! {
                biased;
                run = asked.recv(), if !self.is_released => match run {
                    Some(run) => {
                        self.prefix.write(&run.errand);
                        self.run = Some(run);
                    }
                    None => {
                        self.is_released = true;
                        self.prefix.finish(if self.is_granted { EXIT_GRACE } else { Duration::ZERO });
                    }
                },
                Some(order) = async { orders?.recv().await } => self.prefix.write(&order),
                Some((_, grace)) = async { graces?.recv().await } => {
                    self.deadline = self.deadline.into_iter().chain([Instant::now() + grace + PATIENCE]).min();
                }
                report = self.prefix.report() => match report {
                    Report::Stdout(bytes) => self.take_in(&bytes).await,
                    Report::Stderr(bytes) => self.overhear(&bytes),
                    Report::Ended(ending) => break ending.exit,
                },
                () = sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => {
                    self.give_up(Fault::Silent)
                }
            }
        };
        let was_wanted = !self.is_released;
        let fault = self.fault.take().or(match exit {
            Exit::Code(0) | Exit::Stopped if !was_wanted => None,
            exit if self.is_granted => Some(Fault::Lost(exit)),
            exit => was_wanted.then_some(Fault::Refused(exit)),
        });
        // A prefix that never got as far as the outpost may have given its reason on stdout.
        let is_on_stdout = !self.is_granted && self.stderr.trim_ascii().is_empty();
        let words = String::from_utf8_lossy(if is_on_stdout { &self.received } else { &self.stderr });
        let error = fault.map(|fault| fault.explain(&self.runner, &words));
        error.iter().filter(|_| was_wanted).for_each(|error| (self.tell)(News::Lost(error.clone())));
        self.report(Report::Ended(Exit::KeeperLost.into())).await;
        error
    }

    fn give_up(&mut self, fault: Fault) {
        self.deadline = None;
        self.fault.get_or_insert(fault);
        self.prefix.finish(Duration::ZERO);
    }

    async fn report(&self, report: Report) {
        if let Some(run) = &self.run
            && run.end.reports.send(report).await.is_ok()
        {
            (run.on_report)();
        }
    }

    fn overhear(&mut self, bytes: &[u8]) {
        if !self.is_granted && !self.is_released {
            let said = String::from_utf8_lossy(bytes);
            for line in said.lines().filter(|line| !line.trim().is_empty()).take(MOST_REMARKS - self.remarks)
            {
                self.remarks += 1;
                (self.tell)(News::Remark(text::headline(&text::uncoloured(line), 300)));
            }
        }
        self.stderr.extend_from_slice(bytes);
        self.stderr.drain(..self.stderr.len().saturating_sub(KEPT_BYTES));
    }

    async fn take_in(&mut self, bytes: &[u8]) {
        if self.is_released || self.fault.is_some() {
            return;
        }
        self.received.extend_from_slice(bytes);
        if !self.is_granted {
            match take_greeting(&mut self.received) {
                None => return,
                Some(theirs) if theirs == self.version => self.is_granted = true,
                Some(theirs) => return self.give_up(Fault::OtherVersion { theirs, ours: self.version }),
            }
            // What it said while it waited is in the transcript, and explains no later end.
            self.stderr.clear();
            (self.tell)(News::Granted);
        }
        loop {
            match take_report(&mut self.received) {
                Ok(None) => return,
                Ok(Some(report)) => {
                    let is_last = matches!(report, Report::Ended(_));
                    self.report(report).await;
                    if is_last {
                        (self.run, self.deadline) = (None, None);
                    }
                }
                Err(fault) => return self.give_up(fault),
            }
        }
    }
}

/// The outpost's version, once its line is whole. Whatever came before is skipped.
pub(crate) fn take_greeting(received: &mut BytesMut) -> Option<String> {
    let greeting = outpost::GREETING.as_bytes();
    let found = received.windows(greeting.len()).position(|window| window == greeting).and_then(|at| {
        let start = at + greeting.len();
        Some(start..start + received[start..].iter().position(|&byte| byte == b'\n')?)
    });
    let Some(version) = found else {
        received.advance(received.len().saturating_sub(KEPT_BYTES));
        return None;
    };
    Some(text::headline(&String::from_utf8_lossy(&received.split_to(version.end)[version.start..]), 40))
}

pub(crate) fn take_report(received: &mut BytesMut) -> Result<Option<Report>, Fault> {
    received.advance(received.iter().take_while(|&&byte| byte == b'\n').count());
    let garbled = |bytes: &[u8]| Fault::Garbled(text::headline(&String::from_utf8_lossy(bytes), 80));
    let length = received.first_chunk().map_or(0, |&[_, a, b, c, d]| u32::from_le_bytes([a, b, c, d]));
    let is_known = |tag| [frames::STDOUT, frames::STDERR, frames::ENDED].contains(tag);
    if length as usize > LONGEST_FRAME || !received.first().is_none_or(is_known) {
        return Err(garbled(received));
    }
    let report = frames::decode(received).map(|(tag, payload)| match tag {
        frames::STDOUT => Ok(Report::Stdout(payload)),
        frames::STDERR => Ok(Report::Stderr(payload)),
        _ => serde_json::from_slice(&payload).map(Report::Ended).map_err(|_| garbled(&payload)),
    });
    report.transpose()
}
