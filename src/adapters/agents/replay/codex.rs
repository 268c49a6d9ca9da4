use serde_json::{Value, json};

use super::{Adapter, CASE, Case, Cue, calls};
use crate::{
    adapters::agents::Brief,
    domain::{permission::Decision, settings::PermissionMode, task::Access},
};

const TOUCH: &str = "Bash: touch ran.txt";
const NOTE: &str = "Edit: /home/user/project/note.txt";
const ON_REQUEST: &str = "thread/start workspace-write on-request";
const UNTRUSTED: &str = "thread/start workspace-write untrusted";
const REASON: &str = "turn/steer Your last request was declined: Not now.";

/// The handshake, with this way of opening the thread, and then the rest.
macro_rules! sent {
    ($thread:expr $(, $later:expr)*) => {
        &["initialize", "initialized", "config/read", $thread, "turn/start the prompt" $(, $later)*]
    };
}

pub const ADAPTER: Adapter = Adapter {
    agent: "codex",
    prefix: "live-",
    amend: |recording| recording,
    cue,
    gist,
    cases: &[
        Case {
            recording: "live-approval",
            brief: manual,
            tokens: calls(3),
            asks: &[TOUCH, NOTE],
            denials: &[NOTE],
            sent: sent![UNTRUSTED, "0 accept", REASON, "1 decline"],
            ..CASE
        },
        Case {
            recording: "live-approval-code-mode",
            brief: manual,
            tokens: calls(3),
            asks: &[TOUCH, NOTE],
            sent: sent![UNTRUSTED, "0 accept", "1 accept"],
            ..CASE
        },
        Case {
            recording: "live-escalation",
            tokens: calls(3),
            asks: &["Bash: git add a"],
            denials: &["Bash: git add a"],
            sent: sent![ON_REQUEST, REASON, "0 decline"],
            ..CASE
        },
        Case {
            recording: "live-interrupt",
            outcome: Err("interrupted"),
            tokens: calls(1),
            sent: sent![ON_REQUEST, "turn/interrupt"],
            ..CASE
        },
        Case {
            recording: "live-read-only-then-429",
            brief: || Brief { access: Access::Read, ..Brief::default() },
            tokens: calls(3),
            denials: &["Edit: writing is blocked by read-only sandbox"],
            sent: sent!["thread/start supervise-read never"],
            ..CASE
        },
        Case {
            recording: "live-resume",
            brief: || Brief { session: Some("01a2d538-94b0-7d63-96d0-d56178b2782e".into()), ..manual() },
            outcome: Ok("done"),
            tokens: calls(2),
            asks: &["Bash: pwd"],
            sent: sent!["thread/resume workspace-write untrusted", "0 accept"],
            ..CASE
        },
        Case {
            recording: "live-steer",
            outcome: Ok("steered"),
            tokens: calls(2),
            sent: sent![ON_REQUEST, "turn/steer SAY steered"],
            ..CASE
        },
    ],
};

fn manual() -> Brief {
    Brief { permission_mode: PermissionMode::Manual, ..Brief::default() }
}

fn cue(sent: &Value) -> Option<Cue> {
    Some(match sent["method"].as_str().or(sent["result"]["decision"].as_str())? {
        "initialized" => Cue::Hear(json!({"id": 0, "result": {"config": {}}})),
        "accept" => Cue::Answer(Decision::Allow),
        "decline" => Cue::Answer(Decision::Deny("Not now.".into())),
        "turn/steer" => Cue::Steer(sent["params"]["input"][0]["text"].as_str()?.into()),
        "turn/interrupt" => Cue::Interrupt,
        _ => return None,
    })
}

fn gist(sent: &Value) -> String {
    if let Some(decision) = sent["result"]["decision"].as_str() {
        return format!("{} {decision}", sent["id"]);
    }
    let params = &sent["params"];
    let parts = [
        &sent["method"],
        &params["sandbox"],
        &params["config"]["default_permissions"],
        &params["approvalPolicy"],
        &params["input"][0]["text"],
    ];
    parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}
