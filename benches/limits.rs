//! Each default limit, just below and far above, with every process held to 1 GiB of data and each wait
//! to a minute. `cargo test --benches` does the same with the limits set to about a hundredth.

#[path = "../tests/support/mod.rs"]
mod support;
#[path = "support/mod.rs"]
mod timing;

use std::fs::{self, File};

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::json;
use support::{Outcome, Script, Session, World, assert_has, text};

const MEMORY_CAP: u64 = 1 << 30;
const FAR: usize = 10;

/// It is given the size to try, and whether that is past the limit.
type Trial = fn(&World, usize, bool);

const LIMITS: [(&str, usize, Trial); 10] = [
    ("max_prompt_bytes", 8 << 20, prompt),
    ("max_line_bytes", 64 << 20, line),
    ("max_transcript_bytes", 1 << 30, transcript),
    ("max_tasks", 1000, tasks),
    ("max_terminals", 256, terminals),
    ("max_terminal_side", 1000, terminal_side),
    ("max_history_bytes", 64 << 20, history),
    ("max_snapshot_files", 200_000, snapshot_files),
    ("max_snapshot_file_bytes", 100_000_000, snapshot_file),
    ("max_snapshot_store_bytes", 5_000_000_000, snapshot_store),
];

fn main() {
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY_CAP), maximum: Some(MEMORY_CAP) }).unwrap();
    let named = timing::arguments();
    timing::header("Limit", ["Just below, s", "The daemon's peak", "Far above, s", "The daemon's peak"]);
    for (key, usual, trial) in
        LIMITS.into_iter().filter(|(key, ..)| named.is_empty() || named.iter().any(|name| name == key))
    {
        let limit = if timing::is_measuring() { usual } else { (usual / 100).min(2_000_000) };
        let cells = [(limit - limit / 100, false), (limit * FAR, true)].map(|(size, is_past)| {
            let world = World::new();
            if limit != usual {
                world.configure(&format!("{key} = {limit}"));
            }
            world.mcp().call("agent_list_tasks", json!({}));
            let daemon = world.daemon();
            let (time, ()) = timing::timed(|| trial(&world, size, is_past));
            world
                .supervise(
                    ["mock", "--new", "say fine", "--cwd"]
                        .into_iter()
                        .chain(world.directory("other").to_str()),
                )
                .succeeds();
            [format!("{:.1}", time.as_secs_f64()), timing::mebibytes(daemon.status("VmHWM"))]
        });
        timing::row(&format!("`{key}`"), cells.concat());
    }
}

fn refused_if(is_past: bool, outcome: Outcome, code: i32, key: &str) -> Outcome {
    if is_past { outcome.exits(code).notes(key) } else { outcome.succeeds().omits(key) }
}

fn prompt(world: &World, bytes: usize, is_past: bool) {
    let (claude, prompt) = (world.install("claude", Script::claude().answers("Done.")), "x".repeat(bytes));
    refused_if(is_past, world.command(["-"]).input(&*prompt).run(), 2, "max_prompt_bytes");
    let reply = world.mcp().try_call("agent_run_task", json!({"prompt": prompt}));
    assert_eq!((reply.is_error, reply.text.contains("max_prompt_bytes")), (is_past, is_past));
    let lengths: Vec<_> = claude.launches().iter().map(|launch| launch.prompt().len()).collect();
    assert_eq!(lengths, vec![bytes; if is_past { 0 } else { 2 }]);
}

/// Stands in for Claude Code, with what the shell commands print before its result.
fn printing(world: &World, commands: &str) -> Outcome {
    let result = json!({"type": "result", "subtype": "success", "result": "Done."});
    world.install_script(
        "claude",
        &format!("PATH=/usr/bin:/bin; read -r prompt; {commands}; echo; echo '{result}'"),
    );
    world.supervise(["say a lot"])
}

fn line(world: &World, bytes: usize, is_past: bool) {
    let (start, end) = (r#"{"type":"assistant","message":{"content":[{"type":"text","text":""#, r#""}]}}"#);
    let said = printing(
        world,
        &format!("printf %s '{start}'; head -c {bytes} /dev/zero | tr '\\0' x; printf %s '{end}'"),
    );
    assert_eq!(said.succeeds().prints("Done.\n").stderr.contains("max_line_bytes"), is_past);
}

fn transcript(world: &World, bytes: usize, is_past: bool) {
    let said = printing(world, &format!("yes {} | head -c {bytes}", "x".repeat(999)));
    refused_if(is_past, said, 1, "max_transcript_bytes");
    world.supervise(["logs", "-n", "5"]).shows("xxx");
}

fn tasks(world: &World, count: usize, is_past: bool) {
    let (mut mcp, limit) = (world.mcp(), count / FAR);
    // Three times the limit, since each takes a run of its own.
    let count = if is_past { 3 * limit } else { count };
    mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "say first", "name": "first"}));
    (0..count).for_each(|_| drop(mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "say more"}))));
    assert_eq!(world.records().len(), 1 + if is_past { limit } else { count });
    world.supervise(["logs", "first"]).succeeds();
}

fn terminals(world: &World, count: usize, is_past: bool) {
    let mut mcp = world.mcp();
    let replies = (0..count).map(|_| mcp.try_call("spawn", json!({"command": "read never", "waitMs": 0})));
    let refusals =
        replies.filter(|reply| reply.is_error).inspect(|reply| assert_has(&reply.text, "max_terminals"));
    assert_eq!(refusals.count(), if is_past { count - count / FAR } else { 0 });
}

fn terminal_side(world: &World, side: usize, is_past: bool) {
    let (mut mcp, spawn) =
        (world.mcp(), json!({"command": "/usr/bin/seq 100000; read never", "cols": side, "rows": side}));
    if is_past {
        return mcp.is_refused("spawn", spawn, "max_terminal_side");
    }
    Session::spawn_with(&mut mcp, spawn)
        .waits_for("^100000$")
        .call("get_screen", json!({"search": "^4242$"}));
}

fn history(world: &World, bytes: usize, is_past: bool) {
    let mut mcp = world.mcp();
    let mut session =
        Session::spawn(&mut mcp, &format!("echo first; yes {} | head -c {bytes}; echo last", "x".repeat(99)));
    session.waits_for_exit().shows("last").call("get_screen", json!({"fromLine": 0}));
    assert_eq!(text(&session.last["screen"]).starts_with("first"), !is_past);
}

/// The agent runs either way, and its edit can be undone unless the user was told otherwise.
fn edit_and_undo(world: &World, file: &str, is_past: bool, key: &str) {
    let edited = world.supervise(["mock", &format!("write {file} new")]).succeeds();
    assert_eq!(edited.stderr.contains(key), is_past, "{edited:?}");
    assert_eq!(world.supervise(["undo"]).code == Some(0), !is_past);
}

fn snapshot_files(world: &World, count: usize, is_past: bool) {
    // Links to one file in each directory, since two million files take minutes to make.
    let count = if is_past { count / 2 } else { count };
    for (number, start) in (0..count).step_by(1000).enumerate() {
        let directory = world.directory(&format!("project/{number}"));
        fs::write(directory.join("0"), start.to_string()).unwrap();
        (1..1000.min(count - start))
            .for_each(|link| fs::hard_link(directory.join("0"), directory.join(link.to_string())).unwrap());
    }
    edit_and_undo(world, "note", is_past, "max_snapshot_files");
}

fn snapshot_file(world: &World, bytes: usize, is_past: bool) {
    File::create(world.project().join("large")).unwrap().set_len(bytes as u64).unwrap();
    edit_and_undo(world, "large", is_past, "max_snapshot_file_bytes");
    assert_eq!(world.project().join("large").metadata().unwrap().len() == bytes as u64, !is_past);
}

fn snapshot_store(world: &World, bytes: usize, is_past: bool) {
    let count = if is_past { 60 * FAR } else { 60 };
    // Each has a length, and so contents, of its own. The store counts whole blocks.
    for number in 0..count {
        File::create(world.project().join(number.to_string()))
            .unwrap()
            .set_len((bytes / count - 4096 - number) as u64)
            .unwrap();
    }
    edit_and_undo(world, "0", is_past, "max_snapshot_store_bytes");
}
