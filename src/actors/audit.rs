//! The one writer of audit logs, so that lines from different tasks never mix.

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::{adapters::audit, domain::error::Doing, msgs::audit::AuditMsg};

pub struct AuditActor;

impl Actor for AuditActor {
    type Msg = AuditMsg;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<AuditMsg>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<AuditMsg>,
        message: AuditMsg,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        match message {
            AuditMsg::Append { log, lines, reply } => {
                let appended = audit::append(&log.path, &lines, log.rotate_at).await;
                let _ = reply.send(appended.doing("write the audit log", &log.path));
            }
            AuditMsg::Crash => panic!("told to crash"),
        }
        Ok(())
    }
}
