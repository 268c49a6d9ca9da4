//! Everything between a program's bytes and what a caller sees. Its only I/O is its history files.

mod archive;
mod cost;
mod decoder;
mod echo;
mod emulator;
mod finder;
mod history;
mod input;
mod palette;
mod passage;
mod pattern;
mod picture;
mod recent;
mod repaint;
mod rows;
#[cfg(test)]
mod tests;
mod view;

use std::{
    mem,
    path::PathBuf,
    time::{Duration, Instant},
};

use memchr::memmem;

use crate::domain::{
    error::Result,
    keys::Key,
    screen::{Size, View},
};
pub use archive::Archive;
use decoder::Decoder;
pub use echo::Echo;
use emulator::Emulator;
pub use finder::Finder;
use history::History;
pub use picture::Picture;
pub use repaint::RESTORE;

const END_OF_FRAME: &[u8] = b"\x1b[?2026l";
const FRAME_TIME: Duration = Duration::from_millis(150);
const FRAME_BYTES: usize = 1 << 20;
/// How many cells may be touched between two looks at the clock, if every byte clears the screen.
const CELLS_PER_SLICE: usize = 1 << 24;

pub struct Screen {
    decoder: Decoder,
    emulator: Emulator,
    /// A synchronized update is held back until it is whole, so nobody sees half a frame.
    frame: Vec<u8>,
    frame_deadline: Option<Instant>,
    /// A frame is drawn in one go, so one that would take long is not held back.
    frame_cells: usize,
}

impl Screen {
    pub fn new(size: Size, directory: PathBuf, history_bytes: u64) -> Self {
        Self {
            decoder: Decoder::default(),
            emulator: Emulator::new(size, History::new(directory, history_bytes)),
            frame: Vec::new(),
            frame_deadline: None,
            frame_cells: 0,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if self.frame_deadline.is_none() {
            return self.draw_whole_frames(bytes);
        }
        let unsearched = self.frame.len().saturating_sub(END_OF_FRAME.len());
        self.frame.extend_from_slice(bytes);
        self.frame_cells = self.frame_cells.saturating_add(cost::cells_touched(bytes, self.size()));
        if memmem::find(&self.frame[unsearched..], END_OF_FRAME).is_some() {
            self.frame_deadline = None;
            let frame = mem::take(&mut self.frame);
            self.draw_whole_frames(&frame);
        } else if self.frame.len() > FRAME_BYTES || self.frame_cells > CELLS_PER_SLICE {
            self.end_sync();
        }
    }

    /// Like `feed`, but stops soon after `deadline` and returns how many bytes it took, at least one.
    /// A few bytes can repaint a million cells, so a chunk's length does not bound its cost.
    pub fn feed_until(&mut self, bytes: &[u8], deadline: Instant) -> usize {
        let Size { cols, rows } = self.size();
        let mut taken = 0;
        for slice in bytes.chunks((CELLS_PER_SLICE / (usize::from(cols) * usize::from(rows))).max(1)) {
            self.feed(slice);
            taken += slice.len();
            if taken < bytes.len() && Instant::now() >= deadline {
                break;
            }
        }
        taken
    }

    fn draw_whole_frames(&mut self, bytes: &[u8]) {
        let mut at = 0;
        let mut last_end = None;
        while let Some(length) = self.decoder.advance(&mut self.emulator, &bytes[at..]) {
            at += length;
            if last_end.get_or_insert_with(|| memmem::rfind(bytes, END_OF_FRAME)).is_none_or(|end| end < at) {
                (self.frame, self.frame_cells) = (bytes[at..].to_vec(), 0);
                self.frame_deadline = Some(Instant::now() + FRAME_TIME);
                return;
            }
        }
    }

    /// When to call `end_sync`, if the program has not finished its frame by then.
    pub fn sync_deadline(&self) -> Option<Instant> {
        self.frame_deadline
    }

    /// Shows an unfinished frame. Call it at the end of the output too.
    pub fn end_sync(&mut self) {
        self.frame_deadline = None;
        let frame = mem::take(&mut self.frame);
        let mut at = 0;
        while let Some(length) = self.decoder.advance(&mut self.emulator, &frame[at..]) {
            at += length;
        }
    }

    /// The answers to the program's queries, to be written to it.
    pub fn take_replies(&mut self) -> Vec<u8> {
        self.emulator.replies.take()
    }

    pub fn resize(&mut self, size: Size) {
        self.end_sync();
        self.emulator.resize(size);
    }

    pub fn size(&self) -> Size {
        self.emulator.size()
    }

    pub fn view(&self) -> View {
        view::of(&self.emulator)
    }

    pub fn encode_key(&self, key: &Key) -> Result<Vec<u8>> {
        input::key(&self.emulator, key)
    }

    pub fn encode_text(&self, text: &str) -> Result<Vec<u8>> {
        input::text(&self.emulator, text)
    }

    /// Makes all output so far old, so that `find` passes over it.
    pub fn mark_input(&mut self, echo: Echo) {
        self.end_sync();
        let echoes = finder::outstanding_echoes(&self.emulator).then(&echo, &self.emulator.prompt());
        self.emulator.age(echoes);
    }

    /// The first match in what appeared since the last input, other than that input's echo.
    pub fn find(&mut self, finder: &mut Finder) -> Option<String> {
        finder.find(&self.emulator)
    }

    /// Escape sequences that show this screen, and take input as it does, in a person's terminal.
    pub fn repaint(&self, within: Size) -> String {
        repaint::of(&self.emulator, within)
    }

    pub fn archive(&mut self) -> Archive {
        Archive::of(&self.emulator)
    }

    pub fn picture(&self) -> Picture {
        Picture::of(&self.emulator)
    }
}
