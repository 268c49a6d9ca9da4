//! The JSON-RPC envelope.

use agent_client_protocol_schema::v1::Error;
use serde::Serialize;
use serde_json::{Value, json};

use crate::adapters::agents::Output;

pub type Reply = Result<Value, Error>;

pub enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, reply: Reply },
}

impl Message {
    pub fn read(mut message: serde_json::Map<String, Value>) -> Option<Self> {
        let params = message.remove("params").unwrap_or_default();
        Some(match (message.remove("id"), message.remove("method")) {
            (Some(id), Some(Value::String(method))) => Self::Request { id, method, params },
            (None, Some(Value::String(method))) => Self::Notification { method, params },
            (Some(id), _) => {
                let reply = match message.remove("error").filter(|error| !error.is_null()) {
                    Some(error) => Err(serde_json::from_value(error.clone())
                        .unwrap_or_else(|_| Error::internal_error().data(error))),
                    None => Ok(message.remove("result").unwrap_or_default()),
                };
                Self::Response { id, reply }
            }
            (None, _) => return None,
        })
    }
}

/// Our own requests.
#[derive(Default)]
pub struct Rpc {
    sent: u64,
    open: Vec<u64>,
}

impl Rpc {
    pub fn request(&mut self, method: &str, params: impl Serialize, out: &mut Output) {
        self.sent += 1;
        self.open.push(self.sent);
        out.send(&json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": encode(params)}));
    }

    /// Whether this answers an open request. An agent that could not read one answers with no id.
    pub fn settle(&mut self, id: &Value) -> bool {
        let at = self.open.iter().position(|open| id == open || id.is_null());
        at.map(|at| self.open.remove(at)).is_some()
    }

    pub fn is_waiting(&self) -> bool {
        !self.open.is_empty()
    }
}

pub fn notify(method: &str, params: impl Serialize, out: &mut Output) {
    out.send(&json!({"jsonrpc": "2.0", "method": method, "params": encode(params)}));
}

pub fn respond(id: &Value, result: impl Serialize, out: &mut Output) {
    out.send(&json!({"jsonrpc": "2.0", "id": id, "result": encode(result)}));
}

pub fn reject(id: &Value, error: Error, out: &mut Output) {
    out.send(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
}

/// A path that is not UTF-8 has no JSON form, and the agent then refuses the request.
fn encode(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}
