//! Who may ask for what. Every call passes through here.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
};

use super::{Context, Parent};
use crate::{
    adapters::{audit::Entry, repository::Repository, store},
    domain::{
        error::{Error, Result},
        pairing::{self, Standing},
        select::Selector,
        task::{Access, TaskId},
    },
    msgs::{
        protocol::{Admit, CollabAction, Conversation, Front, Request},
        registry::Found,
        sponsors::Visitor,
    },
};

enum Demand<'a> {
    /// The shell could as well read the state directory.
    Reading,
    /// Any caller that is paired, and any worker.
    Entry,
    /// A worker's limits are in `prompt::kinship`.
    NewTask,
    /// For a worker, only a task that it started.
    Task(&'a mut Selector),
    /// With the one that is typed into or closed. A person's terminal would lend a worker their standing.
    Terminal(Option<&'a str>),
    Repository {
        path: &'a Path,
        writes: bool,
    },
    /// Never for a worker.
    Authority(&'static str),
}

/// It has no catch-all, so that a new call cannot be forgotten.
fn demand(request: &mut Request) -> Demand<'_> {
    match request {
        Request::SurveyTasks(_) | Request::SurveyTree(_) => Demand::Reading,
        Request::List(_) | Request::Watch(_) | Request::WatchRace(_) | Request::ListTerminals(_) => {
            Demand::Reading
        }
        Request::StartReview(_) | Request::StartRace(_) => Demand::NewTask,
        Request::Admit(Admit::ToCall | Admit::ToSponsor) => Demand::Entry,
        Request::Admit(Admit::ToTakeCharge) => Demand::Authority("change the settings, or act as the user"),
        Request::Prompt(call) => match &mut call.conversation {
            Conversation::Of(task) => Demand::Task(task),
            Conversation::New | Conversation::Latest => Demand::NewTask,
        },
        Request::Cancel(call) => Demand::Task(&mut call.task),
        Request::Undo(call) => Demand::Task(&mut call.task),
        Request::MergeWork(call) => Demand::Task(&mut call.task),
        Request::DiscardWork(call) => Demand::Task(&mut call.task),
        Request::SpawnTerminal(_) | Request::PaintTerminal(_) => Demand::Terminal(None),
        Request::UseTerminal(call) => Demand::Terminal(call.input.is_some().then_some(&call.id)),
        Request::CloseTerminal(call) => Demand::Terminal(Some(&call.id)),
        Request::Collab(call) => {
            let reads = matches!(
                call.action,
                CollabAction::Status { fetches: false }
                    | CollabAction::ReadReport
                    | CollabAction::ReadVerdict
            );
            Demand::Repository { path: &call.repo, writes: !reads }
        }
        Request::FillRole(call) => Demand::Repository { path: &call.repo, writes: true },
        Request::Answer(_) => Demand::Authority("answer a permission request"),
        Request::AddGrant(_) | Request::RevokeGrants(_) => Demand::Authority("change grants"),
        Request::SetTrust(_) => Demand::Authority("change what is trusted"),
        Request::ChangePairing(_) => Demand::Authority("change the pairing"),
        Request::Shutdown(_) | Request::Crash(_) => Demand::Authority("stop the daemon"),
    }
}

/// The context in which the request may run. `None` if that is the connection's own.
pub async fn pass(context: &Context, request: &mut Request) -> Result<Option<Context>> {
    let demand = demand(request);
    match (&demand, context.visitor.peer.worker_of) {
        (Demand::Reading, Some(_)) => Ok(None),
        (Demand::Reading, _) if context.caller.front != Front::Mcp => Ok(None),
        (_, Some(task)) => {
            let passed = pass_worker(context, task, demand).await;
            if let Err(error) = &passed {
                context.record(Some(task), Entry::WorkerRefused { reason: &error.message }).await;
            }
            passed.map(Some)
        }
        (_, None) => match standing(context) {
            Ok(standing) if standing == context.standing => Ok(None),
            Ok(standing) => Ok(Some(Context { standing, ..context.clone() })),
            Err(error) => {
                if !context.visitor.was_rejected.swap(true, Ordering::Relaxed) {
                    let (reason, launcher) = (&error.message, context.visitor.launcher());
                    context.record(None, Entry::PairingRejected { reason, launcher }).await;
                }
                Err(error)
            }
        },
    }
}

/// What holds of a caller before any token is looked at.
pub fn first_standing(visitor: &Visitor) -> Standing {
    match visitor.peer.worker_of {
        Some(worker_of) => Standing::Worker { worker_of },
        // An MCP server often shares its client's terminal.
        None if visitor.peer.is_at_terminal && visitor.caller.front != Front::Mcp => Standing::Person,
        None => Standing::Anyone,
    }
}

/// The file is read each time, so that a revocation reaches a client that stays connected.
fn standing(context: &Context) -> Result<Standing> {
    let state = &context.services.state;
    let visitor =
        context.services.sponsors.of(&context.visitor.peer).unwrap_or_else(|| context.visitor.clone());
    if first_standing(&visitor) == Standing::Person {
        return Ok(Standing::Person);
    }
    let Some(before) = store::pairing::load(state)? else { return Ok(Standing::Anyone) };
    let (mut after, environment) = (before.clone(), &visitor.caller.environment);
    let label =
        after.admit(environment, pairing::token_in(environment).map_or("", |_| visitor.launcher()))?;
    if after != before {
        store::pairing::save(state, Some(after))?;
    }
    Ok(Standing::Paired { label })
}

async fn pass_worker(context: &Context, id: TaskId, demand: Demand<'_>) -> Result<Context> {
    let cannot = |act: &str| {
        Error::refused(
            format!("a worker cannot {act}, and this caller runs under {id}"),
            "leave that to the user",
        )
    };
    if let Demand::Authority(act) = demand {
        return Err(cannot(act));
    }
    let registry = &context.services.registry;
    let Found { task, live } = registry.find(&Selector::Id(id)).await?;
    let live = live.filter(|live| !live.family.ending.is_cancelled());
    let parent = Parent { task, family: live.ok_or_else(|| cannot("act once its turn is over"))?.family };
    match demand {
        Demand::Task(selector) => {
            let task = registry.find(selector).await?.task;
            if task.parent != Some(id) {
                return Err(cannot("change a task that it did not start"));
            }
            if task.access > parent.task.access {
                return Err(cannot("change a task that has more access than its own"));
            }
            // `latest` may mean another by the time that it is looked up again.
            *selector = Selector::Id(task.task_id);
        }
        Demand::Terminal(_) if parent.task.runner.is_some() => {
            return Err(cannot("use a terminal, which would be outside its runner"));
        }
        Demand::Terminal(_) if parent.task.access != Access::Full => {
            return Err(cannot("use a terminal without full access"));
        }
        Demand::Terminal(Some(id)) if !parent.family.terminals().iter().any(|own| own == id) => {
            return Err(cannot("type into or close a terminal that it did not open"));
        }
        Demand::Repository { writes: true, .. } if parent.task.access == Access::Read => {
            return Err(cannot("write at read access"));
        }
        Demand::Repository { path, writes: true } => {
            let directory = context.caller.origin().workspace(path, &parent.family.settings)?;
            parent.check_within(&Repository::of(&directory).checkout)?;
        }
        _ => {}
    }
    let mut inner = context.clone();
    Arc::make_mut(&mut inner.caller).environment = parent.family.repaired.environment.clone();
    inner.repaired = Arc::new(parent.family.repaired.clone().into());
    Ok(Context { parent: Some(parent), ..inner })
}
