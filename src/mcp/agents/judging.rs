//! `agent_review` and `agent_race`.

use std::path::PathBuf;

use futures_util::future::join_all;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::{
    run::given,
    wait::{Goal, Wait},
};
use crate::{
    adapters::git::unreviewed::Scope,
    domain::{
        error::{Error, Result},
        race::{self, Standings},
        select::Selector,
        settings::Dollars,
        task::Task,
    },
    mcp::{
        replies,
        tool::{Answer, Invocation},
    },
    msgs::protocol::{Cancel, Presence, Prompt, Prompted, StartRace, StartReview, Subject, WatchRace},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// The reviewer.
    agent: Option<String>,
    cwd: Option<PathBuf>,
    /// Only what is staged.
    #[serde(default)]
    staged: bool,
    /// The commits since this ref.
    base: Option<String>,
    /// What this task changed.
    task_id: Option<String>,
    /// What the change is meant to do.
    request: Option<String>,
    model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Race {
    /// Two or more.
    #[serde(default)]
    agents: Vec<String>,
    #[serde(default)]
    prompt: String,
    cwd: Option<PathBuf>,
    runner: Option<String>,
    verify: Option<String>,
    /// Reviews each, and ranks those that pass.
    reviewer: Option<String>,
    max_rounds: Option<u32>,
    /// For all of them together.
    #[schemars(with = "Option<f64>")]
    max_cost_usd: Option<Dollars>,
    /// Cancel the rest when one passes.
    #[serde(default)]
    first: bool,
    #[serde(default)]
    allowed_tools: Vec<String>,
    /// Wait on for this race, and start none.
    race_id: Option<String>,
}

pub async fn review(invocation: Invocation, call: Review) -> Result<Answer> {
    let subject = match (call.staged, given(call.base), given(call.task_id)) {
        (false, None, None) => Subject::Checkout(Scope::Uncommitted),
        (true, None, None) => Subject::Checkout(Scope::Staged),
        (false, Some(base), None) => Subject::Checkout(Scope::Since(base)),
        (false, None, Some(task)) => Subject::Task(task.into()),
        _ => return Err(Error::usage("staged, base and task_id exclude each other", "give at most one")),
    };
    let (limit, cwd) =
        (invocation.client.settings()?.watch_window(), call.cwd.filter(|cwd| !cwd.as_os_str().is_empty()));
    let start = StartReview {
        subject,
        agent: given(call.agent),
        model: call.model,
        cwd,
        request: call.request,
        budget: None,
        presence: Presence::Script,
    };
    let Some(Prompted { task, next_line, .. }) = invocation.client.call(start).await? else {
        let next = "Nothing has changed, so there is nothing to review.";
        return Ok(Answer::Complete {
            text: next.into(),
            fields: json!({"verdict": null, "running": false, "next": next}),
        });
    };
    Wait { goal: Goal::Turn { task: task.task_id, turn: task.run(), since_line: next_line }, limit }
        .attend(&invocation)
        .await
}

pub async fn race(invocation: Invocation, call: Race) -> Result<Answer> {
    let (client, race_id) = (&invocation.client, given(call.race_id));
    let (deadline, is_new) = (Instant::now() + client.settings()?.watch_window(), race_id.is_none());
    let prompt = Prompt {
        text: call.prompt,
        runner: given(call.runner),
        cwd: call.cwd.filter(|cwd| !cwd.as_os_str().is_empty()),
        verify: given(call.verify),
        reviewer: given(call.reviewer),
        max_rounds: call.max_rounds,
        budget: call.max_cost_usd,
        allowed_tools: call.allowed_tools,
        presence: Presence::Attended,
        ..Prompt::default()
    };
    let mut standings = match race_id {
        Some(race_id) => client.call(WatchRace { race_id, seen: None, limit: None }).await?,
        None => client.call(StartRace { agents: call.agents, prompt, first: call.first }).await?,
    };
    while !standings.is_over && standings.waiting().is_none() && Instant::now() < deadline {
        let next = WatchRace {
            race_id: standings.race_id.clone(),
            seen: Some(standings.revision),
            limit: Some(deadline - Instant::now()),
        };
        let Some(later) = invocation.cancelled.run_until_cancelled(client.call(next)).await else {
            let tasks = standings.entrants.iter().chain(&standings.judge).filter(|_| is_new);
            join_all(tasks.map(|task| client.call(Cancel { task: Selector::Id(task.task_id), turn: None })))
                .await;
            break;
        };
        standings = later?;
    }
    Ok(answer(&standings))
}

fn answer(standings: &Standings) -> Answer {
    let (race_id, winner) = (&standings.race_id, standings.winner().map(|task| task.task_id));
    let others: Vec<_> = standings.others().map(|id| id.to_string()).collect();
    let drop_others = format!(
        "If the user agrees, agent_remove_worktree with force=true drops each of: {}.",
        others.join(", ")
    );
    let next = match (standings.waiting(), winner) {
        (Some(task), _) => format!(
            "{} is BLOCKED: it {}\nAsk the user, call agent_answer_permission for it, then call agent_race with race_id={race_id}.",
            task.task_id,
            replies::fitting(
                &task.turn.pending_permission.as_ref().map(|request| request.describe()).unwrap_or_default(),
                4000
            ),
        ),
        _ if !standings.is_over => {
            format!("It is NOT finished. To wait on, call agent_race with race_id={race_id}.")
        }
        (_, Some(id)) => format!(
            "Nothing is merged. Show the user agent_task_diff of {id}, and call agent_merge if they want it. {drop_others}"
        ),
        (_, None) => format!("None passed; agent_task_status has each one's evidence. {drop_others}"),
    };
    let entrant = |task: &Task| {
        let proof = &task.turn.proof;
        json!({"task_id": task.task_id, "agent": task.agent, "status": task.turn.status, "passed": race::has_passed(task),
            "round": proof.round, "check_passed": proof.check.as_ref().map(|check| check.passed),
            "verdict": proof.review.as_ref().map(|review| review.verdict), "lines_changed": proof.lines_changed,
            "duration_ms": task.elapsed(Timestamp::now()).as_millis() as u64, "cost_usd": race::usage(task).cost_usd})
    };
    let rows = standings.rows(Timestamp::now()).into_iter().map(|row| row.join(" | "));
    let (table, remarks) =
        ([Standings::COLUMNS.join(" | ")].into_iter().chain(rows).collect::<Vec<_>>(), standings.remarks());
    Answer::Complete {
        text: replies::paragraphs(&[&table.join("\n"), &remarks.join("\n"), &next]),
        fields: json!({"race_id": race_id, "running": !standings.is_over, "winner": winner,
            "tasks": standings.entrants.iter().map(|task| entrant(task)).collect::<Vec<_>>(), "remarks": remarks, "next": next}),
    }
}
