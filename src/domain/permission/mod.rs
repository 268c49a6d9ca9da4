//! What an agent asks for, and who decides.

pub mod command;
mod policy;
pub mod question;
pub mod rule;

use std::{fmt, path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use policy::{Place, Policy, Ruling};
use question::Question;

use super::{
    task::{Denial, TaskId},
    text,
};

pub const REQUEST_PREFIX: &str = "req-";
/// Every agent's shell tool goes by this name in rules, grants and requests.
pub const SHELL_TOOL: &str = "Bash";
/// What an agent is told when it meets the deny list.
pub const FORBIDDEN: &str = "The user's settings forbid this. Do not look for another way to do it.";
/// Stands for a newline in a summary, where a space would join two commands into one.
const LINE_BREAK: &str = " ⏎ ";
const DIFF_BYTES: usize = 256 << 10;
/// About what the smallest usual terminal shows at once.
const SCREEN: (usize, usize) = (80, 20);

/// A request as the agent made it. The agent is blocked until it is answered.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    /// The protocol's own name for the request.
    pub key: String,
    /// The tool call that it is about.
    pub call: Option<String>,
    /// In Claude Code's vocabulary where there is a word for it: `Bash`, `Edit`, `WebFetch`.
    pub tool: String,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// The whole command, as a shell will get it.
    Command {
        command: String,
        cwd: Option<PathBuf>,
    },
    /// `is_routine` is for agents that ask about every edit, and leave it to us which go ahead.
    Edit {
        paths: Vec<PathBuf>,
        diff: String,
        is_routine: bool,
    },
    /// It changes nothing, so it may be allowed at `read` access.
    Look {
        detail: String,
    },
    Question(Question),
    Other {
        detail: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Allow,
    /// With words for the agent.
    Deny(String),
    /// The answers to a question, by field name.
    Reply(Map<String, Value>),
}

/// What happens to a request that no rule settles.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Attendance {
    #[default]
    Nobody,
    Waits,
    WaitsFor(Duration),
}

/// An open request, as clients see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub task_id: TaskId,
    pub tool: String,
    /// The whole command, path, address or question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The prefix that "always allow" would grant, if there can be one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    pub asked_at: Timestamp,
}

/// A person's word on a request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Verdict {
    /// With one answer for each field, if it is a question.
    Allow(Vec<String>),
    Deny(Option<String>),
}

/// A standing permission: one command prefix in one repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub tool: String,
    pub command: String,
    pub repository: PathBuf,
    pub granted_at: Timestamp,
}

impl fmt::Display for Grant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&text::exact(&format!(
            "{} `{}` in {}",
            self.tool,
            self.command,
            self.repository.display()
        )))
    }
}

impl Ask {
    pub fn detail(&self) -> Option<String> {
        match &self.action {
            Action::Command { command: detail, .. } | Action::Look { detail } => Some(detail.clone()),
            Action::Edit { paths, .. } => {
                Some(paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "))
            }
            Action::Question(question) => Some(question.text.clone()),
            Action::Other { detail } => detail.clone(),
        }
    }

    pub fn denial(&self) -> Denial {
        Denial { tool: self.tool.clone(), detail: self.detail() }
    }

    /// `serial` must never repeat, so that a late answer cannot meet another request.
    pub fn request(&self, task_id: TaskId, serial: u32, asked_at: Timestamp) -> Request {
        let mut request = Request {
            id: format!("{REQUEST_PREFIX}{serial:08x}"),
            task_id,
            tool: self.tool.clone(),
            detail: self.detail(),
            command: None,
            cwd: None,
            diff: None,
            question: None,
            asked_at,
        };
        match &self.action {
            Action::Command { command, cwd } => {
                (request.command, request.cwd) = (command::prefix_for(command), cwd.clone())
            }
            Action::Edit { diff, .. } if diff.len() > DIFF_BYTES => {
                request.diff = Some(format!(
                    "{}\n(the diff is cut here; it has {} bytes)",
                    text::clip(diff, DIFF_BYTES),
                    diff.len()
                ));
            }
            Action::Edit { diff, .. } => request.diff = Some(diff.clone()),
            Action::Question(question) => request.question = Some(question.clone()),
            Action::Look { .. } | Action::Other { .. } => {}
        }
        request
    }
}

impl Request {
    /// All that a person needs in order to decide. Nothing in it is hidden, and no line of the
    /// agent's starts where ours do, unless it is a diff's.
    pub fn describe(&self) -> String {
        let (heading, lines) = self.parts();
        if self.question.is_some() {
            return format!("{heading}: {}", lines.join("\n    "));
        }
        if self.diff.is_some() {
            let whole = format!("{heading}:\n{}", lines.join("\n"));
            return if is_long(&lines) { format!("{whole}\n(end of the diff: it {heading})") } else { whole };
        }
        let body = lines.join("\n    ");
        if !is_long(&lines) {
            return format!("{heading}:\n    {body}");
        }
        // A terminal loses the top of a long request, and a dialog its end.
        let size =
            format!("{} line(s), {} characters", lines.len(), body.chars().count() - 4 * (lines.len() - 1));
        let start = text::headline(&lines.join(LINE_BREAK), 60);
        format!("{heading} ({size}; read all of it):\n    {body}\n(that was {size}, starting with: {start})")
    }

    /// The same on one line, which says so if it is not all.
    pub fn summary(&self, max_bytes: usize) -> String {
        let (heading, lines) = self.parts();
        let whole = text::headline(&format!("{heading}: {}", lines.join(LINE_BREAK)), usize::MAX);
        const CUT: &str = " (cut short)";
        if whole.len() > max_bytes {
            text::clip(&whole, max_bytes.saturating_sub(CUT.len())).into_owned() + CUT
        } else {
            whole
        }
    }

    fn parts(&self) -> (String, Vec<String>) {
        let detail = self.detail.as_deref().unwrap_or_default();
        let place = self.cwd.as_ref().map_or_else(String::new, |cwd| format!(" in {}", cwd.display()));
        let (heading, body) = match (&self.question, &self.diff) {
            (Some(question), _) => ("asks".into(), question.to_string()),
            (_, Some(diff)) => (format!("wants to edit {detail}"), diff.trim_end().replace("\r\n", "\n")),
            _ if self.tool == SHELL_TOOL => (format!("wants to run{place}"), detail.into()),
            _ => (format!("wants to use {}", self.tool), detail.into()),
        };
        (text::exact(&heading), text::exact_lines(&body))
    }
}

fn is_long(lines: &[String]) -> bool {
    let (columns, rows) = SCREEN;
    lines.iter().map(|line| line.len() / columns + 1).sum::<usize>() > rows
}
