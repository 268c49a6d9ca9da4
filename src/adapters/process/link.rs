//! The daemon's end of a keeper.

use std::{io, path::Path, process::Stdio, time::Duration};

use bytes::{Bytes, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::mpsc,
    time::Instant,
};

use super::{
    frames::{self, Launch},
    keeper,
    sweep::{self, Owned},
};
use crate::{
    adapters::platform::{self, Freezes},
    domain::{
        environment::{Environment, TURN_MARKER},
        event::{Ending, Exit},
    },
};

/// When this many reports wait to be taken, the keeper is held up, and then the agent.
const REPORTS_IN_FLIGHT: usize = 4;
/// What a keeper gets beyond its own deadlines before it counts as frozen.
const PATIENCE: Duration = Duration::from_millis(100);

pub enum Report {
    Stdout(Bytes),
    Stderr(Bytes),
    /// The last report, unless processes are spared.
    Ended(Ending),
}

/// Dropping it cuts the keeper's lifeline, which ends everything that the keeper holds.
pub struct Link {
    keeper: u32,
    orders: mpsc::UnboundedSender<Vec<u8>>,
    deadlines: mpsc::UnboundedSender<(u8, Duration)>,
    reports: mpsc::Receiver<Report>,
}

/// The other side of a link whose keeper is reached through a runner.
pub(super) struct LinkEnd {
    pub orders: mpsc::UnboundedReceiver<Vec<u8>>,
    pub graces: mpsc::UnboundedReceiver<(u8, Duration)>,
    pub reports: mpsc::Sender<Report>,
}

impl Link {
    pub(super) fn pair() -> (Self, LinkEnd) {
        let ((orders, unsent), (deadlines, graces)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (sender, reports) = mpsc::channel(REPORTS_IN_FLIGHT);
        (Self { keeper: 0, orders, deadlines, reports }, LinkEnd { orders: unsent, graces, reports: sender })
    }

    /// Starts `launch` under a keeper. `on_report` is called each time a report can be taken.
    pub fn start(
        keeper_program: &Path,
        launch: &Launch,
        on_report: impl Fn() + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Standby::spawn(keeper_program, &launch.environment)?.launch(launch, on_report)
    }

    pub fn write(&self, bytes: &[u8]) {
        let _ = self.orders.send(frames::encode(frames::STDIN, bytes));
    }

    pub fn close_stdin(&self) {
        let _ = self.orders.send(frames::encode(frames::CLOSE_STDIN, &[]));
    }

    /// Closes stdin. Whatever has not exited after `grace` gets TERM, and then KILL.
    pub fn finish(&self, grace: Duration) {
        self.order_end(frames::FINISH, grace);
    }

    /// As [`Link::finish`], but leftovers are spared if the launch said so.
    pub fn dismiss(&self, grace: Duration) {
        self.order_end(frames::DISMISS, grace);
    }

    fn order_end(&self, order: u8, grace: Duration) {
        let _ = self.orders.send(frames::encode(order, grace.as_millis().to_string().as_bytes()));
        let _ = self.deadlines.send((order, grace));
    }

    pub fn keeper(&self) -> u32 {
        self.keeper
    }

    pub fn try_report(&mut self) -> Option<Report> {
        self.reports.try_recv().ok()
    }

    pub async fn report(&mut self) -> Report {
        self.reports.recv().await.unwrap_or_else(|| Report::Ended(Exit::KeeperLost.into()))
    }
}

/// A keeper that has yet to hear what to start. Dropping it ends it.
pub struct Standby {
    child: Child,
    owned: Owned,
    freezes: Freezes,
}

impl Standby {
    /// Of the environment, it gets only the turn's marker.
    pub fn spawn(keeper_program: &Path, environment: &Environment) -> io::Result<Self> {
        let freezes = Freezes::watch()?;
        let mut command = Command::new(keeper_program);
        platform::as_own_part(command.arg(keeper::ARGUMENT).as_std_mut());
        command.envs(environment.get(TURN_MARKER).map(|marker| (TURN_MARKER, marker)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        sweep::spawn_owned(&mut command).map(|(child, owned)| Self { child, owned, freezes })
    }

    pub fn launch(self, launch: &Launch, on_report: impl Fn() + Send + Sync + 'static) -> io::Result<Link> {
        let Self { mut child, owned, freezes } = self;
        let (link, LinkEnd { orders, graces, reports }) = Link::pair();
        let _ = link.orders.send(frames::encode_json(frames::LAUNCH, launch)?);
        owned.works_for(launch.task);
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let keeper = owned.pid();
        tokio::spawn(write_orders(orders, stdin));
        tokio::spawn(
            Watcher { child, owned, freezes, graces, reports, on_report: Box::new(on_report) }
                .run(stdout, keeper::TERM_GRACE + launch.extra_term_grace),
        );
        Ok(Link { keeper, ..link })
    }
}

async fn write_orders(mut orders: mpsc::UnboundedReceiver<Vec<u8>>, mut keeper: ChildStdin) {
    while let Some(order) = orders.recv().await
        && keeper.write_all(&order).await.is_ok()
    {}
}

/// Outlives the link, so that a keeper is always reaped, and swept up after if it fails.
struct Watcher {
    child: Child,
    owned: Owned,
    freezes: Freezes,
    graces: mpsc::UnboundedReceiver<(u8, Duration)>,
    reports: mpsc::Sender<Report>,
    on_report: Box<dyn Fn() + Send + Sync>,
}

impl Watcher {
    async fn report(&self, report: Report) {
        if self.reports.send(report).await.is_ok() {
            (self.on_report)();
        }
    }

    async fn run(mut self, stdout: ChildStdout, term_grace: Duration) {
        match self.relay(stdout, term_grace).await {
            Some(ending) => {
                self.report(Report::Ended(ending)).await;
                let _ = self.child.wait().await;
            }
            None => {
                tracing::warn!(pid = self.owned.pid(), "a keeper died or froze; ending what it held");
                let _ = self.child.kill().await;
                let keeper = self.owned.pid();
                let ended =
                    tokio::task::spawn_blocking(move || sweep::end_orphans(keeper)).await.unwrap_or_default();
                self.report(Report::Ended(Ending { ended, ..Exit::KeeperLost.into() })).await;
            }
        }
    }

    /// `None` if the keeper died or froze before it could say how things ended.
    async fn relay(&mut self, mut stdout: ChildStdout, term_grace: Duration) -> Option<Ending> {
        // A terminal's keeper says nothing until the end.
        let (mut buffer, mut read_bytes) = (BytesMut::new(), 256);
        let mut deadline: Option<Instant> = None;
        let (mut is_linked, mut is_sparing, mut may_spare) = (true, false, true);
        loop {
            while let Some((tag, payload)) = frames::decode(&mut buffer) {
                read_bytes = 64 << 10;
                match tag {
                    frames::STDOUT => self.report(Report::Stdout(payload)).await,
                    frames::STDERR => self.report(Report::Stderr(payload)).await,
                    _ => match serde_json::from_slice::<Ending>(&payload).ok()? {
                        ending if ending.spared.is_empty() => return Some(ending),
                        ending => {
                            is_sparing = true;
                            self.report(Report::Ended(ending)).await;
                        }
                    },
                }
            }
            buffer.reserve(read_bytes);
            tokio::select! {
                biased;
                grace = self.graces.recv(), if is_linked => {
                    is_linked = grace.is_some();
                    let (order, grace) = grace.unwrap_or((frames::FINISH, Duration::ZERO));
                    // A keeper that spares processes has met its first deadline.
                    deadline = deadline.filter(|_| !(is_sparing && may_spare));
                    may_spare &= order == frames::DISMISS;
                    let allowed = grace + term_grace + keeper::KILL_GRACE + PATIENCE;
                    deadline = deadline.into_iter().chain([Instant::now() + allowed]).min();
                }
                read = stdout.read_buf(&mut buffer) => read.ok().filter(|&count| count > 0).map(drop)?,
                () = self.freezes.of(self.owned.pid()) => return None,
                () = async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() && !(is_sparing && may_spare) => return None,
            }
        }
    }
}
