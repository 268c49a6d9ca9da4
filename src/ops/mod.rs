//! What a client can ask for: the guards, then calls on the actors' handles.

mod permissions;
mod prompt;
mod watch;
mod worktrees;

use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::OnceCell;

use crate::{
    adapters::{
        repair::{Repaired, repair},
        settings,
    },
    domain::{
        error::{Error, Result},
        select::Listing,
        settings::Settings,
    },
    msgs::{
        Services,
        protocol::{Call, Caller, Crash, Inspect, List, Request, Shutdown},
        root::Tree,
    },
};

/// One client's standing with the daemon.
#[derive(Clone)]
pub struct Context {
    pub services: Services,
    pub caller: Caller,
    repaired: OnceCell<Repaired>,
}

impl Context {
    pub fn new(services: Services, caller: Caller) -> Self {
        Self { services, caller, repaired: OnceCell::new() }
    }

    /// The client's environment as its work gets it. This can take a login shell, so it is done once.
    async fn repaired(&self) -> &Repaired {
        self.repaired
            .get_or_init(|| repair(&self.services.program, &self.caller.environment, self.caller.inheritance))
            .await
    }

    /// Read afresh each time, so that an edit of the file reaches a client that stays connected.
    fn settings(&self) -> Result<Settings> {
        settings::load(&self.services.state, &self.caller.environment)
    }

    pub async fn run(&self, request: Request) -> Result<Box<RawValue>> {
        match request {
            Request::Prompt(call) => self.reply(call, prompt::prompt).await,
            Request::Answer(call) => self.reply(call, permissions::answer).await,
            Request::AddGrant(call) => self.reply(call, permissions::add_grant).await,
            Request::RevokeGrants(call) => self.reply(call, permissions::revoke_grants).await,
            Request::Watch(call) => self.reply(call, watch::watch).await,
            Request::Cancel(call) => self.reply(call, watch::cancel).await,
            Request::MergeWork(call) => self.reply(call, worktrees::merge).await,
            Request::DiscardWork(call) => self.reply(call, worktrees::discard).await,
            Request::List(call) => self.reply(call, list).await,
            Request::Inspect(call) => self.reply(call, inspect).await,
            Request::Shutdown(call) => self.reply(call, shutdown).await,
            Request::Crash(call) => self.reply(call, crash).await,
        }
    }

    async fn reply<C: Call>(
        &self,
        call: C,
        op: impl AsyncFnOnce(&Self, C) -> Result<C::Reply>,
    ) -> Result<Box<RawValue>> {
        to_raw_value(&op(self, call).await?).map_err(|error| {
            Error::refused(format!("cannot encode the reply: {error}"), "report this as a bug")
        })
    }
}

async fn list(context: &Context, call: List) -> Result<Listing> {
    context.services.registry.list(&call.filter, call.after_revision).await
}

async fn inspect(context: &Context, _: Inspect) -> Result<Tree> {
    context.services.root.describe().await
}

async fn shutdown(context: &Context, _: Shutdown) -> Result<()> {
    context.services.root.stop("a client asked it to");
    Ok(())
}

async fn crash(context: &Context, Crash(role): Crash) -> Result<()> {
    if !cfg!(debug_assertions) {
        return Err(Error::refused("only a debug build injects faults", "build without --release"));
    }
    role.crash(&context.services).await
}
