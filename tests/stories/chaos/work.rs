//! What the users do meanwhile. Each step may fail, and each gives the records that it was told.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::*;

pub const ANSWER: &str = "Done.";
pub const COST: f64 = 0.25;
pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";

pub fn install(world: &World) -> FakeAgent {
    world.install("program", Script::new().forks_every_kind_of_child().prints("ready").hangs());
    let result = json!({"result": ANSWER, "model_usage_since_last_result": {"model": {"costUSD": COST}}});
    let script = Script::claude().forks_every_kind_of_child().asks_to_run("make").edits("note", AFTER);
    world.install("claude", script.ends_with(result).reads_stdin_to_its_end())
}

pub fn is_fake(process: &Process) -> bool {
    ["claude", "program"].iter().any(|name| process.command[0].ends_with(name))
}

/// Three tasks, each in a directory of its own.
pub struct Round<'a> {
    pub world: &'a World,
    pub directories: [PathBuf; 3],
    /// It waits for an answer from before the blow.
    pub waiting: Task<'a>,
}

impl<'a> Round<'a> {
    pub fn begin(world: &'a World, number: u64) -> Self {
        let directories =
            ["waits", "undone", "approved"].map(|name| world.directory(&format!("{name}-{number}")));
        directories.iter().for_each(|directory| fs::write(directory.join("note"), BEFORE).unwrap());
        let waiting = world.start_with(world.command(["wait for me"]).cwd(&directories[0]));
        waiting.wait().exits(4);
        Self { world, directories, waiting }
    }

    pub fn run_and_undo(&self) -> Option<Value> {
        let directory = &self.directories[1];
        let run = |words: &[&str]| {
            Some(self.world.command(words.iter().copied()).cwd(directory).run())
                .filter(|run| run.code == Some(0))
        };
        let record = run(&["--json", "--allow", "make", "go ahead"])?.json();
        for (verb, contents) in [("undo", BEFORE), ("redo", AFTER), ("undo", BEFORE), ("redo", AFTER)] {
            let Some(_) = run(&[verb]) else { break };
            assert_eq!(fs::read_to_string(directory.join("note")).unwrap(), contents);
        }
        Some(record)
    }

    pub fn run_and_approve(&self, mcp: &mut Mcp) -> Option<Value> {
        let started =
            mcp.attempt("agent_start_task", json!({"prompt": "ask me", "cwd": self.directories[2]}))?;
        let id = started.task_id();
        mcp.attempt("agent_watch", json!({"task_id": id}));
        self.world.supervise(["approve", &id]);
        mcp.attempt("agent_watch", json!({"task_id": id}));
        Some(mcp.attempt("agent_task_status", json!({"task_id": id})).unwrap_or(started).fields)
    }
}

pub fn use_terminal(world: &World, mcp: &mut Mcp) -> Option<Reply> {
    let id =
        mcp.attempt("spawn", json!({"command": format!("exec {}", world.path("bin/program").display()), "waitFor": "ready", "waitMs": 2000}))?["sessionId"].clone();
    for _ in 0..3 {
        mcp.attempt("send_input", json!({"sessionId": id, "text": "hello", "waitMs": 20}));
    }
    mcp.attempt("close", json!({"sessionId": id}))
}
