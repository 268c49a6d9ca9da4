//! Codex, through `codex app-server`: JSON-RPC without the `jsonrpc` field.

mod failure;
mod items;
mod launch;
mod log;
mod meter;
mod requests;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    mem,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use failure::TurnError;
use items::Item;
pub use launch::invoke;
use log::Entry;
use meter::Meter;

use super::{Brief, Output, Protocol, json};
use crate::domain::{
    changes::evidence::ToolUse,
    error::Error,
    event::{Event, Exit, Outcome},
    permission::Decision,
    task::{Access, Denial},
    transcript::Kind,
    usage::Usage,
};

/// The ids of the handshake's requests. Later ones count on from the last, and need no answer.
const CONFIG: u64 = 0;
const INITIALIZE: u64 = 1;
const THREAD: u64 = 2;
const TURN: u64 = 3;

#[derive(Default)]
struct Codex {
    brief: Brief,
    /// The log filter is ours alone, and must not reach the commands that Codex runs.
    hides_log_filter: bool,
    thread: Option<String>,
    turn: Option<String>,
    later_requests: u64,
    /// Steering messages that the model has yet to see.
    unheard: Vec<Steer>,
    asked: HashMap<String, Value>,
    /// File changes under way, by id: a request about one names no files.
    changes: HashMap<String, Value>,
    /// Commands that the sandbox stopped, and that Codex has not asked about since.
    refused: Vec<Denial>,
    busy_subagents: HashSet<String>,
    meter: Meter,
    limit_resets_at: Option<Timestamp>,
    said: Option<String>,
    is_interrupted: bool,
    is_finished: bool,
}

struct Steer {
    message: String,
    /// It is in the conversation, which does not yet mean that a model call will follow.
    is_echoed: bool,
}

impl Protocol for Codex {
    fn open(&mut self, out: &mut Output) {
        let client = json!({"name": "supervise", "version": env!("CARGO_PKG_VERSION")});
        // This one repeats the whole turn's diff after every step.
        let capabilities = json!({"optOutNotificationMethods": ["turn/diff/updated"]});
        request(INITIALIZE, "initialize", json!({"clientInfo": client, "capabilities": capabilities}), out);
    }

    fn line(&mut self, line: &str, out: &mut Output) -> bool {
        let Some(message) = json::parse::<Value>(line) else { return false };
        match (message["method"].as_str(), &message["id"]) {
            (Some(method), Value::Null) => self.notified(method, &message["params"], out),
            (Some(_), _) => self.requested(message, out),
            (None, _) if self.is_finished => {}
            (None, _) => self.responded(&message, out),
        }
        true
    }

    fn log(&mut self, line: &str, out: &mut Output) -> bool {
        let Some(entry) = log::entry(line) else { return false };
        // Such a command has no item, and may have written before it failed.
        out.tools.extend(
            matches!(entry, Entry::RefusedCommand(_) | Entry::FailedCommand).then_some(ToolUse::Missed),
        );
        match entry {
            Entry::RefusedCommand(denial) => {
                out.show_tool_result(&denial.to_string(), true);
                self.refused.push(denial);
            }
            Entry::RefusedEdit(denial) => {
                out.show_tool_result(&denial.to_string(), true);
                out.emit(Event::Denied { call: None, denial });
            }
            Entry::FailedCommand => out.show_tool_result("a command failed in the sandbox", true),
            Entry::Routine => {}
        }
        true
    }

    fn answer(&mut self, key: &str, decision: &Decision, out: &mut Output) {
        let Some(asked) = self.asked.remove(key) else { return };
        // A refusal has no room for a reason, so that joins the turn as a message.
        if let (Decision::Deny(reason), false) = (decision, self.is_subagents(&asked["params"])) {
            self.join(&format!("Your last request was declined: {reason}"), out);
        }
        out.send(&json!({"id": asked["id"], "result": requests::response(&asked, decision)}));
    }

    fn steer(&mut self, message: &str, out: &mut Output) -> bool {
        if self.is_finished || self.is_interrupted {
            return false;
        }
        self.unheard.push(Steer { message: message.into(), is_echoed: false });
        self.join(message, out);
        true
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        self.is_interrupted = true;
        match (&self.thread, &self.turn) {
            (None, _) => self.finish(interrupted(), out),
            // It is sent once the turn has started.
            (Some(_), None) => {}
            (Some(thread), Some(turn)) => {
                self.send("turn/interrupt", json!({"threadId": thread, "turnId": turn}), out)
            }
        }
        true
    }

    /// It fetches its list of plugins on starting, and does not wait for that.
    fn is_housekeeping(&self, command: &str) -> bool {
        command.contains("https://github.com/openai/plugins.git")
    }

    fn close(&mut self, _: &Exit, out: &mut Output) -> Option<String> {
        self.return_unheard(out);
        out.events.extend(self.refused.drain(..).map(|denial| Event::Denied { call: None, denial }));
        self.said.take()
    }
}

impl Codex {
    fn responded(&mut self, response: &Value, out: &mut Output) {
        let (result, error) = (&response["result"], &response["error"]);
        match response["id"].as_u64() {
            Some(..=TURN) if !error.is_null() => {
                let words =
                    error["message"].as_str().map_or_else(|| error.to_string(), |words| words.trim().into());
                out.events.extend(failure::is_unknown_thread(&words).then_some(Event::SessionLost));
                self.finish(failure::of_handshake(&words), out);
            }
            Some(INITIALIZE) => {
                out.send(&json!({"method": "initialized"}));
                request(CONFIG, "config/read", json!({"cwd": self.brief.cwd.to_string_lossy()}), out);
            }
            Some(CONFIG) if !result["config"].is_object() => {
                self.finish(Outcome::drifted("it did not say what its settings are"), out)
            }
            Some(CONFIG) => {
                let (method, params) = launch::thread(&self.brief, &result["config"], self.hides_log_filter);
                request(THREAD, method, params, out);
            }
            Some(THREAD) => self.start_turn(result, out),
            _ => {}
        }
    }

    fn start_turn(&mut self, opened: &Value, out: &mut Output) {
        let Some(thread) = opened["thread"]["id"].as_str() else {
            return self.finish(Outcome::drifted("its thread has no id"), out);
        };
        if self.brief.access == Access::Read && opened["sandbox"]["type"] != "readOnly" {
            let words = format!("it was asked for a read-only sandbox, and chose {}", opened["sandbox"]);
            return self.finish(Outcome::drifted(&words), out);
        }
        self.thread = Some(thread.into());
        out.emit(Event::Session(thread.into()));
        out.events.extend(opened["model"].as_str().map(|model| Event::Model(model.into())));
        let input = input(&mem::take(&mut self.brief.prompt));
        request(
            TURN,
            "turn/start",
            json!({"threadId": thread, "input": input, "effort": self.brief.effort}),
            out,
        );
    }

    fn notified(&mut self, method: &str, params: &Value, out: &mut Output) {
        let (thread, is_subagents) =
            (params["threadId"].as_str().unwrap_or_default(), self.is_subagents(params));
        match method {
            "turn/started" if is_subagents => drop(self.busy_subagents.insert(thread.into())),
            "turn/completed" if is_subagents => drop(self.busy_subagents.remove(thread)),
            "turn/started" => self.turn_started(&params["turn"], out),
            "turn/completed" => self.turn_completed(&params["turn"], out),
            "item/started" => self.item_started(Item(&params["item"]), is_subagents, out),
            "item/completed" => self.item_completed(Item(&params["item"]), is_subagents, out),
            "thread/tokenUsage/updated"
                if !is_subagents && params["turnId"].as_str() != self.turn.as_deref() =>
            {
                self.meter.start_from(thread, &params["tokenUsage"])
            }
            "thread/tokenUsage/updated" if self.meter.count(thread, &params["tokenUsage"]) => {
                self.unheard.retain(|steer| is_subagents || !steer.is_echoed);
                out.emit(Event::Usage { turn: self.meter.used, totals: None });
            }
            "serverRequest/resolved" => {
                let key = params["requestId"].to_string();
                out.events.extend(self.asked.remove(&key).map(|_| Event::Withdrawn(key)));
            }
            "account/rateLimits/updated" => {
                self.limit_resets_at = failure::reset_time(&params["rateLimits"]).or(self.limit_resets_at)
            }
            // An error that is final comes again with the end of the turn.
            "error" if params["willRetry"] == true => {
                let error = TurnError(&params["error"]);
                match error.login_problem() {
                    Some(problem) => out.emit(Event::Hopeless(problem)),
                    None => warn(format!("the model's API failed: {}", error.words()), out),
                }
            }
            "model/rerouted" if !is_subagents => {
                if let Some(model) = params["toModel"].as_str() {
                    out.emit(Event::Model(model.into()));
                    warn(format!("Codex switched to the model {model}"), out);
                }
            }
            "warning" => {
                params["message"].as_str().into_iter().for_each(|words| out.show(Kind::Warning, words))
            }
            _ => {}
        }
    }

    fn turn_started(&mut self, turn: &Value, out: &mut Output) {
        if self.turn.is_some() {
            return;
        }
        self.turn = turn["id"].as_str().map(Into::into);
        if self.is_interrupted {
            self.interrupt(out);
        } else {
            let waiting: Vec<String> = self.unheard.iter().map(|steer| steer.message.clone()).collect();
            waiting.iter().for_each(|message| self.join(message, out));
        }
    }

    fn turn_completed(&mut self, turn: &Value, out: &mut Output) {
        // A model call is counted only once it has ended, and its tools have run.
        let is_cut_short = turn["status"] == "interrupted" || !self.busy_subagents.is_empty();
        let used = Usage { duration_ms: turn["durationMs"].as_u64(), ..self.meter.used };
        self.meter.used = if is_cut_short { used.cut_short() } else { used };
        out.emit(Event::Usage { turn: self.meter.used, totals: None });
        let outcome = match turn["status"].as_str() {
            Some("completed") => Outcome::answered(self.said.clone()),
            Some("interrupted") => interrupted(),
            Some("failed") => TurnError(&turn["error"]).outcome(self.limit_resets_at),
            _ => Outcome::drifted(&format!("its turn ended with the status {}", turn["status"])),
        };
        self.finish(outcome, out);
    }

    fn item_started(&mut self, item: Item, is_subagents: bool, out: &mut Output) {
        item.show_call(out);
        if item.kind() == "fileChange" {
            self.changes.insert(item.id().into(), item.0.clone());
        }
        match item.kind() {
            _ if is_subagents => {}
            "userMessage" => {
                let is_this =
                    |steer: &&mut Steer| !steer.is_echoed && item.0["content"][0]["text"] == *steer.message;
                self.unheard.iter_mut().find(is_this).into_iter().for_each(|steer| steer.is_echoed = true);
            }
            _ => self.unheard.retain(|steer| !steer.is_echoed),
        }
    }

    fn item_completed(&mut self, item: Item, is_subagents: bool, out: &mut Output) {
        self.changes.remove(item.id());
        item.show_result(out);
        if matches!(item.kind(), "agentMessage" | "plan") && !item.text("text").is_empty() {
            out.show(Kind::Text, item.text("text"));
            if !is_subagents {
                self.said = Some(item.text("text").into());
            }
        }
        // An interrupt declines whatever was still waiting.
        let denial = item.denial().filter(|_| !self.is_interrupted);
        out.events.extend(denial.map(|denial| Event::Denied { call: Some(item.id().into()), denial }));
    }

    fn requested(&mut self, request: Value, out: &mut Output) {
        let change = request["params"]["itemId"].as_str().and_then(|id| self.changes.get(id));
        let Some(ask) = requests::ask(&request, change.map(Item)) else {
            // The agent waits for a reply to every request, even one that we do not know.
            let error = json!({"code": -32601, "message": "not supported by supervise"});
            return out.send(&json!({"id": request["id"], "error": error}));
        };
        // It tries the sandbox first and then asks, so the answer says whether that was denied.
        self.refused.pop_if(|refused| refused.tool == ask.tool);
        self.asked.insert(ask.key.clone(), request);
        out.emit(Event::Asked(ask));
    }

    fn is_subagents(&self, params: &Value) -> bool {
        params["threadId"].as_str().zip(self.thread.as_deref()).is_some_and(|(named, ours)| named != ours)
    }

    /// Sends a message into the turn, if that has started.
    fn join(&mut self, message: &str, out: &mut Output) {
        if let (Some(thread), Some(turn)) = (&self.thread, &self.turn) {
            self.send(
                "turn/steer",
                json!({"threadId": thread, "expectedTurnId": turn, "input": input(message)}),
                out,
            );
        }
    }

    fn send(&mut self, method: &str, params: Value, out: &mut Output) {
        self.later_requests += 1;
        request(TURN + self.later_requests, method, params, out);
    }

    fn finish(&mut self, outcome: Outcome, out: &mut Output) {
        if !mem::replace(&mut self.is_finished, true) {
            self.return_unheard(out);
            out.emit(Event::Finished(outcome));
        }
    }

    /// Whether Codex refused them or took them too late, no model will see them in this launch.
    fn return_unheard(&mut self, out: &mut Output) {
        out.events.extend(self.unheard.drain(..).map(|steer| Event::Undelivered(steer.message)));
    }
}

fn request(id: u64, method: &str, params: Value, out: &mut Output) {
    out.send(&json!({"id": id, "method": method, "params": params}));
}

fn input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

fn warn(warning: String, out: &mut Output) {
    out.show(Kind::Warning, &warning);
    out.emit(Event::Warning(warning));
}

fn interrupted() -> Outcome {
    Outcome::failed(Error::refused("Codex was interrupted", "send a follow-up to carry on"))
}
