//! A client's environment variables, and which of them a worker gets.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    ffi::{OsStr, OsString},
};

use serde::{Deserialize, Serialize};

/// Set on every process of a turn, so that the last resort of a sweep can find them.
pub const TURN_MARKER: &str = "SUPERVISE_TURN";
/// Set below a keeper, to the state directory. A daemon that was started from there would end with that keeper.
pub const KEPT_MARKER: &str = "_SUPERVISE_KEPT_FOR";
/// Set behind a runner, to a secret by which the daemon knows the turn's own calls.
pub const ALLOCATION_MARKER: &str = "SUPERVISE_ALLOCATION";

/// What agents set for their own children. A worker that inherited these would join, or trust
/// what was trusted in, its caller's session. A trailing `*` stands for any ending.
const CALLER_MARKERS: &[&str] = &[
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_EFFORT",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_ENV_FILE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_SESSION_*",
    "CLAUDE_CODE_CHILD_*",
    "CLAUDE_CODE_LAUNCHED_BY_*",
    "CLAUDE_CODE_MESSAGING_*",
    "CLAUDE_CODE_PERSONS_*",
    "CLAUDE_CODE_STARTER_*",
    "CODEX_CI",
    "CODEX_SANDBOX*",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "GEMINI_CLI_NO_RELAUNCH",
    "GEMINI_CLI_TRUST_WORKSPACE",
    "OPENCODE",
    "OPENCODE_PID",
    ALLOCATION_MARKER,
    "SUPERVISE_TOKEN",
    "CLI_AGENT_MCP_TOKEN",
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Vec<(Word, Word)>", from = "Vec<(Word, Word)>")]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(&*key(name.as_ref())).map(OsString::as_os_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(key(name.as_ref()).into_owned(), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(&*key(name.as_ref()));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn for_worker(&self) -> Self {
        let is_marker = |name: &str| {
            let matches = |marker: &&str| {
                marker.strip_suffix('*').map_or(*marker == name, |start| name.starts_with(start))
            };
            CALLER_MARKERS.iter().any(matches)
        };
        let mut worker = self.clone();
        worker.0.retain(|name, _| !name.to_str().is_some_and(is_marker));
        worker
    }
}

/// To Windows, `Path` and `PATH` are one variable.
fn key(name: &OsStr) -> Cow<'_, OsStr> {
    if cfg!(windows) { name.to_ascii_uppercase().into() } else { name.into() }
}

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (key(&name).into_owned(), value)).collect())
    }
}

/// A name or value on the wire: text where it is text, and its exact bytes otherwise.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Word {
    Text(String),
    Bytes(OsString),
}

impl From<Environment> for Vec<(Word, Word)> {
    fn from(environment: Environment) -> Self {
        let word = |text: OsString| text.into_string().map_or_else(Word::Bytes, Word::Text);
        environment.0.into_iter().map(|(name, value)| (word(name), word(value))).collect()
    }
}

impl From<Vec<(Word, Word)>> for Environment {
    fn from(pairs: Vec<(Word, Word)>) -> Self {
        let text = |word| match word {
            Word::Text(text) => text.into(),
            Word::Bytes(bytes) => bytes,
        };
        pairs.into_iter().map(|(name, value)| (text(name), text(value))).collect()
    }
}
