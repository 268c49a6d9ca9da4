use serde_json::Value;

use super::{Adapter, CASE, Case, Cue, calls};
use crate::domain::permission::Decision;

const TOUCH: &str = "Bash: touch ran.txt";
const NOTE: &str = "Write: /home/user/project/note.txt";
const PROMPT: &str = "user the prompt";

pub const ADAPTER: Adapter = Adapter {
    agent: "claude",
    prefix: "live-",
    amend: |recording| recording,
    cue,
    gist,
    cases: &[
        Case {
            recording: "live-approval",
            tokens: calls(3),
            cost: Some(0.01512),
            asks: &[TOUCH, NOTE],
            denials: &[NOTE],
            sent: &[PROMPT, "allow", "deny Not now."],
            ..CASE
        },
        Case {
            recording: "live-background-task",
            outcome: Ok("started"),
            tokens: calls(3),
            cost: Some(0.01512),
            sent: &[PROMPT],
            ..CASE
        },
        Case {
            recording: "live-interrupt-pending-approval",
            outcome: Err(""),
            tokens: calls(1),
            cost: Some(0.00504),
            asks: &[TOUCH],
            denials: &[TOUCH],
            sent: &[PROMPT, "interrupt"],
            ..CASE
        },
        Case {
            recording: "live-interrupt",
            outcome: Err(""),
            tokens: calls(1),
            cost: Some(0.00504),
            asks: &["Bash: sh -c 'sleep 90.2312490902'"],
            sent: &[PROMPT, "allow", "interrupt"],
            ..CASE
        },
        Case {
            recording: "live-plan",
            outcome: Err(""),
            tokens: calls(4),
            cost: Some(0.02016),
            asks: &[NOTE, "ExitPlanMode: {}"],
            denials: &[TOUCH, NOTE, "ExitPlanMode"],
            sent: &[PROMPT, "deny Not now.", "deny Not now."],
            ..CASE
        },
        Case {
            recording: "live-session-state",
            tokens: calls(5),
            cost: Some(0.0252),
            sent: &[PROMPT],
            ..CASE
        },
        Case {
            recording: "live-steer",
            outcome: Ok("steered"),
            tokens: calls(2),
            cost: Some(0.01008),
            sent: &[PROMPT, "user SAY steered"],
            ..CASE
        },
        Case {
            recording: "live-subagent",
            tokens: calls(5),
            cost: Some(0.0252),
            asks: &["Bash: touch sub.txt"],
            sent: &[PROMPT, "allow"],
            ..CASE
        },
        Case {
            recording: "live-usage-query",
            outcome: Ok("done"),
            tokens: calls(3),
            cost: Some(0.01512),
            sent: &[PROMPT],
            ..CASE
        },
    ],
};

fn cue(sent: &Value) -> Option<Cue> {
    let response = &sent["response"]["response"];
    Some(match response["behavior"].as_str() {
        Some("allow") => Cue::Answer(Decision::Allow),
        Some(_) => Cue::Answer(Decision::Deny(response["message"].as_str()?.into())),
        None if sent["request"]["subtype"] == "interrupt" => Cue::Interrupt,
        None if sent["message"]["content"] == "SAY steered" => Cue::Steer("SAY steered".into()),
        None => return None,
    })
}

fn gist(sent: &Value) -> String {
    let (message, response) = (&sent["message"], &sent["response"]["response"]);
    let parts = [
        &message["role"],
        &message["content"],
        &sent["request"]["subtype"],
        &response["behavior"],
        &response["message"],
    ];
    parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}
