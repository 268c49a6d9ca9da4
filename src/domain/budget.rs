//! Caps on spending, and prices for the agents that report only tokens.

use serde::{Deserialize, Serialize};

use super::{error::Error, settings::Dollars, text, usage::Usage};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Caps {
    pub run: Option<Dollars>,
    pub task: Option<Dollars>,
    pub day: Option<Dollars>,
    pub run_tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Spending {
    pub run: Usage,
    pub task: Usage,
    pub day: f64,
}

/// What an agent tells of its usage.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Metering {
    pub dollars: bool,
    /// All of them, and not only those of the last model call.
    pub tokens: bool,
    /// After each model call, and not only when the turn is over.
    pub mid_turn: bool,
}

impl Caps {
    pub fn counts_dollars(&self) -> bool {
        self.run.or(self.task).or(self.day).is_some()
    }

    pub fn is_set(&self) -> bool {
        self.counts_dollars() || self.run_tokens.is_some()
    }

    /// Each dollar cap, with its name, its setting and what has been spent against it.
    fn dollar_caps(&self, spent: &Spending) -> impl Iterator<Item = (f64, &'static str, &'static str, f64)> {
        let caps = [
            (self.run, "this run", "--budget", spent.run.cost_usd),
            (self.task, "this task", "max_cost_usd", spent.task.cost_usd),
            (self.day, "today", "daily_budget_usd", Some(spent.day)),
        ];
        caps.into_iter().filter_map(|(cap, scope, setting, spent)| {
            Some((cap?.get(), scope, setting, spent.unwrap_or(0.0)))
        })
    }

    /// The least that any dollar cap has left.
    pub fn remainder(&self, spent: &Spending) -> Option<Dollars> {
        let left = self.dollar_caps(spent).map(|(cap, _, _, spent)| cap - spent).reduce(f64::min)?;
        ((left * 1e9).round() / 1e9).try_into().ok()
    }

    /// The first cap that is used up.
    pub fn breach(&self, spent: &Spending) -> Option<Error> {
        let is_spent = |&(cap, _, _, spent): &(f64, _, _, f64)| spent >= cap - 1e-9;
        if let Some((cap, scope, setting, spent)) = self.dollar_caps(spent).find(is_spent) {
            let [spent, cap, over] = [spent, cap, (spent - cap).max(0.0)].map(text::dollars);
            return Some(Error::refused(
                format!("the budget for {scope} is used up: {spent} spent of {cap}, an overshoot of {over}"),
                format!("raise {setting} to go on"),
            ));
        }
        let used = spent.run.tokens();
        self.run_tokens.filter(|&cap| used >= cap).map(|cap| {
            Error::refused(
                format!(
                    "the token budget for this run is used up: {used} used of {cap}, an overshoot of {}",
                    used - cap
                ),
                "raise --max-tokens to go on",
            )
        })
    }

    /// Refuses a cap that could not be checked.
    pub fn check(&self, agent: &str, metering: Metering, has_price: bool) -> Result<(), Error> {
        if self.counts_dollars() && !metering.dollars && !(metering.tokens && has_price) {
            return Err(if metering.tokens {
                Error::refused(
                    format!("{agent} reports tokens but no cost, so a budget in dollars cannot be held"),
                    format!(
                        "use --max-tokens, or set its price per million tokens: prices.{agent} = {{ input = …, output = … }}"
                    ),
                )
            } else {
                Error::refused(
                    format!("{agent} reports no usage, so a budget cannot be held"),
                    "use another agent, or do without one",
                )
            });
        }
        if self.run_tokens.is_some() && !metering.tokens {
            return Err(Error::refused(
                format!("{agent} does not report all its tokens, so --max-tokens cannot be held"),
                "do without it",
            ));
        }
        Ok(())
    }
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Dollars,
    pub output: Dollars,
    /// Cached input. Unless it is given, it counts as fresh.
    pub cached: Option<Dollars>,
}

impl Price {
    /// Fills in the cost of usage that has only tokens.
    pub fn estimate(&self, usage: Usage) -> Usage {
        if usage.cost_usd.is_some() || usage.output_tokens.is_none() {
            return usage;
        }
        let parts = [
            (usage.input_tokens, self.input),
            (usage.cache_write_tokens, self.input),
            (usage.cache_read_tokens, self.cached.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        let millionths: f64 =
            parts.into_iter().map(|(tokens, price)| tokens.unwrap_or(0) as f64 * price.get()).sum();
        Usage {
            cost_usd: Some(millionths / 1e6),
            cost_estimated: true,
            cost_partial: usage.tokens_partial,
            ..usage
        }
    }
}
