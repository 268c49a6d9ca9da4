//! What ssh starts on the host. It runs the command with streams like the user's, which `ssh -t`
//! cannot do: that merges stdout with stderr, and has no room for piped input beside a keyboard.

use std::{
    io::{self, Read, Write},
    path::PathBuf,
    process::{Command, ExitCode, ExitStatus},
    sync::mpsc,
};

use portable_pty::{MasterPty, native_pty_system};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{
    marks::{self, Splitter},
    messages::{self, GREETING, Order, PULSE, Progress, Report, Request, Stream},
};
use crate::{
    adapters::{
        platform::{self, Signal},
        terminal::pty::pty_size,
    },
    domain::pairing::TOKEN,
};

/// A flag, so that a version without it sees a mistake and not a message.
pub const ARGUMENT: &str = "--relay";
/// The command's first argument. A [`Context`] follows, and then the user's own.
pub const RELAYED: &str = "--relayed";
const MISSED_PULSES: u32 = 6;

#[derive(Serialize, Deserialize)]
pub struct Context {
    pub host: String,
    pub mark: String,
    pub directory: Option<PathBuf>,
    pub progress: Progress,
}

pub fn main(version: &str) -> ExitCode {
    let served = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
        let served = runtime.block_on(serve(version));
        runtime.shutdown_background();
        served
    });
    let Err(error) = served else { return ExitCode::SUCCESS };
    let complaint =
        format!("error: cannot run the command on the host: {error}\nhint: try it in a shell there\n");
    let _ = report(&Report::Output(Stream::Stderr, complaint.into(), None))
        .and_then(|()| report(&Report::Exit(1)));
    ExitCode::FAILURE
}

async fn serve(version: &str) -> io::Result<()> {
    writeln!(io::stdout(), "\n{GREETING}{version}")?;
    let mut stdin = tokio::io::BufReader::new(tokio::io::stdin());
    let mut next =
        async || tokio::time::timeout(PULSE * MISSED_PULSES, messages::receive(&mut stdin)).await.ok()?;
    let Some(Order::Start(request)) = next().await else { return Ok(()) };
    let Started { mut child, mut input, terminal, mut outputs } = start(*request)?;
    let pid = child.id();
    let obey = async {
        while let Some(order) = next().await {
            match (order, &terminal) {
                (Order::Input(bytes), _) => drop(input.as_ref().map(|input| input.send(bytes))),
                (Order::EndOfInput, _) => input = None,
                (Order::Keys(bytes), Some((_, keys))) => drop(keys.send(bytes)),
                (Order::Resize(size), Some((master, _))) => drop(master.resize(pty_size(size))),
                (Order::Interrupt, _) => _ = pid.map(|pid| platform::signal(pid, Signal::TERM)),
                _ => {}
            }
        }
    };
    let finish = async {
        while outputs.join_next().await.is_some() {}
        child.wait().await
    };
    tokio::select! {
        status = finish => report(&Report::Exit(exit_status(status?))),
        // Any signal that it could catch would cancel its turn.
        () = obey => child.kill().await,
    }
}

/// As a shell gives it. Only an interrupt, which arrives as TERM, may read as a cancel.
fn exit_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status)
        && signal != Signal::TERM.as_raw()
    {
        return 128 + signal as u8;
    }
    status.code().map_or(130, |code| code as u8)
}

type Writer = mpsc::Sender<Vec<u8>>;

struct Started {
    child: tokio::process::Child,
    input: Option<Writer>,
    terminal: Option<(Box<dyn MasterPty + Send>, Writer)>,
    outputs: JoinSet<io::Result<()>>,
}

fn start(request: Request) -> io::Result<Started> {
    let Request { host, arguments, directory, variables, terminal, progress } = request;
    let context = Context { host, mark: marks::new_mark(), directory: directory.map(Into::into), progress };
    let ((stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let mut command = Command::new(platform::own_program());
    command.arg(RELAYED).arg(serde_json::to_string(&context)?).args(arguments);
    command.env_remove(TOKEN).envs(variables).stdin(stdin).stdout(stdout).stderr(stderr);
    let mut sources: Vec<(Box<dyn Read + Send>, _)> =
        vec![(Box::new(from_stdout), Stream::Stdout), (Box::new(from_stderr), Stream::Stderr)];
    let mut pty = None;
    if let Some(terminal) = terminal {
        let pair = native_pty_system().openpty(pty_size(terminal.size)).map_err(io::Error::other)?;
        platform::lend_terminal(
            &mut command,
            &*pair.master,
            [terminal.stdin, terminal.stdout, terminal.stderr],
        )?;
        let stream = if terminal.stdout { Stream::Stdout } else { Stream::Stderr };
        sources.push((pair.master.try_clone_reader().map_err(io::Error::other)?, stream));
        let keys = writer(pair.master.take_writer().map_err(io::Error::other)?);
        pty = Some((pair.master, keys));
    }
    let child = tokio::process::Command::from(command).spawn()?;
    let mut outputs = JoinSet::new();
    for (source, stream) in sources {
        let splitter = Splitter::new(&context.mark);
        outputs.spawn_blocking(move || pass_on(source, stream, splitter));
    }
    Ok(Started { child, input: Some(writer(to_stdin)), terminal: pty, outputs })
}

/// Input that waits for its reader must not hold up an interrupt, or hide the connection's end.
fn writer(mut sink: impl Write + Send + 'static) -> Writer {
    let (sender, queue) = mpsc::channel::<Vec<u8>>();
    std::thread::spawn(move || queue.iter().try_for_each(|bytes| sink.write_all(&bytes)));
    sender
}

fn pass_on(mut source: impl Read, stream: Stream, mut splitter: Splitter) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    // A terminal reports its end as an error.
    while let Ok(count @ 1..) = source.read(&mut chunk) {
        splitter.push(&chunk[..count]);
        while let Some((bytes, note)) = splitter.pop() {
            report(&Report::Output(stream, bytes, note))?;
        }
    }
    report(&Report::Output(stream, splitter.rest(), None))
}

fn report(report: &Report) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(&messages::encode(report)?)?;
    stdout.flush()
}
