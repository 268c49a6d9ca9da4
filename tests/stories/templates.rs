//! Any command-line program as an agent.

use serde_json::json;

use crate::support::*;

/// A world whose default agent is `tool`, with these arguments.
fn world_with_tool(arguments: &[&str], script: Script) -> (World, FakeAgent) {
    let world = World::new();
    let command = json!([&["tool"], arguments].concat());
    world.configure(&format!("default_agent = \"tool\"\n[agents.tool]\ncommand = {command}"));
    let tool = world.install("tool", script);
    (world, tool)
}

#[test]
fn a_template_is_filled_in_and_plain_output_is_the_answer() {
    let template = ["--in={{cwd}}", "--model={{model}}", "--message={{prompt}}"];
    let (world, tool) =
        world_with_tool(&template, Script::new().prints("one").complains("noise").prints("two"));
    let place = format!("--in={}", world.project().display());

    world.supervise(["tool", "keep {{cwd}}; $(as is)"]).succeeds().prints("one\ntwo\n").notes("cost unknown");
    assert_eq!(tool.last_launch().arguments, [&place, "--message=keep {{cwd}}; $(as is)"]);

    world.supervise(["-m", "big", "fix it"]).succeeds().omits("continuing");
    assert_eq!(tool.last_launch().arguments, [&place, "--model=big", "--message=fix it"]);
    world.supervise(["agents"]).shows("unrestricted");
}

#[test]
fn variables_define_an_agent_too() {
    let mut world = World::new();
    let aider = world.install("aider", Script::new().prints("Done."));
    world.set_env("SUPERVISE_CUSTOM_BIN", "aider");
    world.set_env("SUPERVISE_CUSTOM_ARGS", "--yes; --message\n{{prompt}}");

    world.supervise(["custom", "fix it"]).succeeds().prints("Done.\n");
    world.command(["pal", "fix it"]).env("SUPERVISE_CUSTOM_NAME", "pal").run().succeeds().notes("✓ pal");

    assert_eq!(aider.last_launch().arguments, ["--yes", "--message", "fix it"]);
}

/// The agent reads its stdin to the end before it answers, under an MCP server.
#[test]
fn an_agent_finds_its_stdin_closed_and_never_sees_mcp_traffic() {
    for (template, stdin) in [(&["{{prompt}}"][..], ""), (&[], "fix it")] {
        let (world, tool) = world_with_tool(template, Script::new().reads_stdin_to_its_end().prints("Done."));
        let mut mcp = world.mcp();

        let call = mcp.begin("agent_run_task", json!({"prompt": "fix it"}));
        mcp.tools();

        assert_eq!(mcp.reply(call)["result"], "Done.");
        assert_eq!(tool.last_launch().stdin, stdin);
    }
}

/// One prompt is too long for an argument, and another looks like an option.
#[test]
fn a_prompt_that_an_argument_cannot_carry_is_refused_and_stdin_carries_any() {
    let long = "word ".repeat(60_000);
    let (world, tool) = world_with_tool(&["{{prompt}}"], Script::new());
    world.command(["-"]).input(long.clone()).run().exits(2).notes("stdin");
    world.command(["-"]).input("--yes").run().exits(2).notes("read as an option");
    assert_eq!(tool.launches(), []);

    let (world, tool) = world_with_tool(&[], Script::new().reads_stdin_to_its_end());
    world.command(["-"]).input(long.clone()).run().succeeds();
    assert!(tool.last_launch().stdin == long);

    tool.rescript(Script::new().prints("I read none of it."));
    world.command(["-"]).input(long).run().succeeds();
}

#[test]
fn a_session_id_in_any_known_spelling_enables_follow_ups() {
    let (world, tool) = world_with_tool(&["--resume={{session}}", "{{prompt}}"], Script::new());

    for key in ["session_id", "sessionId", "chatId", "chat_id", "thread_id", "threadId"] {
        tool.rescript(Script::new().sends(json!({key: format!("from-{key}")})).prints("Done."));
        world.supervise(["--new", "first step"]).succeeds().prints("Done.\n");
        assert_eq!(tool.last_launch().arguments, ["first step"]);

        world.supervise(["second step"]).succeeds();
        assert_eq!(tool.last_launch().arguments[0], format!("--resume=from-{key}"));
    }
}

#[test]
fn a_final_event_in_any_known_spelling_is_the_answer_and_other_json_is_text() {
    let (world, tool) = world_with_tool(&["{{prompt}}"], Script::new());

    for (kind, key) in [("result", "result"), ("final", "text"), ("done", "result"), ("complete", "text")] {
        tool.rescript(Script::new().prints("{ chatter").sends(json!({"type": kind, key: "Done."})));
        world.supervise(["fix it"]).succeeds().prints("Done.\n");
    }
    tool.rescript(Script::new().emits(r#"{"name": "Ada"}"#, 1));
    world.supervise(["answer in JSON"]).succeeds().prints("{\"name\": \"Ada\"}\n");
}

#[test]
fn the_exit_status_decides_and_a_long_output_says_that_it_was_cut() {
    let (world, tool) =
        world_with_tool(&["{{prompt}}"], Script::new().prints("half").complains("no disk").exits(3));
    world.supervise(["fix it"]).exits(1).notes("status 3: no disk");

    tool.rescript(Script::new().prints("start").emits("middle\n", 500).prints("end"));

    world
        .supervise(["fix it"])
        .succeeds()
        .shows("end\n")
        .omits("start")
        .notes("the transcript has all of it");
    assert_has(world.latest().transcript(), "start\n");
}

#[test]
fn what_a_template_cannot_honour_is_refused_and_never_dropped() {
    let (world, tool) = world_with_tool(&["{{prompt}}"], Script::new().prints("Done."));
    world.supervise(["first step"]).succeeds();

    world.supervise(["-r", "latest", "go on"]).exits(1).notes("keeps no session");
    world.supervise(["-m", "big", "fix it"]).exits(2).notes("{{model}}");
    world.command(["fix it"]).env("SUPERVISE_DISALLOWED_TOOLS", "Bash").run().exits(1).notes("denied tools");
    world.command(["fix it"]).env("SUPERVISE_PERMISSION_MODE", "plan").run().exits(1).notes("read access");

    assert_eq!(tool.launches().len(), 1);
}

#[test]
fn a_mistyped_placeholder_is_never_sent_as_the_prompt() {
    for slip in ["{{promt}}", "{{ prompt }}", "{{PROMPT}}"] {
        let (world, tool) = world_with_tool(&["--message", slip], Script::new().prints("Done."));

        world.supervise(["fix it"]).exits(2).notes(slip).notes("{{prompt}}");

        assert_eq!(tool.launches(), []);
    }
    let (world, _) = world_with_tool(&["--format={{.Model}}", "{{prompt}}"], Script::new().prints("Done."));
    world.supervise(["fix it"]).succeeds();
}

#[test]
fn a_model_is_not_told_to_follow_up_a_task_that_takes_none() {
    for status in [0, 1] {
        let (world, _) = world_with_tool(&["{{prompt}}"], Script::new().prints("Done.").exits(status));

        let reply = world.mcp().call("agent_run_task", json!({"prompt": "fix it"}));

        assert_has(text(&reply["next"]), "a new task");
        assert_lacks(text(&reply["next"]), "agent_run_followup");
    }
}
