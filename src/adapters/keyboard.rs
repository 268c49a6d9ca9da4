//! Lines typed at the controlling terminal, which is there even when stdin is a pipe.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::unix::fs::OpenOptionsExt,
};

use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver};

pub struct Keyboard(Receiver);

impl Keyboard {
    /// `None` unless a person could see a question on stderr and type an answer.
    pub fn open() -> Option<Self> {
        let terminal = File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty").ok()?;
        let is_in_foreground = tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp();
        (is_in_foreground && io::stderr().is_terminal())
            .then(|| Receiver::from_file_unchecked(terminal).ok().map(Self))?
    }

    pub fn discard_typed(&self) {
        let _ = tcflush(&self.0, QueueSelector::IFlush);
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
