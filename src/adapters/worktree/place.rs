//! Putting merged files in place, each in one step, and never through a link.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    paths::{self, Paths},
    trees::Change,
};
use crate::{
    adapters::platform,
    domain::error::{Doing, Result},
};

/// What git does not track, and these changes would overwrite or have to pass through.
pub fn blocked(top: &Path, changes: &[Change]) -> Paths {
    let deleted: Paths =
        changes.iter().filter(|change| change.deletes()).map(|change| change.path.clone()).collect();
    let obstacle = |change: &Change| match paths::obstacle(top, &change.path) {
        Some(obstacle) => (!deleted.contains(obstacle)).then(|| obstacle.into()),
        None => (change.adds() && !clears(top, &change.path, &deleted)).then(|| change.path.clone()),
    };
    changes.iter().filter_map(obstacle).collect()
}

/// Whether only empty directories are left at `path` after the deletions.
fn clears(top: &Path, path: &Path, deleted: &Paths) -> bool {
    match top.join(path).symlink_metadata() {
        Err(_) => true,
        Ok(found) if found.is_dir() => fs::read_dir(top.join(path)).is_ok_and(|mut entries| {
            entries.all(|entry| entry.is_ok_and(|entry| clears(top, &path.join(entry.file_name()), deleted)))
        }),
        Ok(_) => deleted.contains(path),
    }
}

/// `staging` has each file that is added or changed.
pub fn apply(top: &Path, staging: &Path, changes: &[Change]) -> Result<()> {
    let (deletions, writes): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.deletes());
    for Change { path, .. } in &deletions {
        fs::remove_file(top.join(path)).doing("delete", &top.join(path))?;
    }
    for Change { path, .. } in writes {
        write(top, staging, path).doing("write", &top.join(path))?;
    }
    // Only now, since the user may be standing in a directory that is emptied and filled again.
    for Change { path, .. } in deletions.iter().filter(|change| paths::obstacle(top, &change.path).is_none())
    {
        let _ = paths::parents(path).try_for_each(|parent| fs::remove_dir(top.join(parent)));
    }
    Ok(())
}

fn write(top: &Path, staging: &Path, path: &Path) -> io::Result<()> {
    let (source, target) = (staging.join(path), top.join(path));
    if paths::obstacle(top, path).is_some() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    // A new directory gets the mode that git gave it under the user's umask.
    for parent in paths::parents(path).collect::<Vec<_>>().into_iter().rev() {
        if !top.join(parent).exists() {
            fs::create_dir(top.join(parent))?;
            fs::set_permissions(top.join(parent), staging.join(parent).metadata()?.permissions())?;
        }
    }
    let (new, old) = (source.symlink_metadata()?, target.symlink_metadata().ok());
    match old {
        Some(old) if old.is_dir() => remove_empty(&target)?,
        Some(old) if old.is_file() && new.is_file() => {
            platform::set_mode(&source, merged_mode(platform::mode(&old), platform::mode(&new)))?
        }
        _ => {}
    }
    if new.is_file() {
        platform::sync(&source)?;
    }
    match fs::rename(&source, &target) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => copy_across(&source, &target),
        renamed => renamed,
    }
}

/// git knows only whether a file is executable, so the rest of its mode stays.
fn merged_mode(old: u32, new: u32) -> u32 {
    let old = old & 0o777;
    match (old & 0o100 != 0, new & 0o100 != 0) {
        (false, true) => old | (old & 0o444) >> 2,
        (true, false) => old & 0o666,
        _ => old,
    }
}

fn remove_empty(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty(&entry.path())?;
        }
    }
    fs::remove_dir(directory)
}

fn copy_across(source: &Path, target: &Path) -> io::Result<()> {
    let draft: PathBuf = target.with_file_name(".supervise-merge");
    let _ = fs::remove_file(&draft);
    let copied = match source.read_link() {
        Ok(destination) => platform::symlink(destination, &draft),
        Err(_) => fs::copy(source, &draft).and_then(|_| platform::sync(&draft)),
    };
    copied.and_then(|()| fs::rename(&draft, target)).inspect_err(|_| drop(fs::remove_file(&draft)))
}
