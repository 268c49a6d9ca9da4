//! One of the product's terminals, driven over MCP.

use serde_json::{Value, json};

use super::{DEADLINE, Mcp, assert_has, text};

pub struct Session<'a> {
    pub mcp: &'a mut Mcp,
    pub id: String,
    /// The latest reply.
    pub last: Value,
}

impl<'a> Session<'a> {
    /// The command gets the system's own programs, and every wait gets a test's patience.
    #[track_caller]
    pub fn spawn(mcp: &'a mut Mcp, command: &str) -> Self {
        Self::spawn_with(mcp, json!({"command": format!("PATH=$PATH:/usr/bin:/bin; export PATH; {command}")}))
    }

    #[track_caller]
    pub fn spawn_with(mcp: &'a mut Mcp, arguments: Value) -> Self {
        let last = mcp.call("spawn", patiently("waitMs", arguments)).fields;
        Self { mcp, id: text(&last["sessionId"]).into(), last }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, mut arguments: Value) -> &mut Self {
        arguments["sessionId"] = self.id.as_str().into();
        self.last = self.mcp.call(tool, arguments).fields;
        self
    }

    #[track_caller]
    pub fn is_refused(&mut self, tool: &str, mut arguments: Value, reason: &str) {
        arguments["sessionId"] = self.id.as_str().into();
        self.mcp.is_refused(tool, arguments, reason);
    }

    #[track_caller]
    pub fn enters(&mut self, line: &str) -> &mut Self {
        self.call("send_input", patiently("waitMs", json!({"text": line})))
    }

    /// Without waiting for the program.
    #[track_caller]
    pub fn sends(&mut self, line: &str) -> &mut Self {
        self.call("send_input", json!({"text": line, "waitMs": 0}))
    }

    #[track_caller]
    pub fn presses(&mut self, keys: &[&str]) -> &mut Self {
        self.call("send_keys", patiently("waitMs", json!({"keys": keys})))
    }

    #[track_caller]
    pub fn waits_for(&mut self, pattern: &str) -> &mut Self {
        self.call("wait_for", patiently("timeoutMs", json!({"pattern": pattern})));
        assert_eq!(self.last["matched"], true, "no {pattern:?} in:\n{}", self.screen());
        self
    }

    #[track_caller]
    pub fn waits_for_exit(&mut self) -> &mut Self {
        self.call("wait_for_exit", patiently("timeoutMs", json!({}))).has("alive", false)
    }

    /// Whether the pattern has appeared by now.
    #[track_caller]
    pub fn has_seen(&mut self, pattern: &str) -> bool {
        self.call("wait_for", json!({"pattern": pattern, "timeoutMs": 0})).last["matched"] == true
    }

    pub fn screen(&self) -> &str {
        text(&self.last["screen"])
    }

    #[track_caller]
    pub fn shows(&mut self, wanted: &str) -> &mut Self {
        assert_has(self.screen(), wanted);
        self
    }

    #[track_caller]
    pub fn has(&mut self, field: &str, value: impl Into<Value>) -> &mut Self {
        assert_eq!(self.last[field], value.into(), "{field} in {:#}", self.last);
        self
    }
}

fn patiently(limit: &str, mut arguments: Value) -> Value {
    if arguments[limit].is_null() {
        arguments[limit] = json!(DEADLINE.as_millis() as u64 / 2);
    }
    arguments
}
