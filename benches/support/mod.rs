//! Timing and tables, for the benchmarks that drive the real binary.
#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

/// `cargo test --benches` leaves the flag out, and only wants to know that the answers are right.
pub fn is_measuring() -> bool {
    std::env::args().any(|argument| argument == "--bench")
}

/// The words after `cargo bench --bench NAME --`.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect()
}

/// Returns the answer too, so that it is checked off the clock.
pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let started = Instant::now();
    let answer = work();
    (started.elapsed(), answer)
}

/// The median time of `work`. Each of its answers is checked, off the clock.
pub fn median_of<T>(runs: usize, mut work: impl FnMut() -> T, mut check: impl FnMut(T)) -> Duration {
    median((0..runs).map(|_| {
        let (time, answer) = timed(&mut work);
        check(answer);
        time
    }))
}

pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

/// With no more digits than a timing deserves.
pub fn milliseconds(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1000.0;
    format!("{milliseconds:.*}", usize::from(milliseconds < 100.0))
}

pub fn mebibytes(kibibytes: u64) -> String {
    format!("{:.1} MiB", kibibytes as f64 / 1024.0)
}

/// Starts a Markdown table, whose first column is text and the rest figures.
pub fn header(label: &str, columns: impl IntoIterator<Item = impl Display>) {
    let columns: Vec<_> = columns.into_iter().collect();
    row(label, &columns);
    println!("|---|{}", "--:|".repeat(columns.len()));
}

pub fn row(label: &str, cells: impl IntoIterator<Item = impl Display>) {
    let cells: String = cells.into_iter().map(|cell| format!(" {cell} |")).collect();
    println!("| {label} |{cells}");
}
