//! Starting a task in a worktree of its own.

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
        settings::Settings,
        task::Task,
    },
    msgs::protocol::{Prompt, Prompted},
    ops::Context,
};

pub async fn begin(context: &Context, call: Prompt, task: Task, settings: Settings) -> Result<Prompted> {
    context
        .to_the_end(async move |context| {
            // Most refusals can come before a large checkout is made for nothing.
            super::prepare(&context, &call, task.clone(), &settings).await?;
            let under = worktree_dir(&context, &settings)?;
            let user = context.user().await;
            let Created { isolation, cwd, warnings } =
                worktree::create(&user, &task.cwd, &under, task.name.as_ref().unwrap_or(&task.agent)).await?;
            let isolation = Isolation { needs_setup: settings.worktree_setup.is_some(), ..isolation };
            let task = Task { cwd, isolation: Some(isolation.clone()), ..task };
            let start = async {
                let (task, mut order) = super::prepare(&context, &call, task, &settings).await?;
                order.warnings.extend(warnings);
                super::admit(&context, task, order).await
            };
            let started = start.await;
            if started.is_err()
                && let Err(error) = worktree::remove(&isolation, &user, true).await
            {
                tracing::warn!("the worktree of a task that was refused is left: {error}");
            }
            started
        })
        .await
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
