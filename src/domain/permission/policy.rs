use std::path::{Path, PathBuf};

use super::{
    Action, Ask, FORBIDDEN,
    command::{self, Pattern},
    rule::Rule,
};
use crate::domain::task::Access;

/// An edit here changes what runs later without being asked, so it is never routine.
const SENSITIVE: &[&str] = &[
    ".git",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".opencode",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".husky",
    ".vscode",
    ".envrc",
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".gitconfig",
    ".ssh",
    ".supervise",
];

/// The rules of one turn.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub access: Access,
    pub asks_before_edits: bool,
    pub allowed: Vec<Rule>,
    pub denied: Vec<Rule>,
}

/// Where a turn works.
pub struct Place<'a> {
    pub cwd: &'a Path,
    /// Where edits go ahead.
    pub workspace: Vec<&'a Path>,
    /// The checkout in which grants hold.
    pub checkout: &'a Path,
    /// The real path that an absolute one leads to, whether or not it exists yet.
    pub resolve: &'a dyn Fn(&Path) -> Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Allow,
    Deny(String),
    Ask,
}

impl Policy {
    /// A denial beats every kind of grant.
    pub fn rule_on(&self, ask: &Ask, granted: &[Pattern], place: &Place) -> Ruling {
        if self.denied.iter().any(|rule| rule.forbids(ask)) {
            return Ruling::Deny(FORBIDDEN.into());
        }
        let is_allowed = match (&ask.action, self.access) {
            (Action::Question(_), _) => false,
            (Action::Command { .. } | Action::Edit { .. } | Action::Other { .. }, Access::Read) => {
                return Ruling::Deny("This task may only read. Say what you would do instead.".into());
            }
            (_, Access::Full) => true,
            _ if self.allowed.iter().any(|rule| rule.names_tool_of(ask)) => true,
            (Action::Edit { paths, is_routine, .. }, _) => {
                *is_routine
                    && !self.asks_before_edits
                    && !paths.is_empty()
                    && paths.iter().all(|path| place.is_ordinary_file(path))
            }
            (Action::Command { command, cwd }, _) => {
                let patterns: Vec<&Pattern> =
                    self.allowed.iter().filter_map(Rule::pattern).chain(granted).collect();
                let inside =
                    |path: &Path| (place.resolve)(path).filter(|real| real.starts_with(place.checkout));
                command::covers(
                    &patterns,
                    command,
                    &place.cwd.join(cwd.as_deref().unwrap_or(place.cwd)),
                    &inside,
                )
            }
            (Action::Look { .. } | Action::Other { .. }, _) => false,
        };
        if is_allowed { Ruling::Allow } else { Ruling::Ask }
    }
}

impl Place<'_> {
    fn is_ordinary_file(&self, path: &Path) -> bool {
        let Some(real) = (self.resolve)(&self.cwd.join(path)) else { return false };
        let is_sensitive =
            |part: &std::ffi::OsStr| SENSITIVE.iter().any(|name| part.eq_ignore_ascii_case(name));
        self.workspace
            .iter()
            .filter_map(|root| real.strip_prefix(root).ok())
            .any(|rest| !rest.iter().any(is_sensitive))
    }
}
