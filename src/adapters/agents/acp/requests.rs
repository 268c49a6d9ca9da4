//! The agent's requests. It waits for a reply to each, even to one that we do not know.

use std::collections::BTreeMap;

use agent_client_protocol_schema::v1::{
    Error, PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde_json::Value;

use super::{Flavour, calls::Calls, cursor, rpc};
use crate::{
    adapters::agents::Output,
    domain::{
        event::Event,
        permission::{Action, Ask, Decision},
    },
};

#[derive(Default)]
pub struct Requests {
    /// By the JSON of their ids.
    open: BTreeMap<String, Open>,
    asks_twice: bool,
    /// The command whose second request needs no second answer.
    last_allowed: Option<Ask>,
    are_refused: bool,
}

struct Open {
    id: Value,
    ask: Ask,
    form: Form,
}

enum Form {
    Permission(Vec<PermissionOption>),
    Questions(cursor::Questions),
    Plan,
}

impl Requests {
    pub fn new(flavour: &Flavour) -> Self {
        Self { asks_twice: flavour.asks_twice, ..Self::default() }
    }

    pub fn take(&mut self, id: Value, method: &str, params: Value, calls: &mut Calls, out: &mut Output) {
        let call =
            params["toolCall"]["toolCallId"].as_str().or(params["toolCallId"].as_str()).map(String::from);
        let read = match method {
            "session/request_permission" => match serde_json::from_value(params) {
                Ok(RequestPermissionRequest { tool_call, options, .. }) => {
                    match calls.asked(tool_call, out) {
                        Some(subject) => Ok((subject, Form::Permission(options))),
                        None => return rpc::respond(&id, choose(&options, !self.are_refused), out),
                    }
                }
                Err(error) => Err(error),
            },
            "cursor/ask_question" => serde_json::from_value(params)
                .map(|questions: cursor::Questions| (questions.subject(), Form::Questions(questions))),
            "cursor/create_plan" => Ok((cursor::plan(&params), Form::Plan)),
            _ => return rpc::reject(&id, Error::method_not_found(), out),
        };
        let ((tool, action), form) = match read {
            Ok(read) => read,
            Err(error) => {
                out.emit(Event::Warning(format!(
                    "a request of the agent's could not be read, and was refused: {error}"
                )));
                return rpc::reject(&id, Error::invalid_params().data(error.to_string()), out);
            }
        };
        let open = Open { ask: Ask { key: id.to_string(), call, tool, action }, id, form };
        let is_repeat = |allowed: Ask| allowed.call == open.ask.call && allowed.action == open.ask.action;
        if self.are_refused {
            open.cancel(out);
        } else if self.last_allowed.take().is_some_and(is_repeat) {
            open.reply(&Decision::Allow, out);
        } else {
            out.emit(Event::Asked(open.ask.clone()));
            self.open.insert(open.ask.key.clone(), open);
        }
    }

    pub fn answer(&mut self, key: &str, decision: &Decision, out: &mut Output) {
        let Some(open) = self.open.remove(key) else { return };
        open.reply(decision, out);
        if self.asks_twice
            && *decision == Decision::Allow
            && matches!(open.ask.action, Action::Command { .. })
        {
            self.last_allowed = Some(open.ask);
        }
    }

    pub fn withdraw(&mut self, id: &Value, out: &mut Output) {
        if let Some(open) = self.open.remove(&id.to_string()) {
            open.cancel(out);
            out.emit(Event::Withdrawn(open.ask.key));
        }
    }

    /// And all that come later.
    pub fn cancel_all(&mut self, out: &mut Output) {
        self.are_refused = true;
        std::mem::take(&mut self.open).values().for_each(|open| open.cancel(out));
    }

    pub fn are_refused(&self) -> bool {
        self.are_refused
    }
}

impl Open {
    fn reply(&self, decision: &Decision, out: &mut Output) {
        match &self.form {
            Form::Permission(options) => {
                let response = choose(options, *decision == Decision::Allow);
                if *decision == Decision::Allow && response.outcome == RequestPermissionOutcome::Cancelled {
                    let denial = self.ask.denial();
                    out.emit(Event::Warning(format!(
                        "the agent offered no way to allow this just once: {denial}"
                    )));
                    out.emit(Event::Denied { call: self.ask.call.clone(), denial });
                }
                rpc::respond(&self.id, response, out);
            }
            Form::Questions(questions) => rpc::respond(&self.id, questions.response(decision), out),
            Form::Plan => rpc::respond(&self.id, cursor::plan_response(decision), out),
        }
    }

    /// Cursor's own requests are cancelled in the same words.
    fn cancel(&self, out: &mut Output) {
        rpc::respond(&self.id, RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled), out);
    }
}

/// Never an "always": the agent would keep it, and stop asking.
fn choose(options: &[PermissionOption], is_allowed: bool) -> RequestPermissionResponse {
    let kind = if is_allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
    RequestPermissionResponse::new(match options.iter().find(|option| option.kind == kind) {
        Some(option) => {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
        }
        None => RequestPermissionOutcome::Cancelled,
    })
}
