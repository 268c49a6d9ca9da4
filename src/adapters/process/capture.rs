//! Running a short command under a keeper, for what it prints.

use std::{path::Path, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    Launch,
    link::{Link, Report},
};
use crate::domain::{event::Exit, text};

const KEPT_BYTES: usize = 64 << 10;

pub struct Captured {
    /// `Exit::Stopped` if it ran out of time.
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    /// What it printed, or why it could not start, as one short line.
    pub fn summary(&self) -> String {
        match &self.exit {
            Exit::NotStarted(reason) => reason.clone(),
            Exit::Stopped => "it did not finish in time".into(),
            _ => text::headline(&text::uncoloured(&format!("{} {}", self.stdout, self.stderr)), 300),
        }
    }
}

pub async fn run(keeper_program: &Path, launch: &Launch, limit: Duration) -> Captured {
    run_until(keeper_program, launch, limit, &CancellationToken::new()).await
}

/// `stop` brings the time limit forward to now.
pub async fn run_until(
    keeper_program: &Path,
    launch: &Launch,
    limit: Duration,
    stop: &CancellationToken,
) -> Captured {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let exit = match Link::start(keeper_program, launch, || ()) {
        Err(error) => Exit::NotStarted(error.to_string()),
        Ok(mut link) => {
            link.finish(limit);
            let mut is_stopping = false;
            loop {
                let report = tokio::select! {
                    report = link.report() => report,
                    () = stop.cancelled(), if !is_stopping => {
                        is_stopping = true;
                        link.finish(Duration::ZERO);
                        continue;
                    }
                };
                let (kept, bytes) = match report {
                    Report::Stdout(bytes) => (&mut stdout, bytes),
                    Report::Stderr(bytes) => (&mut stderr, bytes),
                    Report::Ended(ending) => break ending.exit,
                };
                kept.extend(bytes.iter().take(KEPT_BYTES - kept.len()));
            }
        }
    };
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Captured { exit, stdout: text(stdout), stderr: text(stderr) }
}
