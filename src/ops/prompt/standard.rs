//! The check and the reviewer that a turn is held to.

use std::sync::Arc;

use super::order;
use crate::{
    adapters::agents::catalog,
    domain::{
        error::{Error, Result},
        rounds::MOST_ROUNDS,
        settings::Settings,
        task::{Access, Task},
    },
    msgs::{
        family::Family,
        protocol::{Front, Prompt},
        task::{Reviewer, TurnOrder},
    },
    ops::{Context, Parent, watch},
};

/// Writes the call's choices into `task`. A blank one takes the earlier away.
pub fn choose(context: &Context, call: &Prompt, task: &mut Task, settings: &Settings) -> Result<()> {
    let (standard, given) =
        (&mut task.standard, |text: &String| Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
    if let Some(verify) = call.verify.as_ref().map(given) {
        let is_users_own = context.caller.front == Front::Shell && context.parent.is_none();
        let was_allowed = verify == standard.verify && !standard.verify_unapproved;
        standard.verify_unapproved = verify.is_some() && !is_users_own && !was_allowed;
        standard.verify = verify;
    }
    if let Some(reviewer) = call.reviewer.as_ref().map(given) {
        standard.reviewer =
            reviewer.map(|name| catalog::find(settings, &name).map(|agent| agent.name)).transpose()?;
    }
    standard.max_rounds = call.max_rounds.or(standard.max_rounds);
    match call.max_rounds {
        Some(rounds) if !(1..=MOST_ROUNDS).contains(&rounds) => Err(Error::usage(
            format!("there cannot be {rounds} rounds"),
            format!("choose from 1 to {MOST_ROUNDS}"),
        )),
        Some(_) if !standard.is_set() => Err(Error::usage(
            "rounds were set, but nothing judges a round",
            "add a verify command or a reviewer",
        )),
        _ if standard.verify.as_ref().is_some_and(|command| command.contains('\0')) => {
            Err(Error::usage("the verify command holds a NUL character", "take it out"))
        }
        _ if task.access == Access::Read
            && !task.plan_only
            && (call.verify.is_some() || call.reviewer.is_some())
            && standard.is_set() =>
        {
            Err(Error::usage(
                "a task at read access changes nothing that could be checked",
                "use edit access, or leave the check and the reviewer out",
            ))
        }
        _ => Ok(()),
    }
}

/// A reviewer that could not run is refused now, and not after the work is paid for.
pub async fn appoint(context: &Context, task: &Task, order: &TurnOrder) -> Result<Option<Reviewer>> {
    if task.standard.reviewer.is_none() || task.access == Access::Read {
        return Ok(None);
    }
    let call = Prompt { text: "Review.".into(), ..Prompt::default() };
    let tried = review_order(context, Arc::new(task.clone()), order.family.clone(), &call).await;
    tried
        .map_err(|error| Error { message: format!("the reviewer cannot run: {}", error.message), ..error })?;
    let (context, waits_for_limit) = (context.clone(), order.terms.waits_for_limit);
    Ok(Some(Arc::new(move |worker, family, prompt| {
        let context = context.clone();
        Box::pin(async move {
            let round = worker.turn.proof.round.unwrap_or(1);
            let text = format!("Review of {}, round {round}\n\n{prompt}", worker.task_id);
            let call = Prompt { text, waits_for_limit, ..Prompt::default() };
            let (task, order) = review_order(&context, worker, family, &call).await?;
            watch::end_of(&context, super::admit(&context, task, order).await?.task).await
        })
    })))
}

async fn review_order(
    context: &Context,
    worker: Arc<Task>,
    family: Arc<Family>,
    call: &Prompt,
) -> Result<(Task, TurnOrder)> {
    let mut task = Task {
        agent: worker.standard.reviewer.clone().unwrap_or_default(),
        cwd: worker.cwd.clone(),
        add_dirs: worker.add_dirs.clone(),
        access: Access::Read,
        parent: Some(worker.task_id),
        is_review: true,
        ..Task::default()
    };
    let context = Context { parent: Some(Parent { task: worker, family }), pot: None, ..context.clone() };
    let order = order::draw_up(&context, call, &mut task, false, &context.settings()?).await?;
    Ok((task, order))
}
