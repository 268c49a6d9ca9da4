//! The shapes of Claude Code's messages.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, SeqAccess, Visitor, value::SeqAccessDeserializer},
};
use serde_json::{Value, value::RawValue};

use super::LOGIN_HINT;
use crate::{
    adapters::agents::{
        json::{Text, dollars},
        session_lost,
    },
    domain::{error::Error, usage::Usage},
};

#[derive(Deserialize)]
pub struct Line<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Text<'a>,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    pub parent_tool_use_id: Option<IgnoredAny>,
    /// One of our own messages, echoed now that it has been taken up.
    #[serde(rename = "isReplay", default)]
    pub is_replay: bool,
    #[serde(borrow)]
    pub uuid: Option<Text<'a>>,
}

#[derive(Deserialize)]
pub struct Message<'a> {
    #[serde(borrow)]
    pub content: Content<'a>,
}

/// A list of blocks, or a bare string that stands for one block of text.
pub struct Content<'a>(pub Vec<Block<'a>>);

#[derive(Deserialize, Default)]
pub struct Block<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Text<'a>,
    #[serde(borrow)]
    pub text: Option<Text<'a>>,
    #[serde(borrow)]
    pub name: Option<Text<'a>>,
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub content: Option<Content<'a>>,
    pub is_error: Option<bool>,
}

// `#[serde(untagged)]` would do this too, but copies every line into a tree first.
impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Vec<Block<'de>>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("text or a list of blocks")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(vec![Block {
                    kind: Text("text".into()),
                    text: Some(Text(text.to_owned().into())),
                    ..Block::default()
                }])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(blocks))
            }
        }
        deserializer.deserialize_any(Either).map(Self)
    }
}

/// The command, path or address that a tool's input is about, or else all of the input.
pub fn detail(input: &str) -> Option<Cow<'_, str>> {
    #[derive(Deserialize, Default)]
    struct Input<'a> {
        #[serde(borrow)]
        command: Option<Text<'a>>,
        #[serde(borrow, alias = "notebook_path")]
        file_path: Option<Text<'a>>,
        #[serde(borrow, alias = "query")]
        url: Option<Text<'a>>,
        #[serde(borrow)]
        pattern: Option<Text<'a>>,
    }
    let Input { command, file_path, url, pattern } = serde_json::from_str(input).unwrap_or_default();
    let named = command.or(file_path).or(url).or(pattern).map(|text| text.0);
    named.or_else(|| (!matches!(input, "{}" | "null")).then_some(input.into()))
}

/// A `result` message.
pub struct TurnResult<'a>(pub &'a Value);

impl TurnResult<'_> {
    /// These run on across resumes.
    pub fn totals(&self) -> Usage {
        Usage {
            cost_usd: dollars(&self.0["total_cost_usd"]),
            api_duration_ms: self.0["duration_api_ms"].as_u64(),
            ..summed(&self.0["modelUsage"])
        }
    }

    /// What was used since the result before this one.
    pub fn share(&self, totals_before: Usage) -> Usage {
        let gained = self.totals().since(totals_before);
        let (exact, plain) = (&self.0["model_usage_since_last_result"], &self.0["usage"]);
        // A model call that is broken off is still billed, and is in none of the figures.
        let was_cut_off = self.0["terminal_reason"] == "aborted_streaming";
        let counted = if exact.is_object() { summed(exact) } else { gained };
        Usage {
            cost_usd: counted.cost_usd.or(gained.cost_usd),
            duration_ms: self.0["duration_ms"].as_u64(),
            num_turns: self.0["num_turns"].as_u64(),
            cost_partial: was_cut_off,
            tokens_partial: was_cut_off,
            input_tokens: counted.input_tokens.or(plain["input_tokens"].as_u64()),
            output_tokens: counted.output_tokens.or(plain["output_tokens"].as_u64()),
            cache_read_tokens: counted.cache_read_tokens.or(plain["cache_read_input_tokens"].as_u64()),
            cache_write_tokens: counted.cache_write_tokens.or(plain["cache_creation_input_tokens"].as_u64()),
            ..gained
        }
    }

    pub fn is_over_budget(&self) -> bool {
        self.0["subtype"] == "error_max_budget_usd"
    }

    pub fn is_rate_limited(&self) -> bool {
        self.0["api_error_status"] == 429
    }

    pub fn lost_session(&self) -> bool {
        self.0["startup_failure_reason"] == "resume_target_not_found"
            || self.errors().contains("No conversation found")
    }

    /// An API error has the subtype `success`, so both fields count.
    pub fn failure(&self) -> Option<Error> {
        let subtype = self.0["subtype"].as_str().unwrap_or("success");
        if self.0["is_error"] != true && !subtype.starts_with("error") {
            return None;
        }
        let errors = self.errors();
        let said = self.0["result"].as_str().unwrap_or_default();
        let reason =
            [said, &errors, subtype].into_iter().find(|reason| !reason.is_empty()).unwrap_or_default();
        let is_logged_out = self.0["api_error"] == "no_credential" || said.starts_with("Not logged in");
        Some(if self.lost_session() {
            session_lost(reason)
        } else if is_logged_out || self.0["api_error_status"] == 401 {
            Error::refused(reason, LOGIN_HINT)
        } else if self.is_over_budget() {
            Error::refused(reason, "raise the budget to go on")
        } else {
            Error::refused(reason, "send a follow-up to try again")
        })
    }

    fn errors(&self) -> String {
        let errors = self.0["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        errors.collect::<Vec<_>>().join("; ")
    }
}

/// The limit that a `rate_limit_event` says is reached, unless extra usage covers it.
pub fn reached_limit(info: &Value) -> Option<(String, Option<Timestamp>)> {
    let is_covered = info["isUsingOverage"] == true
        || info["overageStatus"].as_str().is_some_and(|status| status != "rejected");
    let name = format!("Claude Code's {} limit", info["rateLimitType"].as_str().unwrap_or("usage"));
    let resets_at =
        info["resetsAt"].as_f64().and_then(|seconds| Timestamp::from_second(seconds.ceil() as i64).ok());
    (info["status"] == "rejected" && !is_covered).then_some((name, resets_at))
}

/// The running totals in the answer to `get_usage`.
pub fn session_totals(session: &Value) -> Usage {
    Usage { cost_usd: dollars(&session["total_cost_usd"]), ..summed(&session["model_usage"]) }
}

/// The sum of a table of usage by model.
fn summed(models: &Value) -> Usage {
    let usage = |model: &Value| Usage {
        cost_usd: dollars(&model["costUSD"]),
        input_tokens: model["inputTokens"].as_u64(),
        output_tokens: model["outputTokens"].as_u64(),
        cache_read_tokens: model["cacheReadInputTokens"].as_u64(),
        cache_write_tokens: model["cacheCreationInputTokens"].as_u64(),
        ..Usage::default()
    };
    models
        .as_object()
        .into_iter()
        .flat_map(|models| models.values())
        .map(usage)
        .fold(Usage::default(), |sum, one| sum + one)
}
