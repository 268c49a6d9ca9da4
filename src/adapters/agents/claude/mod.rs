//! Claude Code, on its two-way stream-json transport.

mod launch;
mod wire;

use serde_json::{Value, json};

pub use launch::invoke;
use wire::{Content, Line, TurnResult};

use super::{Output, Protocol, json};
use crate::domain::{
    error::Error,
    event::{Ask, Decision, Event, Exit, Outcome},
    task::Denial,
    transcript::Kind,
    usage::Usage,
};

const LOGIN_HINT: &str = "run `claude` and log in, or check ANTHROPIC_API_KEY";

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
}

impl Protocol for Claude {
    fn open(&mut self, out: &mut Output) {
        // Without `client_composed`, `/x` runs a command and `@/path` reads any file unasked.
        let message = json!({"role": "user", "content": std::mem::take(&mut self.prompt)});
        out.send(&json!({"type": "user", "message": message, "client_composed": true}));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> bool {
        // Nearly every line is one of these two, so they alone are read without building a tree.
        match json::parse::<Line>(line) {
            Some(Line { kind, message: Some(message), parent_tool_use_id })
                if matches!(&*kind, "assistant" | "user") =>
            {
                self.message(&kind, message.content, parent_tool_use_id.is_some(), out);
            }
            _ => {
                let Some(event) = json::parse::<Value>(line) else { return false };
                match event["type"].as_str() {
                    Some("system") => self.system(&event, out),
                    Some("control_request") => request(&event, out),
                    Some("result") => self.result(&TurnResult(&event), out),
                    _ => {}
                }
            }
        }
        true
    }

    fn answer(&mut self, key: &str, decision: &Decision, out: &mut Output) {
        let response = match decision {
            Decision::Allow => json!({"behavior": "allow"}),
            Decision::Deny(message) => json!({"behavior": "deny", "message": message}),
        };
        respond(key, &response, out);
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        out.send(&json!({"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}}));
        true
    }

    fn close(&mut self, _: &Exit, _: &mut Output) -> Option<String> {
        Some(std::mem::take(&mut self.said)).filter(|said| !said.is_empty())
    }
}

impl Claude {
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
                    out.show_tool(block.name.as_deref().unwrap_or("a tool"), detail.as_deref());
                }
                ("tool_result", _) => {
                    let blocks = block.content.map(|content| content.0).unwrap_or_default();
                    let output = blocks.iter().rev().find_map(|block| block.text.as_deref());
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
        // Background work wakes the agent again, and that ends in another result.
        if failure.is_some() || !self.has_background_work {
            let answer = result.0["result"].as_str().filter(|_| failure.is_none()).map(Into::into);
            out.emit(Event::Finished(Outcome { answer, failure }));
        }
    }
}

fn request(event: &Value, out: &mut Output) {
    let (key, request) = (event["request_id"].as_str().unwrap_or_default(), &event["request"]);
    match request["subtype"].as_str() {
        Some("can_use_tool") => out.emit(Event::Asked(Ask {
            key: key.into(),
            call: request["tool_use_id"].as_str().map(Into::into),
            tool: request["tool_name"].as_str().unwrap_or("a tool").into(),
            detail: wire::detail(&request["input"].to_string()).map(Into::into),
        })),
        Some("elicitation") => respond(key, &json!({"action": "decline"}), out),
        // The agent waits for a reply to every request, even one that we do not know.
        _ => {
            let response =
                json!({"subtype": "error", "request_id": key, "error": "not supported by supervise"});
            out.send(&json!({"type": "control_response", "response": response}));
        }
    }
}

fn respond(key: &str, response: &Value, out: &mut Output) {
    let response = json!({"subtype": "success", "request_id": key, "response": response});
    out.send(&json!({"type": "control_response", "response": response}));
}
