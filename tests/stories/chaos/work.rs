//! What the users do meanwhile. Each gives `None` if a step failed, and notes the records that it was told.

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

    pub fn run_and_undo(&self, told: &mut Vec<Value>) -> Option<()> {
        let directory = &self.directories[1];
        let run = |words: &[&str]| {
            Some(self.world.command(words.iter().copied()).cwd(directory).run())
                .filter(|run| run.code == Some(0))
        };
        told.push(run(&["--json", "--allow", "make", "go ahead"])?.json());
        for (verb, contents) in [("undo", BEFORE), ("redo", AFTER), ("undo", BEFORE), ("redo", AFTER)] {
            run(&[verb])?;
            assert_eq!(fs::read_to_string(directory.join("note")).unwrap(), contents);
        }
        Some(())
    }

    pub fn run_and_approve(&self, mcp: &mut Mcp, told: &mut Vec<Value>) -> Option<()> {
        let started =
            mcp.attempt("agent_start_task", json!({"prompt": "ask me", "cwd": self.directories[2]}))?;
        let task = json!({"task_id": started.task_id()});
        told.push(started.fields);
        mcp.attempt("agent_watch", task.clone())?;
        (self.world.supervise(["approve", text(&task["task_id"])]).code == Some(0)).then_some(())?;
        mcp.attempt("agent_watch", task.clone())?;
        told.push(mcp.attempt("agent_task_status", task)?.fields);
        Some(())
    }
}

pub fn use_terminal(world: &World, mcp: &mut Mcp) -> Option<()> {
    let command = format!("exec {}", world.path("bin/program").display());
    let id = mcp.attempt("spawn", json!({"command": command, "waitFor": "ready"}))?["sessionId"].clone();
    let line = json!({"sessionId": id, "text": "hello", "waitMs": 20});
    let has_typed = (0..3).all(|_| mcp.attempt("send_input", line.clone()).is_some());
    let closed = mcp.attempt("close", json!({"sessionId": id}))?;
    assert_eq!(closed["alive"], false);
    (has_typed && closed["finalScreen"] == "ready\nhello\nhello\nhello").then_some(())
}
