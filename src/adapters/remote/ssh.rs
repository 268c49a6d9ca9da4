//! One run of the user's `ssh`, with a relay at its far end.

use std::{io, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdout},
    sync::mpsc,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    messages::{self, GREETING, Order, PULSE, Report, Request},
    relay,
};
use crate::{
    adapters::{directories::Origin, platform},
    domain::{
        error::{Doing, Error, Result},
        host::Host,
        pairing::TOKEN,
        text,
    },
};

/// For a login that nobody can be asked about.
const GREETING_PATIENCE: Duration = Duration::from_secs(45);
/// A shared connection's master can hold ssh's stderr open for good.
const PARTING_PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_BANNER: u64 = 1 << 20;
/// ssh's status for a failure of its own.
const SSH_FAILED: i32 = 255;

pub struct Link {
    pub orders: mpsc::Sender<Order>,
    reports: BufReader<ChildStdout>,
    _writer: AbortOnDropHandle<io::Result<()>>,
    _ssh: Ssh,
}

impl Link {
    /// With `is_attended`, ssh may ask for a password or about a host key, and speaks for itself.
    pub async fn open(
        host: &Host,
        origin: Origin<'_>,
        version: &str,
        is_attended: bool,
        request: Request,
    ) -> Result<Self> {
        let mut ssh = Ssh::start(host, origin, is_attended)?;
        let (Some(mut stdin), Some(stdout)) = (ssh.child.stdin.take(), ssh.child.stdout.take()) else {
            return Err(ssh.failure(host).await);
        };
        let mut reports = BufReader::new(stdout);
        let patience = if is_attended { Duration::MAX } else { GREETING_PATIENCE };
        match timeout(patience, greeting(&mut reports)).await {
            Ok(Some(theirs)) if theirs == version => {}
            Ok(Some(theirs)) => return Err(host.mismatched(&text::headline(&theirs, 40), version)),
            Ok(None) => return Err(ssh.failure(host).await),
            Err(_) => return Err(host.silent()),
        }
        let (orders, mut unsent) = mpsc::channel(8);
        let writer = tokio::spawn(async move {
            let mut order = Some(Order::Start(Box::new(request)));
            while let Some(next) = order {
                stdin.write_all(&messages::encode(&next)?).await?;
                order = timeout(PULSE, unsent.recv()).await.unwrap_or(Some(Order::Pulse));
            }
            Ok(())
        });
        Ok(Self { orders, reports, _writer: AbortOnDropHandle::new(writer), _ssh: ssh })
    }

    /// `None` if the connection is lost.
    pub async fn next(&mut self) -> Option<Report> {
        messages::receive(&mut self.reports).await
    }
}

/// The relay's version. Whatever the login prints before it is passed over.
async fn greeting(stdout: &mut BufReader<ChildStdout>) -> Option<String> {
    let (mut opening, mut line) = (stdout.take(LONGEST_BANNER), Vec::new());
    while opening.read_until(b'\n', &mut line).await.ok()? > 0 {
        if let Some(version) = line.strip_prefix(GREETING.as_bytes()) {
            return Some(String::from_utf8_lossy(version).trim().into());
        }
        line.clear();
    }
    None
}

struct Ssh {
    child: Child,
    last_words: AbortOnDropHandle<Vec<String>>,
}

impl Ssh {
    fn start(host: &Host, origin: Origin<'_>, is_attended: bool) -> Result<Self> {
        let (name, own_options) = host.ssh();
        let program = origin.program(name).ok_or_else(|| {
            Error::refused(
                format!("cannot find `{name}`, which reaches {}", host.name),
                format!("install OpenSSH, or set {} to its path", host.key("ssh")),
            )
        })?;
        let mut command = std::process::Command::new(&program);
        // ssh keeps the first value that it is given, so the user's own come first.
        command.args(own_options).arg("-T");
        let options =
            ["ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3", "RemoteCommand=none"];
        for option in options.into_iter().chain((!is_attended).then_some("BatchMode=yes")) {
            command.args(["-o", option]);
        }
        command.args(["--", &host.name, &format!("{} {}", host.program(), relay::ARGUMENT)]);
        // A `SendEnv` pattern could match it.
        command.env_remove(TOKEN).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(if is_attended { Stdio::inherit() } else { Stdio::piped() });
        // It has to carry a Ctrl-C to the host.
        platform::ignore_interrupts(&mut command);
        let mut child =
            tokio::process::Command::from(command).kill_on_drop(true).spawn().doing("run", &program)?;
        let stderr = child.stderr.take();
        let last_words = tokio::spawn(async move {
            let (mut lines, mut last) =
                (stderr.map(|stderr| BufReader::new(stderr).split(b'\n')), Vec::new());
            while let Some(lines) = &mut lines
                && let Ok(Some(line)) = lines.next_segment().await
            {
                last.push(text::headline(String::from_utf8_lossy(&line).trim(), 300));
                last.retain(|line| !line.is_empty());
                last.drain(..last.len().saturating_sub(3));
            }
            last
        });
        Ok(Self { child, last_words: AbortOnDropHandle::new(last_words) })
    }

    /// Why there was no greeting.
    async fn failure(mut self, host: &Host) -> Error {
        let Ok(Ok(status)) = timeout(PARTING_PATIENCE * 5, self.child.wait()).await else {
            return host.silent();
        };
        let said = timeout(PARTING_PATIENCE, self.last_words).await.ok().and_then(Result::ok);
        let cause = said
            .filter(|lines| !lines.is_empty())
            .map_or_else(|| format!("ssh ended with {status}"), |lines| lines.join(" "));
        match status.code() {
            Some(SSH_FAILED) | None => host.unreachable(&cause),
            Some(_) => host.without_program(&cause),
        }
    }
}
