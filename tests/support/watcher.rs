//! A running `supervise --watch`, and its files.

use std::fs;

use serde_json::Value;

use super::{Outcome, Process, Running, Side, World};

pub struct Watcher<'a> {
    pub running: Running,
    side: &'a Side<'a>,
    cursor: usize,
}

impl Side<'_> {
    /// Writes `watch.yaml`, with the longest interval: a test asks for each poll that it needs.
    pub fn configure_watcher(&self, yaml: &str) {
        self.write(
            ".agent/watch.yaml",
            format!("schema_version: 1\nwatch:\n  poll_interval_sec: 600\n{yaml}"),
        );
    }

    /// Returns once it holds the lock.
    #[track_caller]
    pub fn watcher(&self) -> Watcher<'_> {
        let mut watcher = Watcher { running: self.command(["--watch"]).spawn(), side: self, cursor: 0 };
        watcher.says("watching ");
        watcher
    }

    #[track_caller]
    pub fn watch<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Outcome {
        self.command(["watch"].into_iter().chain(arguments)).run()
    }

    /// The entries of `watch.NAME.jsonl` that are of this event.
    pub fn entries(&self, name: &str, event: &str) -> Vec<Value> {
        let lines =
            fs::read_to_string(self.path.join(format!(".agent/watch.{name}.jsonl"))).unwrap_or_default();
        let entries = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        entries.filter(|entry| entry["event"] == event).collect()
    }
}

impl Watcher<'_> {
    /// Reads on to a line that has this in it.
    #[track_caller]
    pub fn says(&mut self, wanted: &str) -> String {
        loop {
            let line = self.running.stdout.next_line(&mut self.cursor);
            if line.contains(wanted) {
                return line;
            }
        }
    }

    #[track_caller]
    pub fn poll(&self) {
        self.side.watch(["poll"]).succeeds();
    }

    #[track_caller]
    pub fn polls_and_says(&mut self, wanted: &str) -> String {
        self.poll();
        self.says(wanted)
    }

    /// Returns when another poll has ended, for a test that expects it to do nothing.
    #[track_caller]
    pub fn polls_quietly(&self) {
        let last_poll = || self.side.watch(["status"]).succeeds().json()["last_poll"].clone();
        let before = last_poll();
        self.poll();
        super::eventually("the watcher has polled", || last_poll() != before);
    }

    #[track_caller]
    pub fn child(&self, world: &World) -> Process {
        let is_child = |process: &Process| process.command.ends_with(&["--tools".into(), "collab".into()]);
        world.processes().into_iter().find(is_child).expect("there is no MCP child")
    }

    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.side.watch(["stop"]).succeeds();
        self.running.finish().succeeds()
    }
}
