//! Task records on disk.

use std::{fs, io, path::Path};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{StateDir, TaskFile, feed::Feed, files};
use crate::{
    adapters::platform,
    domain::{
        error::{Doing, Error, Result},
        task::{Status, Task, TaskId},
        text, turn,
    },
};

const FORMAT: u32 = 1;
/// A record stays in the daemon's memory, so a longer result gets a file of its own.
const RESULT_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    task: T,
}

pub fn read(state: &StateDir, id: TaskId) -> Result<Task> {
    let path = state.task_file(id, TaskFile::Record);
    let task = parse(&path).map_err(|reason| {
        Error::refused(format!("{} is left out: {reason}", path.display()), "repair the file, or delete it")
    })?;
    Ok(Task { task_id: id, ..task })
}

fn parse(path: &Path) -> Result<Task, String> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
    let newer = || "it was written by a newer supervise".to_owned();
    match serde_json::from_str::<Stored<Task>>(&text) {
        Ok(stored) if stored.format == FORMAT => Ok(stored.task),
        Ok(_) => Err(newer()),
        Err(error) => match serde_json::from_str::<Stored<serde::de::IgnoredAny>>(&text) {
            Ok(stored) if stored.format > FORMAT => Err(newer()),
            _ => Err(format!("it is damaged ({error})")),
        },
    }
}

pub fn save(state: &StateDir, task: &Task) -> Result<()> {
    let path = state.task_file(task.task_id, TaskFile::Record);
    let json = serde_json::to_vec(&Stored { format: FORMAT, task }).map_err(io::Error::from);
    json.and_then(|json| files::replace(&path, &json)).doing("write", &path)
}

pub fn remove(state: &StateDir, task: TaskId) {
    for file in TaskFile::ALL {
        let _ = fs::remove_file(state.task_file(task, file));
    }
}

/// Flushes these tasks' files to the disk, with the spending and grants that go with them.
pub fn sync(state: &StateDir, tasks: impl IntoIterator<Item = TaskId>) {
    let kept = [TaskFile::Transcript, TaskFile::Result, TaskFile::Record];
    let paths = tasks.into_iter().flat_map(|task| kept.map(|file| state.task_file(task, file)));
    let ledger = state.spending_on(jiff::ZonedDateTime::now().date());
    for path in paths.chain([state.tasks(), ledger, state.grants()]) {
        if let Err(error) = platform::sync(&path)
            && error.kind() != std::io::ErrorKind::NotFound
        {
            tracing::warn!("cannot sync {}: {error}", path.display());
        }
    }
}

/// Moves a very long result to its own file, and leaves its start in the record.
pub fn shelve_long_result(state: &StateDir, task: &mut Task) {
    let Some(result) = task.turn.result.as_mut().filter(|result| result.len() > RESULT_BYTES) else { return };
    let path = state.task_file(task.task_id, TaskFile::Result);
    if files::replace(&path, result.as_bytes()).is_ok() {
        *result = text::clip(result, RESULT_BYTES).into_owned();
        task.turn.result_file = Some(path);
    }
}

pub fn whole_result(task: &Task) -> Result<Option<String>, Error> {
    match &task.turn.result_file {
        Some(path) => fs::read_to_string(path).map(Some).doing("read", path),
        None => Ok(task.turn.result.clone()),
    }
}

/// The truth about a record that speaks of processes, when no daemon is behind it.
pub fn without_daemon(state: &StateDir, task: &Task) -> Task {
    let mut task = Task { kept_processes: Vec::new(), ..task.clone() };
    if !task.is_live() {
        return task;
    }
    let file = |file| state.task_file(task.task_id, file);
    let noted_by_keeper = || serde_json::from_slice::<Timestamp>(&fs::read(file(TaskFile::Lock)).ok()?).ok();
    let last_output = || fs::metadata(file(TaskFile::Transcript)).ok()?.modified().ok()?.try_into().ok();
    let ended_at = [noted_by_keeper(), last_output()]
        .into_iter()
        .flatten()
        .fold(task.turn.turn_started_at, Timestamp::max);
    task.abandon_turn(Status::Interrupted, turn::interruption(), ended_at);
    if let Ok(feed) = Feed::open(state, task.task_id) {
        task.total_output_lines = feed.total_lines();
    }
    task
}
