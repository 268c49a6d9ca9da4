//! Agents. Each speaks through a [`Protocol`]: a state machine with no I/O of its own.

pub mod catalog;
pub mod claude;
pub mod conversation;
mod json;
pub mod mock;
mod template;

use std::path::PathBuf;

use serde_json::Value;

use crate::domain::{
    error::Error,
    event::{Decision, Event, Exit},
    settings::{Dollars, PermissionMode},
    task::Access,
    text,
    transcript::{Kind, Lines},
    usage::Usage,
};

/// One turn, as it is asked of any agent.
#[derive(Debug, Clone)]
pub struct Brief {
    pub prompt: String,
    pub cwd: PathBuf,
    pub add_dirs: Vec<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The session to resume, and its totals so far.
    pub session: Option<String>,
    pub session_totals: Usage,
    pub access: Access,
    pub permission_mode: PermissionMode,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub system_prompt: Option<String>,
    pub extra_args: Vec<String>,
    pub budget: Option<Dollars>,
}

/// How to start an agent for one turn.
pub struct Invocation {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    pub protocol: Box<dyn Protocol>,
}

pub trait Protocol: Send {
    fn open(&mut self, out: &mut Output);

    /// Takes one line of stdout. `false` means that it is plain text, to be shown as it is.
    fn line(&mut self, line: &str, out: &mut Output) -> bool;

    fn answer(&mut self, _key: &str, _decision: &Decision, _out: &mut Output) {}

    /// Asks the agent to stop. `false` means that it cannot be asked.
    fn interrupt(&mut self, _out: &mut Output) -> bool {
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
