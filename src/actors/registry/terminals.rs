//! The registry's terminals.

use ractor::ActorStatus;

use super::Registry;
use crate::{
    actors::terminal::TerminalActor,
    adapters::{headroom, store::terminals::TerminalDirectory},
    domain::{
        error::{Error, Result},
        text,
    },
    msgs::terminal::{TerminalHandle, TerminalOrder},
};

impl Registry {
    pub(super) async fn open_terminal(&mut self, order: TerminalOrder) -> Result<TerminalHandle> {
        if self.open_terminals().count() >= order.most_terminals {
            let message =
                format!("there are already {} terminals, which is max_terminals", order.most_terminals);
            return Err(Error::refused(message, "close those that are finished"));
        }
        headroom::for_work()?;
        let directory = TerminalDirectory::create(&self.services.state)?;
        let id = directory.id().to_owned();
        let spawned =
            self.myself.spawn_linked(None, TerminalActor, (directory, order, self.services.clone())).await;
        let (actor, _) = spawned.map_err(|error| {
            Error::refused(format!("cannot open a terminal: {error}"), "close some, and try again")
        })?;
        self.terminals.push((id, TerminalHandle(actor.clone())));
        self.report_use();
        Ok(TerminalHandle(actor))
    }

    /// Oldest first.
    pub(super) fn open_terminals(&self) -> impl Iterator<Item = &(String, TerminalHandle)> {
        self.terminals.iter().filter(|(_, terminal)| terminal.0.get_status() < ActorStatus::Stopping)
    }

    pub(super) fn terminal(&self, wanted: &str) -> Result<TerminalHandle> {
        self.open_terminals().find(|(id, _)| id == wanted).map(|(_, terminal)| terminal.clone()).ok_or_else(
            || {
                let known: Vec<&str> = self.open_terminals().map(|(id, _)| id.as_str()).collect();
                let hint = if known.is_empty() {
                    "none is open; spawn one".into()
                } else {
                    format!("the open ones are {}", known.join(", "))
                };
                Error::refused(format!("there is no terminal session `{}`", text::headline(wanted, 40)), hint)
            },
        )
    }
}
