//! What a client may ask for.

use crate::{
    adapters::agents::catalog,
    domain::{
        error::{Error, Result},
        permission::rule::Rule,
        select,
        settings::{PermissionMode, Settings},
        task::{Access, Task},
        text,
    },
    msgs::protocol::{Front, Prompt},
    ops::Context,
};

/// Also splits `allowed_tools` into single rules, so that what is checked is what is passed on.
pub fn check(context: &Context, call: &mut Prompt, settings: &Settings) -> Result<()> {
    if call.text.trim().is_empty() {
        return Err(Error::usage("the prompt is blank", "say what the agent should do"));
    }
    if call.text.len() > settings.max_prompt_bytes.get() {
        return Err(settings.prompt_too_long());
    }
    if !call.extra_args.is_empty() && !settings.allow_extra_args {
        return Err(Error::refused(
            "extra_args are switched off",
            "leave them out, or have the user set allow_extra_args",
        ));
    }
    if call.plan_only && call.access.is_some_and(|access| access != Access::Read) {
        return Err(Error::usage("a plan is made at read access", "leave the access out"));
    }
    call.allowed_tools =
        call.allowed_tools.iter().flat_map(|list| Rule::split(list)).map(Into::into).collect();
    for rule in &call.allowed_tools {
        let (shown, example) = (text::headline(rule, 80), "name one command, as in Bash(npm test:*)");
        if rule.starts_with('-') || rule.matches('(').count() != rule.matches(')').count() {
            return Err(Error::usage(format!("`{shown}` is not a tool"), example));
        }
        if Rule::parse(rule).opens_shell() && !may_have_full_access(context, settings) {
            return Err(Error::refused(
                format!("`{shown}` would pre-approve a whole shell, and allow_full_access is off"),
                example,
            ));
        }
    }
    call.name.as_deref().map_or(Ok(()), select::check_name)
}

pub fn check_follow_up(context: &Context, call: &Prompt, task: &Task, settings: &Settings) -> Result<()> {
    let (id, hint) = (task.task_id, "leave that out, or start a new task");
    let agent = catalog::find(settings, call.agent.as_ref().unwrap_or(&task.agent))?;
    if agent.name != task.agent && task.is_live() {
        return Err(Error::busy(format!(
            "{id} cannot be handed to {} while {} is at work on it",
            agent.name, task.agent
        )));
    }
    if call.isolate {
        return Err(Error::usage(format!("{id} has begun, and only a new task can be isolated"), hint));
    }
    if task.isolation.is_some() && !(task.worktree().is_ok() && task.cwd.exists()) {
        return Err(Error::refused(
            format!("the worktree of {id} is gone, so it cannot be continued"),
            "start a new task",
        ));
    }
    if !task
        .belongs_to(&context.caller.origin().workspace(call.cwd.as_ref().unwrap_or(&task.home()), settings)?)
    {
        return Err(Error::usage(
            format!("{id} works in {}, and cannot move to another directory", task.cwd.display()),
            hint,
        ));
    }
    if !agent.keeps_sessions() && !task.is_live() && agent.name == task.agent {
        return Err(Error::refused(
            format!("{} keeps no session, so {id} cannot be continued", agent.name),
            "start a new task, name another agent to take it over, or add {{session}} to the agent's command",
        ));
    }
    Ok(())
}

/// A message that joins a turn runs on that turn's terms.
pub fn check_joining(context: &Context, call: &Prompt, task: &Task, settings: &Settings) -> Result<()> {
    check_access(context, task.access, settings)?;
    let has_lists = [&call.allowed_tools, &call.extra_args, &call.allow].iter().any(|list| !list.is_empty());
    let has_caps =
        call.budget.or(call.max_cost_usd).is_some() || call.max_tokens.is_some() || call.waits_for_limit;
    let has_choices = call.model.is_some()
        || call.effort.is_some()
        || call.runner.as_ref().is_some_and(|name| name != task.runner.as_deref().unwrap_or_default())
        || call.verify.is_some()
        || call.reviewer.is_some()
        || call.max_rounds.is_some()
        || !call.add_dirs.is_empty()
        || (call.keep_running && !task.keep_running);
    let changes_access =
        call.access.is_some_and(|access| access != task.access) || (call.plan_only && !task.plan_only);
    if has_lists || has_caps || has_choices || changes_access {
        return Err(Error::refused(
            format!("{} is in the middle of a turn, whose options cannot change", task.task_id),
            "send the message alone, or wait for the turn to end",
        ));
    }
    Ok(())
}

pub fn usual_access(settings: &Settings) -> Access {
    match settings.permission_mode {
        PermissionMode::Plan => Access::Read,
        PermissionMode::BypassPermissions => Access::Full,
        _ => Access::Edit,
    }
}

pub fn check_access(context: &Context, access: Access, settings: &Settings) -> Result<()> {
    if access == Access::Full && !may_have_full_access(context, settings) {
        return Err(Error::refused(
            "full access needs allow_full_access, which is off",
            "use edit access, or have the user set it",
        ));
    }
    if access > Access::Read
        && context.caller.front == Front::Mcp
        && settings.permission_mode == PermissionMode::Plan
    {
        return Err(Error::refused(
            "the permission mode is plan, so tasks may only read",
            "have the user change permission_mode",
        ));
    }
    Ok(())
}

fn may_have_full_access(context: &Context, settings: &Settings) -> bool {
    context.caller.front != Front::Mcp || settings.allows_full_access()
}
