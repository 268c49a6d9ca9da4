//! Snapshots, diff, undo and redo.

mod diffs;
mod limits;
mod restoring;
mod sharing;

use std::fs;

use crate::support::*;

const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";
const PRELUDE: &str = "set -e; PATH=/usr/bin:/bin; export GIT_CONFIG_NOSYSTEM=1
git() { command git -c user.name=A -c user.email=a@example.com \"$@\"; }\n";

/// What the user does in the project.
#[track_caller]
fn sh(world: &World, script: &str) -> String {
    world.program("/bin/sh", ["-c", &format!("{PRELUDE}{script}")]).run().succeeds().stdout
}

/// A message that has the mock agent run the script as a tool.
fn step(world: &World, script: &str) -> String {
    let file = world.path(&format!("script-{}", fastrand::u32(..)));
    fs::write(&file, format!("{PRELUDE}{script}")).unwrap();
    format!("run /bin/sh {}", file.display())
}

#[track_caller]
fn turn(world: &World, script: &str) -> Outcome {
    world.supervise(["mock", "--access", "full", &step(world, script)]).succeeds().shows("Ran ")
}

/// Every name, kind, mode, link and checksum outside `.git`.
fn tree(world: &World) -> String {
    sh(
        world,
        "find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} \\; | sort | cat -v",
    )
}

fn read(world: &World, name: &str) -> String {
    fs::read_to_string(world.project().join(name)).unwrap()
}

fn with_poem() -> World {
    let world = World::new();
    fs::write(world.project().join("poem"), POEM).unwrap();
    world
}
