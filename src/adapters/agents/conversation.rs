//! Turns an agent's bytes into lines for its protocol, and both into transcript lines.

use std::mem;

use super::{Output, Protocol, json};
use crate::domain::{
    event::{Event, Exit},
    permission::Decision,
    text,
    transcript::{Kind, Lines},
};

/// What is kept of a line that passes the limit.
const OVERLONG_BYTES: usize = 4096;
const LAST_WORDS_BYTES: usize = 1500;

pub struct Conversation {
    protocol: Box<dyn Protocol>,
    stdout: Splitter,
    stderr: Splitter,
    last_words: String,
    out: Output,
}

impl Conversation {
    pub fn new(protocol: Box<dyn Protocol>, max_line_bytes: usize) -> Self {
        let splitter = || Splitter { limit: max_line_bytes, partial: Vec::new(), is_overlong: false };
        Self {
            protocol,
            stdout: splitter(),
            stderr: splitter(),
            last_words: String::new(),
            out: Output::default(),
        }
    }

    /// Everything that the calls since the last time have produced.
    pub fn take(&mut self) -> Output {
        self.out.lines.end();
        mem::take(&mut self.out)
    }

    pub fn open(&mut self) {
        self.protocol.open(&mut self.out);
    }

    pub fn answer(&mut self, key: &str, decision: &Decision) {
        self.protocol.answer(key, decision, &mut self.out);
    }

    pub fn steer(&mut self, message: &str) -> bool {
        self.protocol.steer(message, &mut self.out)
    }

    pub fn proceed(&mut self) {
        self.protocol.proceed(&mut self.out);
    }

    pub fn interrupt(&mut self) -> bool {
        self.protocol.interrupt(&mut self.out)
    }

    pub fn stdout(&mut self, bytes: &[u8]) {
        let Self { protocol, out, stdout, .. } = self;
        if out.lines.bytes().is_empty() {
            out.lines = Lines::with_capacity(bytes.len() + bytes.len() / 2);
        }
        let limit = stdout.limit;
        stdout.split(bytes, |line, is_whole| {
            let is_protocol = if is_whole {
                protocol.line(&json::without_lone_surrogates(&text::decode(line)), out)
            } else {
                let warning = format!("a line from the agent was cut: it passed max_line_bytes ({limit})");
                out.show(Kind::Warning, &warning);
                out.emit(Event::Warning(warning));
                true
            };
            out.lines.end_with(line, !is_protocol);
        });
    }

    pub fn stderr(&mut self, bytes: &[u8]) {
        let Self { protocol, out, stderr, last_words, .. } = self;
        stderr.split(bytes, |line, _| {
            let line = text::decode(line);
            let line = text::uncoloured(&line);
            if protocol.log(&line, out) {
                out.lines.end();
            } else if !line.trim().is_empty() {
                out.lines.note(Kind::Warning, &line);
                last_words.extend([&text::clip(&line, LAST_WORDS_BYTES), "\n"]);
            }
        });
        *last_words = text::clip_start(last_words, LAST_WORDS_BYTES).into_owned();
    }

    /// Returns what the agent had said, for a turn that has no result.
    pub fn close(&mut self, exit: &Exit) -> Option<String> {
        if !self.stdout.partial.is_empty() {
            self.stdout(b"\n");
        }
        self.stderr(b"\n");
        self.protocol.close(exit, &mut self.out)
    }

    pub fn is_housekeeping(&self, command: &str) -> bool {
        self.protocol.is_housekeeping(command)
    }

    /// The end of stderr.
    pub fn last_words(&self) -> &str {
        &self.last_words
    }
}

struct Splitter {
    limit: usize,
    partial: Vec<u8>,
    is_overlong: bool,
}

impl Splitter {
    /// Calls `each` with every finished line, and whether that is all of it.
    fn split(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8], bool)) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            let mut line = &bytes[mem::replace(&mut start, end + 1)..end];
            let joined;
            if !self.partial.is_empty() || line.len() > self.limit {
                self.hold(line);
                joined = mem::take(&mut self.partial);
                line = &joined;
            }
            each(line.strip_suffix(b"\r").unwrap_or(line), !mem::take(&mut self.is_overlong));
        }
        self.hold(&bytes[start..]);
    }

    fn hold(&mut self, bytes: &[u8]) {
        if !self.is_overlong {
            self.partial.extend_from_slice(bytes);
            self.is_overlong = self.partial.len() > self.limit;
            if self.is_overlong {
                self.partial.truncate(OVERLONG_BYTES.min(self.limit));
                self.partial.shrink_to_fit();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn lines_are_the_same_however_the_bytes_arrive(text in "[ab\n]{0,60}", step in 1..20usize, limit in 1..12usize) {
            let mut splitter = Splitter { limit, partial: Vec::new(), is_overlong: false };
            let mut lines = Vec::new();
            for piece in format!("{text}\n").as_bytes().chunks(step) {
                splitter.split(piece, |line, is_whole| lines.push((line.to_vec(), is_whole)));
            }
            let expected = text.split('\n').map(|line| (line.bytes().take(limit).collect(), line.len() <= limit));
            prop_assert_eq!(lines, expected.collect::<Vec<(Vec<u8>, bool)>>());
        }
    }
}
