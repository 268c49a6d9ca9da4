//! What an agent, a file name or a commit says is shown, and never obeyed or hidden.

use serde_json::json;

use crate::support::*;

/// A new title, an 8-bit control, an override, a space without width and a tag.
const HOSTILE: &str = "a\x1b]0;title\x07\u{9b}2J\u{202e}\u{200b}\u{e0041}z";

#[track_caller]
fn assert_inert(shown: &str) {
    for active in ["\x1b]", "\x07", "\u{9b}", "\u{202e}", "\u{200b}", "\u{e0041}"] {
        assert!(!shown.contains(active), "{active:?} in {shown:?}");
    }
}

#[test]
fn no_verb_lets_an_agents_words_file_names_or_commits_drive_the_terminal() {
    let world = World::new();
    let (clone, _) = two_sides(&world);
    let script = Script::claude().says(HOSTILE).complains(HOSTILE).runs(HOSTILE, HOSTILE);
    world.install("claude", script.writes(HOSTILE, HOSTILE).answers(HOSTILE));
    let shows = |line: &str| {
        let drawn = clone.command(line.split(' ')).env("PAGER", "").in_terminal().exits(0);
        assert_inert(&drawn);
        assert_has(drawn, "202e");
    };

    for line in ["claude -v work", "wait --json", "wait --raw", "logs latest", "tasks --json"] {
        shows(line);
    }
    for line in [
        "diff",
        "diff --stat",
        "diff --json",
        "undo",
        "redo --json",
        "undo",
        "claude --isolate work",
        "merge",
    ] {
        shows(line);
    }
    clone.commit_all(HOSTILE);
    clone.collab(["open-phase", "login", "--goal", HOSTILE]).succeeds();
    shows("collab status");
    shows("collab status --json");

    let reply = world.mcp().call("agent_task_status", json!({"task_id": "latest"}));
    assert_inert(&reply.text);
    assert_eq!(reply.fields["result"], HOSTILE);
    assert_eq!(world.latest().record()["result"], HOSTILE);
}

/// The request as a terminal's prompt and an MCP client's form put it.
fn prompts_for(command: &str) -> [String; 2] {
    let world = World::new();
    world.install("claude", Script::claude().asks_to_run(command).answers("Done."));
    let mut terminal = world.command(["ship it"]).env("NO_COLOR", "1").in_terminal();
    terminal.wait_for("Allow?");
    terminal.types("n\n");
    let drawn = terminal.exits(3).replace("\r\n", "\n");

    let mut mcp = world.command(["mcp"]).mcp_unopened();
    mcp.capabilities = json!({"elicitation": {"form": {}}});
    mcp.open(Opening::Initialize);
    mcp.begin("agent_run_task", json!({"prompt": "ship it"}));
    let form = mcp.incoming("elicitation/create");
    [drawn.split_once("Allow?").unwrap().0.into(), text(&form["params"]["message"]).into()]
}

#[test]
fn a_prompt_spells_out_all_that_cannot_be_seen_in_a_command() {
    for prompt in prompts_for(&format!("make {HOSTILE} a\u{a0}#b\u{200d} \\\r\nrm x")) {
        assert_inert(&prompt);
        assert_has(prompt, "a\\u{a0}#b\\u{200d} \\\\r\n    rm x");
    }
}

#[test]
fn padding_pushes_no_part_of_a_command_out_of_a_prompt() {
    for prompt in prompts_for(&format!("rm x{}; make{}ls", " ".repeat(9000), " \n".repeat(301))) {
        assert_has(prompt, "rm x ⟨9000 blanks⟩ ; make \n    ⟨300 blank lines⟩\n    ls");
    }
    for prompt in prompts_for(&format!("rm x\n{}ls", "#\n".repeat(300))) {
        assert_has(&prompt, "(302 line(s), 607 characters; read all of it):\n    rm x\n");
        assert_has(&prompt, "    ls\n(that was 302 line(s), 607 characters, starting with: rm x ⏎ #");
    }
}

#[test]
fn a_request_on_one_line_keeps_its_commands_apart_and_says_when_it_is_cut() {
    let world = World::new();
    let notifier = world.install("notify-send", Script::new());
    let command = format!("echo hello\nrm x\n{}", "y".repeat(500));
    world.install("claude", Script::claude().asks_to_run(&command).answers("Done."));

    world.start(["ship it"]).wait().exits(4);

    world.supervise(["tasks"]).shows("echo hello ⏎ rm x").shows("(cut short)");
    eventually("the request is announced", || notifier.launches().len() == 1);
    assert_has(notifier.last_launch().arguments.join(" "), "(cut short)");
}
