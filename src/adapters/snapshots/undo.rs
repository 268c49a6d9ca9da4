//! Undo and redo: plan, write the plan down, and only then touch the files.

use std::{fs, path::Path, slice};

use serde::{Deserialize, Serialize};

use super::{Store, checkout::Checkout, save, save_durably};
use crate::domain::{
    changes::{
        history::{Direction, History, Step},
        plan::{self, Plan},
        report::{self, Undone},
        tree::Name,
    },
    error::{Doing, Error, Result},
    task::Task,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wish {
    pub direction: Direction,
    /// None means all.
    pub paths: Vec<Name>,
    pub force: bool,
    pub dry_run: bool,
}

impl Store {
    /// The caller keeps turns and other undos out of the directory.
    pub fn undo(&self, task: &Task, wish: &Wish) -> Result<Undone> {
        let Wish { direction, ref paths, force, dry_run } = *wish;
        self.settle(task)?;
        let (mut history, checkout) = (self.history(task.task_id)?, self.checkout(&task.cwd));
        let report = |history: &History, step: &Step| Undone {
            dry_run,
            ..Undone::new(direction, history.turn(step.turn).unwrap_or(&Default::default()), &step.edits)
        };
        if let Some((begun, step)) = &history.unfinished {
            if *begun == direction {
                let mut undone = report(&history, step);
                if !dry_run {
                    undone.left_alone.extend(report::texts(&self.finish_step(task, &mut history)?));
                }
                return Ok(undone);
            }
            if !paths.is_empty() {
                return Err(Error::refused(
                    "the last undo or redo is half done",
                    "repeat it to finish, or give the opposite command with no paths to go back",
                ));
            }
            checkout.remove_drafts(&step.edits);
        }
        let was_cut_short = history.unfinished.is_some();
        let wanted =
            history.take_next(direction, paths, force).ok_or_else(|| nothing_to_do(task, wish, &history))?;
        let untouched: Vec<&Name> =
            paths.iter().filter(|path| !wanted.is_about(slice::from_ref(path))).collect();
        // It may be a task's name, mistyped, and then the other paths were meant for that task.
        if let Some(unknown) =
            untouched.iter().find(|path| task.cwd.join(path.path()).symlink_metadata().is_err())
        {
            return Err(Error::refused(
                format!(
                    "nothing was changed, since there is no `{unknown}` here or in turn {} of {}",
                    wanted.turn, task.task_id
                ),
                "check its spelling: `supervise diff --stat` lists the files, and `supervise tasks` the tasks",
            ));
        }
        let Plan { edits, merged, overlaps, obstacles } =
            plan::plan(&wanted.edits, &checkout, &self.objects, was_cut_short)?;
        if !obstacles.is_empty() {
            return Err(Error::refused(
                format!(
                    "nothing was changed, since what is now here has no saved copy: {}",
                    report::list(&obstacles)
                ),
                "move that out of the way, or name the other paths",
            ));
        }
        if !(overlaps.is_empty() || force) {
            return Err(Error::refused(
                format!("nothing was changed, since later edits overlap in: {}", report::list(&overlaps)),
                "name the other paths, or overwrite those edits with --force (force=true), which can be taken back",
            ));
        }
        let step = Step { edits, ..wanted };
        let mut undone = Undone {
            merged: report::texts(&merged),
            overwritten: report::texts(&overlaps),
            ..report(&history, &step)
        };
        let passed_over = history.turns.iter().filter(|later| later.turn > step.turn && later.own.is_empty());
        for later in passed_over.filter(|_| direction == Direction::Undo) {
            undone.remains.extend(
                report::remains(later).iter().map(|remain| format!("of turn {}, {remain}", later.turn)),
            );
        }
        if direction == Direction::Undo
            && step.turn < task.turns
            && task.turn.changed.changed_files.is_none()
            && history.turn(task.turns).is_none()
        {
            undone.remains.push(format!("turn {}, which has no snapshot", task.turns));
        }
        undone.remains.extend(report::labelled("as no part of this turn", &untouched));
        if dry_run {
            return Ok(undone);
        }
        for (edit, blob) in step.edits.iter().filter_map(|edit| Some((edit, edit.to.as_ref()?.blob()?))) {
            self.objects.check(blob, edit.name.path())?;
        }
        let blobs = step.edits.iter().flat_map(|edit| edit.nodes()).filter_map(|node| node.blob());
        self.objects.sync(&blobs.collect::<Vec<_>>())?;
        history.untold.extend((!step.edits.is_empty()).then(|| undone.for_agent()));
        history.begin(direction, step, !overlaps.is_empty());
        save_durably(&self.history_file(task.task_id), &history)?;
        undone.left_alone.extend(report::texts(&self.finish_step(task, &mut history)?));
        self.note_growth();
        Ok(undone)
    }

    /// Carries out the step that is written down, if one is. Returns what had to be left alone.
    pub(super) fn finish_step(&self, task: &Task, history: &mut History) -> Result<Vec<Name>> {
        let Some((direction, step)) = history.unfinished.take() else { return Ok(Vec::new()) };
        let checkout = self.checkout(&task.cwd);
        fs::create_dir_all(&task.cwd).doing("create", &task.cwd)?;
        checkout.remove_drafts(&step.edits);
        let overtaken = checkout.apply(&step.edits).map_err(|error| {
            let (again, back) =
                if direction == Direction::Undo { ("undo", "redo") } else { ("redo", "undo") };
            let hint =
                format!("the {again} is half done: put that right and {again} again, or {back} to go back");
            Error { hint, ..error }
        })?;
        save(&self.history_file(task.task_id), history).map(|()| overtaken)
    }

    fn checkout<'a>(&'a self, root: &'a Path) -> Checkout<'a> {
        Checkout { root, objects: &self.objects, file_bytes: self.coverage.file_bytes }
    }
}

fn nothing_to_do(task: &Task, wish: &Wish, history: &History) -> Error {
    let id = task.task_id;
    let within =
        if wish.paths.is_empty() { String::new() } else { format!(" in {}", report::list(&wish.paths)) };
    if history.was_collected {
        let message = format!("the older snapshots of {id} were collected to make room");
        return Error::refused(message, "raise max_snapshot_store_bytes to keep more");
    }
    if wish.direction == Direction::Redo {
        return Error::refused(
            format!("{id} has no undo to take back{within}"),
            "see `supervise diff` for what stands",
        );
    }
    let left_alone = history.turns.last().map(|turn| report::paths(&turn.left_alone)).unwrap_or_default();
    let remains = history.turns.last().map(report::remains).unwrap_or_default();
    let hint = match &task.turn.not_covered {
        _ if !left_alone.is_empty() => format!(
            "these were taken for someone else's, and are undone only if named with --force: {}",
            report::list(&left_alone)
        ),
        Some(gap) => gap.clone(),
        None if !remains.is_empty() => format!("this cannot be taken back, {}", remains.join("; ")),
        None => "name another task; `supervise tasks` lists them".into(),
    };
    Error::refused(format!("{id} has no changes left to undo{within}"), hint)
}
