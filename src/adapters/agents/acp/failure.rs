//! What an agent's errors mean. Most pass on their provider's words, under one code for all.

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, StopReason};
use serde_json::Value;

use super::Flavour;
use crate::domain::{error::Error, event::Outcome, text};

const LOGIN_WORDS: &[&str] =
    &["401", "unauthorized", "unauthenticated", "authentication", "api key", "x-api-key", "api_key_invalid"];
const LIMIT_WORDS: &[&str] =
    &["429", "rate limit", "rate_limit", "usage limit", "quota", "too many requests", "resource_exhausted"];
/// The last is all that OpenCode says of it.
const LOST_WORDS: &[&str] =
    &["not found", "invalid session", "unknown session", "no previous sessions", "opencode service failure"];

pub fn of_work(error: &acp::Error, flavour: &Flavour) -> Outcome {
    let words = words(error);
    if error.code != ErrorCode::AuthRequired
        && (error.code == ErrorCode::Other(429) || mentions(error, LIMIT_WORDS))
    {
        return Outcome::limited(&words, None);
    }
    let (message, hint) = match error.code {
        ErrorCode::AuthRequired => (format!("Not logged in ({words})"), flavour.login_hint),
        _ if is_login(error) => {
            (format!("the agent's credentials were rejected ({words})"), flavour.login_hint)
        }
        _ => (format!("the agent failed: {words}"), "read the transcript for the cause, then try again"),
    };
    Outcome::failed(Error::refused(message, hint))
}

/// `is_first` is for the opening message, which nothing in the user's setup should make fail.
pub fn of_handshake(error: &acp::Error, is_first: bool, flavour: &Flavour) -> Outcome {
    use ErrorCode::{InvalidParams, InvalidRequest, MethodNotFound, ParseError};
    let is_protocol = matches!(error.code, ParseError | InvalidRequest | MethodNotFound | InvalidParams);
    if (is_first || is_protocol) && !is_login(error) {
        Outcome::drifted(&words(error))
    } else {
        of_work(error, flavour)
    }
}

pub fn stopped(reason: StopReason) -> Outcome {
    let (message, hint) = match reason {
        StopReason::MaxTokens => {
            ("the agent stopped at its model's token limit", "send a follow-up, or start afresh")
        }
        StopReason::MaxTurnRequests => {
            ("the agent stopped at its limit of model calls", "send a follow-up to carry on")
        }
        StopReason::Refusal => ("the model refused to go on", "reword the request"),
        _ => ("the agent cancelled its turn", "send a follow-up to carry on"),
    };
    Outcome::failed(Error::refused(message, hint))
}

pub fn is_login(error: &acp::Error) -> bool {
    matches!(error.code, ErrorCode::AuthRequired | ErrorCode::Other(401)) || mentions(error, LOGIN_WORDS)
}

/// Any other failure to resume may pass, so the session is then kept.
pub fn is_lost_session(error: &acp::Error) -> bool {
    !matches!(error.code, ErrorCode::MethodNotFound | ErrorCode::AuthRequired)
        && error.data.as_ref().is_none_or(|data| data["service"].is_null() || data["service"] == "session")
        && (error.code == ErrorCode::ResourceNotFound || mentions(error, LOST_WORDS))
}

pub fn words(error: &acp::Error) -> String {
    let data = error.data.as_ref().unwrap_or(&Value::Null);
    let details = [data, &data["details"], &data["message"]].into_iter().find_map(Value::as_str);
    match details.filter(|details| !error.message.contains(details)) {
        Some(details) => format!("{}: {}", error.message, text::headline(details, 1000)),
        None => error.message.clone(),
    }
}

/// As whole words: an id may have any digits in it.
fn mentions(error: &acp::Error, phrases: &[&str]) -> bool {
    let words = words(error).to_lowercase();
    let is_joined = |c: char| c.is_alphanumeric() || c == '-';
    phrases.iter().any(|phrase| {
        words.match_indices(phrase).any(|(at, _)| {
            !words[..at].ends_with(is_joined) && !words[at + phrase.len()..].starts_with(is_joined)
        })
    })
}
