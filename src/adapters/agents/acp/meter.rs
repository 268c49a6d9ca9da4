//! What this process has used.

use agent_client_protocol_schema::v1::Cost;
use serde_json::Value;

use super::Flavour;
use crate::{
    adapters::agents::{Brief, Output, json::DOLLARS},
    domain::{event::Event, usage::Usage},
};

pub struct Meter {
    pub misses_tokens: bool,
    /// A model call that is broken off is never reported.
    pub is_cut_short: bool,
    input_includes_cached: bool,
    needs_cost: bool,
    tokens: Usage,
    totals_before: Usage,
    totals: Option<Usage>,
}

impl Meter {
    pub fn new(flavour: &Flavour, brief: &Brief) -> Self {
        Self {
            misses_tokens: !flavour.metering.tokens,
            is_cut_short: false,
            input_includes_cached: flavour.input_includes_cached,
            needs_cost: flavour.metering.dollars && brief.budget.is_some(),
            tokens: Usage::default(),
            totals_before: brief.session_totals,
            totals: None,
        }
    }

    /// The cost is the whole session's. A zero is what agents say of a model that they have no price for.
    pub fn count_cost(&mut self, cost: Option<Cost>, out: &mut Output) {
        if let Some(cost) =
            cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0 && DOLLARS.contains(&cost.amount))
        {
            self.totals = Some(Usage { cost_usd: Some(cost.amount), ..Usage::default() });
            self.report(out);
        }
    }

    /// These are not yet in the stable protocol. Prompts that shared a turn report the same tokens.
    pub fn count_tokens(&mut self, usage: &Value, out: &mut Output) {
        let count = |name: &str| usage[name].as_u64();
        let (Some(input), Some(output)) = (count("inputTokens"), count("outputTokens")) else { return };
        let cached = count("cachedReadTokens").unwrap_or(0);
        self.tokens = Usage {
            input_tokens: Some(input.saturating_sub(if self.input_includes_cached { cached } else { 0 })),
            output_tokens: Some(output.saturating_add(count("thoughtTokens").unwrap_or(0))),
            cache_read_tokens: Some(cached),
            cache_write_tokens: count("cachedWriteTokens"),
            tokens_partial: self.misses_tokens,
            ..Usage::default()
        };
        if self.needs_cost && self.totals.is_none() && output > 0 {
            out.emit(Event::Warning(
                "the agent gave no cost for this model, so the budget may not hold".into(),
            ));
        }
        self.report(out);
    }

    fn report(&self, out: &mut Output) {
        let cost_usd = self.totals.and_then(|totals| totals.since(self.totals_before).cost_usd);
        let turn = Usage { cost_usd, ..self.tokens };
        out.emit(Event::Usage {
            turn: if self.is_cut_short { turn.cut_short() } else { turn },
            totals: self.totals,
        });
    }
}
