//! The tools that answer requests and manage grants.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    adapters::store::grants,
    domain::{
        error::Result,
        permission::{Request, Verdict},
        select::{Filter, Selector},
        task::Status,
    },
    mcp::{
        replies::{self, BODY_CHARS},
        tool::{Answer, Invocation, Nothing},
    },
    msgs::protocol::{self, List, RevokeGrants, Watch},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerPermission {
    task_id: String,
    allow: bool,
    /// The id of pending_permission. Default: the one that you were last shown.
    request_id: Option<String>,
    /// Also allow this command's prefix in this repository from now on.
    #[serde(default)]
    remember: bool,
    /// Tells the agent why it was denied.
    message: Option<String>,
    /// For a question: the user's answer to each of its fields, in order.
    #[serde(default)]
    answers: Vec<String>,
}

pub async fn answer(invocation: Invocation, call: AnswerPermission) -> Result<Answer> {
    let task = invocation.client.call(Watch::now(call.task_id.into(), None)).await?.task;
    let message = call.message.filter(|message| !message.is_empty());
    let is_question = task
        .turn
        .pending_permission
        .as_ref()
        .is_some_and(|request| request.question.iter().any(|question| question.fields.len() == 1));
    let verdict = match call.allow {
        true if is_question && call.answers.is_empty() => Verdict::Allow(Vec::from_iter(message)),
        true => Verdict::Allow(call.answers),
        false => Verdict::Deny(message),
    };
    // A model that names no request means the one that it saw, and never one that came after.
    let request =
        call.request_id.filter(|id| !id.is_empty()).or_else(|| invocation.memory().shown(task.task_id));
    let answered =
        protocol::Answer { task: Selector::Id(task.task_id), request, verdict, always: call.remember };
    let answered = invocation.client.call(answered).await?;
    let answer = replies::task(&answered.task, 0, "", task.total_output_lines)?;
    Ok(match answered.grant {
        Some(grant) => answer.adding(&format!("Granted: {grant}"), "granted", json!(grant)),
        None => answer,
    })
}

pub async fn list(invocation: Invocation, _: Nothing) -> Result<Answer> {
    let filter = Filter { status: Some(Status::Waiting), ..Filter::default() };
    let tasks = invocation.client.call(List { filter, after_revision: None }).await?.tasks;
    let all_granted = grants::load(&invocation.client.state)?;
    let (mut room, total) = (BODY_CHARS, tasks.len() + all_granted.len());
    let mut fits = |fields: &serde_json::Value| {
        room.checked_sub(fields.to_string().len()).map(|left| room = left).is_some()
    };
    let requests = tasks.iter().filter_map(|task| task.turn.pending_permission.as_ref());
    let row = |request: &Request| format!("{} ({}) {}", request.task_id, request.id, request.summary(200));
    let waiting: Vec<_> = requests
        .map(|request| (replies::shortened(request, 300), row(request)))
        .filter(|(fields, _)| fits(fields))
        .collect();
    let granted: Vec<_> = all_granted
        .iter()
        .map(|grant| (json!(grant), format!("granted: {grant}")))
        .filter(|(fields, _)| fits(fields))
        .collect();
    let next = match waiting.len() + granted.len() {
        shown if shown < total => {
            format!("{} more are left out; `supervise permissions` lists all.", total - shown)
        }
        _ if waiting.is_empty() => {
            "No task waits for an answer. agent_revoke_permission removes a grant.".into()
        }
        _ => "Read a whole request with agent_task_status, ask the user, then call agent_answer_permission."
            .into(),
    };
    let ((waiting, requests), (granted, grants)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
        (waiting.into_iter().unzip(), granted.into_iter().unzip());
    Ok(Answer::Complete {
        text: replies::paragraphs(&[&requests.join("\n"), &grants.join("\n"), &next]),
        fields: json!({"granted": granted, "waiting": waiting, "next": next}),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revoke {
    /// The grant's tool, such as Bash.
    tool: String,
    /// The grant's command. Without it, every grant of the tool goes.
    command: Option<String>,
}

pub async fn revoke(invocation: Invocation, Revoke { tool, command }: Revoke) -> Result<Answer> {
    invocation
        .client
        .call(RevokeGrants { tool, command: command.filter(|command| !command.is_empty()), directory: None })
        .await?;
    list(invocation, Nothing {}).await
}
