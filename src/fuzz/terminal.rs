//! What a program prints, among the keys, resizes and waits of its caller.

use std::path::PathBuf;

use super::{Part, assert_no_controls, header, however_split};
use crate::{
    adapters::screen::{Echo, Finder, Screen},
    domain::{keys::Key, screen::Size},
};

pub const PARTS: &[Part] = &[(b's', session), (b'r', repaint)];

/// Starts a step of the caller's. It is in no UTF-8.
const STEP: u8 = 0xff;
const PATTERNS: [&str; 6] = ["ab", r"\$ $", "^b+$", r"a\nb", "^", "[^a] +"];

fn size(cols: u8, rows: u8) -> Size {
    Size { cols: 2 + u16::from(cols % 32), rows: 1 + u16::from(rows % 8) }
}

/// It keeps only the history that fits in memory, and so writes no file.
fn blank(size: Size) -> Screen {
    Screen::new(size, PathBuf::new(), 0)
}

fn session(mut input: &[u8]) {
    let [cols, rows, choice, pattern] = header(&mut input);
    let pattern = PATTERNS[usize::from(pattern) % PATTERNS.len()];
    however_split(choice, |length| {
        let (mut screen, mut seen) = (blank(size(cols, rows)), Vec::new());
        let mut finder = Finder::new(pattern).unwrap();
        for step in input.split(|&byte| byte == STEP) {
            let Some((&kind, mut rest)) = step.split_first() else { continue };
            let words = String::from_utf8_lossy(rest);
            match kind {
                b'i' | b'a' => {
                    screen.mark_input(Echo { text: words.into(), may_repeat: kind == b'a' });
                    assert_eq!(screen.find(&mut finder), None, "old output matched");
                }
                b'z' => {
                    let [cols, rows] = header(&mut rest);
                    screen.resize(size(cols, rows));
                }
                b'k' => {
                    let key = words.parse::<Key>().and_then(|key| screen.encode_key(&key));
                    seen.push(format!("{key:?} {:?}", screen.encode_text(&words)));
                }
                b'h' => seen.push(history(&mut screen, pattern, rest)),
                b'w' => seen.extend(screen.find(&mut finder)),
                _ => {
                    rest.chunks(length).for_each(|piece| screen.feed(piece));
                    screen.end_sync();
                }
            }
        }
        let (view, size) = (screen.view(), screen.size());
        assert_no_controls(&view.screen);
        assert!(view.screen.lines().count() <= usize::from(size.rows));
        assert!(view.cursor.row < size.rows && view.cursor.col < size.cols);
        assert_eq!(screen.picture().spans().len(), usize::from(size.rows));
        (view, seen, screen.find(&mut finder), screen.repaint(size), screen.take_replies())
    });
}

fn history(screen: &mut Screen, pattern: &str, mut input: &[u8]) -> String {
    let [line, room] = header(&mut input);
    let (archive, room) = (screen.archive(), 8 + 4 * usize::from(room));
    let (page, hits) =
        (archive.page(line.into(), room).unwrap(), archive.search(pattern, line.into(), room).unwrap());
    assert!(page.text.len() <= room && page.from_line <= page.to_line && page.to_line <= page.total_lines);
    assert!(hits.next_line.is_none_or(|next| next >= u64::from(line)));
    [page.text, hits.text].map(|text| (assert_no_controls(&text), text).1).concat()
}

/// A person's terminal gets no query to answer, and scrolls nothing away.
fn repaint(mut input: &[u8]) {
    let [cols, rows, their_cols, their_rows] = header(&mut input);
    let (mut source, theirs) = (blank(size(cols, rows)), size(their_cols, their_rows));
    source.feed(input);
    source.end_sync();
    for size in [source.size(), theirs] {
        let mut copy = blank(size);
        copy.feed(source.repaint(size).as_bytes());
        assert_eq!((copy.sync_deadline(), copy.take_replies(), copy.view().scrolled), (None, vec![], 0));
        let (original, copied) = (source.view(), copy.view());
        if size == source.size() {
            assert_eq!(copied.cursor, original.cursor);
            // Half of a wide character that was overwritten has no place in a repaint.
            assert!(!input.is_ascii() || copied.screen == original.screen, "{copied:?} {original:?}");
        }
    }
}
