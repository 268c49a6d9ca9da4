//! Codex's log on stderr: the only place where it shows what its sandbox refused.

use super::items::EDIT_TOOL;
use crate::domain::{permission::SHELL_TOOL, task::Denial};

/// Turns on the line about a command that the sandbox stopped.
pub const FILTER: &str = "codex_sandboxing::violation=warn";

/// Logged as errors, though nothing is wrong or the transcript has it already.
const ROUTINE: [&str; 4] = [
    "will use the bundled bubblewrap",
    "rejected by user",
    "failed to record rollout items",
    "aborted by user",
];

pub enum Entry {
    RefusedCommand(Denial),
    RefusedEdit(Denial),
    /// A failure that Codex blames on the sandbox by a mere word in the output.
    FailedCommand,
    Routine,
}

pub fn entry(line: &str) -> Option<Entry> {
    if let Some((_, fields)) = line.split_once("recorded sandbox violation:") {
        let reason = fields.split_whitespace().find_map(|field| field.strip_prefix("reason="));
        return Some(match reason {
            Some(reason @ ("read_only_file_system" | "operation_not_permitted")) => {
                let detail = format!("a command was stopped by the sandbox ({})", reason.replace('_', " "));
                Entry::RefusedCommand(Denial { tool: SHELL_TOOL.into(), detail: Some(detail) })
            }
            _ => Entry::FailedCommand,
        });
    }
    if let Some((_, reason)) = line.split_once("error=patch rejected: ") {
        let detail = reason.split(';').next().map(Into::into);
        return Some(Entry::RefusedEdit(Denial { tool: EDIT_TOOL.into(), detail }));
    }
    ROUTINE.iter().any(|words| line.contains(words)).then_some(Entry::Routine)
}
