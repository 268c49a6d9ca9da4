//! Windows.

mod console;
mod directory;
mod files;
mod identity;
mod job;
mod keyboard;
mod pipe;
mod programs;
mod signals;

use std::{
    ffi::OsStr,
    io,
    os::windows::{
        ffi::OsStrExt,
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
    },
    ptr::null_mut,
    time::{Duration, Instant},
};

use sysinfo::{Pid, ProcessRefreshKind, UpdateKind};
use windows_sys::{
    Win32::{
        Foundation::HANDLE,
        Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType},
        System::{
            Console::{STD_OUTPUT_HANDLE, SetStdHandle},
            Pipes::{GetNamedPipeServerProcessId, PeekNamedPipe},
        },
    },
    core::BOOL,
};

pub use std::os::windows::io::AsHandle as AsStream;

pub use self::{
    console::*, directory::*, files::*, identity::package_name, job::*, keyboard::*, pipe::*, programs::*,
    signals::*,
};
use super::{lineage, windows_rules};

/// An anonymous pipe cannot be waited on.
const LOOK_AT_STDIN: Duration = Duration::from_millis(10);

fn checked(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` is null, or open and owned by nothing else.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    checked((!handle.is_null()).into())?;
    // SAFETY: the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// A process may have millions of handles.
pub fn spare_descriptors() -> u64 {
    u64::MAX
}

pub fn host_name() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

pub fn parent() -> u32 {
    super::ancestors(std::process::id()).next().unwrap_or(0)
}

pub fn close_stdout() -> io::Result<()> {
    let stdout = io::stdout().as_raw_handle();
    // SAFETY: the standard library asks for the handle at each write, and from here on gets none.
    unsafe { checked(SetStdHandle(STD_OUTPUT_HANDLE, null_mut())).and_then(|()| owned(stdout)).map(drop) }
}

/// Whether stdin has data or has ended, waiting up to `limit` for either.
pub fn stdin_is_ready(limit: Duration) -> io::Result<bool> {
    let (stdin, started, mut waiting) = (io::stdin().as_raw_handle(), Instant::now(), 0);
    // SAFETY: the only pointer that is not null is to a live local.
    while unsafe {
        GetFileType(stdin) == FILE_TYPE_PIPE
            && PeekNamedPipe(stdin, null_mut(), 0, null_mut(), &mut waiting, null_mut()) != 0
    } && waiting == 0
    {
        if started.elapsed() >= limit {
            return Ok(false);
        }
        std::thread::sleep(LOOK_AT_STDIN);
    }
    Ok(true)
}

/// Whether stdin's pipe was made by a program that started us, such as an editor or a test runner,
/// and not by a shell for a pipeline.
pub fn stdin_leads_to_ancestor() -> bool {
    let mut maker = 0;
    // SAFETY: the pointer is to a live local.
    let is_known = unsafe { GetNamedPipeServerProcessId(io::stdin().as_raw_handle(), &mut maker) } != 0;
    is_known
        && lineage::scan(ProcessRefreshKind::nothing()).is_some_and(|system| {
            let maker =
                lineage::above(&system, std::process::id()).find(|above| above.pid().as_u32() == maker);
            maker.is_some_and(|maker| !windows_rules::is_shell(&maker.name().to_string_lossy()))
        })
}

/// Whether a person's shell started a process: its streams cannot be seen from outside. `None` if it has gone.
pub fn is_at_terminal(pid: u32) -> Option<bool> {
    let system = lineage::scan(ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always))?;
    system.process(Pid::from_u32(pid))?;
    let words = lineage::above(&system, pid).take(1).flat_map(sysinfo::Process::cmd);
    Some(windows_rules::is_interactive_shell(&Vec::from_iter(
        words.map(|word| word.to_string_lossy().into()),
    )))
}
