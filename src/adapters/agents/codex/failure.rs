//! What Codex's errors mean for a turn.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    adapters::agents::session_lost,
    domain::{error::Error, event::Outcome},
};

const LOGIN_HINT: &str = "run `codex login`, or check OPENAI_API_KEY";

/// The error of a turn, or of one attempt at a model call.
pub struct TurnError<'a>(pub &'a Value);

impl TurnError<'_> {
    pub fn words(&self) -> String {
        let message = self.0["message"].as_str().unwrap_or("Codex gave no reason");
        // An API's refusal is passed on as its JSON.
        let body: Value = serde_json::from_str(message).unwrap_or_default();
        let message = body["error"]["message"].as_str().unwrap_or(message);
        self.details().map_or_else(|| message.into(), |details| format!("{message} ({details})"))
    }

    /// Codex renews a login before it reports a rejection, so retrying would not help.
    pub fn login_problem(&self) -> Option<Error> {
        let words = self.details().map_or_else(|| self.words(), Into::into);
        let message = if self.status() == Some(401) || self.kind() == "unauthorized" {
            format!("Codex's credentials were rejected (401): {words}")
        } else if words.starts_with("Missing environment variable") {
            format!("Not logged in: {}", words.trim_end_matches('.'))
        } else {
            return None;
        };
        Some(Error::refused(message, LOGIN_HINT))
    }

    pub fn outcome(&self, resets_at: Option<Timestamp>) -> Outcome {
        if self.kind().ends_with("LimitExceeded") || self.status() == Some(429) {
            return Outcome::limited(&self.words(), resets_at);
        }
        let other = || Error::refused(self.words(), "send a follow-up to try again");
        Outcome::failed(self.login_problem().unwrap_or_else(other))
    }

    fn details(&self) -> Option<&str> {
        self.0["additionalDetails"].as_str()
    }

    fn kind(&self) -> &str {
        self.0["codexErrorInfo"].as_str().unwrap_or_default()
    }

    fn status(&self) -> Option<u64> {
        self.0["codexErrorInfo"].as_object()?.values().find_map(|cause| cause["httpStatusCode"].as_u64())
    }
}

/// When the last of the plan's limits that are used up resets.
pub fn reset_time(limits: &Value) -> Option<Timestamp> {
    let windows = [&limits["primary"], &limits["secondary"]].into_iter();
    let used_up = windows.filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
    Timestamp::from_second(used_up.filter_map(|window| window["resetsAt"].as_i64()).max()?).ok()
}

pub fn is_unknown_thread(words: &str) -> bool {
    ["no rollout found", "thread not found", "invalid session id"].iter().any(|sign| words.contains(sign))
}

/// Codex refused a step on the way to a turn. Unless the cause is known, its protocol has changed.
pub fn of_handshake(words: &str) -> Outcome {
    let causes = [
        ("configuration", "correct Codex's own config.toml, or its extra_args"),
        ("active writer", "close the other Codex that has this conversation open"),
        ("exceeds the maximum length", "put the text in a file, and name that in the message"),
    ];
    match causes.into_iter().find(|(sign, _)| words.contains(sign)) {
        _ if is_unknown_thread(words) => Outcome::failed(session_lost(words)),
        Some((_, hint)) => Outcome::failed(Error::refused(words, hint)),
        None => Outcome::drifted(words),
    }
}
