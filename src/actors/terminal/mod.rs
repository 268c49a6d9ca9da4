//! One terminal: its screen, the input on its way to the program, and the callers who wait.

mod typing;
mod waits;

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio_util::task::AbortOnDropHandle;

use typing::Typing;
use waits::{Waiter, Watchfulness};

use crate::{
    adapters::{
        process::link::{Link, Report},
        screen::Screen,
        store::terminals::TerminalDirectory,
        terminal::{pty::Pty, recording::Recording},
    },
    domain::{
        environment::TURN_MARKER,
        error::{Error, Result},
        event::Exit,
        screen::Size,
        terminal::{Awaits, Readiness, Terminal},
    },
    msgs::{
        Services,
        root::Stirs,
        terminal::{Painted, TerminalMsg, TerminalOrder, Usage},
    },
};

/// A flood is taken in pieces of this size, between which everything else gets its turn.
const READ_BYTES: usize = 64 << 10;
/// A program can trickle, and a few bytes can repaint a million cells, so a piece is bounded in time too.
const PIECE_TIME: Duration = Duration::from_millis(1);
/// A terminal holds far less. More after the exit comes from something beyond our reach.
const LAST_WORDS_BYTES: u64 = 1 << 20;
/// A close waits no longer than this for output that is slow to draw.
const CLOSING_TIME: Duration = Duration::from_millis(500);
/// An ended terminal that nobody closes stays readable for this long.
const LINGER: Duration = Duration::from_secs(3600);

pub struct TerminalActor;

pub struct State {
    myself: ActorRef<TerminalMsg>,
    record: Terminal,
    pty: Pty,
    link: Link,
    screen: Screen,
    undrawn: Vec<u8>,
    /// The program has ended, at this count of bytes, but not all of its output is on the screen yet.
    unannounced_exit: Option<(Exit, u64)>,
    closed_at: Option<Instant>,
    recording: Recording,
    typing: Typing,
    scrolled_at_input: u64,
    waiters: Vec<Waiter>,
    watchfulness: Watchfulness,
    /// Rises with each change that a painter would show.
    version: u64,
    stirs: Stirs,
    /// The version that viewers were last told of.
    stirred_at: Option<u64>,
    painters: Vec<(u64, Option<Size>, RpcReplyPort<Painted>)>,
    wake_up: Option<AbortOnDropHandle<()>>,
    linger: Option<AbortOnDropHandle<()>>,
    _owner_watch: Option<AbortOnDropHandle<()>>,
    _directory: TerminalDirectory,
}

impl Actor for TerminalActor {
    type Msg = TerminalMsg;
    type State = State;
    type Arguments = (TerminalDirectory, TerminalOrder, Services);

    async fn pre_start(
        &self,
        myself: ActorRef<TerminalMsg>,
        (directory, order, services): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let TerminalOrder { command, mut launch, size, history_bytes, owner, .. } = order;
        let pty = Pty::open(size)?;
        launch.environment.set(TURN_MARKER, directory.marker());
        (launch.terminal, launch.lock) = (Some(pty.path().into()), Some(directory.lock()));
        let poked = myself.clone();
        let link = Link::start(&services.program, &launch, move || drop(poked.cast(TerminalMsg::Poke)))?;
        let (now, path, owned) = (Timestamp::now(), directory.path().to_owned(), myself.clone());
        myself.cast(TerminalMsg::Poke)?;
        Ok(State {
            record: Terminal {
                id: directory.id().into(),
                command,
                cwd: launch.cwd,
                size,
                is_kept: owner.is_none(),
                started_at: now,
                last_activity: now,
                bytes_received: 0,
                exit: None,
                was_closed: false,
                awaits: None,
                directory: path.clone(),
            },
            myself,
            pty,
            link,
            screen: Screen::new(size, path.clone(), history_bytes),
            undrawn: Vec::new(),
            unannounced_exit: None,
            closed_at: None,
            recording: Recording::new(path, size, history_bytes),
            typing: Typing::default(),
            scrolled_at_input: 0,
            waiters: Vec::new(),
            watchfulness: Watchfulness::new(Instant::now()),
            version: 0,
            painters: Vec::new(),
            stirs: services.stirs,
            stirred_at: None,
            wake_up: None,
            linger: None,
            _owner_watch: owner.map(|owner| {
                AbortOnDropHandle::new(tokio::spawn(async move {
                    owner.cancelled().await;
                    owned.stop(None);
                }))
            }),
            _directory: directory,
        })
    }

    async fn handle(
        &self,
        _: ActorRef<TerminalMsg>,
        message: TerminalMsg,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            TerminalMsg::Use(usage, reply) => match state.begin(&usage) {
                Ok(is_input_refused) => state.waiters.push(Waiter::new(*usage, is_input_refused, reply)),
                Err(error) => drop(reply.send(Err(error))),
            },
            TerminalMsg::Describe(reply) => drop(reply.send(state.describe(state.readiness()))),
            TerminalMsg::Paint(after, within, reply) => {
                state.painters.push((after.unwrap_or(u64::MAX), within, reply))
            }
            TerminalMsg::Close(reply) => {
                state.closed_at.get_or_insert_with(Instant::now);
                state.record.was_closed |= state.record.exit.is_none() && state.unannounced_exit.is_none();
                state.link.finish(Duration::ZERO);
                state.waiters.push(Waiter::for_exit(reply));
            }
            TerminalMsg::Poke => {}
        }
        state.step();
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<TerminalMsg>, state: &mut State) -> Result<(), ActorProcessingErr> {
        state.link.finish(Duration::ZERO);
        while state.record.exit.is_none() && state.unannounced_exit.is_none() {
            let report = state.link.report().await;
            state.take_in(report);
        }
        state.step();
        Ok(())
    }
}

impl State {
    /// Whether there was input for a program that has ended.
    fn begin(&mut self, usage: &Usage) -> Result<bool> {
        // What the program printed before this input must not count as its answer.
        self.read_output();
        if let Some(size) = usage.resize {
            self.pty.resize(size).map_err(|error| {
                Error::refused(format!("cannot resize the terminal: {error}"), "try again")
            })?;
            self.screen.resize(size);
            self.recording.resized(size);
            (self.record.size, self.watchfulness) = (size, Watchfulness::new(Instant::now()));
            self.version += 1;
        }
        match &usage.input {
            Some(_) if self.record.exit.is_some() => Ok(true),
            Some(input) => {
                // Those who already wait see that output before it turns old.
                self.serve_waiters();
                self.accept(input).map(|()| false)
            }
            None => Ok(false),
        }
    }

    /// Does all that can be done now, and arranges to be poked when more can.
    fn step(&mut self) {
        while let Some(report) = self.link.try_report() {
            self.take_in(report);
        }
        let is_drained = !self.read_output();
        let is_given_up = self.closed_at.is_some_and(|moment| moment.elapsed() > CLOSING_TIME);
        let is_over = |(_, at): &(Exit, u64)| {
            is_drained || is_given_up || self.record.bytes_received > at + LAST_WORDS_BYTES
        };
        if self.unannounced_exit.as_ref().is_some_and(is_over) {
            self.announce_exit();
        }
        if self.screen.sync_deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            self.screen.end_sync();
            self.version += 1;
        }
        let next_key = self.type_on();
        let next_look = self.serve_waiters();
        let version = self.version;
        if self.stirred_at.replace(version) != Some(version) {
            self.stirs.stir();
        }
        let due: Vec<_> =
            self.painters.extract_if(.., |(seen, _, reply)| *seen != version || reply.is_closed()).collect();
        for (_, within, reply) in due {
            let _ = reply.send(Painted {
                version,
                paint: within.map(|within| self.screen.repaint(within)).unwrap_or_default(),
                rows: if within.is_none() { self.screen.picture().spans() } else { Vec::new() },
                terminal: self.record.clone(),
            });
        }
        let has_more = (!self.undrawn.is_empty() || self.unannounced_exit.is_some()).then(Instant::now);
        self.wake_up_at(
            [has_more, next_key, next_look, self.screen.sync_deadline()].into_iter().flatten().min(),
        );
    }

    fn wake_up_at(&mut self, moment: Option<Instant>) {
        let readable = self.record.exit.is_none().then(|| self.pty.readable());
        let (writable, myself) = (self.typing.is_blocked().then(|| self.pty.writable()), self.myself.clone());
        self.wake_up = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            // Even under a flood, the runtime gets to look at every other source first.
            tokio::task::yield_now().await;
            if moment.is_none_or(|moment| moment > Instant::now()) {
                let timer = moment.map(|moment| tokio::time::sleep_until(moment.into()));
                tokio::select! { () = if_any(readable) => {}, () = if_any(writable) => {}, () = if_any(timer) => {} }
            }
            let _ = myself.cast(TerminalMsg::Poke);
        })));
    }

    fn take_in(&mut self, report: Report) {
        if let Report::Ended(ending) = report {
            self.unannounced_exit = Some((ending.exit, self.record.bytes_received));
        }
    }

    fn announce_exit(&mut self) {
        self.screen.end_sync();
        self.typing = Typing::default();
        self.record.exit = self.unannounced_exit.take().map(|(exit, _)| exit);
        self.version += 1;
        self.linger = Some(AbortOnDropHandle::new(self.myself.exit_after(LINGER)));
    }

    /// Whether there was any.
    fn read_output(&mut self) -> bool {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = vec![0; READ_BYTES].into());
        let deadline = Instant::now() + PIECE_TIME;
        if !self.undrawn.is_empty() {
            let undrawn = std::mem::take(&mut self.undrawn);
            self.draw(&undrawn, deadline);
            return true;
        }
        BUFFER.with_borrow_mut(|buffer| {
            let mut filled = 0;
            // A terminal holds only a few KiB. Each read is drawn at once, while the program refills it.
            while let count @ 1.. = self.pty.read(&mut buffer[filled..]) {
                self.draw(&buffer[filled..][..count], deadline);
                filled += count;
                if filled == buffer.len() || Instant::now() >= deadline {
                    break;
                }
            }
            if filled > 0 {
                self.recording.output(&buffer[..filled]);
                self.record.bytes_received += filled as u64;
                self.record.last_activity = Timestamp::now();
            }
            filled > 0
        })
    }

    /// Leaves some undrawn only if the deadline has passed.
    fn draw(&mut self, bytes: &[u8], deadline: Instant) {
        let drawn = self.screen.feed_until(bytes, deadline);
        self.undrawn = bytes[drawn..].to_vec();
        self.typing.reply(&self.screen.take_replies());
        self.watchfulness.heard(Instant::now());
        self.version += 1;
    }

    fn readiness(&self) -> Readiness {
        if self.record.exit.is_some() { Readiness::Occupied } else { self.pty.readiness(self.link.keeper()) }
    }

    fn describe(&self, readiness: Readiness) -> Terminal {
        let awaits = match readiness {
            Readiness::Waiting => true,
            Readiness::Unsure(quiet) => self.watchfulness.quiet_for(Instant::now()) >= quiet,
            Readiness::Busy | Readiness::Occupied => false,
        };
        let kind = || if self.pty.modes().hides_a_line() { Awaits::Password } else { Awaits::Input };
        Terminal { awaits: awaits.then(kind), ..self.record.clone() }
    }
}

async fn if_any(event: Option<impl Future<Output = ()>>) {
    match event {
        Some(event) => event.await,
        None => std::future::pending().await,
    }
}
