//! A task that a worker starts gets no more than the worker has.

use crate::{
    adapters::{agents::catalog, directories::Origin},
    domain::{
        error::{Error, Result},
        task::{Access, Task},
    },
    msgs::protocol::Prompt,
    ops::Parent,
};

pub fn check_call(Parent { task, family }: &Parent, call: &Prompt) -> Result<()> {
    let most = family.settings.max_depth;
    if family.depth() >= most {
        return Err(Error::refused(
            format!("{} is {} level(s) deep, and max_depth is {most}", task.task_id, family.depth()),
            "do the work yourself",
        ));
    }
    if call.keep_running {
        return Err(beyond(task, "keep processes running"));
    }
    if call.isolate && task.access == Access::Read {
        return Err(beyond(task, "make a worktree"));
    }
    let is_new = |asked: &[String], held: &[String]| asked.iter().any(|rule| !held.contains(rule));
    let widens = is_new(&call.allow, &family.allow) || is_new(&call.allowed_tools, &family.allowed_tools);
    if task.access != Access::Full && (widens || !call.extra_args.is_empty()) {
        return Err(beyond(task, "approve anything in advance"));
    }
    Ok(())
}

pub fn check_task(parent: &Parent, child: &Task, call: &Prompt, origin: Origin) -> Result<()> {
    let Parent { task, family } = parent;
    if child.access > task.access {
        return Err(beyond(task, &format!("have {} access", child.access)));
    }
    let is_free = family.is_unrestricted || task.access == Access::Full;
    if !is_free && catalog::find(&family.settings, &child.agent)?.is_plain_text() {
        return Err(beyond(task, &format!("run {}, which cannot ask for permission", child.agent)));
    }
    parent.check_within(&child.home())?;
    // The user may have given the child directories of its own, in an earlier turn.
    (child.add_dirs.iter().chain(&call.add_dirs))
        .try_for_each(|directory| parent.check_within(&origin.workspace(directory, &family.settings)?))
}

fn beyond(parent: &Task, act: &str) -> Error {
    Error::refused(
        format!(
            "a task that {} starts cannot {act}: it gets no more than its parent, at {} access",
            parent.task_id, parent.access
        ),
        "leave that out, or ask the user to start it",
    )
}
