//! Putting a task's request straight to the person, where the client can (elicitation).
//!
//! Clients also answer by themselves, with an empty accept or a decline. So the form has a required
//! choice and no default, and anything but that choice leaves the request open.

use std::{collections::HashMap, sync::Arc};

use rmcp::{
    Peer, RoleServer,
    model::{
        ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest,
        InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
    },
    service::PeerRequestOptions,
};
use serde_json::{Map, Value, json};
use tokio::task::JoinHandle;

use super::{
    agents::wait::Wait,
    tool::{Answer, Invocation},
};
use crate::{
    client::Client,
    domain::{
        error::{Error, Result},
        permission::{Request, Verdict},
        select::Selector,
        task::{Task, TaskId},
        text,
    },
    msgs::protocol::{self, Watch},
};

const FORM: &str = "permission";

/// What one connection remembers about requests.
#[derive(Default)]
pub struct Memory {
    /// The request of each task that the model last saw, and the one last put to the person.
    shown: HashMap<TaskId, String>,
    asked: HashMap<TaskId, String>,
    /// Calls that the client will repeat with the person's answer, by a random single-use key.
    parked: HashMap<String, (Request, Wait)>,
}

impl Memory {
    pub fn note_shown(&mut self, fields: &Value) {
        match fields {
            Value::Object(object) => match (
                object.get("asked_at"),
                fields["id"].as_str(),
                fields["task_id"].as_str().map(str::parse),
            ) {
                (Some(_), Some(request), Some(Ok(task))) => drop(self.shown.insert(task, request.into())),
                _ => object.values().for_each(|field| self.note_shown(field)),
            },
            Value::Array(items) => items.iter().for_each(|item| self.note_shown(item)),
            _ => {}
        }
    }

    pub fn shown(&self, task: TaskId) -> Option<String> {
        self.shown.get(&task).cloned()
    }
}

pub enum Asking {
    /// The form is open. This tells whether the request is now closed, and outlives the call.
    Open(JoinHandle<bool>),
    /// The client must be sent this, and will repeat the call.
    Parked(InputRequiredResult),
}

/// `None` if the task has no request, the client cannot ask, or it has been asked this before.
pub fn ask(invocation: &Invocation, task: &Task, wait: &Wait) -> Option<Asking> {
    let request = task.turn.pending_permission.clone()?;
    let modes = invocation.context.client_capabilities()?.elicitation?;
    let params = form(task, &request).filter(|_| modes.form.is_some() || modes.url.is_none())?;
    let mut memory = invocation.memory();
    if memory.asked.insert(task.task_id, request.id.clone()).is_some_and(|last| last == request.id) {
        return None;
    }
    let version = invocation.context.protocol_version();
    if version.is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str()) {
        let asking =
            ask_directly(invocation.client.clone(), invocation.context.peer.clone(), request, params);
        return Some(Asking::Open(tokio::spawn(asking)));
    }
    let key = format!("{:032x}", fastrand::u128(..));
    memory.parked.insert(key.clone(), (request, wait.clone()));
    let forms = [(FORM.into(), InputRequest::Elicitation(ElicitRequest::new(params)))].into();
    Some(Asking::Parked(InputRequiredResult::new(Some(forms), Some(key))))
}

/// The repeat of a parked call. It goes back to waiting, and never starts anything.
pub async fn resume(
    invocation: Invocation,
    key: String,
    responses: Option<InputResponses>,
) -> Result<Answer> {
    let (request, wait) = invocation.memory().parked.remove(&key).ok_or_else(|| {
        Error::refused(
            "this call was already answered, or belongs to another connection",
            "find the task with agent_list_tasks",
        )
    })?;
    if let Some(result) =
        responses.and_then(|mut responses| serde_json::from_value(responses.remove(FORM)?).ok())
    {
        apply(&invocation.client, &request, result).await;
    }
    wait.attend(&invocation).await
}

async fn ask_directly(
    client: Arc<Client>,
    peer: Peer<RoleServer>,
    request: Request,
    params: ElicitRequestParams,
) -> bool {
    let form = ServerRequest::ElicitRequest(ElicitRequest::new(params));
    let Ok(mut form) = peer.send_cancellable_request(form, PeerRequestOptions::no_options()).await else {
        return false;
    };
    let closed =
        Watch { seen: Some(request.id.clone()), ..Watch::until_end(Selector::Id(request.task_id), None) };
    tokio::select! {
        reply = &mut form.rx => match reply {
            Ok(Ok(ClientResult::ElicitResult(result))) => apply(&client, &request, result).await,
            _ => false,
        },
        _ = client.call(closed) => {
            let _ = form.cancel(Some("the request is no longer open".into())).await;
            true
        }
    }
}

async fn apply(client: &Client, request: &Request, result: ElicitResult) -> bool {
    let Some(filled) = result.content.filter(|_| result.action == ElicitationAction::Accept) else {
        return false;
    };
    let fields = request.question.iter().flat_map(|question| 1..=question.fields.len());
    let answers =
        fields.map(|number| filled[format!("answer_{number}")].as_str().unwrap_or_default().into()).collect();
    let (verdict, always) = match filled["decision"].as_str() {
        Some("allow") => (Verdict::Allow(answers), false),
        Some("always") => (Verdict::Allow(answers), true),
        Some("deny") => (Verdict::Deny(None), false),
        _ => return false,
    };
    let answer = protocol::Answer {
        task: Selector::Id(request.task_id),
        request: Some(request.id.clone()),
        verdict,
        always,
    };
    client.call(answer).await.is_ok()
}

fn form(task: &Task, request: &Request) -> Option<ElicitRequestParams> {
    let place = text::exact(&task.cwd.to_string_lossy());
    let mut message = format!("{} ({}, in {place}) {}", task.agent, task.task_id, request.describe());
    let mut choices = vec!["deny", "allow"];
    if let Some(prefix) = &request.command {
        let prefix = text::exact(prefix);
        message += &format!("\n\n\"always\" allows `{prefix}` in this repository from now on.");
        choices.push("always");
    }
    let mut properties = Map::new();
    properties.insert("decision".into(), json!({"type": "string", "title": "Decision", "enum": choices}));
    for (field, number) in request.question.iter().flat_map(|question| &question.fields).zip(1..) {
        properties.insert(
            format!("answer_{number}"),
            json!({"type": "string", "title": text::exact(&field.to_string())}),
        );
    }
    let schema = json!({"type": "object", "properties": properties, "required": ["decision"]});
    serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema})).ok()
}
