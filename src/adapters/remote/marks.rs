//! Notes inside a command's output, which keeps them in order with it. Each starts with a random
//! mark, so that nothing an agent prints can pass for one.

use super::messages::Note;

const END: u8 = 0x1f;

pub fn new_mark() -> String {
    format!("\x1e{:032x}", fastrand::u128(..))
}

pub fn encode(mark: &str, note: &Note) -> Vec<u8> {
    [mark.as_bytes(), &serde_json::to_vec(note).unwrap_or_default(), &[END]].concat()
}

pub struct Splitter {
    mark: Vec<u8>,
    held: Vec<u8>,
    is_in_page: bool,
}

impl Splitter {
    pub fn new(mark: &str) -> Self {
        Self { mark: mark.into(), held: Vec::new(), is_in_page: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.held.extend_from_slice(bytes);
    }

    /// Output that can be passed on, and the note that follows it.
    pub fn pop(&mut self) -> Option<(Vec<u8>, Option<Note>)> {
        if let Some(start) = memchr::memmem::find(&self.held, &self.mark) {
            let end = start + memchr::memchr(END, &self.held[start..])?;
            let note = serde_json::from_slice(&self.held[start + self.mark.len()..end]).ok();
            self.is_in_page = note == Some(Note::Begins);
            return Some((self.held.drain(..=end).take(start).collect(), note));
        }
        let begun = (1..self.mark.len()).rfind(|&length| self.held.ends_with(&self.mark[..length]));
        let ready = self.held.len() - begun.unwrap_or(0);
        (ready > 0 && !self.is_in_page).then(|| (self.held.drain(..ready).collect(), None))
    }

    pub fn rest(self) -> Vec<u8> {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_comes_whole_with_its_note_however_it_is_cut() {
        let mark = new_mark();
        let [begins, ends] = [Note::Begins, Note::Answered].map(|note| encode(&mark, &note));
        let written = [&b"a\x1eb"[..], &begins, b"the \x1f page", &ends, b"c\x1e"].concat();
        for size in 1..=written.len() {
            let (mut splitter, mut pieces) = (Splitter::new(&mark), Vec::new());
            for chunk in written.chunks(size) {
                splitter.push(chunk);
                pieces.extend(std::iter::from_fn(|| splitter.pop()));
            }
            assert!(pieces.contains(&(b"the \x1f page".into(), Some(Note::Answered))));
            let output = pieces.into_iter().flat_map(|(bytes, _)| bytes).chain(splitter.rest());
            assert_eq!(output.collect::<Vec<_>>(), b"a\x1ebthe \x1f pagec\x1e");
        }
    }
}
