//! What stands for signals: console events, and named events between our own processes.

use std::{
    fs::File,
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr::null,
    time::Duration,
};

use sysinfo::ProcessRefreshKind;
use tokio::{signal::windows, sync::mpsc};
use windows_sys::Win32::{
    Foundation::WAIT_OBJECT_0,
    System::Threading::{
        CreateEventW, EVENT_MODIFY_STATE, INFINITE, OpenEventW, SetEvent, WaitForSingleObject,
    },
};

use super::{job, lineage, owned, wide};

/// A change of size comes only as console input, which the keyboard reads.
const LOOK_AT_SIZE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub struct Signal(&'static str);

impl Signal {
    pub const CONT: Self = Self("continue");
    pub const HUP: Self = Self("close");
    pub const INT: Self = Self("interrupt");
    pub const KILL: Self = Self("kill");
    pub const QUIT: Self = Self("break");
    pub const TERM: Self = Self("end");
    pub const USR1: Self = Self("poll");
    pub const WINCH: Self = Self("resize");

    fn name(self, pid: u32) -> Vec<u16> {
        wide(format!(r"Local\supervise-{pid}-{}", self.0))
    }

    fn caught_by(self, pid: u32) -> io::Result<OwnedHandle> {
        // SAFETY: the name outlives the call, and the new handle is ours.
        unsafe { owned(OpenEventW(EVENT_MODIFY_STATE, 0, self.name(pid).as_ptr())) }
    }
}

/// Whether the signal was delivered. Any but KILL reaches only a process of ours that catches it.
pub fn signal(pid: u32, signal: Signal) -> bool {
    if signal == Signal::KILL {
        return job::kill(pid);
    }
    // SAFETY: the call takes no pointer.
    signal.caught_by(pid).is_ok_and(|event| unsafe { SetEvent(event.as_raw_handle()) } != 0)
}

/// Kills `leader` and all below it. Another's program cannot be asked to end.
pub fn signal_group(leader: u32, _: Signal) {
    if let Some(system) = lineage::scan(ProcessRefreshKind::nothing()) {
        for pid in system.processes().keys().map(|pid| pid.as_u32()) {
            if pid == leader || lineage::above(&system, pid).any(|above| above.pid().as_u32() == leader) {
                job::kill(pid);
            }
        }
    }
}

/// Another's files cannot be listed. This tells that it is a watcher, since only those catch a poll.
pub fn has_open(pid: u32, _: &File) -> bool {
    Signal::USR1.caught_by(pid).is_ok()
}

pub struct Caught(Source);

enum Source {
    Interrupt(windows::CtrlC),
    Break(windows::CtrlBreak),
    Close(windows::CtrlClose),
    Size(Option<(terminal_size::Width, terminal_size::Height)>),
    Event(mpsc::Receiver<()>),
}

/// While the result is held, the signal does not end this process.
pub fn catch(signal: Signal) -> io::Result<Caught> {
    Ok(Caught(match signal {
        Signal::INT => Source::Interrupt(windows::ctrl_c()?),
        Signal::QUIT => Source::Break(windows::ctrl_break()?),
        Signal::HUP => Source::Close(windows::ctrl_close()?),
        Signal::WINCH => Source::Size(terminal_size::terminal_size()),
        _ => {
            // SAFETY: the name outlives the call, and the new handle is ours.
            let event =
                unsafe { owned(CreateEventW(null(), 0, 0, signal.name(std::process::id()).as_ptr())) }?;
            let (sender, receiver) = mpsc::channel(1);
            // SAFETY: the call takes no pointer.
            let wait =
                move || unsafe { WaitForSingleObject(event.as_raw_handle(), INFINITE) } == WAIT_OBJECT_0;
            std::thread::Builder::new().spawn(move || while wait() && sender.blocking_send(()).is_ok() {})?;
            Source::Event(receiver)
        }
    }))
}

impl Caught {
    pub async fn recv(&mut self) -> Option<()> {
        match &mut self.0 {
            Source::Interrupt(source) => source.recv().await,
            Source::Break(source) => source.recv().await,
            Source::Close(source) => source.recv().await,
            Source::Event(source) => source.recv().await,
            Source::Size(known) => {
                while std::mem::replace(known, terminal_size::terminal_size()) == *known {
                    tokio::time::sleep(LOOK_AT_SIZE).await;
                }
                Some(())
            }
        }
    }
}

/// Windows tells nobody when a process is suspended, so a frozen child shows only by missing a deadline.
pub struct Freezes;

impl Freezes {
    pub fn watch() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn of(&mut self, _: u32) {
        std::future::pending().await
    }
}
