use serde_json::{Value, json};

use super::{Adapter, CASE, Case, Cue, calls};
use crate::{adapters::agents::Brief, domain::permission::Decision};

const TOUCH: &str = "Bash: touch ran.txt";
const NOTE: &str = "Edit: /home/user/project/note.txt";
const NEW: &str = "session/new";
const CANCEL: &str = "session/cancel";

/// The handshake, with this way of opening the session, and then the rest.
macro_rules! sent {
    ($session:expr $(, $later:expr)*) => {
        &["initialize", $session, "session/prompt the prompt" $(, $later)*]
    };
}

pub const GEMINI: Adapter = Adapter {
    agent: "gemini",
    prefix: "acp-",
    amend,
    cue,
    gist,
    cases: &[
        Case {
            recording: "acp-approval",
            tokens: calls(3),
            asks: &[TOUCH, NOTE],
            sent: sent![NEW, "0 proceed_once", "1 cancel"],
            ..CASE
        },
        Case {
            recording: "acp-cancel",
            outcome: Err("cancelled"),
            asks: &["Bash: sleep 90.2314698745"],
            sent: sent![NEW, "0 proceed_once", CANCEL],
            ..CASE
        },
        Case {
            recording: "acp-load",
            brief: || resuming("8a62359b-b186-4023-80e6-8eb7ea116c7d"),
            outcome: Ok("done"),
            tokens: calls(2),
            sent: sent!["session/load"],
            ..CASE
        },
        Case {
            recording: "acp-load-other-cwd",
            brief: || resuming("8a62359b-b186-4023-80e6-8eb7ea116c7d"),
            outcome: Err("no longer has this conversation"),
            sent: &["initialize", "session/load"],
            ..CASE
        },
        Case {
            recording: "acp-no-credentials",
            outcome: Err("Not logged in"),
            sent: &["initialize", NEW],
            ..CASE
        },
        Case {
            recording: "acp-plan",
            tokens: calls(5),
            asks: &[
                "exit_plan_mode: Requesting plan approval for: /home/user/.gemini/tmp/project/4454902e-5a2e-4b3b-ac4a-3b59a7990fc5/plans/plan.md",
            ],
            sent: sent![NEW, "0 cancel"],
            ..CASE
        },
        Case {
            recording: "acp-second-prompt",
            outcome: Err("cancelled"),
            asks: &["Bash: sleep 3"],
            sent: sent![NEW, "0 proceed_once"],
            ..CASE
        },
    ],
};

pub const OPENCODE: Adapter = Adapter {
    agent: "opencode",
    prefix: "acp-",
    amend,
    cue,
    gist,
    cases: &[
        Case {
            recording: "acp-approval",
            outcome: Ok(""),
            tokens: calls(1),
            cost: Some(0.00762),
            asks: &[TOUCH, NOTE],
            sent: sent![NEW, "0 once", "1 reject"],
            ..CASE
        },
        Case {
            recording: "acp-cancel",
            outcome: Err("cancelled"),
            tokens: calls(0),
            asks: &["Bash: sleep 90.2314024853"],
            sent: sent![NEW, "0 once", CANCEL],
            ..CASE
        },
        Case {
            recording: "acp-load",
            brief: || resuming("ses_d2ac75bbdffe43dON4D871inGQ"),
            outcome: Ok("done"),
            tokens: calls(1),
            cost: Some(0.01905),
            asks: &["Bash: pwd"],
            sent: sent!["session/resume", "0 once"],
            ..CASE
        },
        Case {
            recording: "acp-load-other-cwd",
            brief: || resuming("ses_d2ac75bbdffe43dON4D871inGQ"),
            outcome: Err("cancelled"),
            asks: &["Bash: pwd"],
            sent: sent!["session/resume", "0 once"],
            ..CASE
        },
        Case { recording: "acp-no-credentials", outcome: Err("Not logged in"), sent: sent![NEW], ..CASE },
        Case {
            recording: "acp-plan",
            outcome: Ok(""),
            tokens: calls(1),
            cost: Some(0.00381),
            asks: &[NOTE],
            sent: sent![NEW, "0 reject"],
            ..CASE
        },
        Case { recording: "acp-read-only", tokens: calls(1), cost: Some(0.01143), sent: sent![NEW], ..CASE },
        Case {
            recording: "acp-resume",
            brief: || resuming("ses_d2ac05692ffewqQvwtvMm8JxRA"),
            outcome: Ok("earlier prompts: 1"),
            tokens: calls(1),
            cost: Some(0.01143),
            sent: sent!["session/resume"],
            ..CASE
        },
        Case {
            recording: "acp-second-prompt",
            outcome: Ok("steered"),
            tokens: calls(1),
            cost: Some(0.00762),
            asks: &["Bash: sleep 3"],
            sent: sent![NEW, "0 once", "session/prompt SAY steered"],
            ..CASE
        },
        Case {
            recording: "acp-subagent-approval-hangs",
            outcome: Ok("done"),
            tokens: calls(1),
            cost: Some(0.00762),
            sent: sent![NEW, CANCEL],
            ..CASE
        },
    ],
};

fn resuming(session: &str) -> Brief {
    Brief { session: Some(session.into()), ..Brief::default() }
}

/// The adapter starts OpenCode in a mode of its own, and never sets one with a third request.
fn amend(recording: String) -> String {
    let recording = recording.replace(r#""currentValue":"build""#, r#""currentValue":"supervise""#);
    if !recording.contains("session/set_mode") {
        return recording;
    }
    let kept = recording.lines().filter(|line| !line.contains(r#""id":3,"#));
    kept.collect::<Vec<_>>().join("\n").replace(r#""id":4,"#, r#""id":3,"#)
}

fn cue(sent: &Value) -> Option<Cue> {
    Some(match sent["method"].as_str().or(sent["result"]["outcome"]["optionId"].as_str())? {
        "proceed_once" | "once" => Cue::Answer(Decision::Allow),
        "cancel" | "reject" => Cue::Answer(Decision::Deny("Not now.".into())),
        CANCEL => Cue::Interrupt,
        _ if sent["params"]["prompt"][0]["text"] == "SAY steered" => Cue::Steer("SAY steered".into()),
        // Here the recorded client gave up on an agent that hung.
        _ if sent["params"]["sessionId"] == "nonsense" => {
            Cue::Hear(json!({"id": 3, "result": {"stopReason": "cancelled"}}))
        }
        _ => return None,
    })
}

fn gist(sent: &Value) -> String {
    if let Some(option) = sent["result"]["outcome"]["optionId"].as_str() {
        return format!("{} {option}", sent["id"]);
    }
    let parts = [&sent["method"], &sent["params"]["prompt"][0]["text"]];
    parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}
