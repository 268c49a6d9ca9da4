//! What is typed at the controlling terminal, which is there even when stdin is a pipe.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::OpenOptionsExt,
    },
};

use rustix::termios::{OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcgetpgrp, tcsetattr};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver};

pub struct Keyboard(Receiver);

impl Keyboard {
    /// `None` unless a person could see a question on stderr and type an answer.
    pub fn open() -> Option<Self> {
        let terminal =
            File::options().read(true).custom_flags(libc::O_NONBLOCK).open(super::own_terminal()?).ok()?;
        let is_in_foreground = tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp();
        (is_in_foreground && io::stderr().is_terminal())
            .then(|| Receiver::from_file_unchecked(terminal).ok().map(Self))?
    }

    pub fn discard_typed(&self) {
        let _ = tcflush(&self.0, QueueSelector::IFlush);
    }

    /// Until the guard is dropped, keys are neither echoed nor turned into signals.
    pub fn pass_every_key(&self) -> io::Result<RawMode> {
        let (terminal, before) = (self.0.as_fd().try_clone_to_owned()?, tcgetattr(&self.0)?);
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(&terminal, OptionalActions::Now, &raw)?;
        Ok(RawMode { terminal, before })
    }

    /// `None` at the end of input.
    pub async fn read_some(&mut self) -> Option<Vec<u8>> {
        let mut typed = Vec::with_capacity(4096);
        self.0.read_buf(&mut typed).await.ok().filter(|&count| count > 0).map(|_| typed)
    }

    /// `None` at the end of input.
    pub async fn read_line(&mut self) -> Option<String> {
        let mut line = Vec::new();
        loop {
            match self.0.read_u8().await.ok()? {
                b'\n' => return Some(String::from_utf8_lossy(&line).into()),
                byte => line.push(byte),
            }
        }
    }
}

pub struct RawMode {
    terminal: OwnedFd,
    before: Termios,
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(&self.terminal, OptionalActions::Now, &self.before);
    }
}
