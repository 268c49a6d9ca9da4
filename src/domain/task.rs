//! The task record: what clients see, and what is stored.

use std::{fmt, path::PathBuf, str::FromStr, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    changes::report::Changed,
    collab::Seat,
    error::Error,
    isolation::Isolation,
    permission::Request,
    race,
    review::Verdict,
    rounds::{self, Proof, Standard},
    settings::Dollars,
    text,
    usage::Usage,
};

/// The record holds the start of each prompt. The transcript holds all of it.
const PROMPT_PREVIEW_BYTES: usize = 2000;

/// One conversation with one agent in one directory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub task_id: TaskId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The task whose agent started this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    pub agent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub add_dirs: Vec<PathBuf>,
    #[serde(flatten)]
    pub isolation: Option<Isolation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collab: Option<Seat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<race::Part>,
    /// It judges other work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_review: bool,
    #[serde(flatten)]
    pub standard: Standard,
    pub access: Access,
    /// The latest turn was asked for a plan. Once that is done, a follow-up carries it out at `edit`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plan_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<Dollars>,
    /// What its turns leave running is spared, until a cancel or the daemon's end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_running: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_processes: Vec<Process>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_used: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    pub started_at: Timestamp,
    pub turns: u32,
    pub prompts: Vec<String>,
    pub total_output_lines: u64,
    /// Summed over all turns.
    #[serde(default)]
    pub usage: Usage,
    /// The agent's own running totals, from which the next turn's share is worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_totals: Option<Usage>,
    #[serde(flatten)]
    pub turn: TurnRecord,
}

/// The part of a record that describes the latest turn. A follow-up starts it afresh.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnRecord {
    pub status: Status,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_permission: Option<Request>,
    /// Set while the turn is queued behind a usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumes_at: Option<Timestamp>,
    /// Set if the turn failed at a usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_resets_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Holds the whole of a result that is too long for the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_file: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(default)]
    pub denials: Vec<Denial>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub proof: Proof,
    /// Of a task that is a review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub changed: Changed,
    /// What undo will not be able to restore. It is set before the agent starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_covered: Option<String>,
    /// Set while a long snapshot holds the agent up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_progress: Option<String>,
    /// What the turn left running, and was ended with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended_processes: Vec<Process>,
    /// Set while a running agent has been silent for too long: when it last spoke.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalled_since: Option<Timestamp>,
    pub turn_started_at: Timestamp,
    /// Rises with each start and end of any task's turn, whatever the clock does.
    #[serde(default)]
    pub turn_order: u64,
    /// The same count, at the turn's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_order: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    pub turn_first_line: u64,
    #[serde(default)]
    pub turn_usage: Usage,
}

impl Task {
    pub fn begin_turn(&mut self, prompt: &str, first_line: u64, now: Timestamp) {
        self.turns += 1;
        self.add_prompt(prompt);
        self.total_output_lines = first_line;
        self.turn = TurnRecord { turn_started_at: now, turn_first_line: first_line, ..Default::default() };
    }

    pub fn add_prompt(&mut self, prompt: &str) {
        self.prompts.push(text::clip(prompt, PROMPT_PREVIEW_BYTES).into_owned());
    }

    /// The latest message, for a listing. A review's first line names its subject.
    pub fn title(&self) -> &str {
        match &self.prompts[..] {
            [only] if self.is_review => only.lines().next().unwrap_or_default(),
            prompts => prompts.last().map_or("", String::as_str),
        }
    }

    pub fn has_finished_plan(&self) -> bool {
        self.plan_only && self.turn.status == Status::Done
    }

    /// Changes whenever a watcher has something new to show or to ask.
    pub fn situation(&self) -> &str {
        let turn = &self.turn;
        let of_snapshot = turn.snapshot_progress.as_ref().or(turn.not_covered.as_ref());
        let request = turn.pending_permission.as_ref().map(|request| &request.id);
        request.or(of_snapshot.filter(|_| self.state() == "running")).map_or(self.state(), String::as_str)
    }

    pub fn end_turn(&mut self, status: Status, error: Option<Error>, now: Timestamp) {
        let turn = &mut self.turn;
        turn.status = status;
        turn.is_error = matches!(status, Status::Failed | Status::Interrupted);
        (turn.error, turn.hint) = error.map(|error| (error.message, error.hint)).unzip();
        (turn.stalled_since, turn.pending_permission, turn.resumes_at) = (None, None, None);
        if turn.proof.stage == Some(rounds::Stage::Reviewing) {
            turn.proof.review_usage = Some(turn.proof.review_usage.unwrap_or_default().cut_short());
        }
        (turn.snapshot_progress, turn.proof.stage, turn.ended_at) = (None, None, Some(now));
    }

    /// Ends a turn that nobody saw to its end.
    pub fn abandon_turn(&mut self, status: Status, cause: Error, at: Timestamp) {
        if self.turn.status != Status::Queued {
            self.usage = self.usage.cut_short();
            self.turn.turn_usage = self.turn.turn_usage.cut_short();
        }
        self.end_turn(status, Some(cause), at);
    }

    /// The turn that the latest message began. Each further round on it is a turn too.
    pub fn run(&self) -> u32 {
        self.turns.saturating_sub(self.turn.proof.round.map_or(0, |round| round.saturating_sub(1)))
    }

    /// The value of the environment marker on the latest run's processes.
    pub fn turn_marker(&self) -> String {
        self.marker_of(self.run())
    }

    pub fn marker_of(&self, turn: u32) -> String {
        format!("{}/{turn}", self.task_id)
    }

    /// Whether anything of it may be running.
    pub fn has_processes(&self) -> bool {
        self.is_live() || !self.kept_processes.is_empty()
    }

    pub fn is_live(&self) -> bool {
        self.turn.status.is_live()
    }

    /// The status as people are shown it.
    pub fn state(&self) -> &'static str {
        match self.turn.status {
            Status::Running if self.turn.stalled_since.is_some() => "stalled",
            Status::Running if self.turn.proof.stage == Some(rounds::Stage::Checking) => "checking",
            Status::Running if self.turn.proof.stage == Some(rounds::Stage::Reviewing) => "reviewing",
            status => status.name(),
        }
    }

    /// How long the latest turn took, or has taken so far.
    pub fn elapsed(&self, now: Timestamp) -> Duration {
        let span = self.turn.ended_at.unwrap_or(now).duration_since(self.turn.turn_started_at);
        span.try_into().unwrap_or_default()
    }

    /// Agent, time and cost of the latest turn.
    pub fn footer(&self, now: Timestamp) -> String {
        let cost = self.turn.turn_usage.cost_label();
        let cost = cost.unwrap_or_else(|| match self.turn.turn_usage.tokens() {
            0 => "cost unknown".into(),
            tokens => format!("{tokens} tokens, cost unknown"),
        });
        let place = self.runner.as_ref().map(|runner| format!(" under {runner}")).unwrap_or_default();
        format!("{}{place} · {} · {cost}", self.agent, text::duration(self.elapsed(now)))
    }

    /// What a reader must know beside the answer, a line each.
    pub fn remarks(&self) -> Vec<String> {
        let turn = &self.turn;
        let denials = turn.denials.iter().map(|denial| format!("denied: {denial}"));
        let ended = turn.ended_processes.iter().map(|left| format!("ended with the turn: {left}"));
        let would_spare =
            self.runner.is_none() && turn.status == Status::Done && !turn.ended_processes.is_empty();
        let advice =
            would_spare.then(|| "to spare such processes, use --keep-running (keep_running over MCP)".into());
        let kept = self
            .kept_processes
            .iter()
            .map(|kept| format!("kept running until the task is cancelled: {kept}"));
        // These come first, since a long list is cut short.
        let doubts =
            [turn.changed.about_tests(), turn.proof.check.as_ref().and_then(rounds::Check::about_rewrites)];
        doubts
            .into_iter()
            .flatten()
            .chain(denials)
            .chain(ended)
            .chain(advice)
            .chain(kept)
            .chain(turn.warnings.iter().cloned())
            .collect()
    }
}

/// `task-<counter>-<8 hex digits>`. Only that shape parses, so an id is safe in a path.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TaskId {
    pub counter: u64,
    pub random: u32,
}

impl fmt::Display for TaskId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "task-{}-{:08x}", self.counter, self.random)
    }
}

impl FromStr for TaskId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (counter, random) = text.strip_prefix("task-")?.split_once('-')?;
            let id = Self { counter: counter.parse().ok()?, random: u32::from_str_radix(random, 16).ok()? };
            (random.len() == 8).then_some(id)
        };
        parse().ok_or("not a task id")
    }
}

impl From<TaskId> for String {
    fn from(id: TaskId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for TaskId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Queued,
    Running,
    Waiting,
    Done,
    Failed,
    Canceled,
    Interrupted,
}

impl Status {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    #[default]
    Edit,
    Full,
}

impl fmt::Display for Access {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Full => "full",
        })
    }
}

/// An action that the agent wanted and did not get.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl fmt::Display for Denial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&text::headline(&self.tool, 200))?;
        self.detail.iter().try_for_each(|detail| write!(out, ": {}", text::headline(detail, 200)))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub command: String,
}

impl fmt::Display for Process {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} (pid {})", text::headline(&self.command, 120), self.pid)
    }
}
