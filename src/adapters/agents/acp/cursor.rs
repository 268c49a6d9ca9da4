//! Cursor's CLI, as its documentation describes it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    flavour::{self, Flavour, PLAIN},
    handshake::Handshake,
};
use crate::{
    adapters::agents::{Brief, Invocation},
    domain::{
        error::Result,
        permission::{
            Action, Decision,
            question::{Field, FieldKind, Question},
        },
    },
};

const CURSOR: Flavour = Flavour { login_hint: "run `cursor-agent login`, or check CURSOR_API_KEY", ..PLAIN };

pub fn invoke(mut brief: Brief) -> Result<Invocation> {
    flavour::refuse_what_needs_asking(&brief)?;
    brief.project.refuse_untrusted(&brief.agent)?;
    // Its options belong to the program, not to the subcommand.
    let arguments = brief.extra_args.drain(..).chain(["acp".into()]).collect();
    Ok(CURSOR.invocation(arguments, Handshake::new(&CURSOR, brief)))
}

#[derive(Deserialize)]
pub(super) struct Questions {
    title: Option<String>,
    questions: Vec<Choice>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Choice {
    id: String,
    prompt: String,
    options: Vec<Offer>,
    allow_multiple: Option<bool>,
}

#[derive(Deserialize)]
struct Offer {
    id: String,
    label: String,
}

impl Questions {
    pub fn subject(&self) -> (String, Action) {
        let field = |choice: &Choice| Field {
            name: choice.id.clone(),
            label: choice.prompt.clone(),
            kind: if choice.allow_multiple == Some(true) { FieldKind::Array } else { FieldKind::String },
            choices: choice.options.iter().map(|offer| choice.label(offer)).collect(),
            is_closed: true,
            is_required: true,
        };
        let question = Question::of(self.questions.iter().map(field).collect(), self.title.as_deref());
        ("AskUserQuestion".into(), Action::Question(question))
    }

    pub fn response(&self, decision: &Decision) -> Value {
        let replies = match decision {
            Decision::Reply(replies) => replies,
            Decision::Deny(reason) => return json!({"outcome": {"outcome": "skipped", "reason": reason}}),
            Decision::Allow => return json!({"outcome": {"outcome": "skipped"}}),
        };
        let answer = |choice: &Choice| {
            let reply = replies.get(&choice.id).unwrap_or(&Value::Null);
            let labels = reply.as_array().map_or(std::slice::from_ref(reply), Vec::as_slice);
            let chosen = choice.options.iter().filter(|offer| labels.contains(&choice.label(offer).into()));
            let ids: Vec<&String> = chosen.map(|offer| &offer.id).collect();
            json!({"questionId": choice.id, "selectedOptionIds": ids})
        };
        let answers: Vec<Value> = self.questions.iter().map(answer).collect();
        json!({"outcome": {"outcome": "answered", "answers": answers}})
    }
}

impl Choice {
    /// Where several may be chosen, commas stand between the answers.
    fn label(&self, offer: &Offer) -> String {
        if self.allow_multiple == Some(true) { offer.label.replace(',', "") } else { offer.label.clone() }
    }
}

pub(super) fn plan(params: &Value) -> (String, Action) {
    ("ExitPlanMode".into(), Action::Other { detail: params["plan"].as_str().map(Into::into) })
}

pub(super) fn plan_response(decision: &Decision) -> Value {
    match decision {
        Decision::Deny(reason) => json!({"outcome": {"outcome": "rejected", "reason": reason}}),
        _ => json!({"outcome": {"outcome": "accepted"}}),
    }
}
