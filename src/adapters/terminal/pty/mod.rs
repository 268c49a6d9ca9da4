//! The daemon's end of a pseudo-terminal. The program on the other end is started by a keeper.

#[cfg(target_os = "linux")]
mod foreground;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use portable_pty::PtySize;

#[cfg(unix)]
pub use unix::Pty;
#[cfg(windows)]
pub use windows::Pty;

use crate::domain::screen::Size;

/// How the terminal treats what is typed.
#[derive(Clone, Copy, Default)]
pub struct Modes {
    pub reads_lines: bool,
    pub echoes: bool,
    pub makes_signals: bool,
}

pub fn pty_size(Size { cols, rows }: Size) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

impl Modes {
    /// As at a password prompt.
    pub fn hides_a_line(self) -> bool {
        self.reads_lines && !self.echoes
    }
}
