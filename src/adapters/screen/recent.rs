//! What a wait must know about the output since the last input, beyond history and the screen.

use std::{collections::VecDeque, ops::Range};

use alacritty_terminal::term::cell::Cell;

use super::{echo::Echoes, history::Position, passage::Passage};

const MAX_FRAME_BYTES: usize = 128 << 10;
const MAX_FRAMES: usize = 64;
/// Rows that scroll away one by one are gathered into frames of about this size.
const GATHERED_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Recent {
    /// How many inputs there have been.
    pub input: u64,
    /// Where history ended at the last one.
    pub start: Position,
    pub echoes: Echoes,
    /// The bytes of history after `start` that were on the screen by then, in order.
    pub old: Vec<Range<u64>>,
    /// The latest new text that vanished without entering history, each with its last change.
    frames: VecDeque<(u64, Passage)>,
    changes: u64,
    is_gathering: bool,
}

impl Recent {
    pub fn next(&self, start: Position, echoes: Echoes) -> Self {
        Self { input: self.input + 1, start, echoes, ..Self::default() }
    }

    pub fn frames_after(&self, change: u64) -> impl Iterator<Item = &(u64, Passage)> {
        self.frames.iter().filter(move |(changed, _)| *changed > change)
    }

    pub fn keep_frame(&mut self, frame: Passage) {
        self.is_gathering = false;
        if frame.has_news(0..frame.len()) {
            self.push(frame);
        }
    }

    pub fn keep_row(&mut self, cells: &[Cell]) {
        if !self.is_gathering {
            self.push(Passage::default());
        }
        if let Some((changed, frame)) = self.frames.back_mut() {
            frame.push_row(cells);
            self.changes += 1;
            *changed = self.changes;
            self.is_gathering = frame.len() < GATHERED_BYTES;
        }
    }

    fn push(&mut self, frame: Passage) {
        while self.frames.len() >= MAX_FRAMES
            || self.frames.iter().map(|(_, frame)| frame.len()).sum::<usize>() > MAX_FRAME_BYTES
        {
            self.frames.pop_front();
        }
        self.changes += 1;
        self.frames.push_back((self.changes, frame));
    }
}
