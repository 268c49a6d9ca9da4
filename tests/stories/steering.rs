//! A message to a busy task aborts nothing, and arrives once.

use serde_json::json;

use crate::support::*;

#[test]
fn a_message_joins_the_turn_of_an_agent_that_can_be_steered() {
    let world = World::new();
    let claude = world.install(
        "claude",
        Script::claude().says("busy").awaits("use tabs").awaits("be brief").answers("Did all three."),
    );
    let task = world.start(["tidy the code"]);
    task.wait_for_output("busy");

    world.supervise(["send", task.id(), "use tabs"]).succeeds().notes("steered");
    let reply = world.mcp().call("agent_run_followup", json!({"task_id": task.id(), "prompt": "be brief"}));

    assert_eq!(
        (text(&reply.fields["delivery"]), text(&reply.fields["result"])),
        ("steered", "Did all three.")
    );
    assert_eq!(reply.fields["prompts"], json!(["tidy the code", "use tabs", "be brief"]));
    assert_eq!((claude.launches().len(), claude.last_launch().messages().len()), (1, 3));
}

#[test]
fn a_message_is_queued_for_an_agent_that_cannot_be_steered() {
    let world = World::new();
    let gate = world.gate();
    let plain = world
        .install("plain", Script::new().sends(json!({"session_id": "s1", "text": "busy"})).waits_at(&gate));
    world.configure("agents.plain.command = ['plain', '--session={{session}}', '--message={{prompt}}']");
    let task = world.start(["plain", "first"]);
    task.wait_for_output("busy");

    let reply = world.mcp().call("agent_send_followup", json!({"task_id": task.id(), "prompt": "second"}));
    assert_eq!(reply.fields["delivery"], "queued");
    assert_has(reply.text, "queued");
    plain.rescript(Script::new().prints("got the second"));
    gate.open();

    task.wait().succeeds().prints("got the second\n");
    let arguments: Vec<_> = plain.launches().into_iter().map(|launch| launch.arguments).collect();
    assert_eq!(arguments, [vec!["--message=first"], vec!["--session=s1", "--message=second"]]);
}

#[test]
fn a_queued_message_does_not_run_after_a_cancel_and_the_result_says_so() {
    let world = World::new();
    let plain = world.install("plain", Script::new().prints("busy").hangs());
    world.configure("agents.plain.command = ['plain']");
    let task = world.start(["plain", "first"]);
    task.wait_for_output("busy");
    world.supervise(["send", "the second"]).succeeds().notes("queued");

    task.cancel().notes("never reached the agent");

    assert_eq!(plain.launches().len(), 1);
    assert_has(task.transcript(), "> the second");
}

#[test]
fn a_message_that_the_agent_takes_up_only_after_its_result_is_still_answered() {
    let world = World::new();
    let taken = json!({"type": "user", "isReplay": true, "message": {"role": "user", "content": "…"}});
    let first = Script::claude().sends(taken.clone()).says("busy").awaits("one more").answers("The first.");
    world.install("claude", first.asks_to_run("make").sends(taken).answers("The second."));
    let task = world.start(["do one thing"]);
    task.wait_for_output("busy");

    world.supervise(["send", task.id(), "one more"]).succeeds();

    task.wait().exits(4);
    world.supervise(["approve"]).succeeds();
    task.wait().succeeds().prints("The second.\n");
}

#[test]
fn a_wait_on_several_tasks_returns_when_any_ends_or_needs_an_answer() {
    let world = World::new();
    let (slow, asking) = (world.start(["mock", "sleep 600"]), world.start(["mock", "run true"]));
    let mut mcp = world.mcp();
    let both = json!({"task_ids": [slow.id(), asking.id()]});

    world.supervise(["wait", slow.id(), asking.id()]).exits(4).notes(asking.id());
    assert_eq!(mcp.call("agent_watch", both.clone()).fields["pending_permission"]["task_id"], asking.id());
    world.supervise(["deny", asking.id()]).succeeds();

    world.supervise(["wait", slow.id(), asking.id()]).exits(3).notes(asking.id());
    let ended = mcp.call("agent_watch", both);
    assert_eq!(ended.task_id(), asking.id());
    assert_eq!(ended.fields["tasks"][0], json!({"task_id": slow.id(), "status": "running"}));
}
