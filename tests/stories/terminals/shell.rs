//! `supervise term`, and a person who takes over.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::SHELL;
use crate::support::*;

const WORD: &str = "made-up-word";

fn is_stored(directory: &Path, word: &str) -> bool {
    fs::read_dir(directory).unwrap().flatten().any(|entry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => is_stored(&entry.path(), word),
        kind => kind.is_file() && String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).contains(word),
    })
}

#[test]
fn a_script_drives_a_terminal_from_start_to_end() {
    let world = World::new();
    world.supervise(["term", "ls"]).succeeds().shows("No terminals");
    world
        .supervise(["term", "spawn", "--env", "PATH=/usr/bin:/bin", "--timeout", "20", SHELL])
        .succeeds()
        .prints("s1\n")
        .notes("ready>");

    world
        .supervise(["term", "send", "s1", "seq 100; echo é$((6 * 7))", "--wait-for", "é42"])
        .succeeds()
        .shows("é42");
    world.supervise(["term", "wait", "s1", "never", "--timeout", "0"]).exits(1).notes("timed out");
    world.supervise(["term", "screen", "s1", "--from-line", "0"]).succeeds().shows("\n1\n2\n");
    world.supervise(["term", "screen", "s1", "--search", "^7$"]).succeeds().shows(">>> L7: 7");
    world.supervise(["term", "screen", "s1", "--png", "screen.png"]).succeeds();
    assert!(fs::read(world.project().join("screen.png")).unwrap().starts_with(b"\x89PNG"));
    world.supervise(["term", "send", "s1", "-k", "e", "x", "i", "t", "enter"]).succeeds();
    world.supervise(["term", "wait", "s1"]).succeeds().notes("exited with status 0");

    let cast = world.supervise(["term", "export", "s1"]).succeeds().stdout;
    let cast: Vec<Value> = cast.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (&cast[0]["version"], &cast[0]["width"], &cast[0]["height"]),
        (&json!(2), &json!(120), &json!(30))
    );
    assert!(cast[1..].iter().map(|event| event[0].as_f64().unwrap()).is_sorted());
    assert_has(cast[1..].iter().map(|event| text(&event[2])).collect::<String>(), "100\r\né42");
    world.supervise(["term", "close", "s9", "s1"]).exits(1).notes("s9").shows("s1: exited");
    world.supervise(["term", "screen", "s1"]).exits(1).notes("none is open");
}

/// A model meets a password prompt, and a person attaches to type the word.
#[test]
fn a_password_that_a_person_types_is_in_no_reply_file_or_recording() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut login = Session::spawn(
        &mut mcp,
        "stty -echo; printf 'Password: '; read word; stty echo; echo length ${#word}; read x",
    );
    assert_has(text(&login.last["hint"]), "supervise term attach s1");
    world.supervise(["term", "ls"]).shows("awaiting input (a password)");
    world.supervise(["term", "screen", "s1"]).notes("awaiting input (a password)");
    assert_has(text(&login.waits_for("Password:").last["hint"]), "supervise term attach s1");

    let mut person = world.command(["term", "attach", "s1"]).in_terminal();
    person.wait_for("Password:");
    person.types(&format!("{WORD}\r"));
    person.wait_for("length 12");
    person.types("\x1d");

    assert_lacks(person.exits(0), WORD);
    login.call("get_screen", json!({"fromLine": 0})).shows("length 12").has("alive", true);
    assert_lacks(login.last.to_string(), WORD);
    world.supervise(["term", "export", "s1"]).succeeds().shows("length 12").omits(WORD);
    assert!(is_stored(&world.state(), "length 12") && !is_stored(&world.state(), WORD));
}

#[test]
fn a_secret_is_stored_nowhere_and_a_watcher_can_be_kept_from_typing() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut program = Session::spawn(
        &mut mcp,
        r"stty -icanon -echo; printf '\033]52;c;x\007waiting '; read word; echo length ${#word}",
    );
    let mut watcher = world.command(["term", "attach", "s1", "--read-only"]).in_terminal();
    watcher.wait_for("waiting");
    watcher.types("ignored\x03");
    assert_lacks(watcher.exits(0), "]52;");

    program.call("send_input", json!({"text": WORD, "secret": true})).waits_for("length 12");

    assert!(!is_stored(&world.state(), WORD));
    world.supervise(["term", "attach", "s1"]).exits(2).notes("needs a terminal");
}

#[test]
fn a_secret_is_not_echoed_by_a_terminal_whose_program_left_the_echo_on() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut program = Session::spawn(&mut mcp, "read word; echo length ${#word}; read name; exec sleep 600");
    program.is_refused("send_input", json!({"text": "two\nlines", "secret": true}), "a line at a time");

    program.call("send_input", json!({"text": WORD, "secret": true})).waits_for("length 12");

    program.sends("read").sends("not read").sends("unread");
    eventually("the echo is back", || {
        program.call("get_screen", json!({"waitMs": 0})).screen().contains("unread")
    });
    program.is_refused("send_input", json!({"text": WORD, "secret": true}), "would echo");
    assert!(!is_stored(&world.state(), WORD));
}

#[test]
fn a_close_detaches_a_watcher_without_an_error() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut program = Session::spawn(&mut mcp, "echo busy; read x");
    let watcher = world.command(["term", "attach", "s1"]).in_terminal();
    watcher.wait_for("busy");

    program.call("close", json!({}));

    assert_has(watcher.exits(0), "s1: closed");
}
