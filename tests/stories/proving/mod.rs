//! Checks, reviews and races.

mod checks;
mod faults;
mod races;
mod reviewers;
mod reviews;

use std::fs;

use crate::support::*;

/// The agent `worker` keeps no session. It saves its prompt, counts its runs as `$run`, and does `work`.
fn world_with_worker(work: &str) -> World {
    let world = World::new();
    world.configure("default_agent = \"worker\"\n[agents.worker]\ncommand = [\"worker\", \"{{prompt}}\"]\n");
    world.install_script(
        "worker",
        &format!("{}\nprintf %s \"$1\" >$HOME/worker-$run\n{work}\necho Finished.", counting("worker")),
    );
    world
}

fn counting(name: &str) -> String {
    format!("run=1; while [ -e $HOME/{name}-$run ]; do run=$((run + 1)); done")
}

/// A Claude Code that saves its prompt, counts its runs as `$run`, and answers what `judge` puts in `$answer`.
/// Each run costs ten cents.
fn install_reviewer(world: &World, judge: &str) {
    let listen = "while read -r prompt; do case $prompt in *'\"type\":\"user\"'*) break; esac; done";
    let result =
        r#"'{"type":"result","subtype":"success","session_id":"s","total_cost_usd":0.1,"result":"%s"}\n'"#;
    let tool = r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{}}]}}'"#;
    let save = "printf '%s %s' \"$*\" \"$prompt\" >$HOME/reviewer-$run";
    world.install_script(
        "claude",
        &format!("{listen}\n{}\n{save}\n{tool}\n{judge}\nprintf {result} \"$answer\"", counting("reviewer")),
    );
}

/// What each run was told.
fn prompts(world: &World, name: &str) -> Vec<String> {
    (1..).map_while(|run| fs::read_to_string(world.home().join(format!("{name}-{run}"))).ok()).collect()
}

#[track_caller]
fn git<'a>(world: &World, arguments: impl IntoIterator<Item = &'a str>) -> String {
    let identity = ["-c", "user.name=someone", "-c", "user.email=someone@example.com"];
    world.program("git", identity.into_iter().chain(arguments)).run().succeeds().stdout
}

fn write(world: &World, name: &str, contents: &str) {
    let path = world.project().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Makes the project a repository with `code.txt` committed.
fn commit_a_start(world: &World) {
    write(world, "code.txt", "start\n");
    for arguments in [&["init", "-b", "main"][..], &["add", "--all"], &["commit", "-m", "start"]] {
        git(world, arguments.iter().copied());
    }
}

fn read(world: &World, name: &str) -> String {
    fs::read_to_string(world.project().join(name)).unwrap_or_default()
}
