//! Who may start work, once anything is paired.

use std::{fmt, sync::LazyLock};

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    environment::Environment,
    error::{Error, Result},
    task::TaskId,
    text,
};

pub const TOKEN: &str = "SUPERVISE_TOKEN";
const FOREIGN_TOKEN: &str = "CLI_AGENT_MCP_TOKEN";
const HOW_TO_PAIR: &str = "the user can run `supervise pair --install` in a terminal and restart the client, or \
    give a script the SUPERVISE_TOKEN that `supervise pair --label NAME` prints";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub clients: Vec<Paired>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    pub label: String,
    pub hash: String,
    pub paired_at: Timestamp,
    /// Whether the token belongs to the first program that uses it.
    pub binds: bool,
    pub bound_to: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Each replaces any token with its label.
    Add(Vec<Paired>),
    Revoke(String),
    Unbind(String),
    Unpair,
}

/// Why a caller was let in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Nothing is paired.
    Anyone,
    Person,
    #[serde(untagged)]
    Paired {
        label: String,
    },
    #[serde(untagged)]
    Worker {
        worker_of: TaskId,
    },
}

/// Who made a call, for the audit trail.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct By {
    pub front: &'static str,
    pub pid: Option<u32>,
    pub standing: Standing,
}

pub fn token_in(environment: &Environment) -> Option<&str> {
    environment.get(TOKEN)?.to_str().map(str::trim).filter(|token| !token.is_empty())
}

/// A token has 256 random bits, so a fast hash is enough.
pub fn hash(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_hex().to_string()
}

/// For a client that was paired with cli-agent-mcp, and may take itself to be paired still.
pub fn advice_on_foreign_token(environment: &Environment) -> Option<String> {
    (environment.get(FOREIGN_TOKEN).is_some() && token_in(environment).is_none())
        .then(|| format!("{FOREIGN_TOKEN} belongs to cli-agent-mcp, and pairs nothing here"))
}

pub fn check_label(label: &str) -> Result<()> {
    if (1..=64).contains(&label.len()) && label.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return Ok(());
    }
    Err(Error::usage(
        format!("`{}` cannot be a label", text::headline(label, 80)),
        "use up to 64 letters, digits and `-_.`",
    ))
}

impl Pairing {
    pub fn holder_of(&self, token: &str) -> Option<&Paired> {
        let hash = hash(token);
        self.clients.iter().find(|client| client.hash == hash)
    }

    /// The label that the caller passes under. A first use binds its token to `launcher`.
    pub fn admit(&mut self, environment: &Environment, launcher: &str) -> Result<String> {
        let Some(token) = token_in(environment) else {
            let foreign =
                advice_on_foreign_token(environment).map(|advice| format!(" ({advice})")).unwrap_or_default();
            return Err(Error::refused(
                format!("supervise is paired, and this caller has no {TOKEN}{foreign}"),
                HOW_TO_PAIR,
            ));
        };
        let hash = hash(token);
        let client = self.clients.iter_mut().find(|client| client.hash == hash).ok_or_else(|| {
            Error::refused(
                format!("this caller's {TOKEN} is not paired: it is mistyped, revoked or replaced"),
                HOW_TO_PAIR,
            )
        })?;
        let label = client.label.clone();
        match client.binds.then(|| client.bound_to.get_or_insert_with(|| launcher.into())) {
            Some(bound) if without_versions(bound) != without_versions(launcher) => Err(Error::refused(
                format!(
                    "the paired token `{label}` is bound to {bound}, but this caller was started by {launcher}"
                ),
                format!(
                    "if the program has moved, the user can run `supervise pair --unbind {label}` in a terminal"
                ),
            )),
            _ => Ok(label),
        }
    }

    /// `None` once it is unpaired.
    pub fn after(mut self, change: Change) -> Result<Option<Self>> {
        let position = |label: &str| {
            self.clients.iter().position(|client| client.label == label).ok_or_else(|| {
                let message = format!("no client is paired as `{}`", text::headline(label, 80));
                Error::refused(message, "see the labels with `supervise pair --status`")
            })
        };
        match change {
            Change::Add(added) => {
                added.iter().try_for_each(|client| check_label(&client.label))?;
                self.clients.retain(|old| added.iter().all(|new| new.label != old.label));
                self.clients.extend(added);
            }
            Change::Revoke(label) => position(&label).map(|at| drop(self.clients.remove(at)))?,
            Change::Unbind(label) => position(&label).map(|at| self.clients[at].bound_to = None)?,
            Change::Unpair => return Ok(None),
        }
        Ok(Some(self))
    }
}

impl fmt::Display for Paired {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: paired {:.0}, ", self.label, self.paired_at)?;
        match (&self.bound_to, self.binds) {
            (Some(launcher), _) => write!(out, "bound to {launcher}"),
            (None, true) => out.write_str("not used yet"),
            (None, false) => out.write_str("for any program"),
        }
    }
}

/// A launcher's path, less what an update changes: version numbers, build hashes and an AppImage's mount.
fn without_versions(launcher: &str) -> String {
    static VERSION: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r"(?-u)\.mount_\w+|[0-9a-z]{32}-|[0-9a-f]{16,}|\d+(\.\d+)*(-(alpha|beta|rc|preview|nightly|dev)[.\d]*)?",
        )
    });
    let launcher = launcher.replace(" (deleted)", "");
    VERSION.as_ref().map_or(launcher.clone(), |version| version.replace_all(&launcher, "#").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_leaves_a_launcher_the_same_and_another_program_is_not() {
        let same = [
            (
                "/h/.local/share/claude/versions/2.1.9 (deleted)",
                "/h/.local/share/claude/versions/2.10.0-beta.1",
            ),
            ("/h/.nvm/versions/node/v20.1.0/bin/node", "/h/.nvm/versions/node/v22.11.3/bin/node"),
            ("/tmp/.mount_CursorAbCdEf/cursor", "/tmp/.mount_Cursor9xYz12/cursor"),
            (
                "/h/servers/Stable-abcdef0123456789abcdef0123456789abcdef01/node",
                "/h/servers/Stable-0123456789abcdef0123456789abcdef01abcdef/node",
            ),
            (
                r"C:\Users\u\AnthropicClaude\app-0.9.3\claude.exe",
                r"C:\Users\u\AnthropicClaude\app-1.0.1217\claude.exe",
            ),
        ];
        for (old, new) in same {
            assert_eq!(without_versions(old), without_versions(new));
        }
        for (one, other) in [("/usr/bin/python3", "/usr/bin/perl5"), ("/opt/a/1.0/app", "/tmp/a/1.0/app")] {
            assert_ne!(without_versions(one), without_versions(other));
        }
    }
}
