//! Holding a request against the policy, the stored grants and the real file system.

use std::path::{Component, Path, PathBuf};

use super::{
    repository::Repository,
    store::{StateDir, grants},
};
use crate::{
    adapters::platform::RealPath,
    domain::{
        error::Error,
        permission::{Ask, Place, Policy, Ruling, command::Pattern},
        task::Task,
    },
};

/// Grants are read each time, so that a revocation holds at once. If they cannot be read, none holds.
pub fn judge(state: &StateDir, policy: &Policy, task: &Task, ask: &Ask) -> (Ruling, Option<Error>) {
    let repository = Repository::of(&task.cwd);
    let stored = grants::load(state);
    let here = stored.iter().flatten().filter(|grant| grant.repository == repository.main);
    let granted: Vec<Pattern> = here.filter_map(|grant| Pattern::parse(&grant.command).ok()).collect();
    let workspace = [&task.cwd].into_iter().chain(&task.add_dirs).map(PathBuf::as_path).collect();
    // Our own files are out of bounds, but a worktree that is kept among them is the repository's.
    let is_ours = |real: &PathBuf| {
        state.root().real().is_ok_and(|root| {
            let is_kept_here =
                repository.checkout != repository.main && repository.checkout.starts_with(&root);
            real.starts_with(&root) && !(is_kept_here && real.starts_with(&repository.checkout))
        })
    };
    let resolve = |path: &Path| resolve(path).filter(|real| !is_ours(real));
    let place = Place { cwd: &task.cwd, workspace, checkout: &repository.checkout, resolve: &resolve };
    (policy.rule_on(ask, &granted, &place), stored.err())
}

/// Follows links as far as the path exists. A link that leads nowhere yet could lead anywhere.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    is_plain.then_some(existing.real().ok()?.join(rest))
}
