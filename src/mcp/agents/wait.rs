//! The waiting in every blocking tool.

use std::{sync::Arc, time::Duration};

use futures_util::future::select_all;
use serde_json::json;
use tokio::time::Instant;

use super::read;
use crate::{
    domain::{
        error::{Error, Result},
        pairing::Standing,
        select::Selector,
        task::{Task, TaskId},
        text,
        transcript::{View, Window},
    },
    mcp::{
        asking::{self, Asking},
        progress, replies,
        tool::{Answer, Invocation},
    },
    msgs::protocol::{Admit, Cancel, Watch, Watched},
};

/// A wait for the end shows only a little of what happened meanwhile, to spare the model's context.
const NEWS_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Wait {
    pub goal: Goal,
    pub limit: Duration,
}

#[derive(Clone)]
pub enum Goal {
    /// The end of a turn that this call began. Cancelling the call cancels the turn.
    Turn {
        task: TaskId,
        turn: u32,
        since_line: u64,
    },
    End {
        task: TaskId,
        since_line: u64,
        view: View,
    },
    Output {
        task: TaskId,
        window: Window,
    },
    AnyEnd(Vec<TaskId>),
}

impl Wait {
    pub async fn attend(self, invocation: &Invocation) -> Result<Answer> {
        match (invocation.cancelled.run_until_cancelled(self.ask_and_wait(invocation)).await, self.goal) {
            (Some(answer), _) => answer,
            (None, Goal::Turn { task, turn, .. }) => {
                let task =
                    invocation.client.call(Cancel { task: Selector::Id(task), turn: Some(turn) }).await?;
                replies::task(&task, 0, "", task.total_output_lines)
            }
            (None, _) => Err(Error::refused("the watch was cancelled", "the task goes on")),
        }
    }

    async fn ask_and_wait(&self, invocation: &Invocation) -> Result<Answer> {
        let deadline = Instant::now() + self.limit;
        loop {
            let (task, answer) =
                self.look(invocation, deadline.saturating_duration_since(Instant::now())).await?;
            // A worker cannot answer, and nor can a form in its client. So it waits for the user to.
            if let Some(request) = &task.turn.pending_permission
                && let Standing::Worker { .. } = invocation.client.call(Admit::ToCall).await?
            {
                let closed = Watch {
                    seen: Some(request.id.clone()),
                    ..Watch::until_end(Selector::Id(task.task_id), None)
                };
                match tokio::time::timeout_at(deadline, invocation.client.call(closed)).await {
                    Ok(Ok(_)) => continue,
                    _ => return Ok(answer),
                }
            }
            match asking::ask(invocation, &task, self) {
                Some(Asking::Parked(form)) => return Ok(Answer::Other(form.into())),
                Some(Asking::Open(asked)) => {
                    if !matches!(tokio::time::timeout_at(deadline, asked).await, Ok(Ok(true))) {
                        return Ok(answer);
                    }
                }
                None => return Ok(answer),
            }
        }
    }

    async fn look(&self, invocation: &Invocation, limit: Duration) -> Result<(Arc<Task>, Answer)> {
        let (task, mut answer) = match self.goal {
            Goal::Turn { task, since_line, .. } => {
                return until_end(invocation, task, Window::glimpse(since_line), limit).await;
            }
            Goal::Output { task, window } => {
                let watch = Watch { limit: Some(limit), ..Watch::until_output(Selector::Id(task), window) };
                let glimpse = Window { view: window.view, ..Window::glimpse(window.since_line) };
                return progress::during(invocation, task, glimpse, read::page(invocation, watch, 0)).await;
            }
            Goal::End { task, since_line, view } => {
                until_end(invocation, task, Window { view, ..Window::glimpse(since_line) }, limit).await?
            }
            Goal::AnyEnd(ref tasks) => until_any_end(invocation, tasks, limit).await?,
        };
        // In a watch the result goes by the name `text`. A short one has room under both.
        if let Answer::Complete { fields, .. } = &mut answer
            && let Some(fields) = fields.as_object_mut().filter(|fields| !fields.contains_key("text"))
        {
            let is_short = fields.get("result").is_some_and(|result| result.to_string().len() < NEWS_BYTES);
            let result = if is_short { fields.get("result").cloned() } else { fields.shift_remove("result") };
            fields.insert("text".into(), result.unwrap_or_else(|| "".into()));
        }
        Ok((task, answer))
    }
}

/// The result or, if the turn outlasts `limit` or needs an answer, a glimpse of its new output.
async fn until_end(
    invocation: &Invocation,
    task: TaskId,
    glimpse: Window,
    limit: Duration,
) -> Result<(Arc<Task>, Answer)> {
    let watch = Watch { limit: Some(limit), ..Watch::until_end(Selector::Id(task), Some(glimpse)) };
    let Watched { task, page } =
        progress::during(invocation, task, glimpse, invocation.client.call(watch)).await?;
    let since_line = glimpse.since_line;
    let all = if task.is_live() { text::inert(&page.text()).into_owned() } else { String::new() };
    let mut news = text::clip_start(&all, NEWS_BYTES).into_owned();
    if task.is_live() && (page.from_line > since_line || all.len() > NEWS_BYTES) {
        news.insert_str(
            0,
            &format!("(only the latest output; agent_get_output has all from since_line={since_line})\n"),
        );
    }
    let answer = replies::task(&task, 0, &news, page.to_line)?;
    Ok((task, answer))
}

async fn until_any_end(
    invocation: &Invocation,
    tasks: &[TaskId],
    limit: Duration,
) -> Result<(Arc<Task>, Answer)> {
    let watch = |&task, limit| {
        Box::pin(
            invocation
                .client
                .call(Watch { limit: Some(limit), ..Watch::until_end(Selector::Id(task), None) }),
        )
    };
    select_all(tasks.iter().map(|task| watch(task, limit))).await.0?;
    let mut all = Vec::new();
    for task in tasks {
        all.push(watch(task, Duration::ZERO).await?.task);
    }
    let urgency = |task: &&Arc<Task>| (task.turn.pending_permission.is_none(), task.is_live());
    let first = all.iter().min_by_key(urgency).cloned().unwrap_or_default();
    let states: Vec<String> =
        all.iter().map(|task| format!("{} is {}", task.task_id, task.state())).collect();
    let advice = "To wait on, call agent_watch with the task_ids that are not finished.";
    let summaries =
        all.iter().map(|task| json!({"task_id": task.task_id, "status": task.turn.status})).collect();
    let answer = replies::task(&first, 0, "", first.total_output_lines)?.adding(
        &states.join("\n"),
        "tasks",
        summaries,
    );
    let answer = if all.iter().any(|task| task.is_live()) {
        answer.adding(advice, "next_for_all", advice.into())
    } else {
        answer
    };
    Ok((first, answer))
}
