//! Agents. Each speaks through a [`Protocol`]: a state machine with no I/O of its own.

mod acp;
pub mod catalog;
mod claude;
mod codex;
pub mod conversation;
mod json;
pub mod launcher;
pub mod mock;
pub mod project;
#[cfg(test)]
mod replay;
mod template;

use std::path::PathBuf;

use serde_json::Value;

use crate::domain::{
    budget::Metering,
    changes::evidence::ToolUse,
    error::{Error, Result},
    event::{Event, Exit},
    permission::{Decision, rule::Rule},
    settings::{Dollars, PermissionMode},
    task::Access,
    text,
    transcript::{Kind, Lines},
    usage::Usage,
};

/// One launch, as it is asked of any agent. An adapter honours each part or refuses the whole.
#[derive(Debug, Clone, Default)]
pub struct Brief {
    pub agent: String,
    pub prompt: String,
    pub cwd: PathBuf,
    pub add_dirs: Vec<PathBuf>,
    /// What those directories would have the agent run.
    pub project: project::Project,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The session to resume, and its totals so far.
    pub session: Option<String>,
    pub session_totals: Usage,
    pub access: Access,
    pub permission_mode: PermissionMode,
    /// Whatever the agent asks is also held against these two, by the turn's policy.
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub system_prompt: Option<String>,
    pub extra_args: Vec<String>,
    /// What is left to spend, for an agent that can stop itself.
    pub budget: Option<Dollars>,
    /// A cap is set, so usage is wanted after each model call.
    pub is_capped: bool,
    /// A private directory, made if [`Invocation::scratch`] asks for it, and removed with the turn.
    pub scratch: PathBuf,
}

impl Brief {
    pub fn asks_before_edits(&self) -> bool {
        matches!(self.permission_mode, PermissionMode::Manual | PermissionMode::DontAsk)
    }

    /// The refusal of the first of these rules that is asked for.
    fn refuse<const N: usize>(&self, rules: [(bool, &str); N]) -> Result<()> {
        rules.into_iter().find(|(is_asked, _)| *is_asked).map_or(Ok(()), |(_, rule)| {
            Err(Error::refused(
                format!("{} cannot be held to {rule}", self.agent),
                "use another agent, or do without that",
            ))
        })
    }

    /// For an agent whose `allowed_tools` are applied by the policy alone.
    fn refuse_claude_rules(&self) -> Result<()> {
        let rule = self.allowed_tools.iter().find(|rule| matches!(Rule::parse(rule), Rule::Other(_)));
        self.refuse([
            (rule.is_some(), &format!("the rule {}", rule.map_or("", String::as_str))),
            (self.permission_mode == PermissionMode::Auto, "the permission mode auto"),
        ])
    }

    /// For an agent with no system prompt to add to: the text goes before a session's first message.
    fn prompt_with_instructions(&self) -> String {
        match &self.system_prompt {
            Some(instructions) if self.session.is_none() => format!("{instructions}\n\n{}", self.prompt),
            _ => self.prompt.clone(),
        }
    }
}

/// How to start an agent.
pub struct Invocation {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// Files to put in [`Brief::scratch`], by name.
    pub scratch: Option<Vec<(&'static str, String)>>,
    pub metering: Metering,
    pub protocol: Box<dyn Protocol>,
}

pub trait Protocol: Send {
    fn open(&mut self, out: &mut Output);

    /// Takes one line of stdout. `false` means that it is plain text, to be shown as it is.
    fn line(&mut self, line: &str, out: &mut Output) -> bool;

    /// Takes one line of stderr. `false` means that it is a complaint, to be shown as a warning.
    fn log(&mut self, _line: &str, _out: &mut Output) -> bool {
        false
    }

    /// Answers an [`Event::Asked`].
    fn answer(&mut self, _key: &str, _decision: &Decision, _out: &mut Output) {}

    /// Joins a message to the work under way. `false` means that it must wait for another launch.
    fn steer(&mut self, _message: &str, _out: &mut Output) -> bool {
        false
    }

    /// Lets the agent past an [`Event::Checkpoint`].
    fn proceed(&mut self, _out: &mut Output) {}

    /// Asks the agent to stop, which should end in [`Event::Finished`]. `false` means that it cannot be asked.
    fn interrupt(&mut self, _out: &mut Output) -> bool {
        false
    }

    /// Whether it tells of each tool's start and end, in [`Output::tools`].
    fn reports_tools(&self) -> bool {
        true
    }

    /// Whether a process that outlived the agent was its own housekeeping, and not worth naming.
    fn is_housekeeping(&self, _command: &str) -> bool {
        false
    }

    /// The process has ended. Returns what the agent had said, for a turn that has no result.
    fn close(&mut self, exit: &Exit, out: &mut Output) -> Option<String>;
}

/// What a protocol wants done.
#[derive(Debug, Default)]
pub struct Output {
    pub events: Vec<Event>,
    pub stdin: Vec<u8>,
    pub closes_stdin: bool,
    pub lines: Lines,
    pub tools: Vec<ToolUse>,
}

impl Output {
    fn emit(&mut self, event: Event) {
        self.events.push(event);
    }

    fn send(&mut self, message: &Value) {
        self.stdin.extend_from_slice(format!("{message}\n").as_bytes());
    }

    fn show(&mut self, kind: Kind, text: &str) {
        self.lines.show(kind, &[text]);
    }

    fn show_tool(&mut self, tool: &str, detail: Option<&str>) {
        match detail {
            Some(detail) => self.lines.show(Kind::Tool, &[tool, ": ", &text::clip(detail, 400)]),
            None => self.show(Kind::Tool, tool),
        }
    }

    /// A tool's result is shown by its last line.
    fn show_tool_result(&mut self, output: &str, is_error: bool) {
        let last = output.lines().map(str::trim).rfind(|line| !line.is_empty());
        match (is_error, last) {
            (false, _) => self.show(Kind::ToolResult, &text::clip(last.unwrap_or("(no output)"), 400)),
            (true, _) => {
                self.show(Kind::ToolFailure, &text::clip(last.unwrap_or("(failed with no output)"), 400))
            }
        }
    }
}

fn session_lost(agents_words: &str) -> Error {
    Error::refused(
        format!("the agent no longer has this conversation ({agents_words})"),
        "send the message again to start afresh, without the earlier context",
    )
}

fn unified_diff(path: &str, old: &str, new: &str) -> String {
    let diff =
        similar::TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(old, new);
    diff.unified_diff().header(path, path).to_string()
}
