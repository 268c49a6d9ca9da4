use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::text;

/// What some work consumed. An absent figure is unknown, which is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_turns: Option<u64>,
    /// Fresh input only: cached input is counted apart, for every agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// Some of the cost went unreported, so `cost_usd` is a lower bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cost_partial: bool,
    /// Some of the cost was worked out from tokens and the prices in the settings.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cost_estimated: bool,
    /// Some tokens went unreported, so the counts are lower bounds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tokens_partial: bool,
}

impl Usage {
    /// The usage of work that ended before it reported everything.
    pub fn cut_short(self) -> Self {
        Self { cost_partial: true, tokens_partial: true, ..self }
    }

    /// Marks what the agent never reported, so that a sum over turns says so.
    pub fn with_gaps_marked(self) -> Self {
        Self {
            cost_partial: self.cost_partial || self.cost_usd.is_none(),
            tokens_partial: self.tokens_partial || self.output_tokens.is_none(),
            ..self
        }
    }

    /// A later report that leaves a figure out does not take back what an earlier one said.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            cost_usd: self.cost_usd.or(earlier.cost_usd),
            input_tokens: self.input_tokens.or(earlier.input_tokens),
            output_tokens: self.output_tokens.or(earlier.output_tokens),
            cache_read_tokens: self.cache_read_tokens.or(earlier.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.or(earlier.cache_write_tokens),
            cost_partial: self.cost_partial || (self.cost_usd.is_none() && earlier.cost_usd.is_some()),
            ..self
        }
    }

    /// What these running totals have gained over `earlier` ones.
    pub fn since(self, earlier: Self) -> Self {
        let started_over = self.cost_usd.is_some() && self.cost_usd < earlier.cost_usd;
        if started_over {
            return self;
        }
        Self {
            cost_usd: gain(self.cost_usd, earlier.cost_usd).map(rounded),
            api_duration_ms: gain(self.api_duration_ms, earlier.api_duration_ms),
            input_tokens: gain(self.input_tokens, earlier.input_tokens),
            output_tokens: gain(self.output_tokens, earlier.output_tokens),
            cache_read_tokens: gain(self.cache_read_tokens, earlier.cache_read_tokens),
            cache_write_tokens: gain(self.cache_write_tokens, earlier.cache_write_tokens),
            ..self
        }
    }

    pub fn cost_label(&self) -> Option<String> {
        let at_least = if self.cost_partial { "≥" } else { "" };
        let about = if self.cost_estimated { "~" } else { "" };
        self.cost_usd.map(|cost| format!("{at_least}{about}{}", text::dollars(cost)))
    }

    /// Of every kind, cached ones too.
    pub fn tokens(&self) -> u64 {
        let kinds = [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
        kinds.into_iter().flatten().fold(0, u64::saturating_add)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let count = |a, b| sum(a, b, u64::saturating_add);
        Self {
            cost_usd: sum(self.cost_usd, other.cost_usd, f64::add).map(rounded),
            duration_ms: count(self.duration_ms, other.duration_ms),
            api_duration_ms: count(self.api_duration_ms, other.api_duration_ms),
            num_turns: count(self.num_turns, other.num_turns),
            input_tokens: count(self.input_tokens, other.input_tokens),
            output_tokens: count(self.output_tokens, other.output_tokens),
            cache_read_tokens: count(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: count(self.cache_write_tokens, other.cache_write_tokens),
            cost_partial: self.cost_partial || other.cost_partial,
            cost_estimated: self.cost_estimated || other.cost_estimated,
            tokens_partial: self.tokens_partial || other.tokens_partial,
        }
    }
}

fn sum<T>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(add)
}

fn gain<T: PartialOrd + Sub<Output = T>>(now: Option<T>, earlier: Option<T>) -> Option<T> {
    match (now, earlier) {
        (Some(now), Some(earlier)) if now >= earlier => Some(now - earlier),
        (now, _) => now,
    }
}

/// To a billionth of a dollar, which drops the noise of binary fractions.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}
