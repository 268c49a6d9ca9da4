use serde_json::json;

use super::*;

const RIGHT: &str = "read word <code.txt; [ $word = right ]";

fn world_with_racers() -> World {
    let world = World::new();
    let racers = [
        ("terse", "echo right >code.txt"),
        ("wordy", "echo right >code.txt; echo more >notes.txt"),
        ("wrong", "echo wrong >code.txt"),
        ("idle", ":"),
        ("slow", "/bin/sleep 600"),
    ];
    racers.iter().for_each(|(name, work)| world.install_script(name, &format!("{work}\necho Finished.")));
    world.configure(
        &racers
            .map(|(name, _)| format!("[agents.{name}]\ncommand = [\"{name}\", \"{{{{prompt}}}}\"]\n"))
            .concat(),
    );
    commit_a_start(&world);
    world
}

fn agents(standings: &serde_json::Value) -> Vec<&str> {
    standings["tasks"].as_array().unwrap().iter().map(|task| text(&task["agent"])).collect()
}

#[test]
fn those_that_pass_are_ranked_and_the_printed_commands_finish_the_job() {
    let world = world_with_racers();

    let raced = world.supervise(["race", "wrong,wordy,terse", "put it right", "--verify", RIGHT]).succeeds();

    let rows: Vec<Vec<_>> = raced.stdout.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        [&rows[1][..6], &rows[2][..2], &rows[3][..3]].concat(),
        ["1", "terse", "done", "passed", "+1", "-1", "2", "wordy", "-", "wrong", "failed,"]
    );
    assert_eq!(read(&world, "code.txt"), "start\n");
    for command in raced.stderr.lines().filter(|line| line.starts_with("  supervise")) {
        world.program("/bin/sh", ["-c", command]).run().succeeds();
    }
    assert_eq!(git(&world, ["status", "--porcelain"]), " M code.txt\n");
    assert_eq!(
        (git(&world, ["worktree", "list"]).lines().count(), git(&world, ["branch"])),
        (1, "* main\n".into())
    );
}

#[test]
fn the_reviewer_ranks_them_if_there_is_one_and_doing_nothing_wins_nothing() {
    let world = world_with_racers();
    install_reviewer(
        &world,
        r"answer='VERDICT: PASS'; case $prompt in *RANKING*) answer='Notes help.\nRANKING: 2, 1'; esac",
    );

    let raced = world
        .supervise(["race", "idle,terse,wordy", "put it right", "--reviewer", "claude", "--json"])
        .succeeds()
        .notes("ranked by claude");

    assert_eq!(agents(&raced.json()), ["wordy", "terse", "idle"]);
    assert_lacks(prompts(&world, "reviewer").last().unwrap(), "wordy");
}

#[test]
fn first_cancels_the_rest_even_with_no_client() {
    let world = world_with_racers();

    let id = world.supervise(["race", "slow,terse", "put it right", "--first", "--bg"]).succeeds().stdout;
    let standings = world.supervise(["race", id.trim(), "--json"]).succeeds().json();

    assert_eq!(
        (agents(&standings), &standings["tasks"][1]["status"]),
        (vec!["terse", "slow"], &json!("canceled"))
    );
    assert_eq!(world.survivors(), []);
}

#[test]
fn the_table_is_live_and_ctrl_c_cancels_all() {
    let world = world_with_racers();
    let mut terminal = world.command(["race", "slow,terse", "put it right"]).in_terminal();
    terminal.wait_for("+1 -1");

    terminal.presses_ctrl_c();

    assert_has(terminal.exits(130), "canceled");
    assert_eq!(world.survivors(), []);
}

#[test]
fn it_is_refused_before_anything_starts() {
    let world = world_with_racers();

    world.supervise(["race", "terse,codex", "put it right"]).exits(1).notes("codex");
    world.supervise(["race", "terse,nobody", "put it right"]).exits(2).notes("nobody");
    world
        .supervise(["race", "mock,mock", "put it right", "--access", "read"])
        .exits(2)
        .notes("use edit access");
    world.supervise(["race", "terse", "put it right"]).exits(2).notes("from 2 to 8");
    world
        .command(["race", "terse,wordy", "put it right"])
        .cwd(world.directory("plain"))
        .run()
        .exits(1)
        .notes("not in a git repository");

    assert_eq!((world.records().len(), git(&world, ["worktree", "list"]).lines().count()), (0, 1));
}

#[test]
fn all_spend_from_one_budget() {
    let mut world = world_with_racers();
    world.set_env("SUPERVISE_MAX_CONCURRENT", "1");
    install_reviewer(&world, "echo $run >code.txt; answer=Done.");

    world
        .supervise(["race", "claude,claude,claude,claude", "put it right", "--budget", "0.15"])
        .succeeds()
        .notes("$0.20 spent of $0.15");

    assert_eq!(prompts(&world, "reviewer").len(), 2);
}

#[test]
fn over_mcp_it_returns_when_an_answer_is_needed_and_is_taken_up_again() {
    let world = world_with_racers();
    let mut mcp = world.mcp();

    let mut race = mcp
        .call("agent_race", json!({"agents": ["wrong", "terse"], "prompt": "put it right", "verify": RIGHT}));
    assert_has(&race.text, "BLOCKED");
    while race["running"] == true {
        let waiting =
            race["tasks"].as_array().unwrap().iter().find(|task| task["status"] == "waiting").unwrap();
        mcp.call("agent_answer_permission", json!({"task_id": waiting["task_id"], "allow": true}));
        race = mcp.call("agent_race", json!({"race_id": race["race_id"]}));
    }

    assert_eq!(agents(&race.fields), ["terse", "wrong"]);
    mcp.call("agent_merge", json!({"task_id": race["winner"]}));
    assert_eq!(read(&world, "code.txt"), "right\n");
}

#[test]
fn no_entrant_is_merged_by_chance_or_taken_for_a_pass_and_one_refusal_stops_no_other_discard() {
    let world = world_with_racers();
    write(&world, "draft.txt", "mine\n");
    world
        .supervise(["race", "terse,idle,wrong", "put it right", "--verify", RIGHT])
        .succeeds()
        .notes("uncommitted edits to 1 path");

    for command in [&["merge"][..], &["merge", "latest"], &["discard", "--force"]] {
        world.supervise(command.iter().copied()).exits(2).notes("need not be its winner");
    }
    world.supervise(["merge", "task-3"]).succeeds().shows("NOT passed");
    world.supervise(["discard", "task-1", "task-2"]).exits(1).notes("exists nowhere else").shows("of task-2");
}

#[test]
fn one_in_the_background_is_cancelled_by_its_id() {
    let world = world_with_racers();
    let id = world.supervise(["race", "slow,slow", "put it right", "--bg"]).succeeds().stdout;

    world.supervise(["cancel", id.trim()]).succeeds().notes("supervise discard --force");

    assert!(world.records().iter().all(|record| record["status"] == "canceled"));
    assert_eq!(world.survivors(), []);
}
