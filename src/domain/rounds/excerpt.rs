//! The useful part of a command's output: its start, its end, and the trouble in between.

use std::collections::VecDeque;

use crate::domain::text;

const HEAD: usize = 10;
const TROUBLE: usize = 60;
const TAIL: usize = 50;
/// A message is often followed by the place that it is about.
const CONTEXT: usize = 3;
const LINE_BYTES: usize = 300;
const SIGNS: [&str; 7] = ["error", "fail", "panic", "assert", "exception", "traceback", "not ok"];
/// The names of tests that pass often have a sign in them.
const ALL_CLEAR: [&str; 4] = [" ok", "passed", "✓", "✔"];

#[derive(Default)]
pub struct Excerpt {
    /// With their numbers.
    kept: Vec<(usize, String)>,
    tail: VecDeque<(usize, String)>,
    count: usize,
    context_left: usize,
}

impl Excerpt {
    pub fn add(&mut self, line: &str) {
        // A progress bar draws over itself.
        let line = line.rsplit('\r').next().unwrap_or(line);
        self.tail.push_back((self.count, text::clip(line, LINE_BYTES).into()));
        self.count += 1;
        let is_full = self.tail.len() > TAIL;
        let Some((number, oldest)) = self.tail.pop_front_if(|_| is_full) else { return };
        if self.kept.len() >= HEAD + TROUBLE {
            return;
        }
        let plain = oldest.to_lowercase();
        let is_clear = plain.starts_with("ok ")
            || (ALL_CLEAR.iter().any(|sign| plain.contains(sign)) && !plain.contains("not ok"));
        if !is_clear && has_sign(&plain) {
            self.context_left = CONTEXT + 1;
        } else if plain.ends_with("... ok") || plain.contains(['✓', '✔']) {
            self.context_left = 0;
        }
        if number < HEAD || self.context_left > 0 {
            self.kept.push((number, oldest));
        }
        self.context_left = self.context_left.saturating_sub(1);
    }

    pub fn text(&self) -> String {
        let (mut text, mut next) = (String::new(), 0);
        for (number, line) in self.kept.iter().chain(&self.tail) {
            if *number > next {
                text += &format!("[{} lines left out]\n", number - next);
            }
            text.extend([line, "\n"]);
            next = number + 1;
        }
        text
    }
}

/// At the start of a word, or as in `ValueError:`. Names such as `thiserror` would use up the room.
fn has_sign(line: &str) -> bool {
    SIGNS.iter().flat_map(|sign| line.match_indices(sign)).any(|(at, sign)| {
        !line[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
            || line[at + sign.len()..].starts_with(": ")
    })
}
