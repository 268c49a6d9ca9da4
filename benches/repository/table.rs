//! The times of each step, by the way in which it was done.

use std::time::Duration;

use crate::timing;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    Shell,
    Mcp,
    Web,
    /// Plain git commands: the floor.
    Git,
}

#[derive(Default)]
pub struct Table(Vec<(&'static str, Way, Duration)>);

impl Table {
    pub fn time<T>(&mut self, step: &'static str, way: Way, work: impl FnOnce() -> T) -> T {
        let (time, answer) = timing::timed(work);
        self.0.push((step, way, time));
        answer
    }

    pub fn print(&self) {
        timing::header("Median ms", ["Shell", "MCP", "Web", "git"]);
        let mut printed = Vec::new();
        for (step, ..) in &self.0 {
            if !printed.contains(step) {
                timing::row(step, [Way::Shell, Way::Mcp, Way::Web, Way::Git].map(|way| self.cell(step, way)));
                printed.push(step);
            }
        }
    }

    fn cell(&self, step: &str, way: Way) -> String {
        let runs = self.0.iter().filter(|run| (run.0, run.1) == (step, way));
        let times: Vec<_> = runs.map(|(.., time)| *time).collect();
        if times.is_empty() { String::new() } else { timing::milliseconds(timing::median(times)) }
    }
}
