//! A phase from open to closed, between two clones.

use serde_json::{Value, json};
use supervise::domain::collab::{MODE_FILE, REPORT_FILE, VERDICT_FILE};

use crate::{
    support::{Mcp, Side, World},
    table::{Table, Way},
};

/// What `collab` itself fetches.
const PHASES: &str = "+refs/heads/collab/*:refs/remotes/origin/collab/*";

pub fn measure(world: &World, sides: [&Side; 2], edited: [&str; 3], runs: usize, table: &mut Table) {
    sides.iter().for_each(|side| drop(side.collab(["init"]).succeeds()));
    let mcp = world.command(["mcp", "--tools", "collab"]).mcp();
    let mut bench = Bench { mcp, table, way: Way::Shell, phase: String::new() };
    for run in 0..runs {
        for way in [Way::Shell, Way::Mcp, Way::Git] {
            (bench.way, bench.phase) = (way, format!("{way:?}-{run}"));
            if way == Way::Git { bench.by_hand(sides, edited) } else { bench.phase(sides, edited) }
        }
    }
    drop(bench);
    for _ in 0..runs {
        world.supervise(["daemon", "stop"]).succeeds();
        let status = table.time("`status`, with no daemon up", Way::Shell, || sides[0].collab(["status"]));
        status.succeeds().shows("closed");
    }
}

struct Bench<'a> {
    mcp: Mcp,
    table: &'a mut Table,
    way: Way,
    phase: String,
}

impl Bench<'_> {
    fn phase(&mut self, [worker, reviewer]: [&Side; 2], edited: [&str; 3]) {
        let phase = self.phase.clone();
        let named = || (vec![phase.as_str()], json!({"phase": phase}));
        let plain = || (Vec::new(), json!({}));
        self.call("`open_phase`", worker, named(), "waiting_for_claude");
        self.call("`claim_work`", worker, plain(), "claude_working");
        self.work(worker, edited);
        let paths = (edited.into(), json!({"extraPaths": edited}));
        self.call("`submit_report`", worker, paths, "waiting_for_codex");
        self.call("`fetch`", reviewer, named(), "waiting_for_codex");
        assert_eq!(edited.map(|path| reviewer.read(path)), [phase.as_str(); 3]);
        self.call("`claim_review`", reviewer, plain(), "codex_reviewing");
        self.call("`write_verdict`", reviewer, (vec!["PASS"], json!({"verdict": "PASS"})), "codex_reviewing");
        self.call("`push_verdict`", reviewer, plain(), "codex_passed");
        self.call("`status`", reviewer, plain(), "codex_passed");
        self.call("`sync_status`", reviewer, plain(), "codex_passed");
        self.call("`close`", worker, plain(), "closed");
    }

    /// The step is named after its tool.
    fn call(&mut self, step: &'static str, side: &Side, (words, fields): (Vec<&str>, Value), state: &str) {
        let tool = step.trim_matches('`');
        let status = self.table.time(step, self.way, || match self.way {
            Way::Shell => side.collab([tool, "--json"].into_iter().chain(words)).succeeds().json(),
            _ => self.mcp.call(tool, side.with(fields)).fields,
        });
        let found = ["state", "phase", "sync"].map(|field| &status[field]);
        assert_eq!(found, [state, &self.phase, "current"], "{status}");
        assert!(status["warnings"].is_null() && status["stale"] == false, "{status}");
    }

    /// The same commits and pushes, with no guard and no lease.
    fn by_hand(&mut self, [worker, reviewer]: [&Side; 2], edited: [&str; 3]) {
        let branch = format!("collab/{}", self.phase);
        let (fetch, upstream) =
            (["fetch", "--quiet", "--no-tags", "origin", PHASES], format!("origin/{branch}"));
        let change = |bench: &mut Self, step, side: &Side, file, first: &[&str]| {
            side.write(file, format!("{}# {step}\n", side.read(file)));
            let (commit, push) =
                (["commit", "--quiet", "--all", "-m", step], ["push", "--quiet", "origin", &branch]);
            bench.git(step, side, &[&fetch, first, &commit, &push]);
        };
        change(self, "`open_phase`", worker, MODE_FILE, &["switch", "--quiet", "--create", &branch]);
        change(self, "`claim_work`", worker, MODE_FILE, &[]);
        self.work(worker, edited);
        change(self, "`submit_report`", worker, MODE_FILE, &[]);
        self.git("`fetch`", reviewer, &[&fetch, &["switch", "--quiet", &branch]]);
        change(self, "`claim_review`", reviewer, MODE_FILE, &[]);
        change(self, "`push_verdict`", reviewer, VERDICT_FILE, &[]);
        self.git("`status`", reviewer, &[&["for-each-ref", "refs/remotes/origin/collab"]]);
        self.git("`sync_status`", reviewer, &[&fetch]);
        change(self, "`close`", worker, REPORT_FILE, &["merge", "--quiet", "--ff-only", &upstream]);
        // These branches hold no phase of their own, so the next phase starts from the last.
        [worker, reviewer].iter().for_each(|side| drop(side.git(["switch", "--quiet", "-"])));
        worker.git(["push", "--quiet", "--delete", "origin", &branch]);
    }

    fn git(&mut self, step: &'static str, side: &Side, commands: &[&[&str]]) {
        let commands = commands.iter().filter(|words| !words.is_empty());
        self.table.time(step, Way::Git, || commands.for_each(|words| drop(side.git(words.iter().copied()))));
    }

    fn work(&self, worker: &Side, edited: [&str; 3]) {
        edited.iter().for_each(|path| worker.write(path, &self.phase));
        worker.write(REPORT_FILE, format!("The work of {}.\n", self.phase));
    }
}
