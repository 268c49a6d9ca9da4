//! Input on its way to the program.
//!
//! Many programs take text and Enter in one read for a paste, and a key's bytes depend on the modes
//! that the key before it may have changed. So a stroke waits until the last one has been dealt with.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::{Buf, BytesMut};

use super::{State, waits::Watchfulness};
use crate::{
    adapters::screen::Echo,
    domain::{
        error::{Error, Result},
        keys::Key,
        terminal::{self, Input, LONGEST_LINE, Readiness},
    },
};

const MOST_UNREAD_BYTES: usize = 8 << 20;
const MOST_UNREAD_STROKES: usize = 10_000;
/// A program that is busy with something else gets its next stroke after this, as type-ahead.
const STROKE_PATIENCE: Duration = Duration::from_millis(50);
/// Any sooner, and a key after Escape would read as the rest of an escape sequence.
const AFTER_ESCAPE: Duration = Duration::from_millis(50);
const INTERRUPT: &[u8] = b"\x03";

#[derive(Default)]
pub struct Typing {
    /// What the terminal has had no room for yet.
    unsent: BytesMut,
    strokes: VecDeque<Stroke>,
    queued_bytes: usize,
    last_write: Option<Instant>,
    was_escape: bool,
    /// The length of the line that is being typed.
    begun: usize,
}

struct Stroke {
    press: Press,
    pause: Duration,
    /// It is the first of its call, and so waits on no other.
    is_first: bool,
}

enum Press {
    Bytes(Vec<u8>),
    Key(Key),
}

impl Typing {
    pub fn is_blocked(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.unsent.is_empty() && self.strokes.is_empty()
    }

    /// The terminal's answers to queries. A program that never reads them gets no more.
    pub fn reply(&mut self, bytes: &[u8]) {
        if self.unsent.len() < MOST_UNREAD_BYTES / 8 {
            self.unsent.extend_from_slice(bytes);
        }
    }
}

impl State {
    /// Queues all of `input`, or refuses all of it.
    pub(super) fn accept(&mut self, input: &Input) -> Result<()> {
        let (mut presses, mut pause, mut echoed, mut bytes) =
            (Vec::new(), Duration::ZERO, String::new(), Vec::new());
        match input {
            Input::Text { text, presses_enter, is_secret } => {
                bytes = self.screen.encode_text(text)?;
                echoed.extend((!is_secret).then_some(text.as_str()));
                presses.extend((!text.is_empty()).then(|| Press::Bytes(bytes.clone())));
                presses.extend(presses_enter.then(|| Press::Bytes(b"\r".into())));
                bytes.extend(presses_enter.then_some(b'\r'));
            }
            Input::Keys { keys, pause: between } => {
                for key in keys {
                    bytes.extend(self.screen.encode_key(key)?);
                }
                (pause, echoed) = (*between, keys.iter().filter_map(Key::character).collect());
                presses.extend(keys.iter().cloned().map(Press::Key));
            }
            Input::Raw(raw) => {
                bytes.clone_from(raw);
                presses.push(Press::Bytes(raw.clone()));
            }
        }
        let modes = self.pty.modes();
        let interrupts = bytes.starts_with(INTERRUPT) && (modes.makes_signals || self.typing.is_blocked());
        if interrupts {
            // As on a real terminal, an interrupt throws away what was typed ahead.
            self.typing = Typing::default();
            self.pty.discard_unread_input();
        }
        let secret = match input {
            Input::Text { text, is_secret: true, .. } if modes.echoes && !text.is_empty() => Some(text),
            _ => None,
        };
        secret.map(|text| self.check_secret(text)).transpose()?;
        let typing = &mut self.typing;
        if typing.unsent.len() + typing.queued_bytes + bytes.len() > MOST_UNREAD_BYTES
            || typing.strokes.len() + presses.len() > MOST_UNREAD_STROKES
        {
            return Err(Error::refused(
                format!(
                    "the input that the program has not read would pass {MOST_UNREAD_BYTES} bytes or {MOST_UNREAD_STROKES} keys; nothing was sent"
                ),
                "wait for it to read, interrupt it with ctrl+c, or put the text in a file",
            ));
        }
        typing.begun = if modes.reads_lines { terminal::check_lines(typing.begun, &bytes)? } else { 0 };
        if let Some(text) = secret {
            // The end of the line would wake the program while the echo is still off.
            let line = text.trim_end_matches(['\r', '\n']);
            let count = self.pty.write_unechoed(line.as_bytes()).map_err(|error| {
                Error::refused(format!("cannot turn the terminal's echo off: {error}"), "see the screen")
            })?;
            typing.unsent.extend_from_slice(&text.as_bytes()[count..]);
            presses.remove(0);
        }
        for (index, press) in presses.into_iter().enumerate() {
            typing.queued_bytes += if let Press::Bytes(bytes) = &press { bytes.len() } else { 0 };
            typing.strokes.push_back(Stroke {
                press,
                pause: if index == 0 { Duration::ZERO } else { pause },
                is_first: index == 0,
            });
        }
        // Typed ahead, it is echoed by the terminal now, and again by the shell that reads it.
        let may_repeat = modes.reads_lines && modes.echoes && self.readiness() != Readiness::Waiting;
        self.screen
            .mark_input(Echo { text: if modes.hides_a_line() { String::new() } else { echoed }, may_repeat });
        self.scrolled_at_input = self.screen.view().scrolled;
        self.watchfulness = Watchfulness::new(Instant::now());
        if interrupts {
            // Now, before answers to the program's queries fill the terminal again.
            self.type_on();
        }
        Ok(())
    }

    /// The terminal's echo can be held off for one line, which it takes in at once.
    fn check_secret(&self, text: &str) -> Result<()> {
        let hint = if text.trim_end_matches(['\r', '\n']).contains(['\r', '\n']) || text.len() > LONGEST_LINE
        {
            "send it a line at a time"
        } else if !self.typing.is_idle() || self.pty.has_unread_input() {
            "wait for the program to ask for it"
        } else {
            return Ok(());
        };
        Err(Error::refused("the terminal would echo the secret; nothing was sent", hint))
    }

    /// Writes what can be written, and says when to try the next stroke.
    pub(super) fn type_on(&mut self) -> Option<Instant> {
        loop {
            let typing = &mut self.typing;
            while !typing.unsent.is_empty() {
                match self.pty.write(&typing.unsent) {
                    0 => return None,
                    count => typing.unsent.advance(count),
                }
                typing.last_write = Some(Instant::now());
                self.watchfulness.typed(Instant::now());
            }
            typing.unsent = BytesMut::new();
            let (stroke, now) = (typing.strokes.front()?, Instant::now());
            if let Some(last_write) = typing.last_write {
                let earliest = last_write
                    + stroke.pause.max(if typing.was_escape { AFTER_ESCAPE } else { Duration::ZERO });
                if now < earliest {
                    return Some(earliest);
                }
                let must_wait = !stroke.is_first && now < last_write + STROKE_PATIENCE;
                if must_wait && self.readiness() == Readiness::Busy {
                    return Some(self.watchfulness.next_look(Readiness::Busy, now));
                }
                self.read_output();
            }
            let typing = &mut self.typing;
            let stroke = typing.strokes.pop_front()?;
            typing.was_escape = matches!(&stroke.press, Press::Key(key) if key.is_escape());
            match stroke.press {
                Press::Bytes(bytes) => {
                    typing.queued_bytes -= bytes.len();
                    typing.unsent.extend_from_slice(&bytes);
                }
                Press::Key(key) => typing.unsent.extend(self.screen.encode_key(&key).unwrap_or_default()),
            }
        }
    }
}
