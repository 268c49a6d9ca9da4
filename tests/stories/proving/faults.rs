//! A blow at each step of a second round.

use super::*;

const HANG: &str = "{ echo >$HOME/reached; /bin/sleep 600; }";

/// The first round fails its review. The second hangs in `step`.
fn stuck_in(step: &str) -> World {
    let hang = |here: &str| if here == step { format!("[ -e round-2 ] && {HANG}") } else { ":".into() };
    let world = world_with_worker(&format!("echo >round-$run; {}", hang("agent")));
    install_reviewer(&world, &format!(r"{}; answer='Again.\nVERDICT: FAIL'", hang("review")));
    world.start([
        "do it",
        "-n",
        "job",
        "--reviewer",
        "claude",
        "--verify",
        &format!("{}; true", hang("check")),
    ]);
    eventually("the step is reached", || world.home().join("reached").exists());
    world
}

#[track_caller]
fn assert_ended_and_undoable(world: &World, status: &str) {
    world.wait_until_nothing_survives();
    let records = world.records();
    assert_eq!(records.last().unwrap()["status"], status);
    assert!(records.iter().all(|record| record["ended_at"].is_string() && record["stage"].is_null()));
    for left in [1, 0] {
        world.supervise(["undo", "job"]).succeeds();
        assert_eq!(fs::read_dir(world.project()).unwrap().count(), left);
    }
}

#[test]
fn a_cancel_at_any_step_is_a_cancel() {
    for step in ["agent", "check", "review"] {
        let world = stuck_in(step);

        world.supervise(["cancel", "job"]).succeeds();

        assert_eq!(world.survivors(), []);
        assert_ended_and_undoable(&world, "canceled");
    }
}

#[test]
fn a_killed_daemon_at_any_step_is_an_interruption() {
    for step in ["agent", "check", "review"] {
        let world = stuck_in(step);

        world.daemon().kill();

        assert_ended_and_undoable(&world, "interrupted");
    }
}

#[test]
fn a_spent_budget_at_any_step_is_a_failure() {
    // The one agent works on odd runs and reviews on even ones.
    let both =
        r"case $* in *--tools*) answer='Again.\nVERDICT: FAIL';; *) echo >round-$run; answer=Done.; esac";
    for (budget, runs) in [("0.1", 1), ("0.2", 2)] {
        let world = World::new();
        install_reviewer(&world, both);

        world
            .supervise(["do it", "-n", "job", "--reviewer", "claude", "--budget", budget])
            .exits(1)
            .notes("budget for this run is used up");

        assert_eq!(prompts(&world, "reviewer").len(), runs);
        world.supervise(["undo", "job"]).succeeds();
        assert_eq!(fs::read_dir(world.project()).unwrap().count(), 0);
    }
}
