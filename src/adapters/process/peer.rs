//! What the system says of a client's process. Unlike its hello, this is not the client's to choose.

use std::path::Path;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::sweep;
use crate::{
    adapters::platform::{self, RealPath},
    domain::task::TaskId,
};

/// One of these tells little about a program, so its script is named too.
const INTERPRETERS: [&str; 4] = ["node", "bun", "deno", "python"];

#[derive(Debug, Clone, Default)]
pub struct Peer {
    /// `None` if it runs where the daemon cannot see it, and so not below the daemon.
    pub pid: Option<u32>,
    /// Nearest first.
    pub ancestors: Vec<u32>,
    pub is_at_terminal: bool,
    pub worker_of: Option<TaskId>,
}

impl Peer {
    /// `None` if the process has gone, having perhaps left its socket to a child.
    pub fn of(pid: Option<u32>) -> Option<Self> {
        let Some(pid) = pid.filter(|&pid| pid > 0) else { return Some(Self::default()) };
        let walk = || platform::ancestors(pid).collect::<Vec<_>>();
        // An ancestor that exits during a walk cuts it short.
        let mut ancestors = walk();
        while let again = walk()
            && again != ancestors
        {
            ancestors = again;
        }
        let is_at_terminal = platform::is_at_terminal(pid)?;
        let worker_of = sweep::task_among(&ancestors).or_else(|| sweep::task_holding(pid));
        Some(Self { pid: Some(pid), worker_of, ancestors, is_at_terminal })
    }

    /// The program that started it.
    pub fn launcher(&self) -> String {
        let described = || {
            let (parent, mut system) = (Pid::from_u32(*self.ancestors.first()?), System::new().ok()?);
            let details = ProcessRefreshKind::nothing().without_tasks();
            let details = details.with_exe(UpdateKind::Always).with_cmd(UpdateKind::Always);
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[parent]), true, details);
            let process = system.process(parent)?;
            // Another user's process, such as cron, shows only its name.
            let program = process.exe().unwrap_or(Path::new(process.name()));
            let name = program.file_name()?.to_string_lossy();
            let operand = process
                .cmd()
                .iter()
                .skip(1)
                .map(Path::new)
                .find(|word| !word.to_string_lossy().starts_with('-'));
            let script = operand.filter(|script| {
                script.is_absolute() && INTERPRETERS.iter().any(|start| name.starts_with(start))
            });
            let script = script.and_then(|script| script.real().ok());
            Some(format!(
                "{}{}",
                program.display(),
                script.map(|script| format!(" {}", script.display())).unwrap_or_default()
            ))
        };
        described().unwrap_or_else(|| "an unknown program".into())
    }
}
