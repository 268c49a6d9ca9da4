//! What is typed at the console, which is there even when stdin is a pipe.

use std::{
    fs::File,
    future::poll_fn,
    io::{self, IsTerminal},
    os::windows::io::AsRawHandle,
    pin::Pin,
    ptr::null,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::sync::oneshot::{self, error::TryRecvError};
use windows_sys::Win32::System::Console::{
    DISABLE_NEWLINE_AUTO_RETURN, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, FlushConsoleInputBuffer,
    GetConsoleMode, ReadConsoleW, SetConsoleMode,
};

use super::{checked, console::open_console};

/// A read blocks, so it has a thread, and goes on when its caller gives up. What it gets is the next
/// caller's, which may have opened the keyboard anew.
static READING: Mutex<Option<oneshot::Receiver<io::Result<String>>>> = Mutex::new(None);

pub struct Keyboard {
    console: Arc<File>,
}

impl Keyboard {
    /// `None` unless a person could see a question on stderr and type an answer.
    pub fn open() -> Option<Self> {
        let console = open_console("CONIN$").ok().filter(|_| io::stderr().is_terminal())?;
        Some(Self { console: console.into() })
    }

    pub fn discard_typed(&self) {
        let mut reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
        reading.take_if(|read| !matches!(read.try_recv(), Err(TryRecvError::Empty)));
        // SAFETY: the call takes no pointer.
        unsafe { FlushConsoleInputBuffer(self.console.as_raw_handle()) };
    }

    /// Until the guard is dropped, keys are neither echoed nor turned into signals.
    pub fn pass_every_key(&self) -> io::Result<RawMode> {
        let cooked = ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT;
        let drawing = ENABLE_VIRTUAL_TERMINAL_PROCESSING | DISABLE_NEWLINE_AUTO_RETURN;
        let input =
            Changed::of(self.console.try_clone()?, |mode| mode & !cooked | ENABLE_VIRTUAL_TERMINAL_INPUT)?;
        Ok(RawMode { _sides: [input, Changed::of(open_console("CONOUT$")?, |mode| mode | drawing)?] })
    }

    /// `None` at the end of input.
    pub async fn read_some(&mut self) -> Option<Vec<u8>> {
        let typed = poll_fn(|context| {
            let mut reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
            let read = reading.get_or_insert_with(|| {
                let (console, (sender, receiver)) = (self.console.clone(), oneshot::channel());
                let _ = std::thread::Builder::new().spawn(move || sender.send(read(&console)));
                receiver
            });
            let typed = Pin::new(read).poll(context);
            reading.take_if(|_| typed.is_ready());
            typed
        })
        .await;
        typed.ok()?.ok().filter(|typed| !typed.is_empty()).map(String::into_bytes)
    }

    /// `None` at the end of input.
    pub async fn read_line(&mut self) -> Option<String> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.extend(self.read_some().await?);
        }
        Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into())
    }
}

fn read(console: &File) -> io::Result<String> {
    let mut units = Vec::new();
    // A read can end between the halves of a character.
    while units.last().is_none_or(|unit| (0xd800..0xdc00).contains(unit)) {
        let (mut buffer, mut count) = ([0u16; 2048], 0);
        // SAFETY: the buffer has the stated number of units, and the other pointer is to a live local.
        checked(unsafe {
            ReadConsoleW(console.as_raw_handle(), buffer.as_mut_ptr().cast(), 2048, &mut count, null())
        })?;
        if count == 0 {
            break;
        }
        units.extend(buffer.iter().take(count as usize));
    }
    Ok(String::from_utf16_lossy(&units))
}

pub struct RawMode {
    _sides: [Changed; 2],
}

struct Changed {
    side: File,
    before: u32,
}

impl Changed {
    fn of(side: File, change: impl Fn(u32) -> u32) -> io::Result<Self> {
        let mut before = 0;
        // SAFETY: the pointer is to a live local.
        unsafe {
            checked(GetConsoleMode(side.as_raw_handle(), &mut before))?;
            checked(SetConsoleMode(side.as_raw_handle(), change(before)))?;
        }
        Ok(Self { side, before })
    }
}

impl Drop for Changed {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer.
        unsafe { SetConsoleMode(self.side.as_raw_handle(), self.before) };
    }
}
