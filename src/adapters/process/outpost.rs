//! What runs behind a runner's prefix. It stays for as long as the allocation is wanted, and starts a
//! keeper for each launch, so that a setup command, the agent and its check wait in line only once.
//!
//! It needs nothing but its stdin and stdout, and the end of its stdin is the order to end everything.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use bytes::BytesMut;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    frames::{self, Launch},
    link::{Link, Report},
};
use crate::{
    adapters::platform,
    domain::{
        environment::{Environment, TURN_MARKER},
        event::{Ending, Exit},
    },
};

/// A flag, so that a version that lacks it refuses it, and does not take it for a message.
pub const ARGUMENT: &str = "--outpost";
/// Its first line is this and its version. That keeps its shape in every version.
pub const GREETING: &str = "supervise outpost ";

#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub launch: Launch,
    /// The environment that the prefix was started with.
    pub given: Environment,
}

pub fn main(version: &str) -> ExitCode {
    platform::name_process();
    let served = platform::adopt_orphans().and_then(|()| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(serve(version));
        // A read of stdin may be under way.
        runtime.shutdown_background();
        served
    });
    let Err(error) = served else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "supervise outpost: {error}");
    ExitCode::FAILURE
}

async fn serve(version: &str) -> io::Result<()> {
    send(format!("{GREETING}{version}").into_bytes()).await?;
    let mut link = None;
    let relayed = relay(&mut link).await;
    if let Some(mut link) = link {
        link.finish(Duration::ZERO);
        while !matches!(link.report().await, Report::Ended(_)) {}
    }
    relayed
}

async fn relay(link: &mut Option<Link>) -> io::Result<()> {
    let (mut stdin, mut received) = (tokio::io::stdin(), BytesMut::new());
    loop {
        received.reserve(64 << 10);
        tokio::select! {
            biased;
            count = stdin.read_buf(&mut received) => if count? == 0 { return Ok(()) },
            Some(report) = async { Some(link.as_mut()?.report().await) } => match report {
                Report::Stdout(bytes) => send(frames::encode(frames::STDOUT, &bytes)).await?,
                Report::Stderr(bytes) => send(frames::encode(frames::STDERR, &bytes)).await?,
                Report::Ended(ending) => {
                    *link = None;
                    send(frames::encode_json(frames::ENDED, &ending)?).await?;
                }
            },
        }
        while let Some((tag, payload)) = frames::decode(&mut received) {
            match (tag, &*link) {
                (frames::LAUNCH, _) => match start(serde_json::from_slice(&payload)?) {
                    Ok(started) => *link = Some(started),
                    Err(error) => {
                        let ending = Ending::from(Exit::NotStarted(format!("no keeper started: {error}")));
                        send(frames::encode_json(frames::ENDED, &ending)?).await?;
                    }
                },
                (frames::STDIN, Some(link)) => link.write(&payload),
                (frames::CLOSE_STDIN, Some(link)) => link.close_stdin(),
                (frames::FINISH | frames::DISMISS, Some(link)) => {
                    link.finish(Duration::from_millis(serde_json::from_slice(&payload)?))
                }
                // It was sent before the daemon heard that the launch had ended.
                _ => {}
            }
        }
    }
}

/// The newline gets it through a prefix that buffers lines.
async fn send(mut bytes: Vec<u8>) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    bytes.push(b'\n');
    stdout.write_all(&bytes).await?;
    stdout.flush().await
}

fn start(Errand { mut launch, given }: Errand) -> io::Result<Link> {
    launch.environment = merged(&given, std::env::vars_os().collect(), &launch.environment);
    Link::start(&platform::own_program(), &launch, || ())
}

/// What the prefix did to the environment holds, but for the variables that this launch sets itself.
fn merged(given: &Environment, arrived: Environment, launch: &Environment) -> Environment {
    // A prefix that passes nothing on has not singled any variable out.
    let is_lost = arrived.get(TURN_MARKER).is_none();
    let restored = given.iter().filter(|_| is_lost);
    let own = launch.iter().filter(|variable| !given.iter().any(|other| other == *variable));
    restored.chain(arrived.iter()).chain(own).map(|(name, value)| (name.clone(), value.clone())).collect()
}
