//! Taking a turn's changes back, and bringing them back.

use std::path::{Path, PathBuf};

use super::Context;
use crate::{
    adapters::{
        audit::Entry,
        repository::{Repository, real_path},
        snapshots::{Coverage, Store, in_background, undo::Wish},
        store::TaskFile,
    },
    domain::{
        changes::{report::Undone, tree::Name},
        error::{Error, Result},
        settings::Settings,
        task::{Task, TaskId},
    },
    msgs::protocol::{Front, Undo},
};

pub async fn undo(context: &Context, call: Undo) -> Result<(TaskId, Undone)> {
    let (task, settings) = (context.services.registry.find(&call.task).await?.task, context.settings()?);
    context.caller.origin().check_allowed(&task.home(), &settings)?;
    if task.isolation.is_some() {
        task.worktree()?;
    }
    if task.is_live() {
        let message = format!("{} is still running", task.task_id);
        return Err(Error::busy(message));
    }
    context.check_not_open(task.task_id)?;
    let paths = call.paths.iter().map(|path| locate(context, &task, path.as_ref())).collect::<Result<_>>()?;
    let wish = Wish { direction: call.direction, paths, force: call.force, dry_run: call.dry_run };
    let (state, coverage) =
        (context.services.state.clone(), Coverage::new(&settings, &context.caller.environment));
    context
        .to_the_end(async move |context| {
            let (id, _place) = (task.task_id, context.hold(&task.cwd).await?);
            let undone = in_background(move || Store::open(&state, coverage)?.undo(&task, &wish)).await?;
            if !call.dry_run {
                let files = undone.restored.len() + undone.removed.len();
                context
                    .record(
                        Some(id),
                        Entry::Undo { turn: undone.turn, redo: undone.redo, force: call.force, files },
                    )
                    .await;
            }
            Ok((id, undone))
        })
        .await
}

/// Closes the turn that a fault left open, while the record still says when it ended.
pub(super) async fn settle(context: &Context, task: &Task, settings: &Settings) -> Result<()> {
    let state = context.services.state.clone();
    if task.turns == 0 || task.is_live() || !state.task_file(task.task_id, TaskFile::Before).exists() {
        return Ok(());
    }
    // Another client's message may have opened a turn since this record was read.
    if context.services.registry.find(&task.task_id.to_string().into()).await?.live.is_some() {
        return Ok(());
    }
    let (task, coverage) = (task.clone(), Coverage::new(settings, &context.caller.environment));
    in_background(move || Store::open(&state, coverage)?.settle(&task).map(drop)).await
}

/// In a shell that is in the task's directory, a path starts there. Otherwise it starts at the
/// task's directory or, as in a diff, at the top of the checkout.
fn locate(context: &Context, task: &Task, path: &Path) -> Result<Name> {
    let here = &context.caller.cwd;
    let is_inside = context.caller.front == Front::Shell && here.starts_with(&task.cwd);
    let from_top = Repository::of(&task.cwd).checkout.join(path);
    let usual = if is_inside { here } else { &task.cwd }.join(path);
    let is_from_top = from_top.starts_with(&task.cwd) && !is_inside && usual.symlink_metadata().is_err();
    let whole: PathBuf = if is_from_top { from_top } else { usual };
    // Its last part may be a symlink that the turn made.
    let whole = match (whole.parent(), whole.file_name()) {
        (Some(parent), Some(last))
            if !whole.starts_with(&task.cwd) || whole.iter().any(|part| part == "..") =>
        {
            real_path(parent).join(last)
        }
        (_, None) => real_path(&whole),
        _ => whole,
    };
    whole.strip_prefix(&task.cwd).map(Name::of).map_err(|_| {
        Error::usage(
            format!("{} is outside the task's directory", path.display()),
            format!("name a path in {}", task.cwd.display()),
        )
    })
}
