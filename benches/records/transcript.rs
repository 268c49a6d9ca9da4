//! Reading one long transcript, in a full state directory.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
};

use serde_json::{Value, json};

use crate::{
    Sheet, Size,
    prose::Prose,
    shelf::Shelf,
    support::{Viewer, assert_has, text},
};

pub fn measure(size: Size, sheet: &mut Sheet) {
    sheet.note("**Lines in a transcript**", size.lines);
    let shelf = Shelf::fill(size);
    let (world, id) = (&shelf.world, &run_wordy_task(&shelf, size.lines));
    let (middle, last) = (size.lines / 2, &mark(size.lines - 1));
    sheet.verb("`logs`", world, &["logs"], |log| drop(log.shows(last)));
    let check_whole = |log: crate::support::Outcome| {
        let numbers = log.stdout.split('#').skip(1).map(|rest| rest.split_once(' ').unwrap().0.parse());
        assert!(numbers.eq((0..size.lines).map(Ok)));
    };
    sheet.verb("`logs -n -1`", world, &["logs", "-n", "-1"], check_whole);

    let mut mcp = world.mcp();
    sheet.time(
        "`agent_get_output`",
        || mcp.call("agent_get_output", json!({"task_id": id})),
        |reply| assert_has(&reply.text, &mark(size.lines - 390)),
    );
    sheet.time(
        "`agent_get_output`, from the middle",
        || mcp.call("agent_get_output", json!({"task_id": id, "since_line": middle})),
        |reply| assert_has(&reply.text, &mark(middle)),
    );
    sheet.peak("The daemon's peak", &world.daemon());

    let viewer = Viewer::start(world, &["--no-token"]);
    let page = format!("/api/log?id={id}&since={middle}");
    sheet.get("`/api/log`, from the middle", &viewer, &page, |page| assert_has(page, &mark(middle)));
    drop((mcp, viewer));
    shelf.stop_daemon();
    sheet.verb("`logs`, no daemon", world, &["logs"], |log| drop(log.shows(last)));
    sheet.verb("`logs -n -1`, no daemon", world, &["logs", "-n", "-1"], check_whole);
}

fn mark(line: usize) -> String {
    format!("#{line} ")
}

fn run_wordy_task(shelf: &Shelf, lines: usize) -> String {
    let (world, mut prose) = (&shelf.world, Prose::new());
    let path = world.path("stream");
    let mut stream = BufWriter::new(File::create(&path).unwrap());
    for line in 0..lines {
        let text = Value::from(mark(line) + &prose.line(10, 200));
        let content = format!(r#"[{{"type":"text","text":{text}}}]"#);
        writeln!(stream, r#"{{"type":"assistant","message":{{"content":{content}}}}}"#).unwrap();
    }
    writeln!(stream, r#"{{"type":"result","subtype":"success","is_error":false,"result":"Said."}}"#).unwrap();
    drop(stream);
    fs::remove_file(&shelf.claude.program).unwrap();
    world.install_script("claude", &format!("read -r prompt; exec /bin/cat {}", path.display()));
    let id = world.start(["say a lot"]).id().to_owned();
    assert_eq!(text(&world.supervise(["wait", &id, "--json"]).succeeds().json()["result"]), "Said.");
    fs::remove_file(path).unwrap();
    rustix::fs::syncfs(File::open(world.state()).unwrap()).unwrap();
    id
}
