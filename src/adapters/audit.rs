//! The audit log's lines.

use std::{
    io::{self, Write},
    path::Path,
};

use jiff::Timestamp;
use serde::Serialize;

use super::store::files;
use crate::domain::{
    task::{Status, Task, TaskId},
    text,
    transcript::{Kind, Lines, View},
};

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Entry<'a> {
    TurnStart {
        agent: &'a str,
        cwd: &'a Path,
        prompt: &'a str,
        plan_only: bool,
        resume: bool,
        command: &'a [String],
        env_repaired: &'a [&'a str],
    },
    ToolUse {
        tool: &'a str,
        input: &'a str,
    },
    ToolResult {
        is_error: bool,
        output: &'a str,
    },
    Cancel,
    TurnEnd {
        status: Status,
        is_error: bool,
        duration_ms: u128,
        exit_code: Option<i32>,
        result: Option<&'a str>,
        error: Option<&'a str>,
    },
}

impl<'a> Entry<'a> {
    pub fn turn_end(task: &'a Task) -> Self {
        let turn = &task.turn;
        Self::TurnEnd {
            status: turn.status,
            is_error: turn.is_error,
            duration_ms: task.elapsed(Timestamp::now()).as_millis(),
            exit_code: turn.exit_code,
            result: turn.result.as_deref().map(|result| &result[..result.floor_char_boundary(500)]),
            error: turn.error.as_deref(),
        }
    }

    pub fn line(&self, task_id: TaskId) -> String {
        #[derive(Serialize)]
        struct Line<'a> {
            ts: Timestamp,
            task_id: TaskId,
            #[serde(flatten)]
            entry: &'a Entry<'a>,
        }
        let line = serde_json::to_string(&Line { ts: Timestamp::now(), task_id, entry: self });
        line.map(|line| line + "\n").unwrap_or_default()
    }
}

/// The entries for the tool calls in a stretch of transcript.
pub fn tool_entries(task: TaskId, lines: &Lines) -> String {
    let mut entries = String::new();
    for line in lines.after(0) {
        View::Compact.items(line, |kind, shown| match kind {
            Kind::Tool => {
                let (tool, input) = shown.split_once(": ").unwrap_or((&shown, ""));
                entries += &Entry::ToolUse { tool, input: &text::clip(input, 400) }.line(task);
            }
            Kind::ToolResult | Kind::ToolFailure => {
                let is_error = kind == Kind::ToolFailure;
                entries += &Entry::ToolResult { is_error, output: &text::clip(&shown, 500) }.line(task);
            }
            _ => {}
        });
    }
    entries
}

pub fn append(path: &Path, lines: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), files::create_directory)?;
    files::private().append(true).open(path)?.write_all(lines.as_bytes())
}
