//! The tools that only read.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::wait::{Goal, Wait};
use crate::{
    domain::{
        error::{Error, Result},
        select::{Filter, Selector},
        task::Task,
        text,
        transcript::{View, Window},
    },
    mcp::{
        replies::{self, BODY_CHARS},
        tool::{Answer, Invocation, Nothing},
    },
    msgs::protocol::{List, Watch, Watched},
};

const CHANGE_WAIT: Duration = Duration::from_secs(25);
const DEFAULT_LINES: u64 = 400;
/// About as many of the shortest records as fit in a reply.
const MOST_LISTED: usize = 50;
const MOST_WATCHED: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    task_id: String,
    /// Where to go on in a long result.
    #[serde(default)]
    from_char: usize,
}

pub async fn status(invocation: Invocation, Status { task_id, from_char }: Status) -> Result<Answer> {
    let task = invocation.client.call(Watch::now(task_id.into(), None)).await?.task;
    replies::task(&task, from_char, "", task.total_output_lines)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    task_id: String,
    /// Lines count from 0.
    since_line: Option<u64>,
    max_lines: Option<u64>,
    /// The agent's own stream, in place of the compact view.
    raw: Option<bool>,
    /// Where to go on in a very long line.
    #[serde(default)]
    from_char: usize,
}

pub async fn output(invocation: Invocation, call: Output) -> Result<Answer> {
    let max_lines = call.max_lines.filter(|&most| most > 0);
    let window = Window {
        last: (call.since_line.is_none() && max_lines.is_none()).then_some(DEFAULT_LINES),
        max_lines: if call.from_char > 0 { Some(1) } else { max_lines },
        ..window(&invocation, call.raw, call.since_line.unwrap_or(0))?
    };
    page(&invocation, Watch::now(call.task_id.into(), Some(window)), call.from_char)
        .await
        .map(|(_, answer)| answer)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WatchTask {
    task_id: Option<String>,
    /// Several tasks, in place of task_id.
    #[serde(default)]
    task_ids: Vec<String>,
    /// done (the default) waits for the result; change returns on any new line.
    until: Option<Until>,
    /// The next_since_line of the last call.
    #[serde(default)]
    since_line: u64,
    /// At most the watch window.
    timeout_seconds: Option<f64>,
    /// The agent's own stream, in place of the compact view.
    raw: Option<bool>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Until {
    Done,
    Change,
}

pub async fn watch(invocation: Invocation, call: WatchTask) -> Result<Answer> {
    let longest = invocation.client.settings()?.watch_window();
    let asked =
        call.timeout_seconds.map(|seconds| Duration::try_from_secs_f64(seconds.min(longest.as_secs_f64())));
    let asked =
        asked.transpose().map_err(|_| Error::usage("timeout_seconds is negative", "give 0 or more"))?;
    let mut tasks = Vec::new();
    for task in
        call.task_id.into_iter().chain(call.task_ids).filter(|task| !task.is_empty()).take(MOST_WATCHED + 1)
    {
        tasks.push(invocation.client.call(Watch::now(task.into(), None)).await?.task.task_id);
    }
    let window = window(&invocation, call.raw, call.since_line)?;
    let (goal, usual) = match (&tasks[..], call.until == Some(Until::Change)) {
        (&[task], false) => (Goal::End { task, since_line: call.since_line, view: window.view }, longest),
        (&[task], true) => (Goal::Output { task, window }, CHANGE_WAIT.min(longest)),
        ([], _) => return Err(Error::usage("no task was named", "pass task_id or task_ids")),
        (_, true) => {
            return Err(Error::usage(
                "until=change follows one task",
                "pass one task_id, or leave until out",
            ));
        }
        (many, _) if many.len() > MOST_WATCHED => {
            return Err(Error::usage(
                format!("more than {MOST_WATCHED} tasks were named"),
                "watch fewer at a time",
            ));
        }
        _ => (Goal::AnyEnd(tasks), longest),
    };
    Wait { goal, limit: asked.unwrap_or(usual) }.attend(&invocation).await
}

fn window(invocation: &Invocation, raw: Option<bool>, since_line: u64) -> Result<Window> {
    let raw = raw.map_or_else(|| invocation.client.settings().map(|settings| !settings.compact), Ok)?;
    Ok(Window { max_bytes: BODY_CHARS * 3 / 4, ..Window::from_line(View::raw_if(raw), since_line) })
}

/// As many whole lines as fit, or a piece of one that does not fit alone.
pub async fn page(
    invocation: &Invocation,
    mut watch: Watch,
    from_char: usize,
) -> Result<(Arc<Task>, Answer)> {
    loop {
        let Watched { task, page } = invocation.client.call(watch.clone()).await?;
        let all = page.text();
        let (text, more) = replies::piece(&all, from_char);
        let lines = page.to_line - page.from_line;
        if more.is_some() && lines > 1 {
            let fewer = |window| Window {
                since_line: page.from_line,
                last: None,
                max_lines: Some(lines / 2),
                ..window
            };
            watch = Watch::now(Selector::Id(task.task_id), watch.window.map(fewer));
            continue;
        }
        let next = match more {
            Some(from_char) => format!(
                "This line goes on: call agent_get_output with since_line={} and from_char={from_char}.",
                page.from_line
            ),
            None if page.to_line < page.total_lines => {
                format!("There is more: call again with since_line={}.", page.to_line)
            }
            None if task.is_live() => replies::next_step(&task, page.to_line),
            None => "That is the end. agent_task_status has the result.".into(),
        };
        let place = format!(
            "{}; lines {} to {} of {}",
            replies::headline(&task),
            page.from_line,
            page.to_line,
            page.total_lines
        );
        let mut fields = json!({
            "task_id": task.task_id, "status": task.turn.status, "running": task.is_live(),
            "from_line": page.from_line, "to_line": page.to_line, "total_lines": page.total_lines,
            "next_since_line": page.to_line, "text": text, "next": next,
        });
        if let Some(from_char) = more {
            fields["next_from_char"] = from_char.into();
        }
        let mut request = String::new();
        if let Some(open) = &task.turn.pending_permission {
            fields["pending_permission"] = replies::shortened(open, 1500);
            let whole = open.describe();
            let rest = if whole.len() > 4000 { "\n(cut short: agent_task_status has all of it)" } else { "" };
            request = format!("The agent {}{rest}", text::clip(&whole, 4000));
        }
        let answer = Answer::Complete { text: replies::paragraphs(&[&place, text, &request, &next]), fields };
        return Ok((task, answer));
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTasks {
    /// How many of the newest to skip.
    #[serde(default)]
    offset: usize,
}

pub async fn list_tasks(invocation: Invocation, ListTasks { offset }: ListTasks) -> Result<Answer> {
    let most = invocation.client.settings()?.listed_tasks.map_or(usize::MAX, Into::into);
    let filter = Filter { skip: offset, limit: Some(MOST_LISTED), ..Filter::default() };
    Ok(replies::listing(&invocation.client.call(List { filter, after_revision: None }).await?, offset, most))
}

pub async fn list_agents(invocation: Invocation, _: Nothing) -> Result<Answer> {
    let (default_agent, agents) = invocation.client.agents().await?;
    let next = "Pass a name as `agent` to agent_run_task.";
    let rows: Vec<String> = agents.iter().map(ToString::to_string).collect();
    Ok(Answer::Complete {
        text: replies::paragraphs(&[&rows.join("\n"), next]),
        fields: json!({"default_agent": default_agent, "agents": agents, "next": next}),
    })
}

pub async fn diagnose(invocation: Invocation, _: Nothing) -> Result<Answer> {
    let diagnosis = invocation.client.diagnose().await;
    let next = "Tell the user of any finding, with its fix.";
    Ok(Answer::Complete { text: diagnosis.to_string().trim_end().into(), fields: json!(diagnosis) }.adding(
        next,
        "next",
        next.into(),
    ))
}
