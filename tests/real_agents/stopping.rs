//! Agents run commands in sessions of their own, where no signal to the agent's group reaches them.

use crate::{
    lab,
    support::{Task, World, eventually},
    workers::Worker,
};

for_each_worker!(
    a_cancel_during_a_command_leaves_nothing,
    killing_the_daemon_during_a_command_leaves_nothing_and_a_follow_up_resumes,
);

fn a_cancel_during_a_command_leaves_nothing(worker: &Worker) {
    let world = lab::world();
    let task = start_a_long_command(&world, worker);

    task.cancel();

    assert_eq!(world.survivors(), []);
    assert_eq!(task.status(), "canceled");
    task.follow_up("HISTORY").succeeds().prints("earlier prompts: 1\n");
}

fn killing_the_daemon_during_a_command_leaves_nothing_and_a_follow_up_resumes(worker: &Worker) {
    let world = lab::world();
    let task = start_a_long_command(&world, worker);

    world.daemon().kill();

    world.wait_until_nothing_survives();
    assert_eq!(task.status(), "interrupted");
    task.follow_up("HISTORY").succeeds().prints("earlier prompts: 1\n");
}

/// Returns once the command runs, with a child that has left its session and ignores SIGTERM.
fn start_a_long_command<'a>(world: &'a World, worker: &Worker) -> Task<'a> {
    let script = "RUN setsid -f sh -c 'trap \"\" TERM; exec sleep 601'; sleep 602";
    let task = world
        .start_with(world.command([worker.name, script]).env("SUPERVISE_ALLOWED_TOOLS", worker.shell_rule));
    for seconds in ["601", "602"] {
        eventually("the command runs", || {
            world.survivors().iter().any(|process| process.command == ["sleep", seconds])
        });
    }
    task.wait_for_session();
    task
}
