//! A pseudo-terminal of Linux or macOS.

use std::{
    fs::File,
    io,
    os::{fd::AsFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use portable_pty::{MasterPty, native_pty_system};
use rustix::{
    event::{PollFd, PollFlags},
    termios::{self, InputModes, LocalModes, OptionalActions, QueueSelector},
};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::{Modes, pty_size};
use crate::{
    adapters::platform,
    domain::{screen::Size, terminal::Readiness},
};

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    /// Our own duplicate of the master. The library's writer would submit half-typed input when dropped.
    stream: Arc<Receiver>,
    slave: File,
    path: PathBuf,
}

impl Pty {
    pub fn open(size: Size) -> io::Result<Self> {
        let master = native_pty_system().openpty(pty_size(size)).map_err(io::Error::other)?.master;
        let (descriptor, path) =
            master.as_raw_fd().zip(master.tty_name()).ok_or(io::ErrorKind::Unsupported)?;
        let stream = platform::duplicate(descriptor)?;
        platform::set_nonblocking(&stream)?;
        let slave = File::options().read(true).custom_flags(libc::O_NOCTTY).open(&path)?;
        // Without this, erasing a character in line mode takes only its last byte.
        let mut settings = termios::tcgetattr(&slave)?;
        settings.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
        Ok(Self { master, stream: Arc::new(Receiver::from_owned_fd_unchecked(stream)?), slave, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        self.master.resize(pty_size(size)).map_err(io::Error::other)
    }

    /// Only 0 means that nothing is left, not even output that is still on its way.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        let count = rustix::io::read(&*self.stream, buffer).unwrap_or(0);
        if count == 0 {
            // Tells the runtime that the readiness it knew of is used up.
            let _ = self.stream.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
        count
    }

    /// How many of the bytes the terminal had room for.
    pub fn write(&self, bytes: &[u8]) -> usize {
        rustix::io::write(&*self.stream, bytes).unwrap_or(0)
    }

    /// Like `write`, with the terminal's own echo off until it has taken the bytes in. That can be
    /// relied on only if it has no unread input.
    pub fn write_unechoed(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut settings = termios::tcgetattr(&self.slave)?;
        settings.local_modes -= LocalModes::ECHO;
        termios::tcsetattr(&self.slave, OptionalActions::Now, &settings)?;
        let count = self.write(bytes);
        self.has_unread_input();
        // If the program has set modes of its own meanwhile, those stand.
        let mut now = termios::tcgetattr(&self.slave)?;
        if now.local_modes == settings.local_modes {
            now.local_modes |= LocalModes::ECHO;
            termios::tcsetattr(&self.slave, OptionalActions::Now, &now)?;
        }
        Ok(count)
    }

    pub fn readable(&self) -> impl Future<Output = ()> + use<> {
        let stream = self.stream.clone();
        async move { drop(stream.readable().await) }
    }

    pub fn writable(&self) -> impl Future<Output = ()> + use<> {
        let stream = self.stream.as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd_unchecked);
        async move {
            match stream {
                Ok(stream) => drop(stream.writable().await),
                Err(_) => std::future::pending().await,
            }
        }
    }

    pub fn modes(&self) -> Modes {
        termios::tcgetattr(&self.slave).map_or_else(
            |_| Modes::default(),
            |settings| Modes {
                reads_lines: settings.local_modes.contains(LocalModes::ICANON),
                echoes: settings.local_modes.contains(LocalModes::ECHO),
                makes_signals: settings.local_modes.contains(LocalModes::ISIG),
            },
        )
    }

    pub fn discard_unread_input(&self) {
        let _ = termios::tcflush(&self.slave, QueueSelector::IFlush);
    }

    /// Asking also makes the kernel hand over input that was only just written.
    pub fn has_unread_input(&self) -> bool {
        let mut slave = [PollFd::new(&self.slave, PollFlags::IN)];
        platform::poll(&mut slave, Some(Duration::ZERO)).is_ok() && slave[0].revents().contains(PollFlags::IN)
    }

    pub fn readiness(&self, keeper: u32) -> Readiness {
        // This comes first, or a reader whose input is on its way would still look as if it were waiting.
        let has_unread_input = self.has_unread_input();
        let Some(group) = self.master.process_group_leader() else { return Readiness::Busy };
        let Modes { reads_lines, makes_signals, .. } = self.modes();
        #[cfg(target_os = "linux")]
        let threads = super::foreground::threads(keeper, group, &self.path);
        // macOS does not show what a thread waits for, only that the program has started.
        #[cfg(not(target_os = "linux"))]
        let threads = Vec::from_iter(
            u32::try_from(group)
                .is_ok_and(|group| ![0, keeper].contains(&group))
                .then_some(crate::domain::terminal::Doing::Hidden),
        );
        match Readiness::of(&threads, !reads_lines && !makes_signals) {
            Readiness::Waiting | Readiness::Unsure(_) if has_unread_input => Readiness::Busy,
            readiness => readiness,
        }
    }
}
