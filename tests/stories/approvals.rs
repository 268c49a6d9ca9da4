//! A request parks its task, shows all that is at stake, and takes the first answer.

use serde_json::{Value, json};

use crate::support::*;

fn asks_twice() -> Script {
    Script::claude().asks_to_run("make deploy").asks_to_run("rm -rf build").answers("Finished.")
}

fn asks_to_use(tool: &str, input: Value) -> Script {
    let request = json!({"subtype": "can_use_tool", "tool_name": tool, "input": input});
    let asked = json!({"type": "control_request", "request_id": "ask", "request": request});
    Script::claude().sends(asked).awaits("control_response").answers("Finished.")
}

fn decisions(agent: &FakeAgent) -> Vec<Value> {
    let messages = agent.last_launch().messages().into_iter();
    let responses = messages.filter(|message| message["type"] == "control_response");
    responses.map(|message| message["response"]["response"].clone()).collect()
}

fn open_request(task: &Task) -> String {
    task.wait().exits(4);
    text(&task.record()["pending_permission"]["id"]).into()
}

/// The agent asks for permission while clients wait.
#[test]
fn a_blocked_task_is_never_shown_as_running_and_an_answer_resumes_it() {
    let world = World::new();
    let gate = world.gate();
    let claude = world
        .install("claude", Script::claude().waits_at(&gate).asks_to_run("make deploy").answers("Deployed."));
    let task = world.start(["ship it now"]);
    let (waiter, mut mcp) = (world.command(["wait", task.id()]).spawn(), world.mcp());
    let watch = mcp.begin("agent_watch", json!({"task_id": task.id()}));

    gate.open();

    waiter.finish().exits(4).notes("make deploy").notes("supervise approve req-");
    let watched = mcp.reply(watch);
    assert_eq!(watched.fields["status"], "waiting");
    assert_eq!(watched.fields["pending_permission"]["detail"], "make deploy");
    assert_has(&watched.text, "make deploy");
    assert_has(&watched.text, "agent_answer_permission");
    for listing in ["tasks", "bg", "permissions"] {
        world.supervise([listing]).shows("make deploy");
    }
    assert_has(mcp.call("agent_list_tasks", json!({})).text, "waiting");
    assert_eq!(mcp.call("agent_list_permissions", json!({})).fields["waiting"][0]["task_id"], task.id());

    world.supervise(["approve"]).succeeds().shows("make deploy");
    task.wait().succeeds().prints("Deployed.\n");
    assert_eq!(decisions(&claude), [json!({"behavior": "allow"})]);
}

#[test]
fn an_answer_to_a_request_that_is_gone_never_approves_the_next() {
    let world = World::new();
    let claude = world.install("claude", asks_twice());
    let task = world.start(["ship it now"]);
    let (first, mut mcp) = (open_request(&task), world.mcp());
    mcp.call("agent_task_status", json!({"task_id": task.id()}));
    world.supervise(["deny", &first, "-m", "not on a Friday"]).succeeds();
    let second = open_request(&task);

    world.supervise(["approve", &first]).exits(1).notes("is not open");
    mcp.is_refused(
        "agent_answer_permission",
        json!({"task_id": task.id(), "allow": true, "request_id": first}),
        "is not open",
    );
    mcp.is_refused("agent_answer_permission", json!({"task_id": task.id(), "allow": true}), "is not open");

    assert_eq!(open_request(&task), second);
    assert_eq!(decisions(&claude), [json!({"behavior": "deny", "message": "not on a Friday"})]);
    world.supervise(["approve", &second]).succeeds();
    task.wait().exits(3).prints("Finished.\n").notes("denied: Bash: make deploy").omits("rm -rf");
    world.supervise(["approve", task.id()]).exits(1).notes("has no open request");
}

#[test]
fn of_many_answers_at_once_exactly_one_wins() {
    let world = World::new();
    let claude = world.install("claude", asks_twice());
    let request = open_request(&world.start(["ship it now"]));

    let racers = ["approve", "deny", "approve", "deny"].map(|verb| world.command([verb, &request]).spawn());

    assert_eq!(racers.map(Running::finish).iter().filter(|racer| racer.stderr.is_empty()).count(), 1);
    open_request(&world.latest());
    assert_eq!(decisions(&claude).len(), 1);
}

/// `supervise mcp` is killed while one task waits, and then the daemon is while another does.
#[test]
fn a_request_outlives_its_client_but_not_its_daemon() {
    let world = World::new();
    world.install("claude", asks_twice());
    let mut first = world.mcp();
    let id = first.call("agent_run_task", json!({"prompt": "ship it"})).task_id();
    drop(first);

    world.mcp().call("agent_answer_permission", json!({"task_id": id, "allow": true}));
    let (task, daemon) = (world.task(&id), world.daemon());
    let second = open_request(&task);
    daemon.kill();
    daemon.wait_for_exit();

    assert_eq!((task.status(), task.record().get("pending_permission")), ("interrupted".into(), None));
    world.supervise(["approve", &second]).exits(1).notes("is not open");
    world.wait_until_nothing_survives();
}

#[test]
fn the_person_at_the_terminal_is_asked_and_what_they_typed_before_is_no_answer() {
    let world = World::new();
    let gate = world.gate();
    let script = Script::claude()
        .says("thinking")
        .waits_at(&gate)
        .asks_to_run("make deploy")
        .asks_to_run("rm -rf build");
    let claude = world.install("claude", script.answers("Finished."));
    let mut terminal = world.command(["ship it now"]).in_terminal();
    terminal.wait_for("thinking");
    terminal.types("yes\n");
    terminal.wait_for("yes");

    gate.open();
    terminal.wait_for("[a]lways allow `make deploy`");
    terminal.types("n use staging\n");
    terminal.wait_for("[a]lways allow `rm -rf build`");
    world.supervise(["approve"]).succeeds();

    assert_has(terminal.exits(3), "Finished.");
    assert_eq!(
        decisions(&claude),
        [json!({"behavior": "deny", "message": "use staging"}), json!({"behavior": "allow"})]
    );
}

#[test]
fn a_request_shows_the_whole_command_or_the_diff_with_nothing_that_can_move_the_cursor() {
    let world = World::new();
    let command = format!("echo {} \x1b[2K\rsafe \u{202e}; rm -rf x", "y".repeat(5000));
    let claude = world.install("claude", Script::claude().asks_to_run(&command));
    world
        .start(["do it now"])
        .wait()
        .exits(4)
        .notes(&"y".repeat(5000))
        .notes(r"\u{1b}[2K\rsafe \u{202e}; rm -rf x");

    let edit = json!({"file_path": "/etc/hosts", "old_string": "one\ntwo", "new_string": "one\nthree"});
    claude.rescript(asks_to_use("Edit", edit));
    world.start(["do it now"]).wait().exits(4).notes("wants to edit /etc/hosts").notes(" one\n-two\n+three");
}

#[test]
fn a_background_task_waits_with_its_clock_stopped_while_a_request_over_mcp_times_out() {
    let mut world = World::new();
    world.set_env("SUPERVISE_PERMISSION_TIMEOUT_SECONDS", "3");
    let claude = world.install("claude", Script::claude().asks_to_run("make deploy").answers("Finished."));
    let patient = world.start_with(world.command(["ship it now"]).env("SUPERVISE_TASK_TIMEOUT_SECONDS", "2"));
    open_request(&patient);

    let id = world.mcp().call("agent_start_task", json!({"prompt": "ship it"})).task_id();
    world.supervise(["logs", &id]).succeeds().shows("denied, with no answer in time");

    assert_eq!(decisions(&claude)[0]["behavior"], "deny");
    world.task(&id).wait().exits(3);
    world.supervise(["approve", patient.id()]).succeeds();
    patient.wait().succeeds();
}

#[test]
fn a_request_that_the_agent_withdraws_is_closed() {
    let world = World::new();
    let gate = world.gate();
    let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "make"}});
    let script =
        Script::claude().sends(json!({"type": "control_request", "request_id": "ask", "request": request}));
    let withdrawal = json!({"type": "control_cancel_request", "request_id": "ask"});
    world.install("claude", script.waits_at(&gate).sends(withdrawal).works_until_interrupted());
    let task = world.start(["build it all"]);
    let request = open_request(&task);

    gate.open();

    eventually("it runs again", || task.status() == "running");
    world.supervise(["approve", &request]).exits(1).notes("is not open");
}

#[test]
fn with_asking_switched_off_every_request_is_denied_at_once() {
    let mut world = World::new();
    world.set_env("CLI_AGENT_MCP_ASK_PERMISSION", "false");
    world.install("claude", asks_twice());

    let reply = world.mcp().call("agent_run_task", json!({"prompt": "ship it"}));

    assert_eq!(reply.fields["denials"].as_array().unwrap().len(), 2);
    assert_has(reply.text, "DENIED");
}

#[test]
fn a_question_from_the_agent_travels_like_a_request() {
    let world = World::new();
    let questions = json!({"questions": [{"question": "Which colour?", "options": [{"label": "Red"}, {"label": "Blue"}]}]});
    let claude = world.install("claude", asks_to_use("AskUserQuestion", questions));
    let task = world.start(["paint the shed"]);
    task.wait().exits(4).notes("Which colour? [Red | Blue]").notes("--answer");

    world.supervise(["approve"]).exits(2).notes("an answer is needed");
    world.supervise(["approve", "--answer", "blue"]).succeeds();

    task.wait().succeeds();
    assert_eq!(decisions(&claude)[0]["updatedInput"]["answers"], json!({"Which colour?": "Blue"}));
}

#[test]
fn a_form_from_the_agents_own_mcp_server_is_filled_with_values_of_the_right_type() {
    let world = World::new();
    let fields = json!({"port": {"type": "integer"}, "tier": {"type": "string", "enum": ["dev", "prod"]}});
    let request = json!({"subtype": "elicitation", "mcp_server_name": "deploy", "message": "Where to?",
        "requested_schema": {"type": "object", "properties": fields, "required": ["port"]}});
    let asked = json!({"type": "control_request", "request_id": "ask", "request": request});
    let claude =
        world.install("claude", Script::claude().sends(asked).awaits("control_response").answers("Done."));
    let mut mcp = world.mcp();
    let asking = mcp.call("agent_run_task", json!({"prompt": "deploy"}));
    assert_has(&asking.text, "tier [dev | prod; optional]");
    let answer = |answers: [&str; 2]| json!({"task_id": asking.task_id(), "allow": true, "answers": answers});

    mcp.is_refused("agent_answer_permission", answer(["80", "moon"]), "`moon` does not fit");
    mcp.call("agent_answer_permission", answer(["80", "dev"]));

    world.latest().wait().succeeds();
    assert_eq!(decisions(&claude), [json!({"action": "accept", "content": {"port": 80, "tier": "dev"}})]);
}

#[test]
fn the_desktop_hears_when_a_background_task_needs_an_answer_or_ends_and_not_of_a_foreground_one() {
    let world = World::new();
    let notifier = world.install("notify-send", Script::new());
    world.install("claude", Script::claude().asks_to_run("make <b>all</b>").answers("Built."));
    world.supervise(["build it all"]).exits(3);

    open_request(&world.start(["-n", "build", "build it all"]));
    eventually("the request is announced", || notifier.launches().len() == 1);
    world.supervise(["approve"]).succeeds();
    eventually("the end is announced", || notifier.launches().len() == 2);

    let said: Vec<String> =
        notifier.launches().iter().map(|launch| launch.arguments[2..].join(": ")).collect();
    assert_eq!(
        said,
        ["build needs an answer: claude wants to run: make &lt;b&gt;all&lt;/b&gt;", "build is done: Built."]
    );
}
