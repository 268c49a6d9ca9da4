//! Sending a message: to a new conversation, to one that has paused, or into a turn under way.
//! Every guard runs before anything is recorded or started.

mod guards;
mod handover;
mod isolate;
mod kinship;
mod order;
mod race;
mod review;
mod runner;
mod standard;

use std::path::PathBuf;

pub use race::{start_race, watch_race};
pub use review::start_review;

use super::Context;
use crate::{
    adapters::{
        agents::catalog,
        audit::{self, Entry},
    },
    domain::{
        error::{Error, ErrorKind, Result},
        select::Selector,
        settings::Settings,
        task::{Access, Task},
    },
    msgs::{
        protocol::{Conversation, Delivery, Prompt, Prompted},
        registry::Found,
        task::TurnOrder,
    },
};

pub async fn prompt(context: &Context, mut call: Prompt) -> Result<Prompted> {
    let settings = context.settings()?;
    guards::check(context, &mut call, &settings)?;
    if let Conversation::Of(selector) = &call.conversation {
        return follow_up(context, &call, selector.clone(), &settings).await;
    }
    let fresh = fresh(context, &call, context.directory(call.cwd.as_deref(), &settings)?, &settings)?;
    if call.isolate {
        let started = context
            .to_the_end(async move |context| isolate::begin(&context, &call, vec![fresh], &settings).await);
        return Ok(started.await?.remove(0));
    }
    let agent = catalog::find(&settings, &fresh.agent)?;
    if matches!(call.conversation, Conversation::Latest) && agent.keeps_sessions() && fresh.parent.is_none() {
        let latest = Selector::LatestIn { directory: fresh.cwd.clone(), agent: Some(agent.name) };
        if let Ok(Found { task, .. }) = context.services.registry.find(&latest).await
            && task.session_id.is_some()
            && task.isolation.is_none()
            && task.collab.is_none()
            && if call.plan_only {
                task.plan_only
            } else {
                next_access(&task) == call.access.unwrap_or(fresh.access)
            }
        {
            // The user named no task, so a change of the configured model applies.
            let mut task = Task::clone(&task);
            task.model = agent.settings.model.or(task.model);
            task.effort = agent.settings.effort.or(task.effort);
            // Nor did they ask for the last message's check and reviewer, unless that only made a plan.
            if !task.plan_only {
                task.standard = Default::default();
            }
            match begin(context, &call, task, &settings).await {
                Err(Error { kind: ErrorKind::Busy, .. }) => {}
                outcome => return outcome,
            }
        }
    }
    begin(context, &call, fresh, &settings).await
}

fn fresh(context: &Context, call: &Prompt, cwd: PathBuf, settings: &Settings) -> Result<Task> {
    let parent = context.parent.as_ref().map(|parent| &parent.task);
    Ok(Task {
        agent: catalog::find(settings, call.agent.as_ref().unwrap_or(&settings.default_agent))?.name,
        name: call.name.clone(),
        collab: call.collab.clone(),
        cwd,
        parent: parent.map(|parent| parent.task_id),
        access: guards::usual_access(settings).min(parent.map_or(Access::Full, |parent| parent.access)),
        ..Task::default()
    })
}

async fn follow_up(
    context: &Context,
    call: &Prompt,
    mut selector: Selector,
    settings: &Settings,
) -> Result<Prompted> {
    loop {
        let Found { task, live } = context.services.registry.find(&selector).await?;
        guards::check_follow_up(context, call, &task, settings)?;
        selector = Selector::Id(task.task_id);
        let Some(mut live) = live else {
            match begin(context, call, Task::clone(&task), settings).await {
                // Another client's message began a turn just before this one.
                Err(Error { kind: ErrorKind::Busy, .. }) => tokio::task::yield_now().await,
                outcome => return outcome,
            }
            continue;
        };
        guards::check_joining(context, call, &task, settings)?;
        match live.actor.message(&call.text).await {
            Some((delivery, next_line)) => {
                context
                    .record(Some(task.task_id), Entry::Message { prompt: audit::passage(&call.text) })
                    .await;
                return Ok(Prompted { task, delivery, next_line });
            }
            None => drop(live.record.wait_for(|task| !task.is_live()).await),
        }
    }
}

/// The access of a follow-up that asks for none.
fn next_access(task: &Task) -> Access {
    if task.has_finished_plan() { Access::Edit } else { task.access }
}

async fn begin(context: &Context, call: &Prompt, task: Task, settings: &Settings) -> Result<Prompted> {
    let (task, order) = prepare(context, call, task, settings).await?;
    admit(context, task, order).await
}

async fn prepare(
    context: &Context,
    call: &Prompt,
    mut task: Task,
    settings: &Settings,
) -> Result<(Task, TurnOrder)> {
    if task.turns > 0 && !task.is_live() {
        context.check_not_open(task.task_id)?;
    }
    super::undo::settle(context, &task, settings).await?;
    let had_plan = task.has_finished_plan();
    // A plan that was cut short is still to be made, and not to be carried out.
    let still_plans = task.plan_only && !had_plan && call.access.is_none();
    task.access = if call.plan_only { Access::Read } else { call.access.unwrap_or(next_access(&task)) };
    task.plan_only = call.plan_only || still_plans;
    guards::check_access(context, task.access, settings)?;
    standard::choose(context, call, &mut task, settings)?;
    let successor = call.agent.as_ref().map(|name| catalog::find(settings, name)).transpose()?;
    let predecessor = successor
        .filter(|agent| agent.name != task.agent)
        .map(|agent| std::mem::replace(&mut task.agent, agent.name));
    if let Some(parent) = &context.parent {
        kinship::check_call(parent, call)?;
        kinship::check_task(parent, &task, call, context.caller.origin())?;
    }
    let warning = match &predecessor {
        Some(agent) => {
            let session =
                task.session_id.take().map(|id| format!(" (its session was {id})")).unwrap_or_default();
            (task.model, task.effort, task.model_used, task.session_totals) = (None, None, None, None);
            Some(format!("{} takes over from {agent}{session}", task.agent))
        }
        None => (task.turns > 0 && task.session_id.is_none()).then(|| {
            "there was no session to resume, so the agent does not remember the earlier turns".into()
        }),
    };
    let mut order = order::draw_up(context, call, &mut task, had_plan, settings).await?;
    if let Some(warning) = warning {
        order.launcher.brief.prompt.insert_str(0, &handover::briefing(context, &task).await?);
        order.warnings.push(warning);
    }
    if task.standard.is_set() {
        order.request = [handover::requests(context, &task), vec![call.text.clone()]].concat().join("\n\n");
        order.reviewer = standard::appoint(context, &task, &order).await?;
    }
    Ok((task, order))
}

async fn admit(context: &Context, task: Task, order: TurnOrder) -> Result<Prompted> {
    let task = context.services.registry.admit(task, order).await?;
    Ok(Prompted { next_line: task.turn.turn_first_line + 1, task, delivery: Delivery::Started })
}
