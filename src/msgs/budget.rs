use ractor::RpcReplyPort;

use super::service::Service;
use crate::domain::{error::Result, task::Task};

pub enum BudgetMsg {
    /// A turn's cost so far. Answered, once that is saved, with what all tasks have spent today.
    Spend {
        turn: String,
        total_usd: f64,
        reply: RpcReplyPort<Result<f64>>,
    },
    Crash,
}

pub type Budget = Service<BudgetMsg>;

impl Budget {
    pub fn spend(&self, task: &Task) -> impl Future<Output = Result<f64>> + use<> {
        let (budget, turn, total_usd) =
            (self.clone(), task.turn_marker(), task.turn.turn_usage.cost_usd.unwrap_or(0.0));
        async move { budget.call(|reply| BudgetMsg::Spend { turn: turn.clone(), total_usd, reply }).await? }
    }

    pub async fn spent_today(&self) -> Result<f64> {
        self.spend(&Task::default()).await
    }
}
