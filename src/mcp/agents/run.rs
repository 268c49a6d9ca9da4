//! The tools that start and stop turns.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::wait::{Goal, Wait};
use crate::{
    domain::{error::Result, settings::Dollars, task::Access, transcript::View},
    mcp::{
        replies,
        tool::{Answer, Invocation},
    },
    msgs::protocol::{Cancel, Conversation, Delivery, Presence, Prompt, Prompted},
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
    /// Work in a new git worktree, made from HEAD. agent_merge brings the work home.
    #[serde(default)]
    isolate: bool,
    /// One of the user's: a cluster or a sandbox.
    runner: Option<String>,
    model: Option<String>,
    /// Reasoning effort, such as low or high.
    effort: Option<String>,
    /// A name to use in place of the task_id.
    name: Option<String>,
    /// read: changes nothing. edit (default): edits cwd, and asks for the rest. full: only if the user enabled it.
    access: Option<Access>,
    /// A cap in dollars over all of the task's turns.
    #[schemars(with = "Option<f64>")]
    max_cost_usd: Option<Dollars>,
    /// Spare what it starts, such as a dev server, until agent_cancel_task.
    #[serde(default)]
    keep_running: bool,
    /// A command that must pass. Failures go back to the agent. It needs a grant or an approval.
    verify: Option<String>,
    /// An agent that must pass the work. Findings go back.
    reviewer: Option<String>,
    /// The most turns to pass in. Default 3.
    max_rounds: Option<u32>,
    /// Tools to pre-approve, such as "Bash(npm test:*)".
    #[serde(default)]
    allowed_tools: Vec<String>,
    /// Raw flags for the agent. Refused unless the user enabled them.
    #[serde(default)]
    extra_args: Vec<String>,
}

/// Models fill optional fields with empty strings.
pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

impl From<Start> for Prompt {
    fn from(
        Start {
            prompt,
            agent,
            cwd,
            isolate,
            runner,
            model,
            effort,
            name,
            access,
            max_cost_usd,
            keep_running,
            verify,
            reviewer,
            max_rounds,
            allowed_tools,
            extra_args,
        }: Start,
    ) -> Self {
        let cwd = cwd.filter(|cwd| !cwd.as_os_str().is_empty());
        Self {
            text: prompt,
            agent: given(agent),
            cwd,
            isolate,
            model,
            effort,
            name: given(name),
            runner: given(runner),
            keep_running,
            verify: given(verify),
            reviewer: given(reviewer),
            max_rounds,
            access,
            max_cost_usd,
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
    /// Hand the task over to this agent.
    agent: Option<String>,
    /// Tools to pre-approve for this turn.
    #[serde(default)]
    allowed_tools: Vec<String>,
    #[serde(default)]
    extra_args: Vec<String>,
}

impl From<FollowUp> for Prompt {
    fn from(FollowUp { task_id, prompt, agent, allowed_tools, extra_args }: FollowUp) -> Self {
        Self {
            text: prompt,
            conversation: Conversation::Of(task_id.into()),
            agent: given(agent),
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

pub async fn plan_task(invocation: Invocation, start: Start) -> Result<Answer> {
    run(&invocation, Prompt { plan_only: true, ..start.into() }).await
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
    let Prompted { task, delivery, next_line } =
        invocation.client.call(Prompt { presence: Presence::Background, ..prompt }).await?;
    Ok(with_delivery(replies::task(&task, 0, "", next_line)?, delivery))
}

async fn run(invocation: &Invocation, prompt: Prompt) -> Result<Answer> {
    let limit = invocation.client.settings()?.watch_window();
    let Prompted { task, delivery, next_line } =
        invocation.client.call(Prompt { presence: Presence::Attended, ..prompt }).await?;
    let goal = match delivery {
        Delivery::Started => Goal::Turn { task: task.task_id, turn: task.run(), since_line: next_line },
        Delivery::Steered | Delivery::Queued => {
            Goal::End { task: task.task_id, since_line: next_line, view: View::Compact }
        }
    };
    Ok(with_delivery(Wait { goal, limit }.attend(invocation).await?, delivery))
}

fn with_delivery(answer: Answer, delivery: Delivery) -> Answer {
    match delivery.describe() {
        Some(way) => answer.adding(way, "delivery", json!(delivery)),
        None => answer,
    }
}
