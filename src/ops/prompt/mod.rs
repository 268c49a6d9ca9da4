//! Sending a message: to a new conversation, to one that has paused, or into a turn under way.
//! Every guard runs before anything is recorded or started.

mod guards;
mod isolate;
mod kinship;
mod order;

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
    context.parent.iter().try_for_each(|parent| kinship::check_call(parent, &call))?;
    let parent = context.parent.as_ref().map(|parent| &parent.task);
    if let Conversation::Of(selector) = &call.conversation {
        return follow_up(context, &call, selector.clone(), &settings).await;
    }
    let agent = catalog::find(&settings, call.agent.as_ref().unwrap_or(&settings.default_agent))?;
    let fresh = Task {
        name: call.name.clone(),
        collab: call.collab.clone(),
        cwd: context.directory(call.cwd.as_deref(), &settings)?,
        parent: parent.map(|parent| parent.task_id),
        access: guards::usual_access(&settings).min(parent.map_or(Access::Full, |parent| parent.access)),
        agent: agent.name.clone(),
        ..Task::default()
    };
    if call.isolate {
        return isolate::begin(context, call, fresh, settings).await;
    }
    if matches!(call.conversation, Conversation::Latest) && agent.keeps_sessions() && parent.is_none() {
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
            match begin(context, &call, task, &settings).await {
                Err(Error { kind: ErrorKind::Busy, .. }) => {}
                outcome => return outcome,
            }
        }
    }
    begin(context, &call, fresh, &settings).await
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
    context
        .parent
        .iter()
        .try_for_each(|parent| kinship::check_task(parent, &task, call, context.caller.origin()))?;
    let order = order::draw_up(context, call, &mut task, had_plan, settings).await?;
    Ok((task, order))
}

async fn admit(context: &Context, task: Task, order: TurnOrder) -> Result<Prompted> {
    let task = context.services.registry.admit(task, order).await?;
    Ok(Prompted { next_line: task.turn.turn_first_line + 1, task, delivery: Delivery::Started })
}
