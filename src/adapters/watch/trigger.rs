//! A turn's request, and the command that is told of it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    adapters::process::Launch,
    domain::collab::{Phase, REPORT_FILE, Role, VERDICT_FILE, status::Status},
};

/// It has no time of its own, so that one claim always gives the same bytes.
#[derive(Debug, Clone, Serialize)]
pub struct Request {
    pub role: Role,
    pub phase: Phase,
    pub step: u32,
    pub round: u32,
    pub repo: PathBuf,
    pub branch: String,
    pub goal: Option<String>,
    pub review_commit: Option<String>,
    pub lease_expires_at: Option<Timestamp>,
    pub report_file: &'static str,
    pub verdict_file: &'static str,
    /// The tool with which the turn ends.
    pub finish_with: &'static str,
}

impl Request {
    pub fn new(role: Role, phase: &Phase, status: &Status, repo: &Path) -> Self {
        Self {
            role,
            phase: phase.clone(),
            step: status.step,
            round: status.round,
            repo: repo.into(),
            branch: phase.branch(),
            goal: status.goal.clone(),
            review_commit: status.review_commit.clone(),
            lease_expires_at: status.lease.as_ref().map(|lease| lease.expires_at),
            report_file: REPORT_FILE,
            verdict_file: VERDICT_FILE,
            finish_with: if role == Role::Worker { "submit_report" } else { "write_verdict" },
        }
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}-{}.json", self.phase, self.step, self.role)
    }

    /// Fills in a command's placeholders and variables. Of the other side's words, only the phase's
    /// name is among them, which is safe anywhere; the rest stays in the file.
    pub fn brief(&self, file: &Path, launch: &mut Launch) {
        let facts = [
            ("role", self.role.to_string()),
            ("phase", self.phase.to_string()),
            ("branch", self.branch.clone()),
            ("step", self.step.to_string()),
            ("round", self.round.to_string()),
            ("repo", self.repo.to_string_lossy().into()),
            ("request", file.to_string_lossy().into()),
        ];
        for (name, value) in facts {
            for argument in launch.command.iter_mut().skip(1) {
                *argument = argument.replace(&format!("{{{{{name}}}}}"), &value);
            }
            launch.environment.set(&format!("SUPERVISE_COLLAB_{}", name.to_uppercase()), value);
        }
    }
}
