//! The tools that start and stop turns.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::read;
use crate::{
    domain::{error::Result, select::Selector},
    mcp::{
        replies,
        tool::{Answer, Invocation},
    },
    msgs::protocol::{Cancel, Conversation, Prompt},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// What to do. The agent sees nothing of your conversation.
    prompt: String,
    /// From agent_list_agents. Default: the user's.
    agent: Option<String>,
    /// The directory to work in.
    cwd: Option<PathBuf>,
    model: Option<String>,
    /// Reasoning effort, such as low or high.
    effort: Option<String>,
    /// A name to use in place of the task_id.
    name: Option<String>,
    /// Tools to pre-approve, such as "Bash(npm test:*)".
    #[serde(default)]
    allowed_tools: Vec<String>,
    /// Raw flags for the agent. Refused unless the user enabled them.
    #[serde(default)]
    extra_args: Vec<String>,
}

impl From<Start> for Prompt {
    fn from(Start { prompt, agent, cwd, model, effort, name, allowed_tools, extra_args }: Start) -> Self {
        // Models fill optional fields with empty strings.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let cwd = cwd.filter(|cwd| !cwd.as_os_str().is_empty());
        Self {
            text: prompt,
            agent: given(agent),
            cwd,
            model,
            effort,
            name: given(name),
            allowed_tools,
            extra_args,
            ..Self::default()
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowUp {
    task_id: String,
    prompt: String,
    /// Tools to pre-approve for this turn.
    #[serde(default)]
    allowed_tools: Vec<String>,
    #[serde(default)]
    extra_args: Vec<String>,
}

impl From<FollowUp> for Prompt {
    fn from(FollowUp { task_id, prompt, allowed_tools, extra_args }: FollowUp) -> Self {
        Self {
            text: prompt,
            conversation: Conversation::Of(task_id.into()),
            allowed_tools,
            extra_args,
            ..Self::default()
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OneTask {
    task_id: String,
}

pub async fn run_task(invocation: Invocation, start: Start) -> Result<Answer> {
    run(&invocation, start.into()).await
}

pub async fn run_followup(invocation: Invocation, follow_up: FollowUp) -> Result<Answer> {
    run(&invocation, follow_up.into()).await
}

pub async fn start_task(invocation: Invocation, start: Start) -> Result<Answer> {
    send(&invocation, start.into()).await
}

pub async fn send_followup(invocation: Invocation, follow_up: FollowUp) -> Result<Answer> {
    send(&invocation, follow_up.into()).await
}

pub async fn cancel(invocation: Invocation, OneTask { task_id }: OneTask) -> Result<Answer> {
    let task = invocation.client.call(Cancel { task: task_id.into(), turn: None }).await?;
    replies::task(&task, 0, "", task.total_output_lines)
}

async fn send(invocation: &Invocation, prompt: Prompt) -> Result<Answer> {
    let task = invocation.client.call(prompt).await?;
    replies::task(&task, 0, "", task.turn.turn_first_line + 1)
}

async fn run(invocation: &Invocation, prompt: Prompt) -> Result<Answer> {
    let window = invocation.client.settings()?.watch_window();
    let task = invocation.client.call(prompt).await?;
    let (id, after_prompt) = (task.task_id, task.turn.turn_first_line + 1);
    tokio::select! {
        biased;
        () = invocation.cancelled.cancelled() => {
            let task = invocation.client.call(Cancel { task: Selector::Id(id), turn: Some(task.turns) }).await?;
            replies::task(&task, 0, "", task.total_output_lines)
        }
        answer = read::until_done(invocation, id, after_prompt, window) => answer,
    }
}
