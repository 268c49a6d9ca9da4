//! Listing and finding tasks among many, and starting one more.

use std::fs;

use serde_json::{Value, json};

use crate::{
    Sheet, Size,
    shelf::{ANSWER, NAME, Shelf},
    support::{Outcome, Viewer, assert_has},
    timing::timed,
};

pub fn measure(size: Size, sheet: &mut Sheet) {
    sheet.note("**Tasks kept**", size.tasks);
    let shelf = Shelf::fill(size);
    sheet.verb("`--version`, as the floor", &shelf.world, &["--version"], |said| {
        drop(said.shows("supervise"))
    });
    shell(&shelf, sheet, ", no daemon");
    with_no_summaries(&shelf, sheet);
    mcp(&shelf, sheet);
    shell(&shelf, sheet, "");
    viewer(&shelf, sheet);
    one_more(&shelf, sheet);
}

fn check_table(shelf: &Shelf, table: Outcome) {
    table.shows(shelf.newest()).shows(&format!("20 task(s) of {} ", shelf.ids.len()));
}

fn check_all(shelf: &Shelf, listing: &Value) {
    assert!(
        listing["tasks"].as_array().unwrap().iter().map(|task| &task["task_id"]).eq(shelf.ids.iter().rev())
    );
}

fn shell(shelf: &Shelf, sheet: &mut Sheet, daemon: &str) {
    let mut verb = |label: &str, words: &[&str], check: &dyn Fn(Outcome)| {
        sheet.verb(&format!("`{label}`{daemon}"), &shelf.world, words, check);
    };
    verb("tasks", &["tasks"], &|table| check_table(shelf, table));
    verb("tasks --status failed", &["tasks", "--status", "failed"], &|table| {
        table.shows(&shelf.ids[shelf.ids.len() - 10]).omits(shelf.newest());
    });
    verb("logs ID", &["logs", shelf.newest()], &|log| drop(log.shows("Looking.")));
    verb("logs NAME", &["logs", NAME], &|log| drop(log.shows("Looking.")));
    if !daemon.is_empty() {
        assert_eq!(shelf.world.daemon_status()["running"], false);
    } else {
        verb("daemon status", &["daemon", "status"], &|status| drop(status.shows("0 task(s) under way")));
        sheet.peak("The daemon's peak so far", &shelf.world.daemon());
    }
    sheet.verb(&format!("`tasks -n 0`{daemon}"), &shelf.world, &["tasks", "-n", "0"], |table| {
        table.shows(&shelf.ids[0]).shows(&format!("\n{} task(s);", shelf.ids.len()));
    });
    sheet.verb(
        &format!("`tasks -n 0 --json`{daemon}"),
        &shelf.world,
        &["tasks", "-n", "0", "--json"],
        |all| {
            check_all(shelf, &all.json());
        },
    );
}

/// As after an upgrade. The next daemon to stop puts them back.
fn with_no_summaries(shelf: &Shelf, sheet: &mut Sheet) {
    let _ = fs::remove_file(shelf.world.state().join("summaries"));
    let label = "`tasks`, no daemon and no cache";
    sheet.verb(label, &shelf.world, &["tasks"], |table| check_table(shelf, table));
    shelf.world.mcp().call("agent_list_tasks", json!({}));
}

fn mcp(shelf: &Shelf, sheet: &mut Sheet) {
    let (mut mcp, newest) = (shelf.world.mcp(), json!({"task_id": shelf.newest()}));
    sheet.sample("Start a daemon, to its first answer", || {
        shelf.stop_daemon();
        let (time, reply) = timed(|| mcp.call("agent_task_status", newest.clone()));
        assert_eq!(reply["status"], "done");
        time
    });
    for (label, offset) in
        [("`agent_list_tasks`", 0), ("`agent_list_tasks`, the last page", shelf.ids.len() - 5)]
    {
        sheet.time(
            label,
            || mcp.call("agent_list_tasks", json!({"offset": offset})),
            |reply| assert_eq!(reply["tasks"][0]["task_id"], shelf.ids[shelf.ids.len() - 1 - offset]),
        );
    }
    sheet.time(
        "`agent_task_status`",
        || mcp.call("agent_task_status", json!({"task_id": NAME})),
        |reply| assert_eq!(reply["result"], ANSWER),
    );
}

fn viewer(shelf: &Shelf, sheet: &mut Sheet) {
    let start = || Viewer::start(&shelf.world, &["--no-token"]);
    sheet.time("`ui`, until it listens", start, drop);
    let viewer = start();
    sheet.get("The viewer's page", &viewer, "/", |page| {
        assert_has(page, shelf.newest());
        assert_eq!(page.matches(r#""id":"task-"#).count(), shelf.ids.len());
    });
    sheet.get("`/api/tasks`", &viewer, "/api/tasks", |all| check_all(shelf, &all.parse().unwrap()));
    sheet.peak("The daemon's peak, having sent every record", &shelf.world.daemon());
    sheet.peak("The viewer's peak", &viewer.server.process);
}

fn one_more(shelf: &Shelf, sheet: &mut Sheet) {
    let run = || timed(|| shelf.world.supervise(["--new", "one more"]));
    let checked = |(time, turn): (_, Outcome)| (time, turn.succeeds().shows(ANSWER)).0;
    sheet.sample("One more task, to its answer", || checked(run()));
    sheet.sample("The same, starting a daemon", || {
        shelf.stop_daemon();
        checked(run())
    });
    assert_eq!(shelf.world.records().len(), shelf.ids.len());
}
