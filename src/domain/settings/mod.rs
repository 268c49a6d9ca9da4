//! Every setting, with its default. `config.toml` fills these in; `variables` lays a client's
//! environment over them.

mod variables;

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroU64, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub use variables::{CUSTOM, VARIABLES};

use super::{budget::Price, error::Error, runner::Runner};

const DEFAULT_CONCURRENCY: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub default_agent: String,
    pub default_cwd: Option<PathBuf>,
    pub allowed_cwds: Vec<PathBuf>,
    /// A client's own roots, which hold beside the file's.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub client_allowed_cwds: Vec<PathBuf>,
    /// 0 lifts the cap.
    pub max_concurrent: Option<usize>,
    /// The levels of tasks that workers may start below a user's.
    pub max_depth: usize,
    /// The tasks that one worker may have under way.
    pub max_children: usize,
    pub max_tasks: NonZeroUsize,
    /// A client's `MAX_TASKS` shortens its listings and deletes nothing.
    #[serde(skip)]
    pub listed_tasks: Option<NonZeroUsize>,
    /// 0 is no limit.
    pub task_timeout_seconds: u64,
    /// 0 is no limit.
    pub verify_timeout_seconds: u64,
    pub stall_seconds: NonZeroU64,
    pub watch_window_seconds: NonZeroU64,
    pub idle_exit_seconds: u64,
    pub compact: bool,
    pub permission_mode: PermissionMode,
    pub allowed_tools: Vec<String>,
    pub disallowed_tools: Vec<String>,
    pub allow_extra_args: bool,
    pub allow_full_access: Option<bool>,
    pub append_system_prompt: Option<String>,
    pub ask_permission: bool,
    /// For requests of tasks that were started over MCP. 0 is no limit.
    pub permission_timeout_seconds: u64,
    pub notify: bool,
    pub max_cost_usd: Option<Dollars>,
    pub daily_budget_usd: Option<Dollars>,
    pub audit_log: Option<PathBuf>,
    pub max_audit_bytes: NonZeroU64,
    pub worktree_dir: Option<PathBuf>,
    /// A shell command that makes a new worktree ready.
    pub worktree_setup: Option<String>,
    pub max_prompt_bytes: NonZeroUsize,
    pub max_line_bytes: NonZeroUsize,
    pub max_transcript_bytes: NonZeroU64,
    pub max_snapshot_files: NonZeroUsize,
    pub max_snapshot_file_bytes: NonZeroU64,
    pub max_snapshot_store_bytes: NonZeroU64,
    pub max_terminals: NonZeroUsize,
    /// For columns and for rows.
    pub max_terminal_side: NonZeroU16,
    pub max_history_bytes: NonZeroU64,
    pub agents: BTreeMap<String, AgentSettings>,
    pub runners: BTreeMap<String, Runner>,
    pub hosts: BTreeMap<String, HostSettings>,
    /// By the name of a model or of an agent.
    pub prices: BTreeMap<String, Price>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_agent: "claude".into(),
            default_cwd: None,
            allowed_cwds: Vec::new(),
            client_allowed_cwds: Vec::new(),
            max_concurrent: None,
            max_depth: 2,
            max_children: 4,
            max_tasks: const { NonZeroUsize::new(1000).unwrap() },
            listed_tasks: None,
            task_timeout_seconds: 0,
            verify_timeout_seconds: 900,
            stall_seconds: const { NonZeroU64::new(120).unwrap() },
            watch_window_seconds: const { NonZeroU64::new(50).unwrap() },
            idle_exit_seconds: 60,
            compact: true,
            permission_mode: PermissionMode::AcceptEdits,
            allowed_tools: Vec::new(),
            disallowed_tools: Vec::new(),
            allow_extra_args: false,
            allow_full_access: None,
            append_system_prompt: None,
            ask_permission: true,
            permission_timeout_seconds: 600,
            notify: true,
            max_cost_usd: None,
            daily_budget_usd: None,
            audit_log: None,
            max_audit_bytes: const { NonZeroU64::new(20 << 20).unwrap() },
            worktree_dir: None,
            worktree_setup: None,
            max_prompt_bytes: const { NonZeroUsize::new(8 << 20).unwrap() },
            max_line_bytes: const { NonZeroUsize::new(64 << 20).unwrap() },
            max_transcript_bytes: const { NonZeroU64::new(1 << 30).unwrap() },
            max_snapshot_files: const { NonZeroUsize::new(200_000).unwrap() },
            max_snapshot_file_bytes: const { NonZeroU64::new(100_000_000).unwrap() },
            max_snapshot_store_bytes: const { NonZeroU64::new(5_000_000_000).unwrap() },
            max_terminals: const { NonZeroUsize::new(256).unwrap() },
            max_terminal_side: const { NonZeroU16::new(1000).unwrap() },
            max_history_bytes: const { NonZeroU64::new(64 << 20).unwrap() },
            agents: BTreeMap::new(),
            runners: BTreeMap::new(),
            hosts: BTreeMap::new(),
            prices: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// With the defaults that an absent limit stands for.
    pub fn with_defaults_shown(self) -> Self {
        Self {
            max_concurrent: self.max_concurrent.or(Some(DEFAULT_CONCURRENCY)),
            allow_full_access: Some(self.allows_full_access()),
            ..self
        }
    }

    /// To an MCP caller. A user who configures `bypassPermissions` has asked for it, unless they also said no.
    pub fn allows_full_access(&self) -> bool {
        self.allow_full_access.unwrap_or(self.permission_mode == PermissionMode::BypassPermissions)
    }

    /// Of the turns under this runner, or under none.
    pub fn concurrency(&self, runner: Option<&str>) -> usize {
        let runner = runner.and_then(|name| self.runners.get(name));
        match runner
            .map_or(self.max_concurrent, |runner| runner.max_concurrent)
            .unwrap_or(DEFAULT_CONCURRENCY)
        {
            0 => usize::MAX,
            limit => limit,
        }
    }

    pub fn prompt_too_long(&self) -> Error {
        Error::usage(
            format!("the prompt is longer than max_prompt_bytes ({})", self.max_prompt_bytes),
            "put the text in a file, and ask the agent to read that",
        )
    }

    pub fn check_transcript(&self, bytes: u64) -> Result<(), Error> {
        if bytes <= self.max_transcript_bytes.get() {
            return Ok(());
        }
        Err(Error::refused(
            format!("the task's transcript has passed max_transcript_bytes ({})", self.max_transcript_bytes),
            "start a new task, or raise that setting",
        ))
    }

    pub fn turn_timeout(&self) -> Option<Duration> {
        (self.task_timeout_seconds > 0).then(|| seconds(self.task_timeout_seconds))
    }

    pub fn stall_after(&self) -> Duration {
        seconds(self.stall_seconds.get())
    }

    pub fn watch_window(&self) -> Duration {
        seconds(self.watch_window_seconds.get())
    }
}

/// At most a century, so that adding it to a clock cannot overflow.
pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count.min(u32::MAX.into()))
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// Another executable for a built-in agent.
    pub bin: Option<String>,
    /// The program and argument template of an agent of your own.
    pub command: Option<Vec<String>>,
    pub protocol: Option<AgentProtocol>,
    pub model: Option<String>,
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_args: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentProtocol {
    Text,
    Acp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PermissionMode {
    #[default]
    AcceptEdits,
    Auto,
    BypassPermissions,
    #[serde(alias = "default")]
    Manual,
    DontAsk,
    Plan,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostSettings {
    /// What the host's shell is given to start supervise.
    pub program: Option<String>,
    /// The local ssh, and options for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ssh: Vec<String>,
    pub cwd: Option<String>,
    /// A file, so that the token is in no command line and no printout of the settings.
    pub token_file: Option<PathBuf>,
    pub reconnect_seconds: u64,
}

impl Default for HostSettings {
    fn default() -> Self {
        Self { program: None, ssh: Vec::new(), cwd: None, token_file: None, reconnect_seconds: 300 }
    }
}

/// A positive, finite amount.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(f64);

impl Dollars {
    pub fn get(self) -> f64 {
        self.0
    }

    /// The tighter of two caps.
    pub fn lower(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).map(Self::get).reduce(f64::min).map(Self)
    }
}

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount > 0.0 && amount.is_finite()).then_some(Self(amount)).ok_or("expected an amount above zero")
    }
}

impl std::str::FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount = text.strip_prefix('$').unwrap_or(text).parse::<f64>();
        amount.map_err(|_| "expected an amount such as 2.50")?.try_into()
    }
}
