//! Asking the person at the terminal about a request.

use std::sync::Arc;

use super::output::{self, BOLD, DIM, GREEN, RED, YELLOW, paint};
use super::remote::relayed;
use crate::{
    adapters::platform::Keyboard,
    client::Client,
    domain::{
        error::Result,
        permission::{Request, Verdict, question::Question},
        select::{Filter, Listing, Selector},
        task::{Task, TaskId},
        text,
    },
    msgs::protocol::{Answer, List, Watch},
};

/// Returns once the request is closed, by this person or by anyone else. `false` if they cannot be asked.
pub async fn attend(
    client: &Client,
    keyboard: &mut Keyboard,
    task: &Task,
    request: &Request,
) -> Result<bool> {
    // What was typed before the request was shown is no answer to it.
    relayed::discard_typed(keyboard);
    show(task, request);
    let closed =
        Watch { seen: Some(request.id.clone()), ..Watch::until_end(Selector::Id(task.task_id), None) };
    let typed = tokio::select! {
        typed = read_verdict(keyboard, request) => typed,
        _ = client.call(closed) => {
            output::note(&paint(DIM, "\n(that request is no longer open)"));
            return Ok(true);
        }
    };
    let Some((verdict, always)) = typed else { return Ok(false) };
    match client
        .call(Answer { task: Selector::Id(task.task_id), request: Some(request.id.clone()), verdict, always })
        .await
    {
        Ok(answered) => {
            answered.grant.iter().for_each(|grant| output::note(&paint(DIM, &format!("granted: {grant}"))))
        }
        Err(error) => output::error(&error.message, &error.hint),
    }
    Ok(true)
}

pub fn show(task: &Task, request: &Request) {
    output::note(&painted(task, request));
}

pub fn painted(task: &Task, request: &Request) -> String {
    let text = format!("? {} ({}) {}", task.agent, task.task_id, request.describe());
    let style = |(index, line): (usize, &str)| match line.chars().next() {
        _ if index == 0 => paint(YELLOW.bold(), line),
        Some('+') if request.diff.is_some() => paint(GREEN, line),
        Some('-') if request.diff.is_some() => paint(RED, line),
        _ => line.into(),
    };
    text.lines().enumerate().map(style).collect::<Vec<_>>().join("\n")
}

/// The commands that answer this request, and no later one.
pub fn how_to_answer(request: &Request) -> String {
    let fields = request.question.as_ref().map_or(0, |question| question.fields.len());
    let always = if request.command.is_some() { " [--always]" } else { "" };
    relayed::addressed(&format!(
        "answer with `supervise approve {0}{1}{always}` or `supervise deny {0}`",
        request.id,
        " --answer TEXT".repeat(fields)
    ))
}

/// `None` at the end of input.
pub async fn read_verdict(keyboard: &mut Keyboard, request: &Request) -> Option<(Verdict, bool)> {
    if let Some(question) = request.question.as_ref().filter(|question| !question.fields.is_empty()) {
        return Some((read_answers(keyboard, question).await?, false));
    }
    let always = request
        .command
        .as_ref()
        .map_or_else(String::new, |prefix| format!(", [a]lways allow `{}` here", text::exact(prefix)));
    loop {
        output::prompt(&paint(BOLD, &format!("Allow? [y]es{always}, [n]o and why: ")));
        let line = relayed::read_line(keyboard).await?;
        let (word, reason) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
        match (word.to_lowercase().as_str(), reason.trim()) {
            ("y" | "yes", "") => return Some((Verdict::Allow(Vec::new()), false)),
            ("a" | "always", "") if request.command.is_some() => {
                return Some((Verdict::Allow(Vec::new()), true));
            }
            ("n" | "no", reason) => {
                return Some((Verdict::Deny((!reason.is_empty()).then(|| reason.into())), false));
            }
            _ => {}
        }
    }
}

async fn read_answers(keyboard: &mut Keyboard, question: &Question) -> Option<Verdict> {
    let mut answers = Vec::new();
    while let Some(field) = question.fields.get(answers.len()) {
        output::prompt(&paint(BOLD, &format!("{} (/skip declines): ", text::exact(&field.to_string()))));
        let line = relayed::read_line(keyboard).await?;
        match field.value(&line) {
            _ if line.trim() == "/skip" => return Some(Verdict::Deny(None)),
            Ok(_) => answers.push(line),
            Err(error) => output::note(&paint(RED, &error.message)),
        }
    }
    Some(Verdict::Allow(answers))
}

/// Resolves with a task below `root` that has an open request. Its worker cannot answer that.
pub async fn next_below(client: &Client, root: TaskId) -> Arc<Task> {
    let (filter, mut after_revision) = (Filter { live_only: true, ..Filter::default() }, None);
    // A daemon that has died is for the caller's own watch to find.
    while client.has_daemon().await.unwrap_or(false)
        && let Ok(Listing { tasks, revision, .. }) =
            client.call(List { filter: filter.clone(), after_revision }).await
    {
        let parent = |id: &TaskId| tasks.iter().find(|task| task.task_id == *id)?.parent;
        let is_below = |task: &Task| std::iter::successors(task.parent, parent).any(|id| id == root);
        if let Some(task) =
            tasks.iter().rfind(|task| task.turn.pending_permission.is_some() && is_below(task))
        {
            return task.clone();
        }
        after_revision = Some(revision);
    }
    std::future::pending().await
}
