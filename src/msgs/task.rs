use std::{path::Path, sync::Arc};

use ractor::ActorRef;

use crate::{
    adapters::{agents::Protocol, process::Launch},
    domain::settings::Settings,
};

pub enum TaskMsg {
    /// The queue has room: start the agent.
    Go,
    /// The keeper's link has a report. The report itself stays on the link, since a stop discards
    /// the mailbox.
    Report,
    /// A limit on time may have been reached.
    Wake,
}

/// All that one turn needs. It holds the client's environment, so it is never stored.
pub struct TurnOrder {
    pub prompt: String,
    pub launch: Launch,
    pub protocol: Box<dyn Protocol>,
    pub settings: Settings,
    pub audit_log: Option<Arc<Path>>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct TaskHandle(pub ActorRef<TaskMsg>);

impl TaskHandle {
    pub fn go(&self) {
        let _ = self.0.cast(TaskMsg::Go);
    }

    /// The stop signal overtakes the mailbox.
    pub fn cancel(&self) {
        self.0.stop(None);
    }
}
