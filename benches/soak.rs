//! One daemon, MCP server and viewer under steady use. Their memory, descriptors and threads must stay flat.
//!
//! It takes two minutes, or as many as are named: `cargo bench --bench soak -- 20`.

#[path = "../tests/support/mod.rs"]
mod support;
#[path = "support/mod.rs"]
mod timing;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{Mcp, Process, Session, Viewer, World, eventually};

const SAMPLES: u32 = 10;
/// Between rounds, so that timers and idle threads get their turn too.
const REST: Duration = Duration::from_millis(200);
/// From the second sample to the last.
const MOST_GROWTH_KIB: u64 = 2048;

fn main() {
    let minutes = timing::arguments().first().map_or(2, |minutes| minutes.parse().unwrap());
    let stretch = Duration::from_secs(if timing::is_measuring() { 60 * minutes } else { 0 }) / SAMPLES;
    let world = World::new();
    world.configure("max_tasks = 20\nmax_audit_bytes = 100000");
    let (mut mcp, viewer) = (world.mcp(), Viewer::start(&world, &["--no-token"]));
    round(&world, &mut mcp, &viewer, 0);
    let processes = [
        world.daemon(),
        Process::with_pid(mcp.server.process.pid),
        Process::with_pid(viewer.server.process.pid),
    ];
    let (mut rounds, mut samples) = (0, Vec::new());
    timing::header("Rounds", ["Daemon", "MCP server", "Viewer"]);
    for _ in 0..SAMPLES {
        let started = Instant::now();
        loop {
            rounds += 1;
            round(&world, &mut mcp, &viewer, rounds);
            std::thread::sleep(REST);
            if started.elapsed() >= stretch {
                break;
            }
        }
        let sample = processes.each_ref().map(Use::of);
        let cell = |used: Use| {
            format!("{}, {} files, {} threads", timing::mebibytes(used.kibibytes), used.files, used.threads)
        };
        timing::row(&rounds.to_string(), sample.map(cell));
        samples.push(sample);
    }
    for (process, early) in processes.iter().zip(samples[1]) {
        eventually(&format!("{process:?} is back to {early:?}"), || {
            let late = Use::of(process);
            late.files <= early.files
                && late.threads <= early.threads
                && late.kibibytes <= early.kibibytes + MOST_GROWTH_KIB
        });
    }
}

#[derive(Debug, Clone, Copy)]
struct Use {
    kibibytes: u64,
    files: usize,
    threads: u64,
}

impl Use {
    fn of(process: &Process) -> Self {
        Self {
            kibibytes: process.status("RssAnon"),
            files: process.open_files(),
            threads: process.status("Threads"),
        }
    }
}

/// Three tasks, an approval, a cancel, an undo, two terminals, and clients that come and go or are killed.
fn round(world: &World, mcp: &mut Mcp, viewer: &Viewer, number: u64) {
    let order = |prompt: &str| json!({"agent": "mock", "prompt": prompt});
    let edit = mcp.begin("agent_run_task", order(&format!("count 200; write note {number}")));
    let id = mcp.reply(edit).task_id();
    mcp.call("agent_task_diff", json!({"task_id": id, "patch": true}));
    mcp.call("agent_undo", json!({"task_id": id}));

    let asking = world.start(["mock", "run true"]);
    asking.wait().exits(4);
    world.supervise(["approve", asking.id()]).succeeds();
    asking.wait().succeeds();

    let sleeper = world.start(["mock", "count 1; sleep 600"]);
    sleeper.wait_for_output("line 1");
    sleeper.cancel();

    Session::spawn(mcp, "exec sh")
        .sends("seq 5000")
        .waits_for("^5000$")
        .call("get_screen", json!({"search": "4242"}))
        .call("close", json!({}));
    Session::spawn(&mut world.mcp(), "read never");
    for path in ["/", &format!("/api/log?id={id}&since=0")] {
        assert!(viewer.ask(&format!("GET {path}"), &[], "").starts_with("HTTP/1.1 200"));
    }
}
