//! Entries of `allowed_tools` and `disallowed_tools`, in Claude Code's syntax for every agent.

use super::{
    Action, Ask, SHELL_TOOL,
    command::{self, Pattern},
};

pub const EDIT_TOOLS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
/// Each of these runs any command that it is given.
const SHELL_TOOLS: [&str; 3] = [SHELL_TOOL, "PowerShell", "Monitor"];

#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    /// Every use of a tool, such as `Bash` or `WebFetch`.
    Tool(String),
    /// `Bash(npm test:*)`, `Bash(npm test *)` or, for that command alone, `Bash(npm test)`.
    Command(Pattern),
    /// Only Claude Code can apply it, such as `Edit(src/**)`.
    Other(String),
}

impl Rule {
    /// Splits `Edit, Bash(echo a,b)` between rules, but not inside one.
    pub fn split(list: &str) -> impl Iterator<Item = &str> {
        let mut depth = 0u32;
        let separates = move |c: char| {
            depth = (depth + u32::from(c == '(')).saturating_sub(u32::from(c == ')'));
            depth == 0 && (c.is_whitespace() || matches!(c, ',' | ';'))
        };
        list.split(separates).filter(|rule| !rule.is_empty())
    }

    pub fn parse(text: &str) -> Self {
        let other = || Self::Other(text.into());
        match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            None if text.contains(['(', '*']) => other(),
            None => Self::Tool(text.into()),
            Some((tool, "" | "*" | ":*")) => Self::Tool(tool.into()),
            Some((SHELL_TOOL, command)) => {
                let prefix = command.strip_suffix(":*").or(command.strip_suffix(" *"));
                let pattern = Pattern::parse(prefix.unwrap_or(command))
                    .ok()
                    .filter(|_| !prefix.unwrap_or(command).contains('*'));
                pattern.map_or_else(other, |pattern| {
                    Self::Command(Pattern { is_exact: prefix.is_none(), ..pattern })
                })
            }
            Some(_) => other(),
        }
    }

    pub fn pattern(&self) -> Option<&Pattern> {
        if let Self::Command(pattern) = self { Some(pattern) } else { None }
    }

    pub fn is_about_edits(&self) -> bool {
        matches!(self, Self::Tool(tool) if EDIT_TOOLS.contains(&tool.as_str()))
    }

    /// Whether allowing this would allow any command at all. In doubt, it would.
    pub fn opens_shell(&self) -> bool {
        match self {
            Self::Tool(tool) => SHELL_TOOLS.iter().any(|shell| shell.eq_ignore_ascii_case(tool)),
            Self::Command(pattern) => pattern.opens_shell(),
            Self::Other(text) => {
                let (tool, inside) = text.split_once('(').unwrap_or((text, ""));
                let has_inner_rule = inside.trim_end_matches(')').contains(['(', ')']);
                has_inner_rule
                    || Self::Tool(tool.into()).opens_shell()
                    || (tool.contains('*') && !tool.starts_with("mcp__"))
            }
        }
    }

    pub fn names_tool_of(&self, ask: &Ask) -> bool {
        let Self::Tool(tool) = self else { return false };
        let is_of_server = ask
            .tool
            .strip_prefix(tool.as_str())
            .is_some_and(|rest| tool.starts_with("mcp__") && rest.starts_with("__"));
        let is_edit = matches!(ask.action, Action::Edit { .. }) && self.is_about_edits();
        tool.eq_ignore_ascii_case(&ask.tool) || is_of_server || is_edit
    }

    pub fn forbids(&self, ask: &Ask) -> bool {
        match (self, &ask.action) {
            (Self::Command(pattern), Action::Command { command, .. }) => command::may_run(pattern, command),
            _ => self.names_tool_of(ask),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_shell_is_recognised_however_it_is_spelled() {
        let opens_shell = |list| Rule::split(list).any(|rule| Rule::parse(rule).opens_shell());
        for list in [
            "Bash",
            "bash",
            "Bash(*)",
            "Bash(:*)",
            "Bash( *)",
            "Bash(b*)",
            "Read,Bash",
            "Read Bash",
            "*",
            "PowerShell(x)",
            "Bash(sh:*)",
            "Bash(/bin/bash -c *)",
            "Bash(env:*)",
            "Bash(sudo -u x:*)",
            "Bash(python3:*)",
            "Bash(node -e:*)",
            "Bash(uv run:*)",
            "Bash(poetry run python:*)",
            "Bash(npm exec --:*)",
            "Read((),Bash",
        ] {
            assert!(opens_shell(list), "{list}");
        }
        for list in [
            "Read",
            "Bash(npm test:*)",
            "Bash(git *)",
            "Bash(python3 -m pytest:*)",
            "Edit(src/**)",
            "mcp__db__*",
        ] {
            assert!(!opens_shell(list), "{list}");
        }
    }
}
