//! Tasks and terminals as the pages show them. All their text is inert. `assets/types.d.ts` mirrors these.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use jiff::Timestamp;
use serde::Serialize;

use crate::domain::{
    permission::{Request, question},
    review::Verdict,
    task::{Status, Task, TaskId},
    terminal::{Awaits, Terminal},
    text,
};

#[derive(Clone, PartialEq, Serialize)]
pub struct Row {
    id: TaskId,
    name: Option<String>,
    title: String,
    agent: String,
    directory: String,
    status: Status,
    state: &'static str,
    is_live: bool,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    turns: u32,
    cost_usd: Option<f64>,
    cost: Option<String>,
    is_cost_whole: bool,
    parent: Option<TaskId>,
    race: Option<String>,
    is_isolated: bool,
    denials: usize,
    verdict: Option<Verdict>,
    request: Option<Asking>,
    /// Why its work has not passed, if it has ended so.
    unproven: Option<String>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Asking {
    id: String,
    /// All of what would be done.
    text: String,
    is_diff: bool,
    /// The prefix that "always" would grant.
    prefix: Option<String>,
    /// Set for a question.
    fields: Option<Vec<Field>>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Field {
    label: String,
    choices: Vec<String>,
}

pub fn shown(words: &str) -> String {
    text::inert(words).into()
}

fn place(path: &Path) -> String {
    static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(std::env::home_dir);
    let below_home = HOME.as_ref().and_then(|home| path.strip_prefix(home).ok());
    shown(&below_home.map_or(path.into(), |rest| Path::new("~").join(rest)).to_string_lossy())
}

impl Row {
    pub fn of(task: &Task) -> Self {
        let turn = &task.turn;
        let has_failed_check = turn.proof.check.as_ref().is_some_and(|check| !check.passed);
        let has_failed_review =
            turn.proof.review.as_ref().is_some_and(|review| review.verdict == Verdict::Fail);
        let has_failed_proof = turn.status == Status::Failed && (has_failed_check || has_failed_review);
        Self {
            id: task.task_id,
            name: task.name.as_deref().map(shown),
            title: if task.is_review {
                text::headline(task.title(), 200)
            } else {
                text::headline(task.prompts.first().map_or("", String::as_str), 200)
            },
            agent: shown(&task.agent),
            directory: place(&task.home()),
            status: turn.status,
            state: task.state(),
            is_live: task.is_live(),
            started_at: turn.turn_started_at,
            ended_at: turn.ended_at,
            turns: task.turns,
            cost_usd: task.usage.cost_usd,
            cost: task.usage.cost_label(),
            is_cost_whole: task.usage.cost_usd.is_some() && !task.usage.cost_partial,
            parent: task.parent,
            race: task.race.as_ref().map(|part| shown(&part.race_id)),
            is_isolated: task.worktree().is_ok(),
            denials: turn.denials.len(),
            verdict: turn.verdict,
            request: turn.pending_permission.as_ref().map(Asking::of),
            unproven: turn
                .error
                .as_deref()
                .filter(|_| has_failed_proof)
                .map(|error| text::headline(error, 300)),
        }
    }
}

impl Asking {
    fn of(request: &Request) -> Self {
        let field = |field: &question::Field| Field {
            label: text::exact(&field.label),
            choices: field.choices.iter().map(|choice| shown(choice)).collect(),
        };
        Self {
            id: request.id.clone(),
            text: request.describe(),
            is_diff: request.diff.is_some(),
            prefix: request.command.as_deref().map(text::exact),
            fields: request.question.as_ref().map(|question| question.fields.iter().map(field).collect()),
        }
    }
}

/// What one task's page has beside its row.
#[derive(Serialize)]
pub struct Details {
    facts: Vec<String>,
    error: Option<String>,
    remarks: Vec<String>,
    check: Option<Judged>,
    review: Option<Judged>,
}

#[derive(Serialize)]
struct Judged {
    passed: bool,
    heading: String,
    body: String,
    task: Option<TaskId>,
}

impl Details {
    pub fn of(task: &Task) -> Self {
        let (turn, proof) = (&task.turn, &task.turn.proof);
        let model = task.model_used.clone().or(task.model.clone());
        let tokens =
            Some(task.usage.tokens()).filter(|&tokens| tokens > 0).map(|tokens| format!("{tokens} tokens"));
        let facts = [model, Some(format!("{} access", task.access)), tokens].into_iter().flatten();
        let [merge, discard] =
            ["merge", "discard"].map(|verb| format!("`supervise {verb} {}`", task.task_id));
        let remarks = task
            .remarks()
            .into_iter()
            .chain(turn.not_covered.clone())
            .chain(task.whereabouts(&merge, &discard));
        Self {
            facts: facts.map(|fact| shown(&fact)).collect(),
            error: turn
                .error
                .as_ref()
                .map(|error| shown(&format!("{error}; {}", turn.hint.as_deref().unwrap_or_default()))),
            remarks: remarks.map(|remark| shown(&remark)).collect(),
            check: proof.check.as_ref().map(|check| Judged {
                passed: check.passed,
                heading: shown(&format!(
                    "Round {}: {} {}",
                    check.round,
                    task.standard.verify.as_deref().unwrap_or("the check"),
                    check.outcome()
                )),
                body: shown(&check.output),
                task: None,
            }),
            review: proof.review.as_ref().map(|review| Judged {
                passed: review.verdict == Verdict::Pass,
                heading: shown(&format!(
                    "Round {}: {} says {}",
                    review.round,
                    task.standard.reviewer.as_deref().unwrap_or("the reviewer"),
                    review.verdict
                )),
                body: shown(&review.findings),
                task: Some(review.task_id),
            }),
        }
    }
}

#[derive(PartialEq, Serialize)]
pub struct TerminalRow {
    id: String,
    command: String,
    directory: String,
    state: String,
    is_alive: bool,
    wants_password: bool,
    started_at: Timestamp,
}

impl TerminalRow {
    pub fn of(terminal: &Terminal) -> Self {
        Self {
            id: terminal.id.clone(),
            command: text::headline(&terminal.command, 200),
            directory: place(&terminal.cwd),
            state: shown(&terminal.state()),
            is_alive: terminal.exit.is_none(),
            wants_password: terminal.awaits == Some(Awaits::Password),
            started_at: terminal.started_at,
        }
    }
}
