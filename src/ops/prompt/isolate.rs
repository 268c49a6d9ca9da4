//! Starting tasks in worktrees of their own.

use std::path::PathBuf;

use crate::{
    adapters::{
        settings,
        worktree::{self, Created},
    },
    domain::{
        environment::Environment,
        error::{Error, Result},
        isolation::Isolation,
        select::Selector,
        settings::Settings,
        task::Task,
    },
    msgs::protocol::{Cancel, DiscardWork, Prompt, Prompted},
    ops::{Context, watch, worktrees},
};

/// All of them start, or none does. The caller must not drop it halfway.
pub async fn begin(
    context: &Context,
    call: &Prompt,
    tasks: Vec<Task>,
    settings: &Settings,
) -> Result<Vec<Prompted>> {
    // Most refusals can come before a large checkout is made for nothing.
    for task in &tasks {
        super::prepare(context, call, task.clone(), settings).await?;
    }
    let under = worktree_dir(context, settings)?;
    let (user, mut made, mut started) = (context.user().await, Vec::new(), Vec::new());
    let start = async {
        let mut ready = Vec::new();
        for task in tasks {
            let Created { isolation, cwd, warnings } =
                worktree::create(&user, &task.cwd, &under, task.name.as_ref().unwrap_or(&task.agent)).await?;
            let isolation = Isolation { needs_setup: settings.worktree_setup.is_some(), ..isolation };
            made.push(isolation.clone());
            let (task, mut order) =
                super::prepare(context, call, Task { cwd, isolation: Some(isolation), ..task }, settings)
                    .await?;
            order.warnings.extend(warnings);
            ready.push((task, order));
        }
        for (task, order) in ready {
            started.push(super::admit(context, task, order).await?);
        }
        Ok(())
    };
    let Err(refusal) = start.await else { return Ok(started) };
    for isolation in &made[started.len()..] {
        if let Err(error) = worktree::remove(isolation, &user, true).await {
            tracing::warn!("the worktree of a task that was refused is left: {error}");
        }
    }
    for task in started.iter().map(|started| Selector::Id(started.task.task_id)) {
        let _ = watch::cancel(context, Cancel { task: task.clone(), turn: None }).await;
        let _ = worktrees::discard(context, DiscardWork { task, force: false }).await;
    }
    Err(refusal)
}

/// The settings file may put it anywhere. A caller's variable is held to allowed_cwds.
fn worktree_dir(context: &Context, settings: &Settings) -> Result<PathBuf> {
    let (origin, state) = (context.caller.origin(), &context.services.state);
    let Some(directory) = &settings.worktree_dir else { return Ok(state.worktrees()) };
    if let Err(error) = origin.check_allowed(directory, settings)
        && settings::load(state, &Environment::default())?.worktree_dir != settings.worktree_dir
    {
        let hint = format!("unset SUPERVISE_WORKTREE_DIR, or {}", error.hint);
        return Err(Error { hint, ..error });
    }
    Ok(origin.absolute(directory))
}
