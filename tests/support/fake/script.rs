//! What a fake agent does, step by step. After its last step it exits with status 0.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Gate;

/// The session that a fake Claude Code reports.
pub const SESSION: &str = "session-1";

#[derive(Clone, Default, Serialize, Deserialize)]
#[must_use]
pub struct Script {
    pub(super) steps: Vec<Step>,
    pub(super) version: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Step {
    Stdout { bytes: Vec<u8>, times: usize },
    Stderr(String),
    Await(String),
    Reply(Value),
    ReadToEnd,
    WaitAt(PathBuf),
    Write { path: PathBuf, contents: String },
    IgnoreSigterm,
    Fork(Child),
    Hang,
    Exit(i32),
}

/// A child that never ends by itself, and holds the agent's stdout open.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Child {
    Plain,
    InOwnSession,
    /// Forked twice, in its own session, and with no environment.
    Daemonized,
}

/// Steps for any protocol.
impl Script {
    pub fn new() -> Self {
        Self::default()
    }

    /// Its answer to `--version`, which then counts as no launch.
    pub fn with_version(self, version: &str) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    pub fn prints(self, line: &str) -> Self {
        self.emits(format!("{line}\n"), 1)
    }

    pub fn sends(self, message: Value) -> Self {
        self.prints(&message.to_string())
    }

    /// Any bytes, so many times over, with no newline added.
    pub fn emits(self, bytes: impl Into<Vec<u8>>, times: usize) -> Self {
        self.then(Step::Stdout { bytes: bytes.into(), times })
    }

    /// A line on stderr.
    pub fn complains(self, line: &str) -> Self {
        self.then(Step::Stderr(line.into()))
    }

    /// Reads stdin up to a line that has this in it. If stdin ends first, the fake fails.
    pub fn awaits(self, wanted: &str) -> Self {
        self.then(Step::Await(wanted.into()))
    }

    /// Sends this with the `id` of the line last awaited, as a JSON-RPC response needs.
    pub fn replies(self, message: Value) -> Self {
        self.then(Step::Reply(message))
    }

    pub fn reads_stdin_to_its_end(self) -> Self {
        self.then(Step::ReadToEnd)
    }

    pub fn waits_at(self, gate: &Gate) -> Self {
        self.then(Step::WaitAt(gate.path.clone()))
    }

    pub fn writes(self, path: impl Into<PathBuf>, contents: &str) -> Self {
        self.then(Step::Write { path: path.into(), contents: contents.into() })
    }

    /// Children forked after this ignore it too.
    pub fn ignores_sigterm(self) -> Self {
        self.then(Step::IgnoreSigterm)
    }

    pub fn forks(self, child: Child) -> Self {
        self.then(Step::Fork(child))
    }

    pub fn forks_every_kind_of_child(self) -> Self {
        self.forks(Child::Plain).forks(Child::InOwnSession).forks(Child::Daemonized)
    }

    /// Deaf to stdin, until a signal ends it.
    pub fn hangs(self) -> Self {
        self.then(Step::Hang)
    }

    pub fn exits(self, code: i32) -> Self {
        self.then(Step::Exit(code))
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

/// Steps in Claude Code's two-way stream-json.
impl Script {
    /// Reads the prompt, and announces its session.
    pub fn claude() -> Self {
        let init = json!({"type": "system", "subtype": "init", "session_id": SESSION, "model": "fake-model"});
        Self::new().awaits(r#""type":"user""#).sends(init)
    }

    pub fn says(self, text: &str) -> Self {
        self.message("assistant", json!({"type": "text", "text": text}))
    }

    pub fn runs(self, command: &str, output: &str) -> Self {
        let call = json!({"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}});
        let result = json!({"type": "tool_result", "tool_use_id": "call", "content": output});
        self.message("assistant", call).message("user", result)
    }

    /// Announces the edit first, as the real agent does.
    pub fn edits(self, path: &str, contents: &str) -> Self {
        let call = json!({"type": "tool_use", "id": "edit", "name": "Write", "input": {"file_path": path}});
        let result = json!({"type": "tool_result", "tool_use_id": "edit", "content": "written"});
        self.message("assistant", call).writes(path, contents).message("user", result)
    }

    /// Asks for permission, and waits for the decision.
    pub fn asks_to_run(self, command: &str) -> Self {
        let id = format!("ask-{}", self.steps.len());
        let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "tool_use_id": id,
            "input": {"command": command}});
        self.sends(json!({"type": "control_request", "request_id": id, "request": request})).awaits(&id)
    }

    pub fn answers(self, answer: &str) -> Self {
        self.ends_with(json!({"result": answer}))
    }

    /// A successful `result` message, with these fields laid over it.
    pub fn ends_with(self, fields: Value) -> Self {
        let mut result =
            json!({"type": "result", "subtype": "success", "is_error": false, "session_id": SESSION});
        result.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.sends(result)
    }

    pub fn works_until_interrupted(self) -> Self {
        self.awaits(r#""subtype":"interrupt""#)
            .ends_with(json!({"subtype": "error_during_execution", "is_error": true}))
    }

    fn message(self, role: &str, block: Value) -> Self {
        self.sends(json!({"type": role, "message": {"role": role, "content": [block]}}))
    }
}
