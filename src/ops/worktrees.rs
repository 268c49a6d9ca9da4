//! Bringing an isolated task's work home, and removing its worktree.

use std::sync::Arc;

use super::Context;
use crate::{
    adapters::{
        audit::Entry,
        worktree::{self, Removal, Worktree},
    },
    domain::{
        error::{Error, Result},
        isolation::Isolation,
        race::Part,
        select::Selector,
        task::Task,
    },
    msgs::{
        protocol::{DiscardWork, Discarded, MergeWork, Merged},
        registry::Reservation,
    },
};

pub async fn merge(context: &Context, call: MergeWork) -> Result<Merged> {
    context
        .to_the_end(async move |context| {
            let reservation = reserve(&context, &call.task).await?;
            let (task, user) = (&reservation.task, context.user().await);
            let isolation = task.worktree()?;
            if !isolation.worktree.exists() {
                return Err(Error::refused(
                    format!("the worktree of {} is gone: {}", task.task_id, isolation.worktree.display()),
                    format!("`git merge {}` brings home what was committed there", isolation.branch),
                ));
            }
            let _place = context.hold(&isolation.repo).await?;
            let merge = Worktree::open(isolation, &user).await?.merge().await?;
            context
                .record(
                    Some(task.task_id),
                    Entry::Merge { repo: &isolation.repo, files: merge.merged_files.len() },
                )
                .await;
            let merged = Isolation { merged_turn: Some(task.turns), ..isolation.clone() };
            Ok(Merged { task: amend(&context, task, merged).await?, merge })
        })
        .await
}

pub async fn discard(context: &Context, call: DiscardWork) -> Result<Discarded> {
    context
        .to_the_end(async move |context| {
            let reservation = reserve(&context, &call.task).await?;
            let task = &reservation.task;
            let isolation = task.worktree()?;
            match worktree::remove(isolation, &context.user().await, call.force).await? {
                Removal::Done(warning) => {
                    context
                        .record(
                            Some(task.task_id),
                            Entry::Discard { worktree: &isolation.worktree, force: call.force },
                        )
                        .await;
                    let removed = Isolation { worktree_removed: true, ..isolation.clone() };
                    Ok(Discarded { task: amend(&context, task, removed).await?, warning })
                }
                Removal::HoldsWork(work) => Err(Error::refused(
                    format!("the worktree of {} holds work that exists nowhere else: {work}", task.task_id),
                    "merge it first, or drop it for good with `--force` or force=true",
                )),
            }
        })
        .await
}

async fn reserve(context: &Context, selector: &Selector) -> Result<Reservation> {
    let reservation = context.services.registry.reserve(selector).await?;
    context.caller.origin().check_allowed(&reservation.task.home(), &context.settings()?)?;
    context.check_not_open(reservation.task.task_id)?;
    if let Some(Part { race_id, .. }) = reservation.task.race.as_ref().filter(|_| selector.is_latest()) {
        return Err(Error::usage(
            format!("the latest tasks are those of {race_id}, and the last to start need not be its winner"),
            format!("name one; `supervise race {race_id}` or agent_race lists them"),
        ));
    }
    Ok(reservation)
}

async fn amend(context: &Context, task: &Task, isolation: Isolation) -> Result<Arc<Task>> {
    let task = Arc::new(Task { isolation: Some(isolation), ..task.clone() });
    context.services.persistence.save(&task).await?;
    context.services.registry.amended(task.clone()).await?;
    Ok(task)
}
