use std::{ffi::OsString, path::Path};

use super::{Exit, diff::nearest_task, output, remote::relayed, tasks::Format};
use crate::{
    client::{Client, Reader},
    domain::{
        changes::history::Direction,
        error::{Error, Result},
        select::Selector,
        text,
    },
    msgs::protocol::Undo,
};

#[derive(clap::Args)]
pub struct Args {
    /// The task [default: this directory's latest], then the paths to limit it to
    #[arg(value_name = "TASK] [PATH")]
    words: Vec<OsString>,
    /// Paths that could be taken for a task
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<OsString>,
    /// Overwrite later edits that overlap. That too can be taken back.
    #[arg(short, long)]
    force: bool,
    /// Say what would happen, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn undo(client: &Client, args: Args, direction: Direction) -> Result<Exit> {
    let Args { mut words, paths, force, dry_run, format } = args;
    let mut task = nearest_task(client).await;
    if let Some(first) = words.first().and_then(|first| first.to_str()) {
        // A file's name may be part of an id by chance.
        let mut changed = task.iter().flat_map(|task| task.turn.changed.changed_files.iter().flatten());
        let is_path = client.caller.cwd.join(first).symlink_metadata().is_ok()
            || changed.any(|file| Path::new(file).starts_with(first));
        match Reader::open(client).await?.find(first.to_owned().into()).await {
            Ok(found) if !is_path || found.name.as_deref() == Some(first) => {
                task = Ok(found);
                words.remove(0);
            }
            Err(error) if first.starts_with("task-") && !is_path => return Err(error),
            _ => {}
        }
    }
    words.extend(paths);
    // An empty word, as from a variable that is not set, would mean the whole directory.
    if words.iter().any(|word| word.is_empty()) {
        return Err(Error::usage("a task or path is blank", "leave it out to mean all of the latest turn"));
    }
    let task = Selector::Id(task?.task_id);
    let (task, undone) = client.call(Undo { task, direction, paths: words, force, dry_run }).await?;
    if format.json {
        let mut fields = serde_json::json!(undone);
        fields["task_id"] = task.to_string().into();
        output::leave_if_unread(output::json(&fields));
        return Ok(Exit::Done);
    }
    output::print(&text::inert(&(undone.lines(task).join("\n") + "\n")));
    if !dry_run {
        let back = if direction == Direction::Undo { "redo" } else { "undo" };
        output::note(&output::paint(
            output::DIM,
            &relayed::addressed(&format!("`supervise {back} {task}` takes this back")),
        ));
    }
    Ok(Exit::Done)
}
