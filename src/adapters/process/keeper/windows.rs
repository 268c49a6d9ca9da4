//! The keeper on Windows. It enters a job before it starts anything, so the system ends all that it
//! holds however it goes. Pipes cannot be waited on together, so a thread serves each.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::windows::io::AsHandle,
    process::{Child, Stdio},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};

use super::{KILL_GRACE, READ_BYTES};
use crate::{
    adapters::{
        platform::{self, Job},
        process::{
            frames::{self, HEADER, Launch},
            sweep::Processes,
        },
        store::files,
    },
    domain::{
        event::{Ending, Exit},
        task::Process,
    },
};

/// How often the job is looked at while what is in it is being ended, or spared.
const LOOK_WHILE_ENDING: Duration = Duration::from_millis(10);
const LOOK_WHILE_SPARING: Duration = Duration::from_millis(500);
/// How long output may be silent before it counts as over, when its end cannot be seen.
const LAST_OUTPUT: Duration = Duration::from_millis(100);

enum Event {
    Order(u8, Bytes),
    DaemonGone,
    Exited(Exit),
}

/// The keeper's side of the link.
struct Daemon {
    output: File,
    wants_output: bool,
}

type Shared = Arc<Mutex<Daemon>>;

pub fn run() -> io::Result<()> {
    platform::name_process();
    platform::withhold_streams();
    let job = Job::enter()?;
    let input = File::from(io::stdin().as_handle().try_clone_to_owned()?);
    let output = io::stdout().as_handle().try_clone_to_owned()?.into();
    let daemon = Arc::new(Mutex::new(Daemon { output, wants_output: true }));
    let (sender, events) = mpsc::channel();
    let orders = sender.clone();
    thread::Builder::new().spawn(move || hear(&input, &orders))?;
    let Ok(Event::Order(_, launch)) = events.recv() else { return Ok(()) };
    match Keeper::start(&serde_json::from_slice(&launch)?, job, &daemon, sender) {
        Ok(keeper) => keeper.keep(&events),
        Err(error) => report(&daemon, &Exit::NotStarted(error.to_string()).into()),
    }
    Ok(())
}

fn hear(input: &File, events: &Sender<Event>) {
    let (mut received, mut scratch) = (BytesMut::new(), vec![0; READ_BYTES]);
    while frames::fill(&mut received, &mut scratch, input) {
        while let Some((tag, payload)) = frames::decode(&mut received) {
            let _ = events.send(Event::Order(tag, payload));
        }
    }
    let _ = events.send(Event::DaemonGone);
}

/// The write blocks while the daemon is behind, which in turn holds up the agent.
fn relay(tag: u8, mut stream: impl Read, daemon: &Shared, progress: &mpsc::SyncSender<()>) {
    let mut frame = vec![0; READ_BYTES];
    while let Ok(count @ 1..) = stream.read(&mut frame[HEADER..]) {
        frame[..HEADER].copy_from_slice(&frames::header(tag, count));
        let mut daemon = daemon.lock().unwrap_or_else(PoisonError::into_inner);
        daemon.wants_output =
            daemon.wants_output && daemon.output.write_all(&frame[..HEADER + count]).is_ok();
        let _ = progress.try_send(());
    }
}

fn report(daemon: &Shared, ending: &Ending) {
    let mut daemon = daemon.lock().unwrap_or_else(PoisonError::into_inner);
    let _ = frames::encode_json(frames::ENDED, ending).and_then(|frame| daemon.output.write_all(&frame));
    // What spared processes print is still read, so that they do not block, but belongs to no turn.
    daemon.wants_output = false;
}

struct Keeper {
    job: Job,
    daemon: Shared,
    is_daemon_there: bool,
    agent: u32,
    lock: Option<File>,
    has_terminal: bool,
    spares: bool,
    exit: Option<Exit>,
    /// The agent has until then to exit by itself.
    deadline: Option<Instant>,
    /// Dropping it closes the agent's stdin, after what was sent.
    stdin: Option<Sender<Bytes>>,
    /// Hears of each relayed read, and is cut off when both outputs have ended.
    progress: Receiver<()>,
}

impl Keeper {
    fn start(launch: &Launch, job: Job, daemon: &Shared, events: Sender<Event>) -> io::Result<Self> {
        let lock = launch.lock.as_deref().map(files::lock).transpose()?;
        let mut agent = spawn(launch)?;
        let ((stdin, unsent), (relayed, progress)) = (mpsc::channel::<Bytes>(), mpsc::sync_channel(1));
        if let (Some(mut input), Some(stdout), Some(stderr)) =
            (agent.stdin.take(), agent.stdout.take(), agent.stderr.take())
        {
            thread::Builder::new()
                .spawn(move || unsent.iter().try_for_each(|bytes| input.write_all(&bytes)))?;
            let outputs: [(u8, Box<dyn Read + Send>); 2] =
                [(frames::STDOUT, Box::new(stdout)), (frames::STDERR, Box::new(stderr))];
            for (tag, stream) in outputs {
                let (daemon, relayed) = (daemon.clone(), relayed.clone());
                thread::Builder::new().spawn(move || relay(tag, stream, &daemon, &relayed))?;
            }
        }
        let pid = agent.id();
        thread::Builder::new().spawn(move || {
            let code = agent.wait().ok().and_then(|status| status.code());
            events.send(Event::Exited(code.map_or(Exit::Stopped, Exit::Code))).is_ok()
        })?;
        Ok(Self {
            job,
            daemon: daemon.clone(),
            is_daemon_there: true,
            agent: pid,
            lock,
            has_terminal: launch.terminal.is_some(),
            spares: launch.spares_leftovers,
            exit: None,
            deadline: None,
            stdin: Some(stdin),
            progress,
        })
    }

    fn keep(mut self, events: &Receiver<Event>) {
        while self.exit.is_none() {
            let left =
                self.deadline.map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
            match events.recv_timeout(left) {
                Ok(event) => self.take_in(event),
                // There is no TERM to try first. If it has only just exited, its code is on its way.
                Err(_) if self.job.kill(self.agent) => self.exit = Some(Exit::Stopped),
                Err(_) => self.await_exit(events),
            }
        }
        self.stdin = None;
        self.spare(events);
        let mut ending = Ending { ended: self.leftovers(), ..Exit::Stopped.into() };
        let until = Instant::now() + KILL_GRACE;
        while let members = self.job.members()
            && !members.is_empty()
        {
            if Instant::now() > until {
                ending.survivors = self.leftovers();
                break;
            }
            members.into_iter().for_each(|member| _ = self.job.kill(member));
            thread::sleep(LOOK_WHILE_ENDING);
        }
        if let (Some(lock), false) = (&self.lock, self.is_daemon_there) {
            let _ = files::rewrite_json(lock, &jiff::Timestamp::now());
        }
        self.report(ending);
    }

    fn await_exit(&mut self, events: &Receiver<Event>) {
        while self.exit.is_none() {
            self.take_in(events.recv_timeout(LAST_OUTPUT).unwrap_or(Event::Exited(Exit::Stopped)));
        }
    }

    fn take_in(&mut self, event: Event) {
        match event {
            Event::Order(frames::STDIN, bytes) => drop(self.stdin.as_ref().map(|stdin| stdin.send(bytes))),
            Event::Order(frames::CLOSE_STDIN, _) => self.stdin = None,
            Event::Order(tag @ (frames::FINISH | frames::DISMISS), grace) => {
                self.spares &= tag == frames::DISMISS;
                self.finish(Duration::from_millis(serde_json::from_slice(&grace).unwrap_or(0)));
            }
            Event::Order(..) => {}
            Event::DaemonGone => {
                (self.is_daemon_there, self.spares) = (false, false);
                self.finish(Duration::ZERO);
            }
            Event::Exited(exit) => drop(self.exit.get_or_insert(exit)),
        }
    }

    fn finish(&mut self, grace: Duration) {
        self.stdin = None;
        self.deadline = self.deadline.into_iter().chain([Instant::now() + grace]).min();
    }

    /// Reports what the agent left, again whenever that changes, until none is left or it is to be ended.
    fn spare(&mut self, events: &Receiver<Event>) {
        let mut known = Vec::new();
        while self.spares {
            let members = self.job.members();
            if members != known || members.is_empty() {
                let spared = self.leftovers();
                if spared.is_empty() {
                    return;
                }
                self.report(Ending { spared, ..Exit::Stopped.into() });
                known = members;
            }
            events.recv_timeout(LOOK_WHILE_SPARING).into_iter().for_each(|event| self.take_in(event));
        }
    }

    fn leftovers(&self) -> Vec<Process> {
        let mut members = self.job.members();
        members.retain(|&member| member != self.agent);
        if members.is_empty() {
            return Vec::new();
        }
        let processes = Processes::scan();
        let described = members.into_iter().filter_map(|member| processes.describe(member));
        // The system starts one for each hidden console, and ends it a moment after its program.
        described.filter(|process| !process.command.to_ascii_lowercase().contains(r"\conhost.exe")).collect()
    }

    fn report(&mut self, ending: Ending) {
        if self.has_terminal {
            // The console draws the last output a moment after it was written.
            thread::sleep(LAST_OUTPUT);
        }
        // More than this comes from something that still runs. A relay that the daemon holds up is not silent.
        (0..32).all(|_| match self.progress.recv_timeout(LAST_OUTPUT) {
            Err(RecvTimeoutError::Timeout) => self.daemon.try_lock().is_err() && self.daemon.lock().is_ok(),
            heard => heard.is_ok(),
        });
        self.lock = None;
        report(&self.daemon, &Ending { exit: self.exit.clone().unwrap_or(Exit::Stopped), ..ending });
    }
}

fn spawn(launch: &Launch) -> io::Result<Child> {
    let mut command = platform::command(&launch.command, &launch.environment)?;
    command.current_dir(&launch.cwd).env_clear().envs(launch.environment.iter());
    if let Some(anchor) = &launch.terminal {
        let (input, output) =
            platform::join_console(anchor.to_string_lossy().parse().map_err(io::Error::other)?)?;
        command.stdin(input).stdout(output.try_clone()?).stderr(output);
    } else {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let program = command.get_program().to_string_lossy().into_owned();
    command.spawn().map_err(|error| io::Error::new(error.kind(), format!("{program}: {error}")))
}
