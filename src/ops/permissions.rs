//! Answering requests, and changing grants.

use std::path::Path;

use super::Context;
use crate::{
    adapters::{audit::Entry, repository::Repository},
    domain::{
        error::{Error, Result},
        permission::{Grant, SHELL_TOOL, Verdict, command::Pattern},
        turn,
    },
    msgs::{
        persistence::GrantChange,
        protocol::{AddGrant, Answer, Answered, RevokeGrants},
        registry::Found,
    },
};

pub async fn answer(context: &Context, call: Answer) -> Result<Answered> {
    let persistence = &context.services.persistence;
    let Found { task, live } = context.services.registry.find(&call.task).await?;
    let open = task
        .turn
        .pending_permission
        .clone()
        .filter(|open| call.request.as_ref().is_none_or(|id| *id == open.id));
    let (Some(request), Some(mut live)) = (open, live) else {
        let idle = || {
            Error::refused(
                format!("{} has no open request: it is {}", task.task_id, task.state()),
                "nothing was answered",
            )
        };
        return Err(call.request.as_deref().map_or_else(idle, turn::gone));
    };
    context.caller.origin().check_allowed(&task.home(), &context.settings()?)?;
    let unfit = || {
        Error::refused(
            "only one plain command can be allowed always, and this request is still open",
            "allow it once, or grant a prefix with `supervise permissions add`",
        )
    };
    let mut grant = None;
    let mut take_back = None;
    if call.always && matches!(call.verdict, Verdict::Allow(_)) {
        // Saved before the answer, since the agent's next request can follow at once.
        let new = grant
            .insert(new_grant(&Pattern::parse(request.command.as_ref().ok_or_else(unfit)?)?, &task.cwd))
            .clone();
        let replaced = persistence.change_grants(GrantChange::Add(new.clone())).await?;
        let revoke = GrantChange::Revoke {
            tool: new.tool,
            command: Some(new.command),
            repository: Some(new.repository),
        };
        take_back = replaced.is_empty().then_some(revoke);
    }
    if let Err(error) = live.actor.answer(&request.id, call.verdict, context.by()).await {
        // The first answer wins, and one that loses grants nothing.
        if let Some(revoke) = take_back {
            persistence.change_grants(revoke).await?;
        }
        return Err(error);
    }
    if let Some(grant) = &grant {
        context.record(Some(task.task_id), Entry::Grant(grant)).await;
    }
    let _ = live.record.wait_for(|task| task.situation() != request.id).await;
    let task = live.record.borrow().clone();
    Ok(Answered { task, request, grant })
}

pub async fn add_grant(context: &Context, call: AddGrant) -> Result<Grant> {
    let directory = context.caller.origin().workspace(&call.directory, &context.settings()?)?;
    let pattern = Pattern::parse(&call.command)?;
    if pattern.opens_shell() {
        return Err(Error::refused(
            format!("`{pattern}` can run any command"),
            "grant a longer prefix, or run with --access full",
        ));
    }
    let grant = new_grant(&pattern, &directory);
    context.services.persistence.change_grants(GrantChange::Add(grant.clone())).await?;
    context.record(None, Entry::Grant(&grant)).await;
    Ok(grant)
}

pub async fn revoke_grants(context: &Context, call: RevokeGrants) -> Result<Vec<Grant>> {
    let command =
        call.command.map(|prefix| Pattern::parse(&prefix).map(|pattern| pattern.to_string())).transpose()?;
    if let Some(directory) = &call.directory {
        context.caller.origin().check_allowed(directory, &context.settings()?)?;
    }
    let repository = call.directory.map(|directory| Repository::of(&directory).main);
    let revoked = context
        .services
        .persistence
        .change_grants(GrantChange::Revoke { tool: call.tool, command, repository })
        .await?;
    if revoked.is_empty() {
        return Err(Error::refused(
            "no grant matches",
            "list them with `supervise permissions` or agent_list_permissions",
        ));
    }
    for grant in &revoked {
        context.record(None, Entry::Revoke(grant)).await;
    }
    Ok(revoked)
}

fn new_grant(prefix: &Pattern, directory: &Path) -> Grant {
    let repository = Repository::of(directory).main;
    Grant {
        tool: SHELL_TOOL.into(),
        command: prefix.to_string(),
        repository,
        granted_at: jiff::Timestamp::now(),
    }
}
