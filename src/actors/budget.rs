//! The one account of what all tasks have spent today.

use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::{
    adapters::store::{StateDir, ledger::Ledger},
    domain::error::Result,
    msgs::budget::BudgetMsg,
};

pub struct BudgetActor(pub StateDir);

impl Actor for BudgetActor {
    type Msg = BudgetMsg;
    /// Read from the disk when it is first needed.
    type State = Option<Ledger>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<BudgetMsg>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn handle(
        &self,
        _: ActorRef<BudgetMsg>,
        message: BudgetMsg,
        ledger: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            BudgetMsg::Spend { turn, total_usd, reply } => {
                let spent = self
                    .today(ledger)
                    .and_then(|ledger| ledger.record(turn, total_usd).map(|()| ledger.spent()));
                let _ = reply.send(spent.inspect_err(|error| tracing::error!("{error}")));
            }
            BudgetMsg::Crash => panic!("told to crash"),
        }
        Ok(())
    }
}

impl BudgetActor {
    fn today<'a>(&self, ledger: &'a mut Option<Ledger>) -> Result<&'a mut Ledger> {
        let today = jiff::ZonedDateTime::now().date();
        let current = match ledger.take() {
            Some(ledger) if ledger.day == today => ledger,
            Some(ledger) => ledger.turn_to(&self.0, today)?,
            None => Ledger::open(&self.0, today)?,
        };
        Ok(ledger.insert(current))
    }
}
