use alacritty_terminal::{
    Term,
    event::VoidListener,
    index::Line,
    term::Config,
    vte::ansi::{Processor, StdSyncHandler},
};
use proptest::{collection::vec, prelude::*, sample::select};

use super::*;
use crate::domain::screen::Cursor;

/// On these we do just what alacritty does.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "a", "word ", "a rather longer run of text", "é", "日本", "😀", "xe\u{301}", "\r", "\n", "\r\n", "\x08",
    "\x1b[m", "\x1b[1;31m", "\x1b[38;5;200;7m", "\x1b[48;5;3m", "\x1b[39;49m", "\x1b[38;2;1;2;3m", "\x1b[4:3m",
    "\x1b[38;5;300m", "\x1b[H", "\x1b[3;4H", "\x1b[99;99H", "\x1b[2A", "\x1b[K", "\x1b[1K", "\x1b[J", "\x1b[2S",
    "\x1b[2T", "\x1b[L", "\x1b[2M", "\x1b[2@", "\x1bM", "\x1b7", "\x1b8", "\x1b(0", "\x1b(B",
    "\x1b[?7l", "\x1b[?7h", "\x1b[?1049h", "\x1b[?1049l", "\x1b]0;title\x07", "\x1bPq#0\x1b\\",
    "\x1b[r",
];
#[rustfmt::skip]
const OTHER: &[&str] = &[
    "\t", "\u{301}", "\u{17d8}", "\x1b[2J", "\x1b[1J", "\x1b[2;4r", "\x1b[1;2r", "\x1b[50;60r", "\x1b[?6h",
    "\x1b[65535b", "\x1b[65535S", "\x1b[65535T", "\x1b[65535L", "\x1b[65535M", "\x1b[65535P", "\x1b[65535@",
    "\x1b[65535X", "\x1b[65535Z", "\x1b[65535I", "\x1bc", "\x1b[?2026h", "\x1b[?2026l", "\x1b[6n", "\x1b[>q",
    "\x1b]11;?\x1b\\", "\x1b[?47h", "\x1b[?3h", "\x1b[8m", "\x1b", "\x1b[", "\x1b]", "\x18",
    "\x1b[4h", "\x1b[4l",
];

fn output() -> impl Strategy<Value = Vec<u8>> {
    let token = |tokens| select(tokens).prop_map(|token: &str| token.as_bytes().to_vec());
    let piece = prop_oneof![4 => token(COMMON), 2 => token(OTHER), 1 => vec(any::<u8>(), 1..4)];
    vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}

fn size() -> impl Strategy<Value = Size> {
    (2..20u16, 1..8u16).prop_map(|(cols, rows)| Size { cols, rows })
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn splitting_the_stream_changes_nothing(size in size(), bytes in output(), step in 1..9usize) {
        let [whole, split] = [usize::MAX, step].map(|step| {
            let mut screen = Fixture::new(size.cols, size.rows);
            bytes.chunks(step).for_each(|chunk| screen.feed(chunk));
            screen.end_sync();
            (screen.view(), screen.repaint(size), screen.everything(), screen.take_replies())
        });
        prop_assert_eq!(whole, split);
    }

    #[test]
    fn the_fast_paths_agree_with_alacritty(size in size(), tokens in vec(select(COMMON), 0..60)) {
        let mut screen = Fixture::new(size.cols, size.rows);
        let config = Config { scrolling_history: 0, ..Config::default() };
        let mut plain = Term::new(config, &size, VoidListener);
        screen.feed(tokens.concat().as_bytes());
        Processor::<StdSyncHandler>::new().advance(&mut plain, tokens.concat().as_bytes());
        for (row, cells) in screen.emulator.rows().enumerate() {
            prop_assert_eq!(cells, &plain.grid()[Line(row as i32)][..]);
        }
        prop_assert_eq!(&screen.emulator.term.grid().cursor, &plain.grid().cursor);
    }

    #[test]
    fn no_mix_of_output_input_and_resizing_panics(steps in vec((output(), size(), "[ad é\n]{0,6}"), 1..5)) {
        let mut screen = Fixture::new(10, 4);
        let mut finder = Finder::new(r"o\w+ $|\s$").unwrap();
        for (bytes, size, text) in steps {
            screen.mark_input(Echo { may_repeat: text.len() % 2 == 0, text });
            screen.feed(&bytes);
            screen.find(&mut finder);
            screen.repaint(size);
            screen.resize(size);
            prop_assert!(screen.view().screen.lines().count() <= usize::from(size.rows));
            screen.find(&mut finder);
            screen.archive().search("a", 0, 100).unwrap();
        }
    }
}

#[test]
fn random_bytes_are_survived_at_any_size() {
    let mut bytes = vec![0; 100_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    for (cols, rows) in [(2, 1), (2, 1000), (120, 30), (1000, 1000)] {
        let mut screen = Fixture::new(cols, rows);
        screen.feed(&bytes);
        assert!(!screen.text().contains(|c: char| c.is_control() && c != '\n'));
        screen.resize(Size { cols: 2, rows: 1000 });
    }
}

#[test]
fn a_costly_chunk_can_be_put_down() {
    let mut screen = Fixture::new(1000, 1000);
    assert!((1..100).contains(&screen.feed_until(&b"\x1b[2J".repeat(10_000), Instant::now())));
}

#[test]
fn wide_characters_take_two_cells_and_wrap_whole() {
    assert_eq!(Fixture::showing("日本語😀\x1b[9GX").text(), "日本語😀X");
    let mut screen = Fixture::new(5, 1);
    assert_eq!(screen.print("日本語!").everything(), "日本\n語!");
    assert_eq!(screen.view().cursor, Cursor { row: 0, col: 3 });
    assert_eq!(screen.archive().search("日本語", 0, 100).unwrap().text.matches(">>>").count(), 1);
}

#[test]
fn endless_things_are_cut_short() {
    let mut screen = Fixture::showing(&format!("e{}\n", "\u{301}".repeat(1000)));
    assert_eq!(screen.text().chars().count(), 9);
    screen.print(&format!("\x1b]4;1;?;{}\x07after", "x".repeat(100_000)));
    assert!(screen.text().ends_with("\nafter") && screen.take_replies().is_empty());
    assert!(screen.print(&"\x1b[6n".repeat(10_000)).take_replies().len() <= 16 << 10);
}

#[test]
fn queries_are_answered_but_the_clipboard_is_not_there() {
    for (query, reply) in [
        ("ab\x1b[6n", "\x1b[1;3R"),
        ("\x1b[c", "\x1b[?6c"),
        ("\x1b[18t", "\x1b[8;6;40t"),
        ("\x1b[14t", "\x1b[4;108;360t"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:1414/1414/1414\x07"),
        ("\x1b]4;196;?\x1b\\", "\x1b]4;196;rgb:ffff/0000/0000\x1b\\"),
        ("\x1b[>q", concat!("\x1bP>|supervise ", env!("CARGO_PKG_VERSION"), "\x1b\\")),
        ("\x1b]52;c;?\x07", ""),
    ] {
        assert_eq!(rows::string(Fixture::showing(query).take_replies()), reply);
    }
}

#[test]
fn half_a_frame_is_not_shown() {
    let mut screen = Fixture::showing("old\x1b[?2026h\rnew");
    assert_eq!((screen.text().as_str(), screen.sync_deadline().is_some()), ("old", true));
    assert_eq!(screen.print("er\x1b[?2026l\x1b[?2026h!").text(), "newer");
    screen.end_sync();
    assert_eq!((screen.text().as_str(), screen.sync_deadline()), ("newer!", None));
}

#[test]
fn a_frame_that_would_take_long_to_draw_is_not_saved_up() {
    let mut screen = Fixture::new(500, 500);
    screen.print("\x1b[?2026h").print(&"\x1b[2J\x1b[Hx".repeat(70));
    assert_eq!((screen.text().as_str(), screen.sync_deadline()), ("x", None));
}

#[test]
fn a_selection_stands_out_but_a_backdrop_does_not() {
    let highlighted = |output| -> Vec<_> {
        Fixture::showing(output).view().highlighted.into_iter().map(|run| (run.row, run.text)).collect()
    };
    assert_eq!(highlighted("one\n\x1b[7m t\x1b[1mwo \x1b[m\n\x1b[31mthree\x1b[7m "), [(1, "two".into())]);
    assert_eq!(highlighted("\x1b[44m\x1b[2Jone\ntwo \x1b[41m<Yes>\x1b[44m <No>"), [(1, "<Yes>".into())]);
}

#[test]
fn a_repaint_draws_the_same_screen_and_can_be_undone() {
    let source =
        Fixture::showing("\x1b[?1h\x1b[?1002h\x1b]0;title\x07a\x1b[1;91;44m日本\x1b[m\n\x1b[7mb\x1b[m c");
    let paint = source.repaint(source.size());
    let mut copy = Fixture::showing("what was here\nbefore\nis gone");
    let modes = *copy.emulator.term.mode();
    copy.print(&paint);
    assert_eq!((copy.view(), copy.repaint(copy.size())), (source.view(), paint));
    assert_eq!(*copy.print(RESTORE).emulator.term.mode(), modes);

    let mut small = Fixture::new(4, 2);
    assert_eq!(small.print(&source.repaint(Size { cols: 4, rows: 2 })).text(), "a日\nb c");
}

#[test]
fn a_picture_is_in_colour_and_bounded() {
    let png = Fixture::showing("\x1b[48;2;1;2;3m \x1b[m\x1b[1;3;4m┌─é日⠿▟").picture().png().unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
    assert_eq!(reader.info().size(), (360, 108));
    assert_eq!(reader.next_row().unwrap().unwrap().data()[..3], [1, 2, 3]);
    assert!(Fixture::new(1000, 2).picture().png().unwrap_err().message.contains("1000x2"));
}
