//! An MCP client over raw JSON-RPC lines, so that tests see exactly what is on the wire.

use std::io::Write;

use serde_json::{Value, json};

use super::{Outcome, Running, assert_has, text};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Opening {
    Initialize,
    /// The stateless protocol, in which every request says who is asking.
    Discover,
}

pub struct Mcp {
    pub server: Running,
    /// What the client declares. Set it before `open`.
    pub capabilities: Value,
    /// The result of the opening request.
    pub greeting: Value,
    is_stateless: bool,
    last_id: u64,
    cursor: usize,
    /// Messages that arrived while another was awaited.
    unclaimed: Vec<Value>,
}

impl Mcp {
    pub fn new(server: Running) -> Self {
        Self {
            server,
            capabilities: json!({}),
            greeting: Value::Null,
            is_stateless: false,
            last_id: 0,
            cursor: 0,
            unclaimed: Vec::new(),
        }
    }

    #[track_caller]
    pub fn open(&mut self, opening: Opening) {
        self.is_stateless = opening == Opening::Discover;
        if self.is_stateless {
            self.greeting = self.result_of("server/discover", json!({}));
        } else {
            let hello = json!({"protocolVersion": "2025-11-25", "capabilities": self.capabilities,
                "clientInfo": identity()});
            self.greeting = self.result_of("initialize", hello);
            self.notify("notifications/initialized", json!({}));
        }
    }

    #[track_caller]
    pub fn tools(&mut self) -> Vec<Value> {
        self.result_of("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    /// Calls a tool that must not refuse.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let reply = self.try_call(tool, arguments);
        assert!(!reply.is_error, "{tool} refused: {}", reply.text);
        reply
    }

    /// Calls a tool that must refuse, with these words in either view.
    #[track_caller]
    pub fn is_refused(&mut self, tool: &str, arguments: Value, reason: &str) {
        let reply = self.try_call(tool, arguments);
        assert!(reply.is_error && reply.text.starts_with("error: "), "{tool} did not refuse: {}", reply.text);
        assert_has(&reply.text, reason);
        assert_has(reply.fields.to_string(), reason);
    }

    #[track_caller]
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Reply {
        let call = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        self.reply(call)
    }

    /// For a server that may be killed. `None` if it was, or if it refused.
    #[track_caller]
    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Option<Reply> {
        let call = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        self.server.stdout.has_line(self.cursor).then(|| self.reply(call)).filter(|reply| !reply.is_error)
    }

    /// Starts a call that asks for progress, and returns its id.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        let meta = json!({"progressToken": self.last_id + 1});
        self.request("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta}))
    }

    #[track_caller]
    pub fn reply(&mut self, call: u64) -> Reply {
        let response = self.response(call);
        let result = response.get("result").unwrap_or_else(|| panic!("the call failed: {response}"));
        let blocks = result["content"].as_array().into_iter().flatten();
        Reply {
            text: blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
            fields: result["structuredContent"].clone(),
            is_error: result["isError"] == true,
            whole: result.clone(),
        }
    }

    pub fn cancel(&mut self, call: u64) {
        self.notify("notifications/cancelled", json!({"requestId": call}));
    }

    #[track_caller]
    pub fn wait_for_progress(&mut self, call: u64, wanted: &str) {
        self.position_of(|message| {
            let progress = &message["params"];
            progress["progressToken"] == call && text(&progress["message"]).contains(wanted)
        });
    }

    /// The parameters of the call's progress notifications that have been read so far.
    pub fn progress(&self, call: u64) -> Vec<Value> {
        let all = self.unclaimed.iter().map(|message| &message["params"]);
        all.filter(|progress| progress["progressToken"] == call).cloned().collect()
    }

    /// The server's next request or notification with this method.
    #[track_caller]
    pub fn incoming(&mut self, method: &str) -> Value {
        let position = self.position_of(|message| message["method"] == method);
        self.unclaimed.remove(position)
    }

    pub fn answer(&mut self, request: &Value, result: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string());
    }

    pub fn request(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        if self.is_stateless {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            meta["io.modelcontextprotocol/clientInfo"] = identity();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.send_line(&request.to_string());
        self.last_id
    }

    /// The whole response, be it a result or an error.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        let position = self.position_of(|message| message["id"] == id && message.get("method").is_none());
        self.unclaimed.remove(position)
    }

    #[track_caller]
    pub fn result_of(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{method} failed: {response}")).clone()
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    pub fn send_line(&mut self, line: &str) {
        // If the server has gone, the wait for its answer says so.
        let _ = self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes());
    }

    /// Closes the server's stdin, and waits for its exit.
    #[track_caller]
    pub fn disconnect(mut self) -> Outcome {
        self.server.stdin = None;
        self.server.finish()
    }

    #[track_caller]
    fn position_of(&mut self, is_wanted: impl Fn(&Value) -> bool) -> usize {
        let mut position = self.unclaimed.iter().position(&is_wanted);
        while position.is_none() {
            let line = self.server.stdout.next_line(&mut self.cursor);
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            assert!(message["jsonrpc"] == "2.0", "stdout must carry only protocol, not: {line}");
            position = is_wanted(&message).then_some(self.unclaimed.len());
            self.unclaimed.push(message);
        }
        position.unwrap()
    }
}

fn identity() -> Value {
    json!({"name": "stories", "version": "1"})
}

/// A tool's result in its two views. Indexing reads the structured one.
#[derive(Debug)]
pub struct Reply {
    pub text: String,
    pub fields: Value,
    pub is_error: bool,
    pub whole: Value,
}

impl Reply {
    #[track_caller]
    pub fn task_id(&self) -> String {
        text(&self["task_id"]).into()
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.fields[field]
    }
}
