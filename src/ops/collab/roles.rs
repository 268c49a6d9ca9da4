//! An agent in the worker's or the reviewer's seat.

use std::{path::Path, sync::Arc};

use jiff::Timestamp;

use crate::{
    adapters::{
        collab::{Checkout, files},
        snapshots::{Coverage, Store, in_background},
    },
    domain::{
        collab::{
            DIRECTORY, REPORT_FILE, Role, Seat, VERDICT_FILE,
            documents::{self, Findings, VerdictDocument},
            machine::Mode,
        },
        error::{Error, Result},
        review::{self, Dossier, Verdict, section},
        select::Filter,
        task::{Access, Status, Task},
        text,
    },
    msgs::protocol::{FillRole, Prompt, RoleFilled},
    ops::{Context, prompt, watch},
};

const LONGEST_ANSWER: usize = documents::MOST_BYTES / 4;

pub async fn fill_role(context: &Context, call: FillRole) -> Result<RoleFilled> {
    let top = super::top(context, &call.repo)?;
    context
        .to_the_end(async move |context| {
            let (task, seat) = find_or_start(&context, &top, &call).await?;
            let task = watch::end_of(&context, task).await?;
            let problem = deliver(&context, &top, &task, &seat).await.err().map(|error| error.to_string());
            Ok(RoleFilled { task, problem })
        })
        .await
}

/// The checkout's lock makes the two one step.
async fn find_or_start(context: &Context, top: &Path, call: &FillRole) -> Result<(Arc<Task>, Seat)> {
    let mut checkout = Checkout::open(&context.user().await, top).await?;
    checkout.list_phases().await?;
    let (mode, facts, _) = checkout.present().await?;
    let claim = mode.history.iter().find(|step| step.step == call.step && step.state == call.role.at_work());
    let claim = claim.filter(|_| mode.phase.as_ref() == Some(&call.phase)).ok_or_else(moved_on)?;
    let seat = Seat { phase: call.phase.clone(), role: call.role, claimed_at: claim.at };
    let tasks =
        context.services.registry.list(&Filter { collab_only: true, ..Filter::default() }, None).await?.tasks;
    if let Some(task) = tasks.into_iter().find(|task| task.cwd == top && task.collab.as_ref() == Some(&seat))
    {
        return Ok((task, seat));
    }
    if mode.step() != call.step {
        return Err(moved_on());
    }
    mode.check_holds(call.role, &checkout.owner)?;
    let verdict = VerdictDocument::parse(&checkout.document_in(&facts.tip.0, VERDICT_FILE).await?);
    let findings = if verdict.verdict == Some(Verdict::Fail) {
        verdict.findings.required_changes
    } else {
        String::new()
    };
    let (request, instructions) = (request(&mode), call.instructions.as_deref().unwrap_or_default());
    let (text, access) = match call.role {
        Role::Worker => {
            checkout.note_edits().await?;
            (worker_prompt(&request, &findings, instructions), Access::Edit)
        }
        Role::Reviewer => {
            let (report, patch) = (checkout.document(REPORT_FILE).await?, checkout.patch(&mode).await?);
            let dossier = Dossier {
                request: &request,
                report: &report,
                patch: &patch,
                earlier_findings: &findings,
                instructions,
                ..Dossier::default()
            };
            (dossier.prompt(), Access::Read)
        }
    };
    let order = Prompt {
        text,
        agent: Some(call.agent.clone()),
        model: call.model.clone(),
        cwd: Some(top.into()),
        access: Some(access),
        allow: call.allow.clone(),
        collab: Some(seat.clone()),
        ..Prompt::default()
    };
    Ok((prompt::prompt(context, order).await?.task, seat))
}

fn moved_on() -> Error {
    Error::refused("the phase has moved on since that claim", "look at its status again")
}

fn request(mode: &Mode) -> String {
    let named = || {
        format!(
            "Carry out the phase named `{}`.",
            mode.phase.as_ref().map(ToString::to_string).unwrap_or_default()
        )
    };
    mode.goal.clone().unwrap_or_else(named)
}

fn worker_prompt(request: &str, findings: &str, instructions: &str) -> String {
    let again = if findings.is_empty() {
        ""
    } else {
        " An earlier attempt is in place, and failed its review: put each finding right."
    };
    format!(
        "Do the work that is requested below, in this repository.{again}\n\n{}{}{instructions}\n\nLeave {DIRECTORY}/ and \
         the branch alone, and do not push: the files that you change are committed for you. Your answer is the report \
         that a reviewer reads, so say what changed, how you checked it and what is left.",
        section("request", request),
        section("findings", findings),
    )
}

async fn deliver(context: &Context, top: &Path, task: &Arc<Task>, seat: &Seat) -> Result<()> {
    let id = task.task_id;
    let follow_up = format!("`supervise -r {id} MESSAGE` carries it on, or fill the role by hand");
    if task.turn.status != Status::Done {
        let cause = task.turn.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        return Err(Error::refused(format!("{id} is {}{cause}", task.state()), follow_up));
    }
    let mut checkout = Checkout::open(&context.user().await, top).await?;
    match seat.role {
        Role::Worker => checkout.fetch().await?,
        Role::Reviewer => checkout.list_phases().await?,
    }
    let (mode, facts, _) = checkout.present().await?;
    match mode.history.iter().position(|step| step.at == seat.claimed_at).map(|at| &mode.history[at + 1..]) {
        Some([]) => {}
        Some([next, ..]) if next.by == checkout.owner && next.state != seat.role.at_work() => return Ok(()),
        _ => return Err(moved_on()),
    }
    let whole = task.turn.result_file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
    let answer = whole.as_deref().or(task.turn.result.as_deref()).unwrap_or_default();
    match seat.role {
        Role::Worker => {
            write_report(top, task, answer, &checkout.document_in(&facts.tip.0, REPORT_FILE).await?)?;
            submit(context, checkout, task).await
        }
        Role::Reviewer if checkout.status().await?.written_verdict.is_some() => Ok(()),
        Role::Reviewer => {
            let failed =
                || Error::refused(format!("the reviewer failed: {id} did not end with a verdict"), follow_up);
            let (verdict, words) = review::conclusion(answer).ok_or_else(failed)?;
            checkout.write_verdict(verdict, findings(verdict, words)).await
        }
    }
}

fn findings(verdict: Verdict, words: &str) -> Findings {
    let words = if words.is_empty() { "The reviewer gave no details." } else { words };
    let words = text::clip(words, LONGEST_ANSWER).into_owned();
    match verdict {
        Verdict::Pass => Findings { accepted: words, ..Findings::default() },
        Verdict::Fail => Findings { required_changes: words, ..Findings::default() },
    }
}

/// Someone may have written in the report already, or have edited what an earlier attempt wrote.
fn write_report(top: &Path, task: &Task, answer: &str, committed: &str) -> Result<()> {
    let byline = format!("By {}, in turn {} of {}.", task.agent, task.turns, task.task_id);
    let denials: String =
        task.turn.denials.iter().map(|denial| format!("\n- Denied to the agent: {denial}")).collect();
    let report = format!("# Report\n\n{byline}\n\n{}\n{denials}", text::clip(answer.trim(), LONGEST_ANSWER));
    match files::read_text(top, REPORT_FILE)? {
        draft if draft.contains(&byline) => Ok(()),
        draft if draft.lines().eq(committed.lines()) => files::write(top, REPORT_FILE, &report),
        draft => files::write(top, REPORT_FILE, &format!("{draft}\n{report}")),
    }
}

async fn submit(context: &Context, mut checkout: Checkout, task: &Arc<Task>) -> Result<()> {
    let (state, worker) = (context.services.state.clone(), task.clone());
    let coverage = Coverage::new(&context.settings()?, &context.caller.environment);
    let may_be_its = in_background(move || Store::open(&state, coverage)?.attribution(&worker)).await?;
    let work = checkout.work_until(task.turn.ended_at.unwrap_or(Timestamp::MAX), may_be_its).await?;
    let proposal = checkout.propose_report(work).await?;
    super::publish(context, &mut checkout, proposal).await.map(drop)
}
