//! How a keeper gets onto a pseudo-console that the daemon holds. Such a console has no name, but a
//! process can join the console of another. So the daemon starts an anchor there, which does nothing.

use std::{
    fs::File,
    io,
    process::ExitCode,
    time::{Duration, Instant},
};

use windows_sys::{
    Win32::System::Console::{
        AttachConsole, CTRL_BREAK_EVENT, CTRL_C_EVENT, FreeConsole, SetConsoleCtrlHandler,
    },
    core::BOOL,
};

use super::checked;

pub const ANCHOR_ARGUMENT: &str = "__console";
/// The anchor cannot be joined until it has started, and nothing tells when that is.
const JOIN_PATIENCE: Duration = Duration::from_secs(10);
const JOIN_PAUSE: Duration = Duration::from_millis(10);

/// It ends when its console closes.
pub fn anchor() -> ExitCode {
    while survive_interrupts().is_ok() {
        std::thread::park();
    }
    ExitCode::FAILURE
}

/// Leaves this process's console for that of `anchor`, and gives its input and its output.
pub fn join_console(anchor: u32) -> io::Result<(File, File)> {
    let started = Instant::now();
    // SAFETY: neither call takes a pointer, and we hold no handle to the console that we leave.
    while let Err(error) = checked(unsafe {
        FreeConsole();
        AttachConsole(anchor)
    }) {
        if started.elapsed() > JOIN_PATIENCE {
            return Err(error);
        }
        std::thread::sleep(JOIN_PAUSE);
    }
    survive_interrupts()?;
    Ok((open_console("CONIN$")?, open_console("CONOUT$")?))
}

pub(super) fn open_console(side: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(side)
}

/// By a handler, since children would inherit an order to ignore Ctrl-C. One that we inherited is lifted.
fn survive_interrupts() -> io::Result<()> {
    unsafe extern "system" fn handle(event: u32) -> BOOL {
        matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
    }
    // SAFETY: `handle` has the signature of a handler, and touches nothing.
    unsafe { checked(SetConsoleCtrlHandler(Some(handle), 1)).and(checked(SetConsoleCtrlHandler(None, 0))) }
}

/// Refused: a pseudo-console redraws what is written to it, which would garble the relay's marks.
pub fn lend_terminal(
    _: &mut std::process::Command,
    _: &dyn portable_pty::MasterPty,
    _: [bool; 3],
) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "a Windows host has no terminal to lend; redirect all three streams",
    ))
}
