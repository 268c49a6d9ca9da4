//! What must hold after each blow.

use std::{collections::HashMap, fs};

use serde_json::Value;

use super::{
    Blow,
    work::{AFTER, ANSWER, BEFORE, COST, Round, is_fake},
};
use crate::support::*;

pub fn check(round: &Round, blow: Blow, agent: &FakeAgent, told: &mut Vec<Value>) {
    let world = round.world;
    let of_round = || -> Vec<Value> {
        let is_of_round = |record: &Value| round.directories.iter().any(|own| own == text(&record["cwd"]));
        world.records().into_iter().filter(is_of_round).collect()
    };
    eventually("each status is true", || {
        let at_work: Vec<_> =
            world.survivors().iter().filter_map(|work| work.variable("SUPERVISE_TURN")).collect();
        of_round().iter().all(|record| match text(&record["status"]) {
            "running" => false,
            status => (status == "waiting") == at_work.contains(&marker(record)),
        })
    });
    for record in of_round().iter().filter(|record| record["status"] == "waiting") {
        let task = world.task(text(&record["task_id"]));
        world.supervise(["approve", task.id()]).succeeds();
        task.wait().succeeds();
    }
    let records = of_round();
    let unfinished = records.iter().filter(|record| record["status"] != "done");
    assert!(unfinished.count() <= blow.toll(), "{blow:?} cost other tasks: {records:#?}");
    assert!(records.iter().all(|record| record["turns"] == 1), "{records:#?}");
    for directory in &round.directories {
        assert!(
            records.iter().filter(|record| directory == text(&record["cwd"])).count() <= 1,
            "{records:#?}"
        );
    }
    if round.waiting.status() != "done" {
        told.push(
            world
                .supervise(["-r", round.waiting.id(), "--allow", "make", "--json", "go on"])
                .succeeds()
                .json(),
        );
    }

    eventually("nothing is left running but the watcher's child", || {
        let left = world.processes();
        !left.iter().any(is_fake) && left.iter().filter(|process| process.is_keeper()).count() <= 1
    });
    let records = world.records();
    nothing_told_is_lost(&records, told);
    nothing_ran_or_was_paid_twice(world, &records, agent);
    of_round().iter().for_each(|record| can_be_undone(world, record));
}

fn marker(record: &Value) -> String {
    format!("{}/{}", text(&record["task_id"]), record["turns"])
}

pub fn nothing_told_is_lost(records: &[Value], told: &[Value]) {
    for told in told {
        let kept = records.iter().find(|kept| marker(kept) == marker(told));
        let kept = kept.unwrap_or_else(|| panic!("this is lost: {told:#}"));
        if !matches!(text(&told["status"]), "queued" | "running" | "waiting") {
            assert!(
                ["status", "result", "turn_usage"].iter().all(|&field| kept[field] == told[field]),
                "{told:#} became {kept:#}"
            );
        }
    }
}

fn nothing_ran_or_was_paid_twice(world: &World, records: &[Value], agent: &FakeAgent) {
    let mut spent = HashMap::new();
    for launch in agent.launches() {
        assert_eq!(
            spent.insert(launch.environment["SUPERVISE_TURN"].clone(), 0.0),
            None,
            "again: {launch:?}"
        );
    }
    for day in fs::read_dir(world.state().join("spending")).into_iter().flatten() {
        for line in fs::read_to_string(day.unwrap().path()).unwrap().lines().filter(|line| !line.is_empty()) {
            let line: Value = line.parse().unwrap();
            *spent.get_mut(text(&line["turn"])).unwrap() += line["added_usd"].as_f64().unwrap();
        }
    }
    assert!(spent.values().all(|&dollars| dollars <= COST), "{spent:?}");
    for record in records {
        // A task's earlier turn never got as far as its cost.
        assert!(record["usage"]["cost_usd"].as_f64().is_none_or(|dollars| dollars <= COST), "{record:#}");
        if record["status"] == "done" {
            let costs = (spent[&marker(record)], &record["turn_usage"]["cost_usd"]);
            assert!(costs == (COST, &COST.into()) && record["result"] == ANSWER, "{spent:?} {record:#}");
        }
    }
}

fn can_be_undone(world: &World, record: &Value) {
    let note = || fs::read_to_string(format!("{}/note", text(&record["cwd"]))).unwrap();
    if record["status"] == "done" && !text(&record["cwd"]).contains("undone") {
        assert_eq!(note(), AFTER);
    }
    if note() != BEFORE {
        world.supervise(["undo", text(&record["task_id"])]).succeeds();
        assert_eq!(note(), BEFORE);
    }
}
