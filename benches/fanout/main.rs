//! Transcript fan-out: an agent's numbered lines go through a keeper, the task's actor and the
//! store to many watchers, each of which checks every line. `docs/performance.md` has the method.

mod lines;
mod sockets;
mod stage;
#[path = "../../tests/support/mod.rs"]
mod support;
mod watchers;

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use peak_alloc::PeakAlloc;
use serde::{Deserialize, Serialize};

use lines::Script;
use stage::Stage;
use watchers::Delivery;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const SHORT: usize = 128;
const LONG: usize = 16 << 10;
const RUNS: usize = 5;
const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Case {
    delivery: Delivery,
    watchers: usize,
    /// One more watcher reads nothing until the turn is over.
    has_stalled: bool,
    script: Script,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Figures {
    deliveries_per_second: f64,
    peak_heap: usize,
    peak_resident: usize,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [lines::AGENT, script, gate] => lines::emit(serde_json::from_str(script).unwrap(), gate.as_ref()),
        ["case", case] => {
            // One thread, as in the daemon.
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let figures = runtime.block_on(measure(serde_json::from_str(case).unwrap()));
            println!("{}", serde_json::to_string(&figures).unwrap());
        }
        ["sockets", "--bench"] => report_sockets(),
        [.., "--bench"] => {
            report();
            report_sockets();
        }
        // `cargo test --bench fanout` keeps the checks and drops the figures.
        _ => {
            for case in cases() {
                let count = case.script.count.div_ceil(if case.has_stalled { 20 } else { 200 });
                run(Case {
                    script: Script { count, ..case.script },
                    watchers: case.watchers.min(20),
                    ..case
                });
            }
            for way in [sockets::bare, sockets::through_supervise] {
                way(Script { width: SHORT, count: 5000 }, 3);
            }
            println!("every watcher got every line, in order");
        }
    }
}

/// Each is sized to last about a second.
fn cases() -> Vec<Case> {
    let case = |delivery, watchers, width, count| Case {
        delivery,
        watchers,
        has_stalled: false,
        script: Script { width, count },
    };
    vec![
        case(Delivery::Cursor, 1, SHORT, 2_000_000),
        case(Delivery::Cursor, 10, SHORT, 2_000_000),
        case(Delivery::Cursor, 100, SHORT, 1_000_000),
        case(Delivery::Cursor, 1000, SHORT, 200_000),
        Case { has_stalled: true, ..case(Delivery::Cursor, 1000, SHORT, 200_000) },
        case(Delivery::Cursor, 1, LONG, 20_000),
        case(Delivery::Cursor, 10, LONG, 20_000),
        case(Delivery::Cursor, 100, LONG, 20_000),
        case(Delivery::Cursor, 1000, LONG, 10_000),
        case(Delivery::Messages, 1, SHORT, 1_000_000),
        case(Delivery::Messages, 10, SHORT, 300_000),
        case(Delivery::Messages, 100, SHORT, 30_000),
        case(Delivery::Messages, 1000, SHORT, 3_000),
        case(Delivery::Messages, 1000, LONG, 3_000),
        case(Delivery::Pages, 1, SHORT, 1_000_000),
        case(Delivery::Pages, 1000, SHORT, 3_000),
    ]
}

fn report() {
    println!("Median rate and highest memory of {RUNS} runs.\n");
    println!(
        "| Delivery | Watchers | Line bytes | Lines | Million deliveries/s | Peak heap MiB | Peak RSS MiB |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for case in cases() {
        let mut runs = [case; RUNS].map(run);
        runs.sort_by(|a, b| a.deliveries_per_second.total_cmp(&b.deliveries_per_second));
        let peak = |bytes: fn(Figures) -> usize| runs.into_iter().map(bytes).max().unwrap() as f64 / MIB;
        println!(
            "| {:?} | {}{} | {} | {} | {:.2} | {:.1} | {:.1} |",
            case.delivery,
            case.watchers,
            if case.has_stalled { " + 1 stalled" } else { "" },
            case.script.width,
            case.script.count,
            runs[RUNS / 2].deliveries_per_second / 1e6,
            peak(|run| run.peak_heap),
            peak(|run| run.peak_resident),
        );
    }
}

fn report_sockets() {
    println!(
        "\n| Clients | Line bytes | Lines | Bare, GB/s | supervise, GB/s | Ratio |\n|--:|--:|--:|--:|--:|--:|"
    );
    for (clients, width, count) in
        [(100, SHORT, 200_000), (100, 400, 60_000), (100, LONG, 1500), (1000, SHORT, 20_000)]
    {
        let script = Script { width, count };
        let runs =
            [(); RUNS].map(|()| [sockets::bare, sockets::through_supervise].map(|way| way(script, clients)));
        let [bare, ours] = [0, 1].map(|way| {
            let mut rates = runs.map(|run| run[way] * (width + 1) as f64 / 1e9);
            rates.sort_by(f64::total_cmp);
            rates[RUNS / 2]
        });
        println!("| {clients} | {width} | {count} | {bare:.2} | {ours:.2} | {:.2} |", ours / bare);
    }
}

/// In a process of its own, so that the peaks of memory are this case's alone.
fn run(case: Case) -> Figures {
    let case = serde_json::to_string(&case).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["case", &case]).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "this case failed: {case}");
    serde_json::from_slice(&output.stdout).unwrap()
}

async fn measure(Case { delivery, watchers, has_stalled, script }: Case) -> Figures {
    let stage = Stage::set(script).await;
    let stalled = has_stalled.then(|| watchers::by_cursor(&stage));
    let audience = delivery.seat(watchers, &stage).await;

    let start = Instant::now();
    stage.release_agent();
    audience.join_all().await;
    let seconds = start.elapsed().as_secs_f64();

    // It is first polled here, when the start of the transcript has long left memory.
    if let Some(stalled) = stalled {
        stalled.await;
    }
    stage.strike().await;
    Figures {
        deliveries_per_second: f64::from(script.count) * watchers as f64 / seconds,
        peak_heap: HEAP.peak_usage(),
        peak_resident: peak_resident(),
    }
}

fn peak_resident() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    kibibytes.unwrap().trim().parse::<usize>().unwrap() << 10
}
