//! `watch.yaml`. Each value is checked as it is read; `flaws` has the rules that span keys.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer};

use super::verbs::{Permit, Side, Verb};
use crate::domain::{collab::Role, restart::Policy};

const LONGEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub schema_version: Within<1, 1, 1>,
    pub role: Option<Side>,
    #[serde(default)]
    pub lab_mode_acknowledgement: bool,
    #[serde(default, deserialize_with = "section")]
    pub watch: Watch,
    #[serde(default, deserialize_with = "section")]
    pub repo: Repo,
    #[serde(default, deserialize_with = "section")]
    pub notifications: Notifications,
    #[serde(default, deserialize_with = "section")]
    pub safety: Safety,
    #[serde(default, deserialize_with = "section")]
    pub triggers: Triggers,
    #[serde(default, deserialize_with = "section")]
    pub limits: Limits,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    pub poll_interval_sec: Within<5, 600, 15>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repo {
    pub id: Option<String>,
    pub path: Option<PathBuf>,
    #[serde(deserialize_with = "section")]
    pub mcp: Mcp,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    pub transport: Transport,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub startup_timeout_ms: Within<100, 300_000, 15_000>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    #[default]
    Stdio,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notifications {
    pub dedupe_window_sec: Within<0, 86_400, 60>,
    pub channels: Vec<Channel>,
}

impl Default for Notifications {
    fn default() -> Self {
        let all = [ChannelType::Stdout, ChannelType::Jsonl, ChannelType::Desktop];
        Self {
            dedupe_window_sec: Within::default(),
            channels: all.map(|kind| Channel { kind, title_prefix: None }).into(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    #[serde(rename = "type")]
    pub kind: ChannelType,
    pub title_prefix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelType {
    Stdout,
    Jsonl,
    #[serde(alias = "windows_toast")]
    Desktop,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Safety {
    #[serde(deserialize_with = "section")]
    pub branch_guard: BranchGuard,
    #[serde(deserialize_with = "section")]
    pub auto_execute: AutoExecute,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BranchGuard {
    /// Left out, it is `checkout` under auto-execute.
    pub on_mismatch: Option<OnMismatch>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnMismatch {
    LogOnly,
    Checkout,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AutoExecute {
    pub enabled: bool,
    pub allowlist: Vec<Verb>,
    pub max_loops_per_phase: Within<1, 100, 5>,
    pub kill_switch_file: Option<PathBuf>,
    pub claim_timeout_sec: Within<1, 600, 60>,
    #[serde(deserialize_with = "section")]
    pub push_verdict_freshness: Freshness,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Freshness {
    pub max_age_sec: Within<10, 604_800, 3600>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Triggers {
    pub claude: Option<Trigger>,
    pub codex: Option<Trigger>,
}

/// A command, or an agent.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trigger {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub timeout_sec: Option<Within<1, 86_400, 3600>>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub prompt: Option<String>,
    pub allow: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_events_per_min: Within<1, 6000, 60>,
    pub log_rotate_bytes: Within<1024, { 1 << 30 }, { 1 << 20 }>,
    pub log_keep: Within<1, 100, 5>,
    pub mcp_call_timeout_sec: Within<1, 300, 10>,
    pub max_consecutive_errors: Within<1, 100, 5>,
    pub mcp_restart_max: Within<0, 100, 3>,
}

impl Config {
    pub fn permit(&self) -> Permit {
        let auto = &self.safety.auto_execute;
        let is_acknowledged = |side: &Side| *side != Side::Both || self.lab_mode_acknowledgement;
        Permit {
            side: self.role.filter(|_| auto.enabled).filter(is_acknowledged),
            allowlist: auto.allowlist.clone(),
            checks_out: self.safety.branch_guard.on_mismatch != Some(OnMismatch::LogOnly),
        }
    }

    pub fn trigger(&self, role: Role) -> Option<&Trigger> {
        match role {
            Role::Worker => self.triggers.claude.as_ref(),
            Role::Reviewer => self.triggers.codex.as_ref(),
        }
    }

    /// Relative to the repository.
    pub fn kill_switch(&self) -> PathBuf {
        self.safety.auto_execute.kill_switch_file.clone().unwrap_or_else(|| ".agent/watch.kill".into())
    }

    pub fn call_limit(&self, verb: Verb) -> Duration {
        match verb {
            Verb::SyncStatus => self.limits.mcp_call_timeout_sec.seconds(),
            _ => self.safety.auto_execute.claim_timeout_sec.seconds(),
        }
    }

    /// The time until the next poll, after this many have failed in a row.
    pub fn poll_delay(&self, errors: u32) -> Duration {
        let doublings = errors.min(self.limits.max_consecutive_errors.0).saturating_sub(1);
        self.watch
            .poll_interval_sec
            .seconds()
            .saturating_mul(2u32.saturating_pow(doublings))
            .min(LONGEST_RETRY)
    }

    pub fn restart_policy(&self) -> Policy {
        Policy {
            first_delay: Duration::from_millis(250),
            longest_delay: Duration::from_secs(30),
            most_restarts: self.limits.mcp_restart_max.0 as usize,
            window: Duration::from_secs(3600),
        }
    }

    /// What a watcher with this config does, as a phrase.
    pub fn mode(&self) -> String {
        let permit = self.permit();
        let verbs: Vec<_> = permit.allowlist.iter().map(Verb::to_string).collect();
        let auto = |side| format!("auto-execute as {side} ({})", verbs.join(", "));
        permit.side.map_or("notify only".into(), auto)
    }
}

/// A section whose keys are all commented out is null.
fn section<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(yaml: D) -> Result<T, D::Error> {
    Option::deserialize(yaml).map(Option::unwrap_or_default)
}

/// A whole number, quoted or not, with its bounds and its default.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Within<const MIN: u32, const MAX: u32, const USUAL: u32>(pub u32);

impl<const MIN: u32, const MAX: u32, const USUAL: u32> Within<MIN, MAX, USUAL> {
    pub fn seconds(self) -> Duration {
        Duration::from_secs(self.0.into())
    }
}

impl<const MIN: u32, const MAX: u32, const USUAL: u32> Default for Within<MIN, MAX, USUAL> {
    fn default() -> Self {
        Self(USUAL)
    }
}

impl<const MIN: u32, const MAX: u32, const USUAL: u32> TryFrom<String> for Within<MIN, MAX, USUAL> {
    type Error = String;

    fn try_from(number: String) -> Result<Self, String> {
        match number.parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ if MIN == MAX => Err(format!("it must be {MIN}, not `{number}`")),
            _ => Err(format!("it must be a whole number from {MIN} to {MAX}, not `{number}`")),
        }
    }
}
