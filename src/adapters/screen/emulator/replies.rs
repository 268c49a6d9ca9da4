//! Answers to the program's queries, waiting to be written to it.

use std::{
    mem,
    sync::{Arc, Mutex, PoisonError},
};

use alacritty_terminal::event::{Event, EventListener};

/// Past this, the program is asking without listening.
const MAX_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Replies(Arc<Mutex<Vec<u8>>>);

impl Replies {
    pub fn push(&self, reply: &str) {
        let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if waiting.len() + reply.len() <= MAX_BYTES {
            waiting.extend_from_slice(reply.as_bytes());
        }
    }

    pub fn take(&self) -> Vec<u8> {
        mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(reply) = event {
            self.push(&reply);
        }
    }
}
