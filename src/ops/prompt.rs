//! Starting a turn. Every guard runs before anything is recorded or started.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Context;
use crate::{
    adapters::{
        agents::{
            Brief,
            catalog::{self, Agent},
        },
        process::Launch,
    },
    domain::{
        error::{Error, ErrorKind, Result},
        select::{self, Selector},
        settings::{Dollars, PermissionMode, Settings},
        task::{Access, Task},
        text,
    },
    msgs::{
        protocol::{Conversation, Front, Prompt},
        task::TurnOrder,
    },
};

pub async fn prompt(context: &Context, call: Prompt) -> Result<Arc<Task>> {
    let settings = context.settings()?;
    check(&call, &settings)?;
    let registry = &context.services.registry;
    if let Conversation::Of(selector) = &call.conversation {
        let task = registry.find(selector).await?.task;
        check_follow_up(context, &call, &task, &settings)?;
        return begin(context, &call, Task::clone(&task), settings).await;
    }
    let agent = catalog::find(&settings, call.agent.as_ref().unwrap_or(&settings.default_agent))?;
    let fresh = Task {
        name: call.name.clone(),
        cwd: directory(context, &call, &settings)?,
        access: access(&settings)?,
        agent: agent.name.clone(),
        ..Task::default()
    };
    if matches!(call.conversation, Conversation::Latest) && agent.keeps_sessions() {
        let latest = Selector::LatestIn { directory: fresh.cwd.clone(), agent: Some(agent.name) };
        if let Ok(found) = registry.find(&latest).await
            && found.task.session_id.is_some()
            && found.task.access == fresh.access
        {
            // The user named no task, so a change of the configured model applies.
            let mut task = Task::clone(&found.task);
            task.model = agent.settings.model.or(task.model);
            task.effort = agent.settings.effort.or(task.effort);
            match begin(context, &call, task, settings.clone()).await {
                Err(Error { kind: ErrorKind::Busy, .. }) => {}
                outcome => return outcome,
            }
        }
    }
    begin(context, &call, fresh, settings).await
}

fn check(call: &Prompt, settings: &Settings) -> Result<()> {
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
    if let Some(rule) = call.allowed_tools.iter().find(|rule| rule.trim_start().starts_with('-')) {
        return Err(Error::usage(
            format!("`{}` is not a tool", text::headline(rule, 80)),
            "write a rule such as Bash(npm test:*)",
        ));
    }
    call.name.as_deref().map_or(Ok(()), select::check_name)
}

fn check_follow_up(context: &Context, call: &Prompt, task: &Task, settings: &Settings) -> Result<()> {
    let (id, hint) = (task.task_id, "leave that out, or start a new task");
    let agent = catalog::find(settings, call.agent.as_ref().unwrap_or(&task.agent))?;
    if agent.name != task.agent {
        return Err(Error::usage(
            format!("{id} is a conversation with {}, not {}", task.agent, agent.name),
            hint,
        ));
    }
    if let Some(cwd) = &call.cwd
        && context.caller.origin().workspace(cwd, settings)? != task.cwd
    {
        return Err(Error::usage(
            format!("{id} works in {}, and cannot move to another directory", task.cwd.display()),
            hint,
        ));
    }
    if !agent.keeps_sessions() {
        return Err(Error::refused(
            format!("{} keeps no session, so {id} cannot be continued", agent.name),
            "start a new task, or add {{session}} to the agent's command",
        ));
    }
    Ok(())
}

fn directory(context: &Context, call: &Prompt, settings: &Settings) -> Result<PathBuf> {
    let origin = context.caller.origin();
    let is_mcp = context.caller.front == Front::Mcp;
    // A person in a shell means the directory that they are in.
    if let Some(named) = call.cwd.as_ref().or(settings.default_cwd.as_ref().filter(|_| is_mcp)) {
        return origin.workspace(named, settings);
    }
    let is_home =
        origin.home().and_then(|home| home.canonicalize().ok()).is_some_and(|home| home == origin.cwd);
    if is_mcp && (is_home || origin.cwd == Path::new("/")) {
        return Err(Error::usage(
            format!("no directory was named, and the server's own is {}", origin.cwd.display()),
            "pass the project's directory as cwd, or set SUPERVISE_DEFAULT_CWD",
        ));
    }
    origin.workspace(origin.cwd, settings)
}

fn access(settings: &Settings) -> Result<Access> {
    match settings.permission_mode {
        PermissionMode::Plan => Ok(Access::Read),
        PermissionMode::BypassPermissions if settings.allow_full_access == Some(false) => {
            Err(Error::refused(
                "the permission mode is bypassPermissions, but allow_full_access is off",
                "choose another permission mode",
            ))
        }
        PermissionMode::BypassPermissions => Ok(Access::Full),
        _ => Ok(Access::Edit),
    }
}

/// What is left of the task's cap.
fn budget(task: &Task, settings: &Settings) -> Result<Option<Dollars>> {
    let Some(cap) = settings.max_cost_usd else { return Ok(None) };
    let spent = task.usage.cost_usd.unwrap_or(0.0);
    Dollars::try_from(cap.get() - spent).map(Some).map_err(|_| {
        Error::refused(
            format!(
                "{} has spent {} of its budget of {}",
                task.task_id,
                text::dollars(spent),
                text::dollars(cap.get())
            ),
            "raise max_cost_usd, or start a new task",
        )
    })
}

async fn begin(context: &Context, call: &Prompt, mut task: Task, settings: Settings) -> Result<Arc<Task>> {
    let origin = context.caller.origin();
    let agent: Agent = catalog::find(&settings, &task.agent)?;
    let program = agent.locate(origin)?;
    for directory in &call.add_dirs {
        let directory = origin.workspace(directory, &settings)?;
        if !task.add_dirs.contains(&directory) {
            task.add_dirs.push(directory);
        }
    }
    // A follow-up's directories may have gone, or be out of bounds for this client.
    for directory in [&task.cwd].into_iter().chain(&task.add_dirs) {
        origin.workspace(directory, &settings)?;
    }
    let given = |value: &Option<String>| value.clone().filter(|value| !value.trim().is_empty());
    task.model = given(&call.model).or(task.model).or(given(&agent.settings.model));
    task.effort = given(&call.effort).or(task.effort).or(given(&agent.settings.effort));

    let invocation = agent.invoke(Brief {
        prompt: call.text.clone(),
        cwd: task.cwd.clone(),
        add_dirs: task.add_dirs.clone(),
        model: task.model.clone(),
        effort: task.effort.clone(),
        session: task.session_id.clone(),
        session_totals: task.session_totals.unwrap_or_default(),
        access: task.access,
        permission_mode: settings.permission_mode,
        allowed_tools: [&settings.allowed_tools[..], &call.allowed_tools].concat(),
        disallowed_tools: settings.disallowed_tools.clone(),
        system_prompt: settings.append_system_prompt.clone(),
        extra_args: [&agent.settings.extra_args[..], &call.extra_args].concat(),
        budget: budget(&task, &settings)?,
    })?;
    let mut environment = origin.environment.for_worker();
    environment.set("PWD", &task.cwd);
    environment.set("SUPERVISE_STATE_DIR", context.services.state.root());
    for (name, value) in invocation.variables {
        environment.set(name, value);
    }
    let audit_log: Option<Arc<Path>> = settings.audit_log.as_ref().map(|path| origin.absolute(path).into());
    if let Some(path) = &audit_log {
        // A turn that could not be recorded does not start.
        context.services.audit.append(path, "").await?;
    }
    let has_amnesia = task.turns > 0 && task.session_id.is_none();
    let order = TurnOrder {
        prompt: call.text.clone(),
        launch: Launch {
            command: [program.to_string_lossy().into_owned()]
                .into_iter()
                .chain(invocation.arguments)
                .collect(),
            cwd: task.cwd.clone(),
            environment,
            inheritance: context.caller.inheritance,
            lock: None,
        },
        protocol: invocation.protocol,
        settings,
        audit_log,
        warnings: Vec::from_iter(has_amnesia.then(|| {
            "there was no session to resume, so the agent does not remember the earlier turns".into()
        })),
    };
    context.services.registry.admit(task, order).await
}
