//! Every agent that speaks the Agent Client Protocol. What sets one apart is in its [`Flavour`].

mod calls;
pub mod cursor;
mod failure;
mod flavour;
pub mod gemini;
mod handshake;
mod meter;
pub mod opencode;
mod requests;
mod rpc;
mod speech;

use agent_client_protocol_schema::v1::{
    CancelNotification, ContentBlock, ContentChunk, PromptRequest, PromptResponse, SessionId,
    SessionNotification, SessionUpdate, StopReason, WriteTextFileResponse,
};
use serde::Deserialize;
use serde_json::Value;

use calls::Calls;
use flavour::Flavour;
pub use flavour::configured;
use handshake::{Handshake, Progress};
use meter::Meter;
use requests::Requests;
use rpc::{Message, Reply, Rpc};
use speech::Speech;

use super::{Output, Protocol, json};
use crate::domain::{
    event::{Event, Exit, Outcome},
    permission::Decision,
    transcript::Kind,
};

/// Agents take a message that starts with `/` or `$` for one of their own commands.
const NOT_A_COMMAND: &str = "(This is a message, not a command.)\n";

struct Acp {
    flavour: &'static Flavour,
    rpc: Rpc,
    stage: Stage,
    speech: Speech,
    calls: Calls,
    requests: Requests,
    meter: Meter,
    retries: gemini::Retries,
    is_in_error_dump: bool,
}

enum Stage {
    Opening(Box<Handshake>),
    /// It lasts until every prompt is answered.
    Working(SessionId),
    Over,
}

impl Protocol for Acp {
    fn open(&mut self, out: &mut Output) {
        if let Stage::Opening(handshake) = &mut self.stage {
            handshake.begin(&mut self.rpc, out);
        }
    }

    fn line(&mut self, line: &str, out: &mut Output) -> bool {
        let Some(message) = json::parse(line).and_then(Message::read) else { return false };
        match message {
            Message::Notification { method, params } => match &*method {
                "session/update" => self.updated(params, out),
                "$/cancel_request" => self.requests.withdraw(&params["requestId"], out),
                _ => {}
            },
            // OpenCode offers an editor each edit that it is about to make, and prints a refusal as a crash.
            Message::Request { id, method, .. }
                if method == "fs/write_text_file" && self.flavour.asks_before_each_edit =>
            {
                rpc::respond(&id, WriteTextFileResponse::new(), out);
            }
            Message::Request { id, method, params } => {
                self.speech.flush(out);
                self.requests.take(id, &method, params, &mut self.calls, out);
            }
            Message::Response { id, reply } if self.rpc.settle(&id) => self.responded(reply, out),
            Message::Response { .. } => {}
        }
        true
    }

    fn log(&mut self, line: &str, _: &mut Output) -> bool {
        // The agents' shared library prints each error that it also sends.
        let is_dump = self.is_in_error_dump || line == "Error handling request {";
        self.is_in_error_dump = is_dump && line != "}";
        is_dump || self.flavour.noise.iter().any(|start| line.starts_with(start))
    }

    fn answer(&mut self, key: &str, decision: &Decision, out: &mut Output) {
        self.requests.answer(key, decision, out);
    }

    fn steer(&mut self, message: &str, out: &mut Output) -> bool {
        match &mut self.stage {
            _ if !self.flavour.steers || self.requests.are_refused() => return false,
            Stage::Opening(handshake) => handshake.add_message(message),
            Stage::Working(session) => prompt(&mut self.rpc, session, message, out),
            Stage::Over => return false,
        }
        true
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        let Stage::Working(session) = &self.stage else {
            // A session that opens after all must not get its prompt.
            self.stage = Stage::Over;
            return false;
        };
        self.meter.is_cut_short = true;
        rpc::notify("session/cancel", CancelNotification::new(session.clone()), out);
        self.requests.cancel_all(out);
        true
    }

    fn close(&mut self, _: &Exit, out: &mut Output) -> Option<String> {
        self.speech.flush(out);
        self.speech.last_message()
    }
}

impl Acp {
    fn responded(&mut self, reply: Reply, out: &mut Output) {
        match &mut self.stage {
            Stage::Opening(handshake) => match handshake.advance(reply, &mut self.rpc, out) {
                Ok(Progress::Waiting) => {}
                Ok(Progress::Ready { session, message }) => {
                    prompt(&mut self.rpc, &session, &message, out);
                    self.stage = Stage::Working(session);
                }
                Err(outcome) => self.finish(outcome, out),
            },
            Stage::Working(_) => {
                let outcome = match reply {
                    Ok(result) => {
                        self.meter.count_tokens(&result["usage"], out);
                        match PromptResponse::deserialize(&result).map(|response| response.stop_reason) {
                            Ok(StopReason::EndTurn) if self.rpc.is_waiting() => return,
                            Ok(StopReason::EndTurn) => Outcome::default(),
                            Ok(reason) => failure::stopped(reason),
                            Err(_) => Outcome::drifted(&format!("its turn ended with {result}")),
                        }
                    }
                    Err(error) => failure::of_work(&error, self.flavour),
                };
                self.finish(outcome, out);
            }
            Stage::Over => {}
        }
    }

    fn finish(&mut self, outcome: Outcome, out: &mut Output) {
        self.stage = Stage::Over;
        self.speech.flush(out);
        self.requests.cancel_all(out);
        out.emit(Event::Finished(Outcome { answer: self.speech.last_message(), ..outcome }));
    }

    fn updated(&mut self, params: Value, out: &mut Output) {
        // What comes before the prompt is the session's history, played back.
        let Stage::Working(session) = &self.stage else { return };
        let Ok(SessionNotification { session_id, update, .. }) = serde_json::from_value(params) else {
            return;
        };
        let is_own = session_id == *session;
        if !matches!(update, SessionUpdate::AgentMessageChunk(_)) {
            self.speech.flush(out);
        }
        match update {
            SessionUpdate::AgentMessageChunk(chunk) if is_own => self.speech.add(chunk, out),
            SessionUpdate::AgentThoughtChunk(ContentChunk {
                content: ContentBlock::Text(thought), ..
            }) => {
                if let Some(outcome) = self.retries.notice(&thought.text, out) {
                    self.interrupt(out);
                    self.finish(outcome, out);
                }
            }
            SessionUpdate::ToolCall(call) => {
                self.speech.end_message();
                self.meter.misses_tokens |= gemini::is_subagent(&call);
                self.calls.update(call.into(), out);
            }
            SessionUpdate::ToolCallUpdate(update) => self.calls.update(update, out),
            SessionUpdate::UsageUpdate(usage) if is_own => self.meter.count_cost(usage.cost, out),
            SessionUpdate::Notice(notice) => out.show(Kind::Note, &notice.title),
            _ => {}
        }
    }
}

fn prompt(rpc: &mut Rpc, session: &SessionId, message: &str, out: &mut Output) {
    let start = message.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let guard = if start.starts_with(['/', '$']) { NOT_A_COMMAND } else { "" };
    let request = PromptRequest::new(session.clone(), vec![format!("{guard}{message}").into()]);
    rpc.request("session/prompt", request, out);
}
