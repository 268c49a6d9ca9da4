//! What the program really receives.

use std::fs;

use serde_json::json;

use crate::support::*;

/// A program that sets modes with `preamble`, and keeps all that it is sent in the file `received`.
fn recorder<'a>(mcp: &'a mut Mcp, preamble: &str) -> Session<'a> {
    Session::spawn(mcp, &format!("stty raw -echo; printf '{preamble}'; exec cat > received"))
}

fn received(world: &World) -> String {
    fs::read_to_string(world.project().join("received")).unwrap()
}

/// The program asks where its cursor is, and then turns on application cursor keys.
#[test]
fn queries_are_answered_and_keys_follow_the_programs_modes() {
    let world = World::new();
    let mut mcp = world.mcp();

    recorder(&mut mcp, r"\033[5;9H\033[6n\033[?1h\033[?1000h\033[?1006h").presses(&[
        "down",
        "C-x",
        "q",
        "shift+tab",
        "click:2,3",
    ]);

    assert_eq!(received(&world), "\x1b[5;9R\x1bOB\x18q\x1b[Z\x1b[<0;4;3M\x1b[<0;4;3m");
}

/// 17 KB of lines, with Enter.
#[test]
fn several_lines_arrive_as_one_paste_only_if_the_program_asked_for_that() {
    let world = World::new();
    let (mut mcp, lines) = (world.mcp(), "    an indented line\n".repeat(810));

    recorder(&mut mcp, r"\033[?2004h").enters(&lines);
    assert!(received(&world) == format!("\x1b[200~{lines}\x1b[201~\r"));

    recorder(&mut mcp, "").enters(&lines);
    assert!(received(&world) == format!("{lines}\r"));
}

#[test]
fn enter_is_a_keystroke_of_its_own() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut program =
        Session::spawn(&mut mcp, "stty raw -echo; dd bs=100 count=1 of=received; exec cat > then");

    program.enters("hello");

    assert_eq!(received(&world), "hello");
    assert_eq!(fs::read_to_string(world.project().join("then")).unwrap(), "\r");
}

#[test]
fn large_input_arrives_whole_or_is_refused_whole() {
    let world = World::new();
    let (mut mcp, large) = (world.mcp(), "x".repeat(2_000_000));
    recorder(&mut mcp, "").enters(&large);
    assert_eq!(received(&world).len(), large.len() + 1);

    let mut line_reader = Session::spawn(&mut mcp, "exec cat > received");
    line_reader.is_refused("send_input", json!({"text": "x".repeat(5000)}), "4095");
    line_reader.is_refused("send_keys", json!({"keys": ["a", "hyper+z"]}), "hyper+z");

    line_reader.enters("short");
    assert_eq!(received(&world), "short\n");
}

#[test]
fn an_interrupt_reaches_a_program_that_floods_or_never_reads() {
    let world = World::new();
    let mut mcp = world.mcp();
    let endless_escape = r"printf '\033]0;'; exec tr '\0' x < /dev/zero";
    for flood in ["exec yes", "exec tr -d '\\003' < /dev/urandom", endless_escape, "exec sleep 600"] {
        let command = format!("PATH=/usr/bin:/bin; stty -icanon -echo; echo armed; {flood}");
        let mut program = Session::spawn_with(&mut mcp, json!({"command": command, "waitFor": "armed"}));
        program.sends(&"x".repeat(5_000_000));
        program.is_refused("send_input", json!({"text": "x".repeat(5_000_000)}), "has not read");

        program.call("send_keys", json!({"keys": ["ctrl+c"], "waitMs": 0})).waits_for_exit().has("signal", 2);
    }
}

#[test]
fn an_interrupt_overtakes_answers_that_the_program_never_reads() {
    let world = World::new();
    let mut mcp = world.mcp();
    let command = r#"PATH=/usr/bin:/bin; stty -icanon -echo; ask=$(printf '\033[6n')
        yes "$ask" | head -n 100000; echo armed; exec yes "$ask""#;
    let mut program = Session::spawn_with(&mut mcp, json!({"command": command, "waitFor": "armed"}));

    program.call("send_keys", json!({"keys": ["ctrl+c"], "waitMs": 0})).waits_for_exit().has("signal", 2);
}
