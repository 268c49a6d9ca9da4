//! This process's share of running totals that span every turn of a thread.

use std::collections::HashMap;

use serde_json::Value;

use crate::domain::usage::Usage;

#[derive(Default)]
pub struct Meter {
    pub used: Usage,
    /// By thread: each subagent has its own.
    totals: HashMap<String, Usage>,
}

impl Meter {
    /// Takes the totals of earlier turns, which Codex repeats on a resume.
    pub fn start_from(&mut self, thread: &str, report: &Value) {
        self.totals.insert(thread.into(), tokens(&report["total"]));
    }

    /// Whether the report tells of another model call.
    pub fn count(&mut self, thread: &str, report: &Value) -> bool {
        let totals = tokens(&report["total"]);
        let gained = match self.totals.insert(thread.into(), totals) {
            Some(earlier) => totals.since(earlier),
            None => tokens(&report["last"]),
        };
        let is_call = gained.tokens() > 0;
        if is_call {
            self.used = self.used + Usage { num_turns: Some(1), ..gained };
        }
        is_call
    }
}

fn tokens(counts: &Value) -> Usage {
    let [input, read, written, output] =
        ["inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens"]
            .map(|kind| counts[kind].as_u64());
    let cached = read.unwrap_or(0).saturating_add(written.unwrap_or(0));
    Usage {
        input_tokens: input.map(|input| input.saturating_sub(cached)),
        output_tokens: output,
        cache_read_tokens: read,
        cache_write_tokens: written,
        ..Usage::default()
    }
}
