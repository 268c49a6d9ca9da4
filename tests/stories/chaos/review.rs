//! A review across machines, which moves one step in each round, and the watcher that follows it.

use serde_json::Value;

use crate::support::*;

pub struct Review<'a> {
    worker: &'a Side<'a>,
    onlooker: &'a Side<'a>,
    watcher: Watcher<'a>,
    /// The status after each step, and before the first.
    statuses: Vec<Value>,
    acknowledged: Option<Value>,
}

impl<'a> Review<'a> {
    pub fn new(worker: &'a Side, onlooker: &'a Side) -> Self {
        onlooker.configure_watcher(
            "notifications: {channels: [{type: stdout}, {type: jsonl}]}\n\
             limits: {max_events_per_min: 6000, mcp_restart_max: 100}\n",
        );
        let mut watcher = onlooker.watcher();
        watcher.says("no phase has been opened");
        Self { worker, onlooker, watcher, statuses: vec![worker.status()], acknowledged: None }
    }

    pub fn keep_watching(&mut self) {
        if !self.watcher.running.process.is_alive() {
            self.watcher = self.onlooker.watcher();
        }
    }

    pub fn attempt_step(&mut self) -> Option<()> {
        self.onlooker.watch(["poll"]);
        self.acknowledged = Some(self.step()).filter(|step| step.code == Some(0)).map(|step| step.json());
        self.acknowledged.as_ref().map(drop)
    }

    /// A step that was cut short has been taken whole, or can be taken again.
    pub fn catch_up(&mut self) {
        let mut status = self.worker.status();
        match self.acknowledged.take() {
            Some(told) => assert_eq!(place(&status), place(&told)),
            None if self.statuses.last().map(place) == Some(place(&status)) => {
                status = self.step().succeeds().json()
            }
            // It was pushed, but the clone may not have followed.
            None => {
                let fetched =
                    self.worker.collab(["fetch", text(&status["phase"]), "--json"]).succeeds().json();
                assert_eq!(fetched["sync"], "current", "{fetched:#}");
            }
        }
        self.statuses.push(status);
    }

    pub fn finish(mut self) {
        self.keep_watching();
        eventually("the watcher has reported every step", || {
            self.onlooker.watch(["poll"]);
            let reported = self.onlooker.entries("log", "transition");
            self.statuses[1..].iter().all(|status| reported.iter().any(|entry| place(entry) == place(status)))
        });
        self.watcher.stop();
    }

    fn step(&self) -> Outcome {
        let phase = format!("phase-{}", self.statuses.len());
        let run = |words: &[&str]| self.worker.collab(words.iter().copied().chain(["--json"]));
        match text(&self.statuses.last().unwrap()["state"]) {
            "closed" => run(&["open-phase", &phase]),
            "waiting_for_claude" => run(&["claim-work"]),
            "claude_working" => {
                [".agent/CLAUDE_REPORT.md", "code.txt"]
                    .iter()
                    .for_each(|file| self.worker.write(file, &phase));
                run(&["submit-report", "code.txt"])
            }
            "waiting_for_codex" => run(&["claim-review"]),
            "codex_reviewing" => match run(&["write-verdict", "PASS"]) {
                written if written.code == Some(0) => run(&["push-verdict"]),
                failed => failed,
            },
            _ => run(&["close"]),
        }
    }
}

fn place(status: &Value) -> [&Value; 3] {
    ["phase", "step", "state"].map(|field| &status[field])
}
