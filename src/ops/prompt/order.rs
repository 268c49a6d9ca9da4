//! Turning a message, a task and the settings into all that a turn needs.

use std::sync::Arc;

use crate::{
    adapters::agents::{
        Brief,
        catalog::{self, Agent},
        launcher::Launcher,
    },
    adapters::{directories::Origin, git},
    domain::{
        budget::{Caps, Metering, Spending},
        error::Result,
        permission::{Attendance, Policy, command::Pattern, rule::Rule},
        queue::Claim,
        settings::{Dollars, PermissionMode, Settings, seconds},
        task::{Access, Task},
        turn::Terms,
    },
    msgs::{
        family::{Family, Purse},
        protocol::{Front, Presence, Prompt},
        task::TurnOrder,
    },
    ops::Context,
};

const MAKE_A_PLAN: &str =
    "Only make a plan for the request below. You can read, but not change anything; your answer is the plan.";
const CARRY_IT_OUT: &str = "Planning is over, and you may now make changes.";

/// Also writes the call's choices into `task`.
pub async fn draw_up(
    context: &Context,
    call: &Prompt,
    task: &mut Task,
    had_plan: bool,
    settings: &Settings,
) -> Result<TurnOrder> {
    let repaired = context.repaired().await;
    let origin = Origin { cwd: &context.caller.cwd, environment: &repaired.environment };
    let agent = catalog::find(settings, &task.agent)?;
    let program = agent.locate(origin)?;
    // A follow-up's directories may have gone, or be out of bounds for this client.
    for directory in std::mem::take(&mut task.add_dirs).iter().chain(&call.add_dirs) {
        let directory = origin.workspace(directory, settings)?;
        if !task.add_dirs.contains(&directory) {
            task.add_dirs.push(directory);
        }
    }
    let given = |value: &Option<String>| value.clone().filter(|value| !value.trim().is_empty());
    task.model = given(&call.model).or(task.model.take()).or(given(&agent.settings.model));
    task.effort = given(&call.effort).or(task.effort.take()).or(given(&agent.settings.effort));
    task.keep_running |= call.keep_running;
    let prefix = super::runner::choose(context, call, task, origin, settings)?;
    task.max_cost_usd = call.max_cost_usd.or(task.max_cost_usd);

    let parent = context.parent.as_ref().map(|parent| &parent.family);
    let mut terms = terms(context, call, task, settings);
    terms.caps = context.pot.as_ref().map_or(Ok(terms.caps), |pot| pot.limit(terms.caps))?;
    let (mut allow, mut allowed_tools) = (call.allow.clone(), call.allowed_tools.clone());
    if let Some(parent) = parent {
        terms.caps = parent.limit(terms.caps)?;
        terms.attendance =
            if parent.attendance == Attendance::Nobody { Attendance::Nobody } else { terms.attendance };
        allow.extend_from_slice(&parent.allow);
        allowed_tools.extend_from_slice(&parent.allowed_tools);
    }
    let preface = if task.plan_only {
        Some(MAKE_A_PLAN)
    } else {
        (had_plan && task.access > Access::Read).then_some(CARRY_IT_OUT)
    };
    let rules = |lists: &[String]| {
        lists.iter().flat_map(|list| Rule::split(list)).map(String::from).collect::<Vec<_>>()
    };
    // A hook's variables would point the agent's git at another index, or another repository.
    let environment = git::without_repository(&context.worker_environment(&task.cwd).await);
    let brief = Brief {
        agent: agent.name.clone(),
        prompt: preface.map_or_else(|| call.text.clone(), |preface| format!("{preface}\n\n{}", call.text)),
        cwd: task.cwd.clone(),
        add_dirs: task.add_dirs.clone(),
        project: agent.survey(&task.cwd, &task.add_dirs, &environment, &context.services.state),
        model: task.model.clone(),
        effort: task.effort.clone(),
        session: task.session_id.clone(),
        access: task.access,
        permission_mode: settings.permission_mode,
        allowed_tools: [rules(&settings.allowed_tools), allowed_tools.clone()].concat(),
        disallowed_tools: rules(&settings.disallowed_tools),
        system_prompt: settings.append_system_prompt.clone(),
        extra_args: [&agent.settings.extra_args[..], &call.extra_args].concat(),
        is_capped: terms.caps.is_set(),
        scratch: context.services.state.scratch().join(format!("{:016x}", fastrand::u64(..))),
        ..Brief::default()
    };
    let metering = agent.invoke(brief.clone(), &environment)?.metering;
    check_budget(context, task, &terms, metering).await?;
    // Most logs that cannot be written are found here, before there is a task to fail.
    let logs = context.logs(settings);
    if task.isolation.is_some() || settings.audit_log.is_some() {
        context.services.audit.append(&logs, "").await?;
    }
    Ok(TurnOrder {
        message: call.text.clone(),
        request: String::new(),
        reviewer: None,
        prefix,
        policy: policy(&allow, &agent, &brief)?,
        family: Arc::new(Family {
            parent: parent.cloned(),
            repaired: repaired.clone(),
            settings: settings.clone(),
            allow,
            allowed_tools,
            attendance: terms.attendance,
            logs,
            actor: Default::default(),
            canceller: Default::default(),
            terminals: Default::default(),
            is_unrestricted: agent.is_plain_text(),
            purse: Purse::new(terms.caps, task.usage),
            ending: Default::default(),
            children: Default::default(),
            dismissal: Default::default(),
            pot: context.pot.clone(),
        }),
        launcher: Launcher {
            agent,
            program,
            brief,
            environment,
            repaired: repaired.names.clone(),
            inheritance: context.caller.inheritance,
            state: context.services.state.clone(),
        },
        claim: match (terms.caps.day, metering.mid_turn) {
            (None, _) => Claim::None,
            (Some(_), true) => Claim::Shared,
            (Some(_), false) => Claim::Whole,
        },
        terms,
        settings: settings.clone(),
        by: context.by(),
        notifies: settings.notify && call.presence == Presence::Background,
        warnings: Vec::new(),
    })
}

fn terms(context: &Context, call: &Prompt, task: &Task, settings: &Settings) -> Terms {
    let may_ask = settings.ask_permission && settings.permission_mode != PermissionMode::DontAsk;
    let attendance = match (context.caller.front, settings.permission_timeout_seconds) {
        _ if !may_ask || call.presence == Presence::Script => Attendance::Nobody,
        (Front::Shell | Front::Web, _) | (Front::Mcp, 0) => Attendance::Waits,
        (Front::Mcp, limit) => Attendance::WaitsFor(seconds(limit)),
    };
    Terms {
        attendance,
        caps: Caps {
            run: call.budget,
            task: Dollars::lower(task.max_cost_usd, settings.max_cost_usd),
            day: settings.daily_budget_usd,
            run_tokens: call.max_tokens,
        },
        price: task.model.iter().chain([&task.agent]).find_map(|name| settings.prices.get(name)).copied(),
        waits_for_limit: call.waits_for_limit,
    }
}

fn policy(allow: &[String], agent: &Agent, brief: &Brief) -> Result<Policy> {
    let granted = allow.iter().map(|prefix| Pattern::parse(prefix).map(Rule::Command));
    let allowed = brief
        .allowed_tools
        .iter()
        .filter(|_| !agent.applies_allowed_tools())
        .map(|rule| Ok(Rule::parse(rule)));
    Ok(Policy {
        access: brief.access,
        asks_before_edits: brief.asks_before_edits(),
        allowed: granted.chain(allowed).collect::<Result<_>>()?,
        denied: brief.disallowed_tools.iter().map(|rule| Rule::parse(rule)).collect(),
    })
}

async fn check_budget(context: &Context, task: &Task, terms: &Terms, metering: Metering) -> Result<()> {
    terms.caps.check(&task.agent, metering, terms.price.is_some())?;
    let day = if terms.caps.day.is_some() { context.services.budget.spent_today().await? } else { 0.0 };
    terms.caps.breach(&Spending { task: task.usage, day, ..Spending::default() }).map_or(Ok(()), Err)
}
