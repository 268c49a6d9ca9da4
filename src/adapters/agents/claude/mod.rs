//! Claude Code, on its two-way stream-json transport.

mod launch;
mod requests;
mod wire;

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use launch::invoke;
use wire::{Content, Line, TurnResult};

use super::{Output, Protocol, json};
use crate::domain::{
    changes::evidence::ToolUse,
    error::Error,
    event::{Event, Exit, Outcome},
    permission::{
        Decision, FORBIDDEN, SHELL_TOOL,
        command::{self, Pattern},
        rule::EDIT_TOOLS,
    },
    task::Denial,
    transcript::Kind,
    usage::Usage,
};

const LOGIN_HINT: &str = "run `claude` and log in, or check ANTHROPIC_API_KEY";
/// The ids of our two questions about usage.
const USAGE_AT_START: &str = "usage-at-start";
const USAGE_AT_GATE: &str = "usage-at-gate";
/// The id of the hook that sees each command before it runs.
const SCREEN: &str = "screen";

#[derive(Default)]
struct Claude {
    prompt: String,
    resumed: Option<String>,
    totals_before: Usage,
    /// Over the results of this process.
    usage: Usage,
    said: String,
    /// A login's token is renewed after its first rejection. A fixed key never is.
    renews_credentials: bool,
    has_background_work: bool,
    /// Our messages that it has yet to take up, by id. Those that steer come with their text.
    unheard: Vec<(String, Option<String>)>,
    /// It has taken one up, so it can be relied on to say so.
    acknowledges: bool,
    asked: HashMap<String, Value>,
    /// With a cap set, a hook holds it between a batch of tools and the next model call.
    is_gated: bool,
    held_hooks: Vec<String>,
    /// Its own matching misses `git -C . push` and `sh -c`, and an allow rule then skips the request.
    forbidden: Vec<Pattern>,
    /// The plan's limit is reached: which one, and when it resets.
    limit: Option<(String, Option<Timestamp>)>,
    is_interrupted: bool,
}

impl Protocol for Claude {
    fn open(&mut self, out: &mut Output) {
        let mut hooks = Value::Null;
        if self.is_gated {
            hooks["PostToolBatch"] = json!([{"hookCallbackIds": ["gate"]}]);
        }
        if !self.forbidden.is_empty() {
            hooks["PreToolUse"] = json!([{"matcher": SHELL_TOOL, "hookCallbackIds": [SCREEN]}]);
        }
        if !hooks.is_null() {
            request("initialize", json!({"subtype": "initialize", "hooks": hooks}), out);
        }
        if self.is_gated && self.resumed.is_some() {
            ask_usage(USAGE_AT_START, out);
        }
        let prompt = std::mem::take(&mut self.prompt);
        self.unheard.push((say(&prompt, out), None));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> bool {
        // Nearly every line is one of these two, so they alone are read without building a tree.
        match json::parse::<Line>(line) {
            Some(Line { kind, message: Some(message), parent_tool_use_id, is_replay, uuid })
                if matches!(&*kind, "assistant" | "user") =>
            {
                if is_replay {
                    self.took_up(uuid.as_deref());
                }
                self.message(&kind, message.content, parent_tool_use_id.is_some(), out);
            }
            _ => {
                let Some(event) = json::parse::<Value>(line) else { return false };
                let key = event["request_id"].as_str().unwrap_or_default();
                match event["type"].as_str() {
                    Some("system") => self.system(&event, out),
                    Some("control_request") => self.requested(key, &event["request"], out),
                    Some("control_response") => self.responded(&event["response"], out),
                    Some("control_cancel_request") => out.emit(Event::Withdrawn(key.into())),
                    // A message that one of the user's hooks blocks is never echoed.
                    Some("command_lifecycle") if event["state"] == "started" => {
                        self.took_up(event["command_uuid"].as_str())
                    }
                    Some("rate_limit_event") => self.limit = wire::reached_limit(&event["rate_limit_info"]),
                    Some("result") => self.result(&TurnResult(&event), out),
                    _ => {}
                }
            }
        }
        true
    }

    fn answer(&mut self, key: &str, decision: &Decision, out: &mut Output) {
        if let Some(asked) = self.asked.remove(key) {
            respond(key, &requests::response(&asked, decision), out);
        }
    }

    fn steer(&mut self, message: &str, out: &mut Output) -> bool {
        self.unheard.push((say(message, out), Some(message.into())));
        true
    }

    fn proceed(&mut self, out: &mut Output) {
        if !self.held_hooks.is_empty() {
            respond(&self.held_hooks.remove(0), &json!({}), out);
        }
    }

    /// Claude Code goes on without a value that it does not know, and says so only here.
    fn log(&mut self, line: &str, out: &mut Output) -> bool {
        if let Some(warning) = line.strip_prefix("Warning: ").filter(|rest| rest.starts_with("Unknown --")) {
            out.emit(Event::Warning(warning.into()));
        }
        false
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        self.is_interrupted = true;
        request("interrupt", json!({"subtype": "interrupt", "cancel_queued": true}), out);
        true
    }

    fn close(&mut self, _: &Exit, out: &mut Output) -> Option<String> {
        let unheard = self.unheard.drain(..).filter_map(|(_, text)| text.filter(|_| self.acknowledges));
        out.events.extend(unheard.map(Event::Undelivered));
        Some(std::mem::take(&mut self.said)).filter(|said| !said.is_empty())
    }
}

impl Claude {
    /// Without an id, it is the oldest.
    fn took_up(&mut self, id: Option<&str>) {
        if let Some(place) = self.unheard.iter().position(|(ours, _)| id.is_none_or(|id| id == ours)) {
            self.unheard.remove(place);
            self.acknowledges = true;
        }
    }

    fn message(&mut self, speaker: &str, content: Content, is_subagent: bool, out: &mut Output) {
        for block in content.0 {
            match (&*block.kind, speaker) {
                ("text", "assistant") => {
                    let said = block.text.as_deref().unwrap_or_default();
                    out.show(Kind::Text, said);
                    if !is_subagent {
                        self.said.replace_range(.., said);
                    }
                }
                ("tool_use", _) => {
                    let detail = block.input.and_then(|input| wire::detail(input.get()));
                    let edits = block.name.as_deref().is_some_and(|name| EDIT_TOOLS.contains(&name));
                    out.tools.push(ToolUse::Began(
                        detail.iter().filter(|_| edits).map(|file| (&**file).into()).collect(),
                    ));
                    out.show_tool(block.name.as_deref().unwrap_or("a tool"), detail.as_deref());
                }
                ("tool_result", _) => {
                    let blocks = block.content.map(|content| content.0).unwrap_or_default();
                    let output = blocks.iter().rev().find_map(|block| block.text.as_deref());
                    out.tools.push(ToolUse::Ended);
                    out.show_tool_result(output.unwrap_or_default(), block.is_error == Some(true));
                }
                _ => {}
            }
        }
    }

    fn system(&mut self, event: &Value, out: &mut Output) {
        match event["subtype"].as_str() {
            Some("init") => {
                self.renews_credentials =
                    event["apiKeySource"].as_str().is_some_and(|source| source != "ANTHROPIC_API_KEY");
                out.events.extend(event["model"].as_str().map(|model| Event::Model(model.into())));
                self.session(event, out);
            }
            Some("api_retry") => {
                let reason = event["error"].as_str().unwrap_or("no answer");
                let status =
                    event["error_status"].as_u64().map_or_else(String::new, |status| format!("{status} "));
                out.show(Kind::Warning, &format!("the model's API failed ({status}{reason}); retrying"));
                let is_rejected = reason == "authentication_failed" || event["error_status"] == 401;
                if is_rejected && (!self.renews_credentials || event["attempt"].as_u64() > Some(1)) {
                    let message = format!("Claude Code's credentials were rejected ({status}{reason})");
                    out.emit(Event::Hopeless(Error::refused(message, LOGIN_HINT)));
                } else if let Some((name, resets_at)) = self.limit.clone() {
                    self.interrupt(out);
                    out.emit(Event::Finished(Outcome::limited(&name, resets_at)));
                }
            }
            Some("model_fallback") => {
                out.events.extend(event["fallback_model"].as_str().map(|model| Event::Model(model.into())));
                if let Some(notice) = event["content"].as_str() {
                    out.show(Kind::Warning, notice);
                    out.emit(Event::Warning(notice.into()));
                }
            }
            Some("background_tasks_changed") => {
                self.has_background_work = event["tasks"].as_array().is_some_and(|tasks| !tasks.is_empty());
            }
            _ => {}
        }
    }

    fn session(&mut self, event: &Value, out: &mut Output) {
        let Some(id) = event["session_id"].as_str() else { return };
        if self.resumed.take().is_some_and(|resumed| resumed != id) {
            out.emit(Event::Warning(
                "the agent began a new session, so it may not remember the earlier turns".into(),
            ));
        }
        out.emit(Event::Session(id.into()));
    }

    fn result(&mut self, result: &TurnResult, out: &mut Output) {
        let totals = result.totals();
        self.usage = self.usage + result.share(self.totals_before);
        self.totals_before = totals;
        out.emit(Event::Usage { turn: self.usage, totals: Some(totals) });
        for denial in result.0["permission_denials"].as_array().into_iter().flatten() {
            let tool = denial["tool_name"].as_str().unwrap_or("a tool").into();
            let detail = wire::detail(&denial["tool_input"].to_string()).map(Into::into);
            out.emit(Event::Denied {
                call: denial["tool_use_id"].as_str().map(Into::into),
                denial: Denial { tool, detail },
            });
        }
        let failure = result.failure();
        if result.lost_session() {
            out.emit(Event::SessionLost);
        } else {
            self.session(result.0, out);
        }
        if result.is_over_budget() {
            out.emit(Event::OverBudget);
        }
        // Background work, or a message that came just too late, ends in another result.
        let has_message = self.acknowledges && !self.unheard.is_empty();
        let goes_on = self.has_background_work || has_message;
        out.emit(Event::Finished(match (failure, &self.limit) {
            (Some(_), Some((name, resets_at))) => Outcome::limited(name, *resets_at),
            (Some(failure), None) if result.is_rate_limited() => Outcome::limited(&failure.message, None),
            (Some(failure), None) if has_message && !self.is_interrupted && !result.is_over_budget() => {
                return out.emit(Event::Warning(failure.message));
            }
            (Some(failure), None) => Outcome::failed(failure),
            (None, _) if goes_on && !self.is_interrupted => return,
            (None, _) => Outcome::answered(result.0["result"].as_str().map(Into::into)),
        }));
    }

    fn requested(&mut self, key: &str, request: &Value, out: &mut Output) {
        if request["callback_id"] == SCREEN {
            self.screen(key, &request["input"], out);
        } else if request["subtype"] == "hook_callback" {
            self.held_hooks.push(key.into());
            ask_usage(USAGE_AT_GATE, out);
        } else if let Some(ask) = requests::ask(key, request) {
            self.asked.insert(key.into(), request.clone());
            out.emit(Event::Asked(ask));
        } else {
            // The agent waits for a reply to every request, even one that we do not know.
            let response =
                json!({"subtype": "error", "request_id": key, "error": "not supported by supervise"});
            out.send(&json!({"type": "control_response", "response": response}));
        }
    }

    fn screen(&self, key: &str, call: &Value, out: &mut Output) {
        let command = call["tool_input"]["command"].as_str().unwrap_or_default();
        if !self.forbidden.iter().any(|pattern| command::may_run(pattern, command)) {
            return respond(key, &json!({}), out);
        }
        let denial = Denial { tool: SHELL_TOOL.into(), detail: Some(command.into()) };
        out.emit(Event::Denied { call: call["tool_use_id"].as_str().map(Into::into), denial });
        let verdict = json!({
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": FORBIDDEN,
        });
        respond(key, &json!({"hookSpecificOutput": verdict}), out);
    }

    fn responded(&mut self, response: &Value, out: &mut Output) {
        let totals = Some(wire::session_totals(&response["response"]["session"]))
            .filter(|totals| totals.cost_usd.is_some());
        match (response["request_id"].as_str(), totals) {
            // What a killed process spent is missing from the totals that its successor restores.
            (Some(USAGE_AT_START), Some(totals)) if totals.cost_usd < self.totals_before.cost_usd => {
                self.totals_before = totals
            }
            (Some(USAGE_AT_GATE), _) => {
                let so_far = |totals: Usage| Event::Usage {
                    turn: self.usage + totals.since(self.totals_before),
                    totals: Some(totals),
                };
                out.events.extend(totals.map(so_far));
                out.emit(Event::Checkpoint);
            }
            _ => {}
        }
    }
}

/// Returns the message's id. Without ids, messages that wait together are echoed as one.
fn say(text: &str, out: &mut Output) -> String {
    let hex = |digits: u32| format!("{:01$x}", fastrand::u64(..1 << (4 * digits)), digits as usize);
    let id = format!("{}-{}-4{}-8{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12));
    let message = json!({"role": "user", "content": text});
    // Without `client_composed`, `/x` runs a command and `@/path` reads any file unasked.
    out.send(&json!({"type": "user", "uuid": id, "message": message, "client_composed": true}));
    id
}

fn ask_usage(id: &str, out: &mut Output) {
    request(id, json!({"subtype": "get_usage", "skip_behaviors": true}), out);
}

fn request(id: &str, request: Value, out: &mut Output) {
    out.send(&json!({"type": "control_request", "request_id": id, "request": request}));
}

fn respond(key: &str, response: &Value, out: &mut Output) {
    let response = json!({"subtype": "success", "request_id": key, "response": response});
    out.send(&json!({"type": "control_response", "response": response}));
}
