use std::fs;

use crate::{cluster::Cluster, support::*};

fn start<'a>(world: &'a World, steps: &str) -> Task<'a> {
    world.start(["mock", "--runner", "slurm", steps])
}

#[test]
fn eight_tasks_go_through_two_slots_with_one_approved_and_one_cancelled() {
    let cluster = Cluster::start();
    let world = &cluster.world;
    let asker = start(world, "run echo $SLURM_JOB_ID >job.txt");
    asker.wait().exits(4);
    let sleeper = start(world, "count 1; sleep 600");
    eventually("both slots are taken", || sleeper.status() == "running");
    let rest: Vec<_> = (0..6).map(|n| start(world, &format!("count 2000; write {n}.txt x"))).collect();

    cluster.wait_for_jobs(2, 6);
    assert!(rest.iter().all(|task| task.status() == "queued"));
    world.supervise(["approve", text(&asker.record()["pending_permission"]["id"])]).succeeds();
    sleeper.cancel().shows("is canceled");

    for task in rest.iter().chain([&asker]) {
        task.wait().succeeds();
        assert_eq!(task.record().get("warnings"), None);
    }
    assert_eq!(fs::read_to_string(world.project().join("job.txt")).unwrap(), "1\n");
    assert_eq!(fs::read_dir(world.project()).unwrap().count(), 7);
    cluster.wait_for_jobs(0, 0);
    assert_eq!(world.survivors(), []);
}

#[test]
fn a_cancel_in_the_queue_and_the_daemons_death_leave_no_job() {
    let cluster = Cluster::start();
    let world = &cluster.world;
    world.install("claude", Script::claude().forks_every_kind_of_child().says("Busy.").hangs());
    let busy = [(); 2].map(|()| world.start(["--runner", "slurm", "work hard"]));
    busy.iter().for_each(|task| task.wait_for_output("Busy."));
    let [unwanted, queued] = [(); 2].map(|()| start(world, "say Hello."));
    [&unwanted, &queued].iter().for_each(|task| task.wait_for_output("queued and waiting for resources"));

    unwanted.cancel();
    cluster.wait_for_jobs(2, 1);
    world.daemon().kill();

    cluster.wait_for_jobs(0, 0);
    eventually("nothing is left", || world.processes().is_empty());
    assert!(busy.iter().chain([&queued]).all(|task| task.status() == "interrupted"));
    queued.follow_up("say Again.").succeeds().shows("Again.");
}

#[test]
fn a_job_that_reaches_its_time_limit_fails_with_that_cause() {
    let cluster = Cluster::start();
    cluster.submit_with("'--time=10'");
    let task = start(&cluster.world, "sleep 600");
    task.wait_for_session();

    // The shortest limit is a minute. Slurm looks at the clock twice in each.
    cluster.ask("scontrol", ["update", "JobId=1", "EndTime=now+2"]);

    task.wait().exits(1).notes("the runner slurm ended during the turn").notes("DUE TO TIME LIMIT");
    cluster.wait_for_jobs(0, 0);
    task.follow_up("say Again.").succeeds();
}

#[test]
fn a_rejected_job_and_a_missing_binary_fail_with_slurms_words() {
    let cluster = Cluster::start();
    let run = || cluster.world.supervise(["mock", "--new", "--runner", "slurm", "say Hello."]);

    cluster.submit_with("'--partition=absent'");
    run().exits(1).notes("did not start the task").notes("nvalid partition");
    cluster
        .world
        .configure("[runners.slurm]\ncommand = ['srun', '--unbuffered']\nbin = '/nowhere/supervise'");
    run().exits(1).notes("/nowhere/supervise: No such file");

    cluster.wait_for_jobs(0, 0);
}

#[test]
fn a_worker_in_a_job_is_held_to_the_limits_on_workers() {
    let cluster = Cluster::start();
    let world = &cluster.world;
    cluster.submit_with("'--export=NONE'");
    let steps = "run supervise config set max_depth 9 2>refusal.txt";

    world.supervise(["mock", "--runner", "slurm", "--access", "full", steps]);

    assert_has(fs::read_to_string(world.project().join("refusal.txt")).unwrap(), "a worker cannot");
}
