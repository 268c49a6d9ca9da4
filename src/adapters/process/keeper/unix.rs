//! The keeper on Linux and macOS. On Linux it signals only its own unreaped children, so a reused pid
//! cannot mislead it: as those die, theirs become its own. On macOS it has to look for them.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::OpenOptionsExt, process::CommandExt},
    },
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use bytes::{Buf, BytesMut};
use rustix::{
    event::{PollFd, PollFlags},
    process::{WaitOptions, wait},
};

use super::{KILL_GRACE, READ_BYTES, TERM_GRACE};
use crate::{
    adapters::{
        platform::{self, ORPHANS, Orphans, Signal, Signals},
        process::{
            frames::{self, HEADER, Launch},
            sweep::{KEEPER_MARKER, Processes},
        },
        store::files,
    },
    domain::event::{Ending, Exit},
};

/// How often to look for processes that are not our children, while they are being ended or spared.
const LOOK_WHILE_ENDING: Duration = Duration::from_millis(20);
const LOOK_WHILE_SPARING: Duration = Duration::from_secs(1);
/// Enough for a keeper that relays nothing. Each idle terminal has one.
const ORDER_BYTES: usize = 4096;

pub fn run() -> io::Result<()> {
    platform::name_process();
    platform::leave_session();
    platform::adopt_orphans()?;
    let mut daemon = Daemon::on_standard_streams()?;
    let launch: Launch = loop {
        match frames::decode(&mut daemon.received) {
            Some((_, launch)) => break serde_json::from_slice(&launch)?,
            None if daemon.receive() => {}
            None => return Ok(()),
        }
    };
    if launch.terminal.is_none() {
        daemon.scratch.resize(READ_BYTES, 0);
    }
    match Keeper::start(&launch) {
        Ok(keeper) => keeper.keep(&mut daemon),
        Err(error) => daemon.report(&Exit::NotStarted(error.to_string()).into()),
    }
    Ok(())
}

/// The keeper's side of the link.
struct Daemon {
    input: File,
    output: File,
    received: BytesMut,
    scratch: Vec<u8>,
    is_there: bool,
    wants_output: bool,
}

impl Daemon {
    fn on_standard_streams() -> io::Result<Self> {
        Ok(Self {
            input: io::stdin().as_fd().try_clone_to_owned()?.into(),
            output: io::stdout().as_fd().try_clone_to_owned()?.into(),
            received: BytesMut::new(),
            scratch: vec![0; ORDER_BYTES],
            is_there: true,
            wants_output: true,
        })
    }

    fn receive(&mut self) -> bool {
        self.is_there &= frames::fill(&mut self.received, &mut self.scratch, &self.input);
        self.is_there
    }

    fn report(&mut self, ending: &Ending) {
        self.is_there &= frames::encode_json(frames::ENDED, ending)
            .and_then(|frame| self.output.write_all(&frame))
            .is_ok();
        // What spared processes print is still read, so that they do not block, but belongs to no turn.
        self.wants_output = false;
    }

    /// Passes on one read from `stream`, and tells whether there was anything to read.
    /// The write blocks while the daemon is behind, which in turn holds up the agent.
    fn relay(&mut self, tag: u8, stream: &mut Option<File>) -> bool {
        let Some(file) = stream else { return false };
        match file.read(&mut self.scratch[HEADER..]) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
            Ok(0) | Err(_) => stream.take().is_none(),
            Ok(_) if !self.wants_output => true,
            Ok(count) => {
                self.scratch[..HEADER].copy_from_slice(&frames::header(tag, count));
                self.is_there &= self.output.write_all(&self.scratch[..HEADER + count]).is_ok();
                true
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    /// The agent has until then to exit by itself.
    Leaving(Instant),
    Terminating(Instant),
    Killing(Instant),
    /// The agent has gone, and what it left runs on.
    Sparing,
}

struct Keeper {
    agent: u32,
    lock: Option<File>,
    has_terminal: bool,
    spares: bool,
    term_grace: Duration,
    exit: Option<Exit>,
    phase: Phase,
    signals: Signals,
    stdin: Option<File>,
    unsent: BytesMut,
    closes_stdin: bool,
    outputs: [(u8, Option<File>); 2],
    terminated: HashSet<u32>,
    /// Where orphans scatter: how many were found after the agent had gone, and when to look again.
    strays: Option<(usize, Instant)>,
    ending: Ending,
}

impl Keeper {
    fn start(launch: &Launch) -> io::Result<Self> {
        let lock = launch.lock.as_deref().map(files::lock).transpose()?;
        let signals = Signals::catch()?;
        launch.inheritance.assume();
        let mut agent = spawn(launch)?;
        let pipe =
            |end: Option<OwnedFd>| end.filter(|end| platform::set_nonblocking(end).is_ok()).map(File::from);
        Ok(Self {
            agent: agent.id(),
            lock,
            has_terminal: launch.terminal.is_some(),
            spares: launch.spares_leftovers,
            term_grace: TERM_GRACE + launch.extra_term_grace,
            exit: None,
            phase: Phase::Running,
            signals,
            stdin: pipe(agent.stdin.take().map(Into::into)),
            unsent: BytesMut::new(),
            closes_stdin: false,
            outputs: [
                (frames::STDOUT, pipe(agent.stdout.take().map(Into::into))),
                (frames::STDERR, pipe(agent.stderr.take().map(Into::into))),
            ],
            terminated: HashSet::new(),
            strays: None,
            ending: Exit::Stopped.into(),
        })
    }

    fn keep(mut self, daemon: &mut Daemon) {
        loop {
            self.obey(daemon);
            self.feed();
            let [orders, signalled, outputs @ ..] = self.wait(daemon);
            if orders {
                daemon.receive();
            }
            for ((tag, stream), _) in self.outputs.iter_mut().zip(outputs).filter(|(_, ready)| *ready) {
                daemon.relay(*tag, stream);
            }
            if (signalled && self.signals.asked_to_end()) || !daemon.is_there {
                self.spares = false;
                self.finish(Duration::ZERO);
            }
            let Some(a_child_ended) = self.take_stock(signalled) else { break };
            if self.spares && self.exit.is_some() {
                self.spare(daemon, a_child_ended);
            } else if !self.advance(a_child_ended) {
                self.ending.survivors = self.scan().below(std::process::id());
                break;
            }
        }
        if let (Some(lock), false) = (&self.lock, daemon.is_there) {
            let _ = files::rewrite_json(lock, &jiff::Timestamp::now());
        }
        self.ending.spared.clear();
        self.report(daemon);
    }

    fn report(&mut self, daemon: &mut Daemon) {
        // A pipe holds 1 MiB at most. More than that comes from something that still runs.
        for (tag, stream) in &mut self.outputs {
            (0..32).all(|_| daemon.relay(*tag, stream));
        }
        self.lock = None;
        self.ending.exit = self.exit.clone().unwrap_or(Exit::Stopped);
        daemon.report(&self.ending);
    }

    fn spare(&mut self, daemon: &mut Daemon, a_child_ended: bool) {
        self.phase = Phase::Sparing;
        if a_child_ended {
            self.ending.spared = self.scan().below(std::process::id());
            // If only the dying are left, the last of them ends this keeper.
            if !self.ending.spared.is_empty() {
                self.report(daemon);
            }
        }
    }

    fn obey(&mut self, daemon: &mut Daemon) {
        while let Some((tag, payload)) = frames::decode(&mut daemon.received) {
            match tag {
                frames::STDIN if self.stdin.is_some() => self.unsent.extend_from_slice(&payload),
                frames::CLOSE_STDIN => self.closes_stdin = true,
                frames::FINISH | frames::DISMISS => {
                    self.spares &= tag == frames::DISMISS;
                    self.finish(Duration::from_millis(serde_json::from_slice(&payload).unwrap_or(0)))
                }
                _ => {}
            }
        }
    }

    fn finish(&mut self, grace: Duration) {
        self.closes_stdin = true;
        let until = Instant::now() + grace;
        self.phase = match self.phase {
            Phase::Running => Phase::Leaving(until),
            Phase::Sparing if !self.spares => Phase::Leaving(Instant::now()),
            Phase::Leaving(earlier) => Phase::Leaving(until.min(earlier)),
            later => later,
        };
    }

    fn feed(&mut self) {
        if let (Some(stdin), false) = (&mut self.stdin, self.unsent.is_empty()) {
            match stdin.write(&self.unsent) {
                Ok(count) => self.unsent.advance(count),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => (self.unsent, self.stdin) = (BytesMut::new(), None),
            }
        }
        if self.closes_stdin && self.unsent.is_empty() {
            self.stdin = None;
        }
    }

    /// Which are ready of the daemon, the signals, stdout and stderr.
    fn wait(&self, daemon: &Daemon) -> [bool; 4] {
        let [(_, stdout), (_, stderr)] = &self.outputs;
        let readable = [
            daemon.is_there.then(|| daemon.input.as_fd()),
            Some(self.signals.pipe().as_fd()),
            stdout.as_ref().map(AsFd::as_fd),
            stderr.as_ref().map(AsFd::as_fd),
        ];
        let writable = self.stdin.iter().filter(|_| !self.unsent.is_empty());
        let mut descriptors: Vec<PollFd> =
            (readable.iter().flatten().map(|end| PollFd::new(end, PollFlags::IN)))
                .chain(writable.map(|end| PollFd::new(end, PollFlags::OUT)))
                .collect();
        let limit = match self.phase {
            Phase::Running | Phase::Sparing => None,
            Phase::Leaving(until) | Phase::Terminating(until) | Phase::Killing(until) => {
                Some(until.saturating_duration_since(Instant::now()))
            }
        };
        let look = self.strays.map(|(_, next)| next.saturating_duration_since(Instant::now()));
        // A failure leaves nothing marked as ready, and the loop comes back here.
        let _ = platform::poll(&mut descriptors, limit.into_iter().chain(look).min());
        let mut ready = descriptors.iter().map(|descriptor| !descriptor.revents().is_empty());
        readable.map(|end| end.is_some() && ready.next() == Some(true))
    }

    fn scan(&self) -> Processes {
        // On a terminal, the agent leads a session of its own.
        Processes::around_keeper(std::process::id(), self.has_terminal.then_some(self.agent))
    }

    /// Whether a process has ended. `None` if none is left.
    fn take_stock(&mut self, signalled: bool) -> Option<bool> {
        let has_children = !signalled || self.reap();
        if ORPHANS == Orphans::Adopted || self.exit.is_none() {
            return has_children.then_some(signalled);
        }
        if !signalled && self.strays.is_some_and(|(_, next)| Instant::now() < next) && self.spares {
            return Some(false);
        }
        let left = self.scan().below(std::process::id()).len();
        let next = Instant::now() + if self.spares { LOOK_WHILE_SPARING } else { LOOK_WHILE_ENDING };
        let before = self.strays.replace((left, next));
        (left > 0).then(|| before.is_none_or(|(count, _)| count != left))
    }

    /// Collects the dead, and tells whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    let pid = pid.as_raw_nonzero().get().unsigned_abs();
                    let was_signalled = self.terminated.remove(&pid);
                    if pid == self.agent && self.exit.is_none() {
                        self.exit = Some(match status.exit_status() {
                            // An agent that we stopped has not finished, whatever it exits with.
                            _ if was_signalled && !self.has_terminal => Exit::Stopped,
                            Some(code) => Exit::Code(code),
                            None => Exit::Signal(status.terminating_signal().unwrap_or(0)),
                        });
                        self.finish(Duration::ZERO);
                    }
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Moves through the phases of stopping, and tells whether there is still hope of an end.
    fn advance(&mut self, a_child_ended: bool) -> bool {
        let (now, before) = (Instant::now(), self.phase);
        self.phase = match self.phase {
            Phase::Leaving(until) if now >= until => Phase::Terminating(now + self.term_grace),
            Phase::Terminating(until) if now >= until => Phase::Killing(now + KILL_GRACE),
            Phase::Killing(_) if a_child_ended => Phase::Killing(now + KILL_GRACE),
            Phase::Killing(until) if now >= until => return false,
            unchanged => unchanged,
        };
        if matches!(self.phase, Phase::Terminating(_) | Phase::Killing(_))
            && (a_child_ended || self.phase != before)
        {
            let (processes, keeper) = (self.scan(), std::process::id());
            if matches!(before, Phase::Leaving(_)) && !self.spares {
                self.ending.ended = processes.below(keeper);
                self.ending.ended.retain(|process| process.pid != self.agent);
            }
            for child in processes.children(keeper).filter(|&child| !self.spares || child == self.agent) {
                let is_new = self.terminated.insert(child);
                if matches!(self.phase, Phase::Killing(_)) {
                    platform::signal(child, Signal::KILL);
                } else if is_new && self.has_terminal && child == self.agent && handles_only_term(child) {
                    // A hang-up would cut its handler short. A shell runs that once its command has ended.
                    platform::signal_group(child, Signal::TERM);
                } else if is_new {
                    platform::signal(child, Signal::TERM);
                    // An interactive shell ignores TERM, but knows what a hang-up means.
                    if self.has_terminal {
                        platform::signal(child, Signal::HUP);
                    }
                }
            }
        }
        true
    }
}

/// Whether a process has a handler for TERM, and none for HUP. Only Linux tells.
fn handles_only_term(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let caught =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    let catches = |signal: Signal| caught.is_some_and(|mask| mask & 1 << (signal.as_raw() - 1) != 0);
    catches(Signal::TERM) && !catches(Signal::HUP)
}

fn spawn(launch: &Launch) -> io::Result<Child> {
    let (program, arguments) = launch.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&launch.cwd).env_clear().envs(launch.environment.iter());
    if ORPHANS == Orphans::Scattered {
        command.env(KEEPER_MARKER, std::process::id().to_string());
    }
    if let Some(path) = &launch.terminal {
        let terminal = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path)?;
        command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal);
        platform::control_terminal(&mut command);
    } else {
        // In a group of its own, so that a `kill 0` by the agent does not reach its keeper.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    command.spawn().map_err(|error| io::Error::new(error.kind(), format!("{program}: {error}")))
}
