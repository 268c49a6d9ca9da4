//! The screen alone, at 120x30: output going through it into history, and the calls made on it.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use peak_alloc::PeakAlloc;
use supervise::{
    adapters::screen::{Echo, Finder, Screen},
    domain::screen::Size,
};
use tempfile::TempDir;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const SIZE: Size = Size { cols: 120, rows: 30 };
/// `cargo test --benches` only checks that it runs.
const FLOOD_BYTES: usize = if cfg!(debug_assertions) { 100_000 } else { 50_000_000 };
/// What one read of a terminal gives.
const CHUNK_BYTES: usize = 4096;
const ABSENT: &str = r"error|finished in \d+";
const RUNS: usize = if cfg!(debug_assertions) { 1 } else { 5 };

fn main() {
    let plain = block(|_, words| words.join(" "));
    let ansi = block(|line, words| {
        let paint = |(index, word)| format!("\x1b[1;38;5;{}m{word}\x1b[0m", (line + index) % 256);
        let painted: Vec<_> = words.iter().enumerate().map(paint).collect();
        format!("{}\r\x1b[K{}", if line % 10 == 0 { "\x1b[2A" } else { "" }, painted.join(" "))
    });
    let cjk = block(|_, _| "日本語の文章と한국어，中文。".repeat(3));
    let short = block(|_, _| "y".into());

    for (name, block, bytes) in [
        ("plain", &plain, FLOOD_BYTES),
        ("ANSI", &ansi, FLOOD_BYTES),
        ("CJK", &cjk, FLOOD_BYTES),
        ("short lines", &short, FLOOD_BYTES / 10),
    ] {
        let time = median(1, || flood(&mut screen().0, block, bytes, |_| {}));
        println!("{:<32}{:>9.0} MB/s", format!("feed, {name}"), bytes as f64 / 1e6 / time.as_secs_f64());
    }
    let time = median(1, || {
        let mut finder = finder();
        flood(&mut screen().0, &plain, FLOOD_BYTES, |screen| assert_eq!(screen.find(&mut finder), None));
    });
    println!("{:<32}{:>9.0} MB/s", "feed, plain, with a wait", FLOOD_BYTES as f64 / 1e6 / time.as_secs_f64());

    let before = HEAP.current_usage();
    let (mut screen, _directory) = screen();
    let heap = |name| println!("{name:<32}{:>9} KiB", (HEAP.current_usage() - before) >> 10);
    heap("heap reserved, new");
    flood(&mut screen, &plain, FLOOD_BYTES, |_| {});
    heap("heap reserved, after 50 MB");

    let report = |name, time: Duration| println!("{name:<32}{:>9.1} µs", time.as_secs_f64() * 1e6);
    report("first find, 50 MB", median(1, || screen.find(&mut finder())));
    report("search, 50 MB", median(1, || screen.archive().search(ABSENT, 0, 30_000)));
    report("page", median(100, || screen.archive().page(300_000, 30_000)));
    report("view", median(1000, || screen.view()));
    report("repaint", median(1000, || screen.repaint(SIZE)));
    report("picture", median(3, || screen.picture().png()));
    report("mark_input", median(1000, || screen.mark_input(Echo::default())));
    let mut finder = finder();
    report("find", median(1000, || screen.find(&mut finder)));
    let command = || {
        screen.mark_input(Echo { text: "make everything".into(), may_repeat: false });
        screen.feed(b"make everything\r\n");
        screen.feed(&plain[..80]);
        (screen.find(&mut finder), screen.view())
    };
    report("mark, feed, find and view", median(1000, command));
}

/// A thousand lines, each made from its number and thirteen words.
fn block(line: impl Fn(usize, Vec<String>) -> String) -> Vec<u8> {
    let words = |n: usize| (0..13).map(|k| format!("w{:04}", (n * 31 + k * 7) % 9973)).collect();
    (0..1000).flat_map(|n| (line(n, words(n)) + " \r\n").into_bytes()).collect()
}

fn screen() -> (Screen, TempDir) {
    let directory = TempDir::new().expect("a scratch directory");
    (Screen::new(SIZE, directory.path().into(), 64 << 20), directory)
}

fn finder() -> Finder {
    Finder::new(ABSENT).expect("a valid pattern")
}

fn flood(screen: &mut Screen, block: &[u8], bytes: usize, mut after_chunk: impl FnMut(&mut Screen)) {
    for chunk in (0..bytes.div_ceil(block.len())).flat_map(|_| block.chunks(CHUNK_BYTES)) {
        screen.feed(chunk);
        after_chunk(screen);
    }
}

/// The time of one call, from several runs of `calls` calls.
fn median<T>(calls: u32, mut call: impl FnMut() -> T) -> Duration {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(black_box(call())));
        start.elapsed() / calls
    });
    times.sort();
    times[RUNS / 2]
}
