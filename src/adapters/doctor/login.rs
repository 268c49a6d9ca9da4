//! Whether an agent has credentials. No probe calls a model, so none can tell that they are valid.

use std::{fmt, path::Path};

use serde::Serialize;

use super::Examiner;
use crate::domain::{error::Error, event::Exit};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Login {
    LoggedIn,
    KeyInEnvironment,
    LoggedOut,
    Unknown,
}

enum Evidence {
    /// These arguments make it exit 0 when logged in, and 1 when not.
    Command(&'static [&'static str]),
    /// A file under the home directory. Credentials can also be in a keychain, so its absence proves nothing.
    File(&'static str),
}

/// Each agent's keys, other evidence, and the command that logs in.
const WAYS: [(&str, &[&str], Option<Evidence>, &str); 5] = [
    ("claude", &["ANTHROPIC_API_KEY"], Some(Evidence::Command(&["auth", "status"])), "claude auth login"),
    (
        "codex",
        &["OPENAI_API_KEY", "CODEX_API_KEY"],
        Some(Evidence::Command(&["login", "status"])),
        "codex login",
    ),
    (
        "gemini",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        Some(Evidence::File(".gemini/oauth_creds.json")),
        "gemini",
    ),
    (
        "opencode",
        &["ANTHROPIC_API_KEY", "OPENAI_API_KEY"],
        Some(Evidence::File(".local/share/opencode/auth.json")),
        "opencode auth login",
    ),
    ("cursor", &["CURSOR_API_KEY"], None, "cursor-agent login"),
];

pub(super) async fn check(examiner: &Examiner<'_>, agent: &str, program: &Path) -> (Login, Option<Error>) {
    let Some((_, keys, evidence, command)) = WAYS.iter().find(|(name, ..)| *name == agent) else {
        return (Login::Unknown, None);
    };
    let origin = examiner.origin;
    let login = match evidence {
        _ if keys.iter().any(|key| origin.environment.get(key).is_some_and(|value| !value.is_empty())) => {
            Login::KeyInEnvironment
        }
        Some(Evidence::Command(arguments)) => match examiner.run(program, arguments).await.exit {
            Exit::Code(0) => Login::LoggedIn,
            Exit::Code(1) => Login::LoggedOut,
            _ => Login::Unknown,
        },
        Some(Evidence::File(file)) if origin.home().is_some_and(|home| home.join(file).exists()) => {
            Login::LoggedIn
        }
        _ => Login::Unknown,
    };
    let fix = format!("run `{command}`, or set {}", keys.join(" or "));
    let problem = match login {
        Login::LoggedOut => Some(Error::refused(format!("{agent} is not logged in"), fix)),
        _ => None,
    };
    (login, problem)
}

impl fmt::Display for Login {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::LoggedIn => "logged in",
            Self::KeyInEnvironment => "has a key in the environment",
            Self::LoggedOut => "not logged in",
            Self::Unknown => "no login found",
        })
    }
}
