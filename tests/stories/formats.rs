//! What one version stored, every later one opens whole. `tests/fixtures/format-1/` was written by
//! version 0.1.0 in `/srv/example`, and must never be written again. `shown/` has what that version showed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(
            |path| {
                if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() }
            },
        )
        .collect()
}

fn moved(world: &World, text: &str) -> String {
    text.replace("/srv/example/project", &world.project().to_string_lossy())
}

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(FIXTURE).join(name)).unwrap()
}

fn inherited() -> World {
    let mut world = World::new();
    for (from, to) in [("state", world.state()), ("project", world.project())] {
        let from = Path::new(FIXTURE).join(from);
        for (path, mut bytes) in files(&from) {
            if path.extension().is_some_and(|extension| extension == "json") {
                bytes = moved(&world, str::from_utf8(&bytes).unwrap()).into();
            }
            let copy = to.join(path.strip_prefix(&from).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, bytes).unwrap();
        }
    }
    // Git keeps no times, and this one says when the interrupted turn ended.
    let transcript = fs::File::open(world.state().join("tasks/task-6-1b0c268a.log")).unwrap();
    transcript.set_modified(std::time::UNIX_EPOCH).unwrap();
    world.set_env("SUPERVISE_TOKEN", fixture("token").trim());
    world
}

#[test]
fn its_records_and_transcripts_are_whole_with_and_without_a_daemon() {
    let world = inherited();
    let shown: Value = moved(&world, &fixture("shown/tasks.json")).parse().unwrap();

    for _ in ["from the disk", "from a daemon"] {
        let records = world.records();
        assert_eq!(records.len(), 6);
        for (then, now) in shown["tasks"].as_array().unwrap().iter().zip(records) {
            then.as_object()
                .unwrap()
                .iter()
                .for_each(|(field, value)| assert_eq!(&now[field], value, "{field}"));
            let name = text(&then["name"]);
            assert_eq!(world.task(name).transcript(), fixture(&format!("shown/{name}.txt")));
        }
        world.mcp().call("agent_list_tasks", serde_json::json!({}));
    }
}

#[test]
fn its_turns_can_be_redone_undone_and_continued() {
    let world = inherited();
    let read = |name| fs::read_to_string(world.project().join(name)).ok();

    world.supervise(["redo", "edited"]).succeeds();
    assert_eq!(read("added.txt").unwrap(), "added\n");
    world.supervise(["undo", "edited"]).succeeds();
    world.supervise(["undo", "edited"]).succeeds();
    world.supervise(["undo", "cut", "cut.txt", "--force"]).succeeds();

    assert_eq!(["poem", "added.txt", "cut.txt"].map(read), [Some("one\ntwo\n".into()), None, None]);
    world.supervise(["-r", "cut", "-v", "say back"]).succeeds().notes("Picking up where we left off");
    world.supervise(["mock", "--new", "say new"]).succeeds().notes("task-7-");
}

#[test]
fn its_settings_grants_trust_pairing_spending_and_audit_trail_hold() {
    let world = inherited();
    let today = format!("spending/{}.jsonl", jiff::ZonedDateTime::now().date());
    fs::write(world.state().join(today), fixture("state/spending/2027-01-04.jsonl")).unwrap();
    world.install("claude", Script::claude().answers("Done."));

    world.supervise(["config"]).succeeds().shows("example-model");
    world.supervise(["permissions"]).succeeds().shows("make test");
    world.supervise(["trust", "--list"]).succeeds().shows(&world.project().to_string_lossy());
    world.command(["mock", "say hello"]).without_env("SUPERVISE_TOKEN").run().exits(1).notes("pair");
    world
        .command(["--new", "work on"])
        .env("SUPERVISE_DAILY_BUDGET_USD", "0.5")
        .run()
        .exits(1)
        .notes("$0.75 spent");

    let trail = fs::read_to_string(world.state().join("audit.jsonl")).unwrap();
    assert!(trail.starts_with(&fixture("state/audit.jsonl")));
}

#[test]
fn state_from_a_newer_version_is_refused_untouched() {
    let world = inherited();
    fs::write(world.state().join("format"), "2\n").unwrap();
    let before = files(&world.state());

    for line in [
        "mock hello there",
        "tasks",
        "undo",
        "mcp",
        "ui",
        "daemon run",
        "config set notify false",
        "pair --unpair",
    ] {
        world.supervise(line.split(' ')).exits(1).notes("newer supervise");
    }

    assert!(files(&world.state()) == before);
}
