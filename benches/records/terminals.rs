//! Listing many terminals, and reading a long history.

use std::fs;

use serde_json::json;

use crate::{
    Sheet, Size,
    prose::Prose,
    support::{World, assert_has, text},
};

const RARE: &str = "error: the linker ran out of memory";
/// It is in one line of ten.
const COMMON: &str = "warning:";

pub fn measure(size: Size, sheet: &mut Sheet) {
    let world = World::new();
    // The default would keep less than half of the longest history.
    world.configure("max_history_bytes = 268435456");
    sheet.note("**Lines in a terminal**", size.lines);
    history(&world, size.lines, sheet);
    sheet.note("**Terminals**", size.terminals);
    let mut mcp = world.mcp();
    for _ in 1..size.terminals {
        mcp.call("spawn", json!({"command": "PS1='ready> ' exec /bin/sh -i", "waitFor": "ready>"}));
    }
    sheet.verb("`term ls`", &world, &["term", "ls"], |table| {
        assert_eq!(table.stdout.matches("waiting").count(), size.terminals, "{table:?}");
    });
    sheet.time(
        "`list_sessions`",
        || mcp.call("list_sessions", json!({})),
        |reply| assert!(!reply["sessions"].as_array().unwrap().is_empty()),
    );
    sheet.verb("`daemon status`", &world, &["daemon", "status"], |status| {
        assert_eq!(status.stdout.matches("/bin/sh -i").count(), size.terminals - 1);
    });
    sheet.peak("The daemon's peak, with them all", &world.daemon());
}

fn history(world: &World, lines: usize, sheet: &mut Sheet) {
    let (mut prose, middle) = (Prose::new(), lines / 2);
    let line = |number| match number {
        _ if number == middle + 1 => format!("#{number} {RARE}\n"),
        _ if number % 10 == 0 => format!("#{number} {COMMON} {}\n", prose.line(10, 200)),
        _ => format!("#{number} {}\n", prose.line(10, 200)),
    };
    fs::write(world.project().join("build.log"), (0..lines).map(line).collect::<String>()).unwrap();
    let spawned = world.supervise(["term", "spawn", "/bin/cat build.log; echo FINISHED; read -r line"]);
    let id = spawned.stdout.trim();
    world.supervise(["term", "wait", id, "^FINISHED"]).succeeds();
    rustix::fs::syncfs(fs::File::open(world.state()).unwrap()).unwrap();

    let found = &format!(": #{} {RARE}", middle + 1);
    for (label, pattern) in [("for a word", "linker"), ("for a pattern", r"^#\d+ \w+: .* (memory|disk)$")] {
        let words = ["term", "screen", id, "--search", pattern];
        sheet.verb(&format!("`term screen --search`, {label}"), world, &words, |hits| {
            assert_eq!(hits.shows(found).stdout.matches(">>> ").count(), 1);
        });
    }
    let words = ["term", "screen", id, "--search", COMMON];
    sheet.verb("`term screen --search`, a hit in ten lines", world, &words, |hits| {
        assert_eq!(hits.stdout.matches(">>> ").count(), lines / 10);
    });
    sheet.verb("`term screen --from-line 0`", world, &["term", "screen", id, "--from-line", "0"], |all| {
        assert_eq!(all.stdout.matches('#').count(), lines);
    });

    let mut mcp = world.mcp();
    let mut get = |label, mut arguments: serde_json::Value, field, wanted: &str| {
        arguments["sessionId"] = id.into();
        let call = || mcp.call("get_screen", arguments.clone());
        sheet.time(label, call, |reply| assert_has(text(&reply[field]), wanted));
    };
    get("`get_screen`, search for a word", json!({"search": "linker"}), "searchResults", found);
    get("`get_screen`, the first of many hits", json!({"search": COMMON}), "searchResults", ">>> L0: #0 ");
    get("`get_screen`, a page from the middle", json!({"fromLine": middle}), "screen", COMMON);
    sheet.peak("The daemon's peak", &world.daemon());
}
