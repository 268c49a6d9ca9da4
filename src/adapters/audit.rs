//! The audit trail's lines and files.

use std::{
    borrow::Cow,
    fs,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;
use tokio::io::AsyncWriteExt;

use super::store::files;
use crate::{
    adapters::platform::{self, FileExt},
    domain::{
        collab::{Phase, State},
        pairing::By,
        permission::Grant,
        review::Verdict,
        task::{Access, Status, Task, TaskId},
        text,
        transcript::{Kind, Lines, View},
        trust::Trust,
    },
};

/// For a prompt, a command or one of its arguments. The transcript has the rest.
const PASSAGE_BYTES: usize = 16 << 10;
const OLD_FILES_KEPT: u32 = 5;
const PIPE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Entry<'a> {
    TurnStart {
        agent: &'a str,
        cwd: &'a Path,
        prompt: Cow<'a, str>,
        access: Access,
        plan_only: bool,
        resume: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        parent: Option<TaskId>,
        command: Vec<Cow<'a, str>>,
        env_repaired: &'a [&'a str],
    },
    /// One that joins a turn under way.
    Message {
        prompt: Cow<'a, str>,
    },
    ToolUse {
        tool: &'a str,
        input: &'a str,
    },
    ToolResult {
        is_error: bool,
        output: &'a str,
    },
    Permission {
        #[serde(skip_serializing_if = "Option::is_none")]
        request_id: Option<&'a str>,
        tool: &'a str,
        detail: Option<Cow<'a, str>>,
        decision: &'a str,
    },
    Check {
        round: u32,
        passed: bool,
        exit_code: Option<i32>,
    },
    Review {
        round: u32,
        reviewer: TaskId,
        verdict: Verdict,
    },
    BudgetStop {
        reason: Option<&'a str>,
    },
    Cancel,
    TurnEnd {
        status: Status,
        is_error: bool,
        duration_ms: u128,
        exit_code: Option<i32>,
        cost_usd: Option<f64>,
        result: Option<&'a str>,
        error: Option<&'a str>,
    },
    Grant(&'a Grant),
    Revoke(&'a Grant),
    Trust(&'a Trust),
    Undo {
        turn: u32,
        redo: bool,
        force: bool,
        files: usize,
    },
    Merge {
        repo: &'a Path,
        files: usize,
    },
    Discard {
        worktree: &'a Path,
        force: bool,
    },
    TerminalSpawn {
        command: Cow<'a, str>,
        cwd: &'a Path,
        env_names: Vec<&'a String>,
    },
    TerminalClose {
        session_id: &'a str,
    },
    Collab {
        repo: &'a Path,
        phase: Option<&'a Phase>,
        state: State,
        done: &'a [String],
    },
    Pairing {
        action: &'a str,
        labels: &'a [String],
    },
    PairingRejected {
        reason: &'a str,
        launcher: &'a str,
    },
    WorkerRefused {
        reason: &'a str,
    },
}

pub fn passage(words: &str) -> Cow<'_, str> {
    text::clip(words, PASSAGE_BYTES)
}

impl<'a> Entry<'a> {
    pub fn turn_end(task: &'a Task) -> Self {
        let turn = &task.turn;
        Self::TurnEnd {
            status: turn.status,
            is_error: turn.is_error,
            duration_ms: task.elapsed(Timestamp::now()).as_millis(),
            exit_code: turn.exit_code,
            cost_usd: turn.turn_usage.cost_usd,
            result: turn.result.as_deref().map(|result| &result[..result.floor_char_boundary(500)]),
            error: turn.error.as_deref(),
        }
    }

    pub fn line(&self, task_id: Option<TaskId>, by: Option<&By>) -> String {
        let mut batch = Batch::new(task_id);
        batch.add(self, by);
        batch.into_lines()
    }
}

/// Entries of one moment and one task.
struct Batch {
    ts: String,
    task_id: Option<String>,
    json: Vec<u8>,
}

impl Batch {
    fn new(task_id: Option<TaskId>) -> Self {
        Self { ts: Timestamp::now().to_string(), task_id: task_id.map(|id| id.to_string()), json: Vec::new() }
    }

    fn add(&mut self, entry: &Entry, by: Option<&By>) {
        #[derive(Serialize)]
        struct Line<'a> {
            ts: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            task_id: Option<&'a str>,
            #[serde(flatten)]
            entry: &'a Entry<'a>,
            #[serde(skip_serializing_if = "Option::is_none")]
            by: Option<&'a By>,
        }
        let (line, start) =
            (Line { ts: &self.ts, task_id: self.task_id.as_deref(), entry, by }, self.json.len());
        match serde_json::to_writer(&mut self.json, &line) {
            Ok(()) => self.json.push(b'\n'),
            Err(_) => self.json.truncate(start),
        }
    }

    fn into_lines(self) -> String {
        text::inert_json(&text::decode(&self.json)).into()
    }
}

/// The entries for the tool calls in a stretch of transcript.
pub fn tool_entries(task: TaskId, lines: &Lines) -> String {
    let mut batch = None;
    let mut add = |entry: Entry| batch.get_or_insert_with(|| Batch::new(Some(task))).add(&entry, None);
    let is_of_tool = |line: &&[u8]| View::has_any(line, &[Kind::Tool, Kind::ToolResult, Kind::ToolFailure]);
    for line in lines.after(0).filter(is_of_tool) {
        View::Compact.items(line, |kind, shown| match kind {
            Kind::Tool => {
                let (tool, input) = shown.split_once(": ").unwrap_or((&shown, ""));
                add(Entry::ToolUse { tool, input: &text::clip(input, 400) });
            }
            Kind::ToolResult | Kind::ToolFailure => add(Entry::ToolResult {
                is_error: kind == Kind::ToolFailure,
                output: &text::clip(&shown, 500),
            }),
            _ => {}
        });
    }
    batch.map(Batch::into_lines).unwrap_or_default()
}

/// The file is opened each time, so that it can be moved away. Only our own is rotated.
pub async fn append(path: &Path, lines: &str, rotate_at: Option<u64>) -> io::Result<()> {
    if !platform::is_pipe(path) {
        return append_to_file(path, lines, rotate_at);
    }
    let sent = tokio::time::timeout(PIPE_PATIENCE, send_to_pipe(path, lines)).await;
    sent.unwrap_or_else(|_| Err(io::Error::other("nothing reads from this pipe")))
}

/// A plain open or write would stop the whole daemon for as long as nothing reads.
async fn send_to_pipe(path: &Path, lines: &str) -> io::Result<()> {
    loop {
        match platform::open_pipe(path)? {
            // A reader that opens it again after each writer is away for a moment.
            None => tokio::time::sleep(Duration::from_millis(10)).await,
            Some(mut pipe) => return pipe.write_all(lines.as_bytes()).await,
        }
    }
}

/// A write that fails leaves no part of a line.
fn append_to_file(path: &Path, lines: &str, rotate_at: Option<u64>) -> io::Result<()> {
    // A client's copy may be one that it can only write to.
    let open = || {
        let for_both = files::private().read(true).append(true).open(path);
        for_both.or_else(|_| files::private().append(true).open(path))
    };
    let mut file =
        open().or_else(|_| path.parent().map_or(Ok(()), files::create_directory).and_then(|()| open()))?;
    let found = file.metadata()?;
    if rotate_at.is_some() && found.is_file() && platform::mode(&found) & 0o077 != 0 {
        files::make_private(path)?;
    }
    let mut length = found.len();
    if rotate_at.is_some_and(|limit| length > 0 && length + lines.len() as u64 > limit) {
        let older = |number: u32| path.with_added_extension(number.to_string());
        (1..OLD_FILES_KEPT).rev().for_each(|number| drop(fs::rename(older(number), older(number + 1))));
        fs::rename(path, older(1))?;
        (file, length) = (open()?, 0);
    }
    // A power cut can leave a torn line, which must not take the next with it.
    let mut last = [b'\n'];
    length.checked_sub(1).map(|end| file.read_exact_at(&mut last, end));
    let lines: Cow<str> = if last == [b'\n'] { lines.into() } else { format!("\n{lines}").into() };
    file.write_all(lines.as_bytes()).inspect_err(|_| drop(file.set_len(length)))
}
