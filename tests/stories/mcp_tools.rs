//! Delegating through the `agent_*` tools.

use serde_json::{Value, json};

use crate::support::*;

/// Some clients show a model only the text, and others only the structured part.
#[track_caller]
fn assert_either_view_has(reply: &Reply, wanted: &str) {
    for view in [&reply.text, &reply.fields.to_string()] {
        assert_has(view, wanted);
        assert!(view.chars().count() < 30_000, "a view has {} characters", view.chars().count());
    }
    assert_has(&reply.text, text(&reply["next"]));
}

/// Each reply is read as text only, and then as structured content only.
#[test]
fn either_view_of_every_reply_has_the_answer_and_the_next_step() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().runs("make", "built").answers("The answer."));
    let mut mcp = world.mcp();
    assert_either_view_has(&mcp.call("agent_list_agents", json!({})), "claude");

    let run = mcp.call("agent_run_task", json!({"prompt": "build it"}));
    let id = run.task_id();
    let (task, follow_up) = (json!({"task_id": id}), json!({"task_id": id, "prompt": "again"}));
    assert_either_view_has(&run, "The answer.");
    assert_either_view_has(&mcp.call("agent_run_followup", follow_up.clone()), "The answer.");
    assert_either_view_has(&mcp.call("agent_send_followup", follow_up), "agent_watch");
    assert_either_view_has(&mcp.call("agent_watch", task.clone()), "The answer.");
    assert_either_view_has(&mcp.call("agent_task_status", task.clone()), "The answer.");
    assert_either_view_has(&mcp.call("agent_get_output", task), "⚙ using Bash: make");
    assert_either_view_has(&mcp.call("agent_list_tasks", json!({})), &id);
    assert_eq!(claude.launches().len(), 3);

    let started = mcp.call("agent_start_task", json!({"agent": "mock", "prompt": "sleep 600"}));
    assert_either_view_has(&started, "agent_watch");
    assert_either_view_has(&mcp.call("agent_cancel_task", json!({"task_id": started.task_id()})), "canceled");
}

#[test]
fn the_text_of_a_result_has_the_tokens_the_model_and_the_total_of_all_turns() {
    let world = World::new();
    let spends = |session_cost: f64| {
        let usage = json!({"input_tokens": 2, "output_tokens": 9, "cache_read_input_tokens": 24_600});
        Script::claude().ends_with(
            json!({"result": "Done.", "total_cost_usd": session_cost, "num_turns": 3, "usage": usage}),
        )
    };
    let claude = world.install("claude", spends(0.25));
    let mut mcp = world.mcp();

    let first = mcp.call("agent_run_task", json!({"prompt": "work"}));
    claude.rescript(spends(0.75));
    let second = mcp.call("agent_run_followup", json!({"task_id": "latest", "prompt": "more"}));

    for figure in ["$0.25", "2 tokens in", "9 tokens out", "24600 read", "3 agent turn(s)", "fake-model"] {
        assert_has(&first.text, figure);
    }
    assert_has(&second.text, "This turn: $0.50");
    assert_has(&second.text, "All 2 turns: $0.75");
}

#[test]
fn a_call_names_the_directory_model_and_effort() {
    let world = World::new();
    let claude = world.install("claude", Script::claude().answers("Done."));
    let work = world.directory("home/work");

    let call = json!({"prompt": "fix it", "cwd": "~/work", "model": "opus", "effort": "high"});
    let reply = world.mcp().call("agent_run_task", call);

    let launch = claude.last_launch();
    assert_eq!((launch.option("--model"), launch.option("--effort")), (Some("opus"), Some("high")));
    assert_eq!((&launch.cwd, &reply["cwd"]), (&work, &json!(work)));
}

#[test]
fn a_task_that_ran_and_failed_is_a_result_and_no_refusal() {
    let world = World::new();

    let reply = world.mcp().call("agent_run_task", json!({"agent": "mock", "prompt": "fail"}));

    assert_eq!((&reply["status"], &reply["is_error"]), (&json!("failed"), &json!(true)));
    assert_either_view_has(&reply, "failed as it was told");
}

/// The task takes longer than the client will wait for any one call.
#[test]
fn each_call_returns_within_the_window_with_a_handle_and_only_new_output() {
    let world = World::new();
    let (middle, end) = (world.gate(), world.gate());
    let script = Script::claude().says("step one").waits_at(&middle).says("step two").waits_at(&end);
    world.install("claude", script.answers("Done."));
    let mut mcp = world.command(["mcp"]).env("SUPERVISE_WATCH_WINDOW_SECONDS", "1").mcp();

    let first = mcp.call("agent_run_task", json!({"prompt": "take your time"}));
    assert_eq!((&first["status"], &first["running"]), (&json!("running"), &json!(true)));
    assert_either_view_has(&first, "agent_watch");
    let watch_after = |reply: &Reply| json!({"task_id": first.task_id(), "since_line": reply["next_since_line"], "timeout_seconds": 600});

    middle.open();
    world.latest().wait_for_output("step two");
    let second = mcp.call("agent_watch", watch_after(&first));
    assert_eq!(second["running"], true);
    assert_either_view_has(&second, "step two");
    assert_eq!(format!("{}{}", first.text, second.text).matches("step one").count(), 1);

    end.open();
    world.latest().wait().succeeds();
    let third = mcp.call("agent_watch", watch_after(&second));
    assert_eq!((&third["running"], &third["text"]), (&json!(false), &json!("Done.")));
}

#[test]
fn a_director_watches_each_change_cancels_and_redirects() {
    let world = World::new();
    let gate = world.gate();
    let script = Script::claude().says("on track").waits_at(&gate).says("drifting").works_until_interrupted();
    let claude = world.install("claude", script);
    let mut mcp = world.mcp();
    let started = mcp.call("agent_start_task", json!({"prompt": "work"}));
    let id = started.task_id();
    let change_after =
        |reply: &Reply| json!({"task_id": id, "until": "change", "since_line": reply["next_since_line"]});

    let first = mcp.call("agent_watch", change_after(&started));
    let parked = mcp.begin("agent_watch", change_after(&first));
    assert_eq!(mcp.call("agent_task_status", json!({"task_id": id}))["status"], "running");
    gate.open();
    assert_eq!([&first["text"], &mcp.reply(parked)["text"]], ["on track", "drifting"]);

    assert_eq!(mcp.call("agent_cancel_task", json!({"task_id": id}))["status"], "canceled");
    assert_eq!(world.survivors(), []);
    claude.rescript(Script::claude().answers("Corrected."));
    assert_eq!(
        mcp.call("agent_run_followup", json!({"task_id": id, "prompt": "no"}))["result"],
        "Corrected."
    );
    assert_eq!(claude.last_launch().option("--resume"), Some(SESSION));
    assert_eq!(mcp.call("agent_cancel_task", json!({"task_id": id}))["status"], "done");
}

#[test]
fn output_is_read_by_line_in_either_form() {
    let world = World::new();
    let script = Script::claude().says("one").says("two").answers("Done.").complains("a warning");
    world.install("claude", script);
    let mut mcp = world.mcp();
    let id = mcp.call("agent_run_task", json!({"prompt": "count"})).task_id();
    let mut read = |mut call: Value| {
        call["task_id"] = id.as_str().into();
        mcp.call("agent_get_output", call)
    };

    assert_has(text(&read(json!({}))["text"]), "⚠ a warning");
    assert_eq!(read(json!({"max_lines": 1}))["text"], "> count");
    assert_eq!(read(json!({"since_line": 1000}))["text"], "");
    let raw = read(json!({"raw": true}));
    assert_eq!(text(&raw["text"]).lines().filter(|line| line.parse::<Value>().is_ok()).count(), 4);
    assert_lacks(raw.text, "a warning");
}

#[test]
fn a_long_result_comes_in_pieces_that_add_up() {
    let world = World::new();
    let answer = "a \"quoted\" line, é 🙂\n".repeat(4000);
    world.install("claude", Script::claude().answers(&answer));
    let mut mcp = world.mcp();

    let mut reply = mcp.call("agent_run_task", json!({"prompt": "print a lot"}));
    assert_either_view_has(&mcp.call("agent_watch", json!({"task_id": "latest"})), "from_char");
    let mut whole = text(&reply["result"]).to_owned();
    while let Some(from_char) = reply["next_from_char"].as_u64() {
        assert_either_view_has(&reply, &format!("from_char={from_char}"));
        reply = mcp.call("agent_task_status", json!({"task_id": "latest", "from_char": from_char}));
        whole += text(&reply["result"]);
    }

    assert!(whole == answer);
}

#[test]
fn a_long_transcript_comes_in_pages_that_add_up() {
    let world = World::new();
    let script = Script::claude().emits("a \"short\" line\n", 4000).emits("long ", 10_000).prints("");
    world.install("claude", script.answers("Done."));
    let mut mcp = world.mcp();
    let id = mcp.call("agent_run_task", json!({"prompt": "print a lot"})).task_id();

    let (mut whole, mut call) = (String::new(), json!({"task_id": id, "since_line": 0}));
    loop {
        let page = mcp.call("agent_get_output", call);
        assert_either_view_has(&page, &id);
        whole += text(&page["text"]);
        call = match page["next_from_char"].as_u64() {
            Some(from_char) => {
                json!({"task_id": id, "since_line": page["from_line"], "from_char": from_char})
            }
            None if page["to_line"] == page["total_lines"] => break,
            None => json!({"task_id": id, "since_line": page["to_line"]}),
        };
    }

    assert!(whole.replace('\n', "") == world.latest().transcript().replace('\n', ""));
}

#[test]
fn a_long_list_of_tasks_comes_in_pages_that_add_up() {
    let world = World::new();
    let mut mcp = world.mcp();
    let call = json!({"agent": "mock", "prompt": "\"wordy\" ".repeat(500)});
    let calls: Vec<_> = (0..40).map(|_| mcp.begin("agent_run_task", call.clone())).collect();
    calls.into_iter().for_each(|call| assert_eq!(mcp.reply(call)["status"], "done"));

    let mut listed = Vec::new();
    while listed.len() < 40 {
        let page = mcp.call("agent_list_tasks", json!({"offset": listed.len()}));
        assert_either_view_has(&page, text(&page["tasks"][0]["task_id"]));
        listed.extend(page["tasks"].as_array().unwrap().iter().map(|task| task["task_id"].clone()));
    }

    assert_eq!(listed, world.records().iter().map(|record| record["task_id"].clone()).collect::<Vec<_>>());
}
