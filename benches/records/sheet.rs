//! The table's rows, which gain a cell for each size.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use crate::{
    support::{Outcome, Process, Viewer, World},
    timing,
};

const MOST_RUNS: usize = 21;
const FEWEST_RUNS: usize = 3;
/// After this long, a row makes do with the runs that it has.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Sheet(Vec<(String, Vec<String>)>);

impl Sheet {
    pub fn note(&mut self, label: &str, cell: impl Display) {
        match self.0.iter_mut().find(|(known, _)| known == label) {
            Some((_, cells)) => cells.push(cell.to_string()),
            None => self.0.push((label.into(), vec![cell.to_string()])),
        }
    }

    /// The median of what `run` reports, for work that has to be prepared off the clock.
    pub fn sample(&mut self, label: &str, mut run: impl FnMut() -> Duration) {
        let (started, runs) = (Instant::now(), if timing::is_measuring() { MOST_RUNS } else { 1 });
        let runs = (0..runs).take_while(|&run| run < FEWEST_RUNS || started.elapsed() < PATIENCE);
        self.note(label, timing::milliseconds(timing::median(runs.map(|_| run()))));
    }

    pub fn time<T>(&mut self, label: &str, mut work: impl FnMut() -> T, mut check: impl FnMut(T)) {
        self.sample(label, || timing::median_of(1, &mut work, &mut check));
    }

    /// A verb that must succeed.
    pub fn verb(&mut self, label: &str, world: &World, words: &[&str], check: impl FnMut(Outcome)) {
        self.time(label, || world.supervise(words.iter().copied()).succeeds(), check);
    }

    /// `check` gets the response's body.
    pub fn get(&mut self, label: &str, viewer: &Viewer, path: &str, check: impl Fn(&str)) {
        let check = |response: String| {
            assert!(response.starts_with("HTTP/1.1 200"));
            check(response.split_once("\r\n\r\n").unwrap().1)
        };
        self.time(label, || viewer.ask(&format!("GET {path}"), &[], ""), check);
    }

    /// The most memory that it has ever had resident.
    pub fn peak(&mut self, label: &str, process: &Process) {
        self.note(label, timing::mebibytes(process.status("VmHWM")));
    }

    pub fn print(&self) {
        self.0.iter().for_each(|(label, cells)| timing::row(label, cells));
    }
}
