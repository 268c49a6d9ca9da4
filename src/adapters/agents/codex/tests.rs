//! The orders of events that no recording has.

use super::*;
use crate::domain::{environment::Environment, permission::Action};

struct Talk(Box<dyn Protocol>);

impl Talk {
    fn opened() -> Self {
        let mut talk = Self(invoke(Brief::default(), &Environment::default()).unwrap().protocol);
        talk.0.open(&mut Output::default());
        talk
    }

    /// The turn has been asked for, and has no id yet.
    fn starting() -> Self {
        let mut talk = Self::opened();
        talk.hear(json!({"id": THREAD, "result": {"thread": {"id": "t"}}}));
        talk
    }

    fn running() -> Self {
        let mut talk = Self::starting();
        talk.start();
        talk
    }

    fn start(&mut self) -> Output {
        self.hear(json!({"method": "turn/started", "params": {"threadId": "t", "turn": {"id": "u"}}}))
    }

    fn hear(&mut self, message: Value) -> Output {
        let mut out = Output::default();
        assert!(self.0.line(&message.to_string(), &mut out));
        out
    }

    fn item(&mut self, item: Value) {
        self.hear(json!({"method": "item/started", "params": {"threadId": "t", "item": item}}));
    }

    fn ask(&mut self, method: &str, params: Value) -> Action {
        match self.hear(json!({"id": "r", "method": method, "params": params})).events.pop() {
            Some(Event::Asked(ask)) => ask.action,
            other => panic!("expected a request, not {other:?}"),
        }
    }
}

fn sent(out: &Output) -> Value {
    serde_json::from_slice(&out.stdin).unwrap()
}

#[test]
fn a_message_or_an_interrupt_waits_for_the_turns_id() {
    let (mut steered, mut stopped, mut early) = (Talk::starting(), Talk::starting(), Output::default());
    assert!(steered.0.steer("more", &mut early) && stopped.0.interrupt(&mut early));
    assert!(early.stdin.is_empty() && early.events.is_empty());

    assert_eq!(
        sent(&steered.start())["params"],
        json!({"threadId": "t", "expectedTurnId": "u", "input": input("more")})
    );
    assert_eq!(sent(&stopped.start())["params"], json!({"threadId": "t", "turnId": "u"}));
}

#[test]
fn after_an_interrupt_in_the_handshake_no_turn_starts() {
    let (mut talk, mut out) = (Talk::opened(), Output::default());
    talk.0.interrupt(&mut out);

    assert_eq!(out.events, [Event::Finished(interrupted())]);
    assert!(talk.hear(json!({"id": THREAD, "result": {"thread": {"id": "t"}}})).stdin.is_empty());
}

#[test]
fn a_message_is_delivered_only_once_the_model_has_gone_on_from_it() {
    let mut talk = Talk::running();
    for message in ["heard", "echoed", "refused"] {
        talk.0.steer(message, &mut Output::default());
    }
    talk.item(json!({"type": "userMessage", "content": input("heard")}));
    talk.item(json!({"type": "agentMessage"}));
    talk.item(json!({"type": "userMessage", "content": input("echoed")}));
    talk.hear(json!({"id": TURN + 3, "error": {"message": "no active turn to steer"}}));

    let end = talk.hear(json!({"method": "turn/completed", "params": {"turn": {"status": "completed"}}}));

    let [echoed, refused] = ["echoed", "refused"].map(|message| Event::Undelivered(message.into()));
    assert_eq!(end.events[1..], [echoed, refused, Event::Finished(Outcome::answered(None))]);
    assert!(!talk.0.steer("after", &mut Output::default()));
}

#[test]
fn an_unknown_request_gets_an_error_and_a_resolved_one_no_answer() {
    let (mut talk, mut late) = (Talk::running(), Output::default());
    let reply = sent(&talk.hear(json!({"id": 7, "method": "attestation/generate"})));
    assert_eq!([&reply["id"], &reply["error"]["code"]], [7, -32601]);

    talk.ask("item/commandExecution/requestApproval", json!({"command": "ls"}));
    let resolved = talk.hear(json!({"method": "serverRequest/resolved", "params": {"requestId": "r"}}));
    let [Event::Withdrawn(key)] = &resolved.events[..] else { panic!("{resolved:?}") };
    talk.0.answer(key, &Decision::Allow, &mut late);
    assert!(late.stdin.is_empty());
}

#[test]
fn only_a_plain_request_to_run_can_meet_a_grant() {
    let ask = |params| Talk::running().ask("item/commandExecution/requestApproval", params);
    let command = |command: &str| Action::Command { command: command.into(), cwd: Some("/sub".into()) };

    assert_eq!(ask(json!({"command": "/bin/bash -lc 'npm test'", "cwd": "/sub"})), command("npm test"));
    assert_eq!(ask(json!({"command": "./bash -lc ls", "cwd": "/sub"})), command("./bash -lc ls"));
    assert!(matches!(ask(json!({"command": "ls", "kind": "writeStdin"})), Action::Other { .. }));
    assert!(matches!(
        ask(json!({"command": "ls", "networkApprovalContext": {"host": "h"}})),
        Action::Other { .. }
    ));
}

#[test]
fn a_move_names_both_of_its_ends() {
    let mut talk = Talk::running();
    let change =
        json!({"path": "/a", "kind": {"type": "update", "move_path": "/b"}, "diff": "@@ -1 +1 @@\n-x\n+y\n"});
    talk.item(json!({"type": "fileChange", "id": "i", "changes": [change]}));

    let action = talk.ask("item/fileChange/requestApproval", json!({"itemId": "i"}));

    let diff = "--- /a\n+++ /b\n@@ -1 +1 @@\n-x\n+y\n".into();
    assert_eq!(action, Action::Edit { paths: vec!["/a".into(), "/b".into()], diff, is_routine: false });
}
