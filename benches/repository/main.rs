//! Tasks, diff, undo, isolation and collab in a repository, each beside the git commands that do its job.
//!
//! Name sizes to run only those. `BENCH_REPOSITORY` names a repository to clone in place of a generated one.

mod collab;
mod remote;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod tasks;
#[path = "../support/mod.rs"]
mod timing;
#[path = "../support/tree.rs"]
mod tree;

use std::fs;

use support::{Side, World};
use table::Table;

#[derive(Clone, Copy)]
struct Size {
    name: &'static str,
    files: usize,
    commits: usize,
    /// Closed ones, whose branches are still on the remote.
    phases: usize,
    runs: usize,
}

const CHECK: Size = Size { name: "check", files: 60, commits: 10, phases: 2, runs: 1 };
const SMALL: Size = Size { name: "small", files: 200, commits: 100, phases: 2, runs: 9 };
const USUAL: Size = Size { name: "usual", files: 20_000, commits: 50_000, phases: 200, runs: 5 };
const LARGE: Size = Size { name: "large", files: 200_000, commits: 50_000, phases: 2_000, runs: 1 };

fn main() {
    if !timing::is_measuring() {
        return measure(CHECK);
    }
    let named = timing::arguments();
    let is_wanted = |size: &Size| match &named[..] {
        [] => size.name != LARGE.name,
        named => named.iter().any(|name| name == size.name),
    };
    [SMALL, USUAL, LARGE].into_iter().filter(is_wanted).for_each(measure);
}

fn measure(size: Size) {
    let mut world = World::new();
    // git's transport needs a shell.
    world.set_env("PATH", format!("{}:/usr/bin:/bin", world.path("bin").display()));
    world.set_env("GIT_CONFIG_NOSYSTEM", "1");
    // Upkeep in the background would take a core from whatever is timed next.
    fs::write(world.home().join(".gitconfig"), "[gc]\nauto = 0\n[maintenance]\nauto = false\n").unwrap();
    world.configure("max_snapshot_files = 1000000");
    remote::create(&world, size);
    let [worker, reviewer] = ["worker", "reviewer"].map(|name| Side::cloned(&world, name));
    let listing = worker.git(["ls-files", "--stage", "-z"]);
    let files: Vec<&str> = listing.split('\0').filter_map(editable).collect();
    let edited = [1, 3, 5].map(|sixths| files[files.len() * sixths / 6]);
    settle(&[&worker, &reviewer]);

    let mut table = Table::default();
    tasks::measure(&world, &worker, edited, size.runs, &mut table);
    let peak = timing::mebibytes(world.daemon().status("VmHWM"));
    collab::measure(&world, [&worker, &reviewer], edited, size.runs, &mut table);

    let (count, commits) =
        (listing.matches('\0').count(), worker.git(["rev-list", "--count", "origin/HEAD"]));
    println!("\n{count} files, {} commits and {} past phases:\n", commits.trim(), size.phases);
    table.print();
    println!("\nThe daemon's peak RSS over the tasks was {peak}.");
}

/// A plain file that the mock agent's script can name, and that means nothing to git.
fn editable(entry: &str) -> Option<&str> {
    let (_, path) = entry.strip_prefix("100644 ")?.split_once('\t')?;
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
    (is_plain && !path.starts_with('.') && !path.contains("/.")).then_some(path)
}

/// git reads again every file that is as young as its index, and the disk is busy after a clone.
fn settle(sides: &[&Side]) {
    if timing::is_measuring() {
        std::thread::sleep(std::time::Duration::from_millis(1100));
        sides.iter().for_each(|side| drop(side.git(["status"])));
        rustix::fs::syncfs(fs::File::open(&sides[0].path).unwrap()).unwrap();
    }
}
