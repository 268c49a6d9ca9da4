//! A client that can ask its user is sent the request as a form. Only a filled-in choice counts.

use serde_json::{Value, json};

use crate::support::*;

fn client_with_forms(world: &World, opening: Opening) -> (FakeAgent, Mcp) {
    let claude = world.install("claude", Script::claude().asks_to_run("make deploy").answers("Finished."));
    let mut mcp = world.command(["mcp"]).mcp_unopened();
    mcp.capabilities = json!({"elicitation": {"form": {}}});
    mcp.open(opening);
    (claude, mcp)
}

fn answers_of_no_person() -> [Value; 5] {
    [
        json!({"action": "accept"}),
        json!({"action": "accept", "content": {}}),
        json!({"action": "accept", "content": {"decision": true}}),
        json!({"action": "decline", "content": {"decision": "allow"}}),
        json!({"action": "cancel"}),
    ]
}

fn chose(decision: &str) -> Value {
    json!({"action": "accept", "content": {"decision": decision}})
}

#[test]
fn the_person_answers_a_form_and_the_call_goes_on_to_the_result() {
    let world = World::new();
    let (_, mut mcp) = client_with_forms(&world, Opening::Initialize);
    let call = mcp.begin("agent_run_task", json!({"prompt": "ship it"}));

    let form = mcp.incoming("elicitation/create");
    assert_has(text(&form["params"]["message"]), "make deploy");
    assert_eq!(form["params"]["requestedSchema"]["required"], json!(["decision"]));
    mcp.answer(&form, chose("always"));

    assert_eq!(mcp.reply(call).fields["result"], "Finished.");
    world.supervise(["permissions"]).shows("`make deploy`");
}

#[test]
fn what_a_client_answers_by_itself_leaves_the_request_open() {
    let world = World::new();
    let (_, mut mcp) = client_with_forms(&world, Opening::Initialize);
    for automatic in answers_of_no_person() {
        let call = mcp.begin("agent_run_task", json!({"prompt": "ship it"}));
        let form = mcp.incoming("elicitation/create");

        mcp.answer(&form, automatic);

        let reply = mcp.reply(call);
        assert_eq!(reply.fields["status"], "waiting");
        assert_eq!(mcp.call("agent_watch", json!({"task_id": reply.task_id()})).fields["status"], "waiting");
    }
}

#[test]
fn an_answer_from_elsewhere_withdraws_the_form() {
    let world = World::new();
    let (_, mut mcp) = client_with_forms(&world, Opening::Initialize);
    let call = mcp.begin("agent_run_task", json!({"prompt": "ship it"}));
    let form = mcp.incoming("elicitation/create");

    world.supervise(["deny"]).succeeds();

    assert_eq!(mcp.incoming("notifications/cancelled")["params"]["requestId"], form["id"]);
    assert_eq!(mcp.reply(call).fields["denials"][0]["detail"], "make deploy");
}

#[test]
fn a_stateless_client_repeats_its_call_with_the_answer_and_no_second_task_starts() {
    let world = World::new();
    let (claude, mut mcp) = client_with_forms(&world, Opening::Discover);
    let answers = answers_of_no_person()
        .map(|answer| (answer, "waiting"))
        .into_iter()
        .chain([(chose("allow"), "done")]);
    for (tasks, (answer, status)) in (1..).zip(answers) {
        let mut call = json!({"name": "agent_run_task", "arguments": {"prompt": "ship it"}});
        let form = mcp.result_of("tools/call", call.clone());
        assert_has(form["inputRequests"]["permission"].to_string(), "make deploy");
        call["requestState"] = form["requestState"].clone();
        call["inputResponses"] = json!({"permission": answer});

        assert_eq!(mcp.result_of("tools/call", call.clone())["structuredContent"]["status"], status);

        assert_eq!(mcp.result_of("tools/call", call)["isError"], true);
        assert_eq!(claude.launches().len(), tasks);
    }
}
