use super::*;

fn store_kib(world: &World) -> u64 {
    sh(world, &format!("du -sk {}/snapshots | cut -f1", world.state().display())).trim().parse().unwrap()
}

#[test]
fn a_huge_file_is_named_and_costs_nothing() {
    let world = with_poem();
    sh(&world, "git init -q; truncate -s 5G huge");

    for _ in 0..3 {
        turn(&world, "echo more >> poem").notes("undo does not cover huge");
    }
    world.supervise(["undo"]).succeeds();

    assert!(store_kib(&world) < 1000 && world.project().join("huge").exists());
}

#[test]
fn a_directory_past_the_limit_is_announced_before_the_agent_starts() {
    let world = World::new();
    world.configure("max_snapshot_files = 5");
    sh(&world, "touch 1 2 3 4 5 6");

    world.supervise(["mock", "write new A"]).succeeds().notes("more than 5 files").omits("no files changed");

    let transcript = world.latest().transcript();
    assert!(
        transcript.find("undo does not cover").unwrap() < transcript.find("Reading the request").unwrap()
    );
    world.supervise(["undo"]).exits(1).notes("max_snapshot_files");
}

#[test]
fn a_store_that_cannot_be_written_keeps_the_agent_from_running() {
    let world = with_poem();
    sh(
        &world,
        &format!(
            "mkdir -p -m 700 {0}; mkdir {0}/snapshots; : > {0}/snapshots/objects",
            world.state().display()
        ),
    );

    world
        .supervise(["mock", "write poem lost"])
        .exits(1)
        .notes("the agent did not run, since its snapshot failed");

    assert_eq!(read(&world, "poem"), POEM);
}

#[test]
fn the_oldest_snapshots_make_room() {
    let world = World::new();
    world.configure("max_snapshot_store_bytes = 1000000");
    for name in ["oldest", "b", "c", "d", "e", "f", "g", "newest"] {
        let step = step(&world, "head -c 250000 /dev/urandom > data");
        world.supervise(["mock", "-n", name, "--access", "full", &step]).succeeds();
    }

    world.supervise(["undo", "newest"]).succeeds();
    world.supervise(["undo", "oldest"]).exits(1).notes("were collected");
    assert!(store_kib(&world) < 1400);
}

#[test]
fn a_limit_on_file_size_fails_the_snapshot_and_not_the_daemon() {
    let world = with_poem();
    sh(&world, "truncate -s 9M large");
    let command = format!("ulimit -f 4000; exec {} mock 'write poem lost'", env!("CARGO_BIN_EXE_supervise"));

    world.program("/bin/sh", ["-c", &command]).run().exits(1).notes("since its snapshot failed");

    assert_eq!(read(&world, "poem"), POEM);
}

#[test]
fn a_turn_that_drops_the_rule_for_a_large_directory_can_be_undone() {
    let world = World::new();
    world.configure("max_snapshot_files = 5");
    sh(&world, "echo build > .gitignore; mkdir build; cd build; touch $(seq 50)");
    turn(&world, "rm .gitignore");

    world.supervise(["undo"]).succeeds().shows("restored: .gitignore");
}

#[test]
fn undo_says_that_it_passed_over_a_turn_with_no_snapshot() {
    let world = World::new();
    world.configure("max_snapshot_files = 5");
    turn(&world, "touch 1 2 3 4 5 6");
    turn(&world, "touch 7");

    world
        .supervise(["undo", "-n"])
        .succeeds()
        .shows("Would undo turn 1")
        .shows("turn 2, which has no snapshot");
}
