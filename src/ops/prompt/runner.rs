//! Where a turn's programs run.

use crate::{
    adapters::directories::Origin,
    domain::{
        error::{Doing, Error, Result},
        settings::Settings,
        task::Task,
        text,
    },
    msgs::protocol::Prompt,
    ops::Context,
};

/// Writes the call's choice into `task`. Returns the runner's prefix, followed by this program.
pub fn choose(
    context: &Context,
    call: &Prompt,
    task: &mut Task,
    origin: Origin,
    settings: &Settings,
) -> Result<Option<Vec<String>>> {
    let asked = call.runner.as_ref().map(|name| Some(name.clone()).filter(|name| !name.trim().is_empty()));
    task.runner = match (&context.parent, asked) {
        (None, asked) => asked.unwrap_or(task.runner.take()),
        // Otherwise a worker could leave its sandbox by delegating.
        (Some(parent), Some(asked)) if asked != parent.task.runner => {
            return Err(Error::refused(
                format!("a task that {} starts runs where that one does", parent.task.task_id),
                "leave the runner out, or ask the user to start it",
            ));
        }
        (Some(parent), _) => parent.task.runner.clone().or(task.runner.take()),
    };
    let Some(name) = &task.runner else { return Ok(None) };
    let runner = settings.runners.get(name).ok_or_else(|| {
        let known = settings.runners.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let choice = if known.is_empty() { known } else { format!("choose from {known}, or ") };
        Error::usage(
            format!("there is no runner `{}`", text::headline(name, 40)),
            format!("{choice}add it to the settings, as [runners.NAME] with a command"),
        )
    })?;
    if task.keep_running {
        return Err(Error::usage(
            format!("nothing can be kept running under the runner {name}, which ends with the turn"),
            "start a task with only one of the two",
        ));
    }
    let program = origin.program(runner.command.program()).ok_or_else(|| {
        Error::refused(
            format!("the runner {name} cannot start: no program `{}` was found", runner.command.program()),
            format!("install it, or correct runners.{name}.command"),
        )
    })?;
    let cwd = task.isolation.as_ref().map_or(&task.cwd, |isolation| &isolation.worktree).to_string_lossy();
    let supervise = runner.bin.clone().map_or_else(|| installed_at(context), Ok)?;
    let prefix = [program.to_string_lossy().into()].into_iter().chain(runner.command.arguments(&cwd));
    Ok(Some(prefix.chain([supervise]).collect()))
}

/// After an upgrade this is the new file, whose greeting tells whether it will do.
fn installed_at(context: &Context) -> Result<String> {
    let path = std::env::current_exe().doing("find", &context.services.program)?;
    Ok(path.to_string_lossy().trim_end_matches(" (deleted)").into())
}
