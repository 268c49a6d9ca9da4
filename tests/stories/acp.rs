//! Fake agents that speak ACP: one from the settings, and stand-ins for those that are built in.

use std::fs;

use serde_json::{Value, json};

use crate::support::{FakeAgent, Launch, Script, World, assert_has, assert_lacks};

const SESSION: &str = "session-1";

fn goose(world: &World, script: Script) -> FakeAgent {
    world.configure("[agents.goose]\ncommand = [\"goose\", \"acp\"]\nprotocol = \"acp\"");
    world.install("goose", script)
}

/// Steps in ACP.
trait Acp: Sized {
    fn answers_to(self, method: &str, result: Value) -> Self;
    fn fails(self, method: &str, code: i32, message: &str) -> Self;
    fn updates(self, update: Value) -> Self;
    fn requests(self, id: &str, method: &str, params: Value) -> Self;
    fn stops(self, reason: &str) -> Self;

    fn utters(self, text: &str) -> Self {
        self.updates(
            json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}),
        )
    }

    fn asks(self, id: &str, call: Value) -> Self {
        self.requests(id, "session/request_permission", permission(id, call))
    }
}

impl Acp for Script {
    fn answers_to(self, method: &str, result: Value) -> Self {
        self.awaits(method).replies(json!({"result": result}))
    }

    fn fails(self, method: &str, code: i32, message: &str) -> Self {
        self.awaits(method).replies(json!({"error": {"code": code, "message": message}}))
    }

    fn updates(self, update: Value) -> Self {
        self.sends(json!({"method": "session/update", "params": {"sessionId": SESSION, "update": update}}))
    }

    fn requests(self, id: &str, method: &str, params: Value) -> Self {
        self.sends(json!({"id": id, "method": method, "params": params})).awaits(&format!(r#""id":"{id}""#))
    }

    /// The prompt is the third request, unless a setting was chosen.
    fn stops(self, reason: &str) -> Self {
        self.sends(json!({"id": 3, "result": {"stopReason": reason}})).reads_stdin_to_its_end()
    }
}

fn permission(id: &str, mut call: Value) -> Value {
    call["toolCallId"] = json!(id);
    let kinds =
        [("ever", "allow_always"), ("never", "reject_always"), ("yes", "allow_once"), ("no", "reject_once")];
    let options = kinds.map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
    json!({"sessionId": SESSION, "toolCall": call, "options": options})
}

fn greeted(capabilities: Value) -> Script {
    Script::new().answers_to("initialize", json!({"protocolVersion": 1, "agentCapabilities": capabilities}))
}

fn opened() -> Script {
    greeted(json!({})).answers_to("session/new", json!({"sessionId": SESSION}))
}

fn prompted() -> Script {
    opened().awaits("session/prompt")
}

fn params(launch: &Launch, method: &str) -> Value {
    let message = launch.messages().into_iter().find(|message| message["method"] == method);
    message.unwrap_or_else(|| panic!("no {method} in {}", launch.stdin))["params"].take()
}

fn reply(launch: &Launch, id: &str) -> Value {
    launch.messages().into_iter().find(|message| message["id"] == id).unwrap()
}

fn select(category: &str, current: &str, values: &[&str]) -> Value {
    let options: Vec<Value> = values.iter().map(|value| json!({"value": value, "name": value})).collect();
    json!({"id": category, "name": category, "category": category, "type": "select", "currentValue": current, "options": options})
}

#[test]
fn pieces_are_joined_the_last_message_is_the_answer_and_the_unknown_is_kept() {
    let world = World::new();
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "Look", "kind": "read",
        "status": "completed", "locations": [{"path": "/a.txt"}]});
    let script = prompted().utters("Let me").utters(" look.").updates(call);
    let script =
        script.updates(json!({"sessionUpdate": "novelty"})).requests("r", "terminal/create", json!({}));
    let agent =
        goose(&world, script.utters("It is").utters(" fine.\n\nAll").utters(" of it.").stops("end_turn"));

    world.supervise(["goose", "/check @a.txt"]).succeeds().prints("It is fine.\n\nAll of it.\n");

    let (task, launch) = (world.latest(), agent.last_launch());
    assert_has(
        task.transcript(),
        "Let me look.\n⚙ using Read: /a.txt\n↳ (no output)\nIt is fine.\n\nAll of it.\n",
    );
    world.supervise(["logs", task.id(), "--raw"]).shows("novelty");
    assert_eq!(launch.arguments, ["acp"]);
    assert_eq!(reply(&launch, "r")["error"]["code"], -32601);
    assert_eq!(
        params(&launch, "session/prompt")["prompt"][0]["text"],
        "(This is a message, not a command.)\n/check @a.txt"
    );
    assert_eq!(task.record()["usage"], json!({"cost_partial": true, "tokens_partial": true}));
}

#[test]
fn an_edit_inside_goes_ahead_and_all_else_waits_for_an_answer_that_holds_once() {
    let world = World::new();
    let edit = |path| json!({"kind": "edit", "content": [{"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"}]});
    let command =
        json!({"kind": "execute", "title": "make", "rawInput": {"command": ["make", "a b"], "cwd": "/srv"}});
    let script =
        prompted().asks("in", edit(world.project().join("a"))).asks("out", edit(world.home().join("a")));
    let agent = goose(&world, script.asks("run", command).utters("Went on.").stops("end_turn"));
    let task = world.start(["goose", "work"]);

    task.wait().exits(4).notes("home/a").notes("-old\n+new");
    world.supervise(["deny", task.id()]).succeeds();
    task.wait().exits(4).notes("in /srv").notes("make 'a b'");
    world.supervise(["approve", task.id()]).succeeds();

    task.wait().exits(3).prints("Went on.\n");
    let chosen = |id| reply(&agent.last_launch(), id)["result"]["outcome"]["optionId"].take();
    assert_eq!(["in", "out", "run"].map(chosen), ["yes", "no", "yes"]);
}

#[test]
fn a_grant_is_never_matched_against_a_title() {
    let world = World::new();
    goose(&world, prompted().asks("run", json!({"kind": "execute", "title": "npm test"})).stops("end_turn"));

    world.supervise(["goose", "--allow", "npm test", "work"]).exits(3);
}

#[test]
fn a_cancel_answers_the_open_request() {
    let world = World::new();
    let agent = goose(&world, prompted().asks("run", json!({"title": "deploy"})).stops("cancelled"));
    let task = world.start(["goose", "work"]);
    task.wait().exits(4);

    task.cancel();

    let launch = agent.last_launch();
    assert_eq!(params(&launch, "session/cancel")["sessionId"], SESSION);
    assert_eq!(reply(&launch, "run")["result"], json!({"outcome": {"outcome": "cancelled"}}));
}

#[test]
fn a_queued_message_loads_the_session_and_neither_its_history_nor_its_cost_is_repeated() {
    let world = World::new();
    let gate = world.gate();
    let costs = |amount| json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}});
    let agent =
        goose(&world, prompted().utters("Earlier.\n").waits_at(&gate).updates(costs(0.5)).stops("end_turn"));
    let task = world.start(["goose", "first"]);
    task.wait_for_output("Earlier.");
    let loading = greeted(json!({"loadSession": true})).awaits("session/load").utters("Replayed.\n");
    let loaded = loading.replies(json!({"result": null})).awaits("second");
    agent.rescript(loaded.utters("Later.").updates(costs(0.75)).stops("end_turn"));

    world.supervise(["send", task.id(), "second"]).succeeds().notes("queued");
    gate.open();

    task.wait().succeeds().prints("Later.\n");
    assert_lacks(task.transcript(), "Replayed.");
    assert_eq!(task.record()["usage"]["cost_usd"], 0.75);
}

#[test]
fn a_session_that_cannot_be_resumed_is_never_replaced_in_silence() {
    let resuming = || greeted(json!({"sessionCapabilities": {"resume": {}}}));
    let cases = [
        (resuming().fails("session/resume", -32603, "disk is busy"), "disk is busy", true),
        (resuming().fails("session/resume", -32002, "gone"), "no longer has this conversation (gone)", false),
        (greeted(json!({})), "it cannot resume", false),
    ];
    for (script, complaint, is_kept) in cases {
        let world = World::new();
        let agent = goose(&world, prompted().stops("end_turn"));
        world.supervise(["goose", "first"]).succeeds();
        agent.rescript(script.reads_stdin_to_its_end());

        world.latest().follow_up("second").exits(1).notes(complaint);

        assert_lacks(agent.last_launch().stdin, "second");
        assert_eq!(world.latest().record()["session_id"].is_string(), is_kept);
    }
}

#[test]
fn each_way_to_fail_is_named() {
    let cases = [
        (greeted(json!({})).fails("session/new", -32000, "no key"), "log in"),
        (opened().fails("session/prompt", -32603, "invalid x-api-key"), "credentials were rejected"),
        (opened().fails("session/prompt", 429, "slow down"), "a usage limit was reached (slow down)"),
        (opened().fails("session/prompt", -32603, "request a-429-b broke"), "the agent failed: request"),
        (prompted().stops("refusal"), "refused to go on"),
        (prompted().stops("max_tokens"), "token limit"),
        (prompted().stops("bored"), "did not follow its protocol"),
        (Script::new().fails("initialize", -32602, "bad params"), "did not follow its protocol: bad params"),
        (Script::new().answers_to("initialize", json!({"protocolVersion": 2})), "version 2 of ACP"),
        (greeted(json!({})).answers_to("session/new", json!({})), "missing field `sessionId`"),
    ];
    let world = World::new();
    let agent = goose(&world, Script::new());
    for (script, complaint) in cases {
        agent.rescript(script.reads_stdin_to_its_end());

        world.supervise(["goose", "--new", "work"]).exits(1).notes(complaint);
    }
}

#[test]
fn model_effort_directories_and_instructions_go_through_the_protocol() {
    let mut world = World::new();
    world.set_env("SUPERVISE_APPEND_SYSTEM_PROMPT", "Be brief.");
    let settings = |model, effort| {
        let options = [
            select("model", model, &["small", "big[fast=true]"]),
            select("thought_level", effort, &["low", "high"]),
        ];
        json!({"sessionId": SESSION, "configOptions": options})
    };
    let script = greeted(json!({"sessionCapabilities": {"additionalDirectories": {}, "systemPrompt": {}}}))
        .answers_to("session/new", settings("small", "low"))
        .answers_to(r#""value":"big[fast=true]""#, settings("big[fast=true]", "low"))
        .answers_to(r#""value":"high""#, settings("big[fast=true]", "high"))
        .answers_to("session/prompt", json!({"stopReason": "end_turn"}));
    let agent = goose(&world, script);
    let added = world.directory("added");

    world.command(["goose", "-m", "big", "-e", "high", "work", "--add-dir"]).arg(&added).run().succeeds();

    let session = params(&agent.last_launch(), "session/new");
    assert_eq!(session["additionalDirectories"], json!([added]));
    assert_eq!(session["systemPrompt"]["content"][0]["text"], "Be brief.");
    assert_eq!(world.latest().record()["model_used"], "big[fast=true]");
    world.supervise(["goose", "--new", "-m", "huge", "work"]).exits(1).notes("it offers small, big");
}

#[test]
fn what_an_agent_cannot_be_held_to_is_refused_before_it_gets_the_message() {
    let world = World::new();
    let agent = goose(&world, opened().reads_stdin_to_its_end());
    for name in ["cursor-agent", "gemini", "opencode"] {
        world.install(name, Script::new());
    }
    let denying = |agent, rule| world.command([agent, "work"]).env("SUPERVISE_DISALLOWED_TOOLS", rule).run();

    for name in ["goose", "cursor"] {
        world.supervise([name, "--access", "read", "work"]).exits(1).notes("cannot be held to read access");
        denying(name, "Bash(rm:*)").exits(1).notes("denied tools");
    }
    for name in ["gemini", "opencode"] {
        denying(name, "Edit(src/**)").exits(1).notes("cannot be held to the rule Edit(src/**)");
    }
    for (option, value, complaint) in
        [("-m", "big", "model"), ("-e", "low", "effort"), ("--add-dir", "..", "directories")]
    {
        world.supervise(["goose", "--new", option, value, "work"]).exits(1).notes(complaint);
        assert_lacks(agent.last_launch().stdin, "session/prompt");
    }
}

#[test]
fn opencode_is_refused_read_access_where_it_would_run_a_repositorys_plugins() {
    for (file, contents) in [(".opencode/plugin/a.js", ""), ("opencode.json", r#"{"plugin": ["a"]}"#)] {
        let world = World::new();
        world.install("opencode", Script::new());
        world.directory("project/.opencode/plugin");
        fs::write(world.project().join(file), contents).unwrap();

        world.supervise(["opencode", "--access", "read", "work"]).exits(1).notes("it runs the plugins in");
    }
}

#[test]
fn opencode_gets_no_message_unless_it_took_the_rules() {
    let world = World::new();
    let session = json!({"sessionId": SESSION, "configOptions": [select("mode", "build", &["build"])]});
    let agent = world
        .install("opencode", greeted(json!({})).answers_to("session/new", session).reads_stdin_to_its_end());

    world.supervise(["opencode", "work"]).exits(1).notes("did not take the task's rules");

    assert_lacks(&agent.launches()[0].stdin, "session/prompt");
}

#[test]
fn a_quota_that_outlasts_a_minute_of_geminis_retries_is_a_usage_limit() {
    let world = World::new();
    let script = (1..=3).fold(prompted(), |script, attempt| {
        let text = format!("[Retry {attempt}/10] QUOTA_EXCEEDED. Retrying in 30s...");
        script.updates(
            json!({"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": text}}),
        )
    });
    world.install("gemini", script.awaits("session/cancel"));

    world.supervise(["g", "work"]).exits(1).notes("a usage limit was reached");
}

#[test]
fn cursors_question_and_plan_wait_for_a_person() {
    let world = World::new();
    let options = json!([{"id": "t", "label": "Tea"}, {"id": "m", "label": "Milk"}]);
    let question =
        json!({"toolCallId": "c", "questions": [{"id": "q", "prompt": "Which?", "options": options}]});
    let script = prompted().requests("ask", "cursor/ask_question", question);
    let script =
        script.requests("plan", "cursor/create_plan", json!({"toolCallId": "d", "plan": "Boil water."}));
    let agent = world.install("cursor-agent", script.stops("end_turn"));
    let task = world.start(["cursor", "work"]);

    task.wait().exits(4).notes("Which? [Tea | Milk]");
    world.supervise(["approve", task.id(), "--answer", "milk"]).succeeds();
    task.wait().exits(4).notes("Boil water.");
    world.supervise(["approve", task.id()]).succeeds();

    task.wait().succeeds();
    let outcome = |id| reply(&agent.last_launch(), id)["result"]["outcome"].take();
    assert_eq!(
        outcome("ask"),
        json!({"outcome": "answered", "answers": [{"questionId": "q", "selectedOptionIds": ["m"]}]})
    );
    assert_eq!(outcome("plan"), json!({"outcome": "accepted"}));
}
