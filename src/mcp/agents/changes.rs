//! The tools that show and take back what a task changed.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    adapters::{git::Git, repository::Repository, snapshots::diff::Diff},
    client::Client,
    domain::{changes::history::Direction, error::Result},
    mcp::{
        replies,
        tool::{Answer, Invocation},
    },
    msgs::protocol::{self, Watch},
};

const FILES_SHOWN: usize = 50;
const FILES_CHARS: usize = 6000;
const NAME_CHARS: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowDiff {
    task_id: String,
    /// Also return the patch.
    #[serde(default)]
    patch: bool,
    /// Only this turn, counted from 1.
    turn: Option<u32>,
    /// Where to go on in a long patch.
    #[serde(default)]
    from_char: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    task_id: String,
    /// Take the last undo back.
    #[serde(default)]
    redo: bool,
    /// Only these files or directories.
    #[serde(default)]
    paths: Vec<String>,
    /// Overwrite later edits that overlap. Only if the user agrees.
    #[serde(default)]
    force: bool,
    #[serde(default)]
    dry_run: bool,
}

pub async fn diff(
    invocation: Invocation,
    ShowDiff { task_id, patch, turn, from_char }: ShowDiff,
) -> Result<Answer> {
    let client = &invocation.client;
    let task = client.call(Watch::now(task_id.into(), None)).await?.task;
    let mut diff = client.diff(task.clone(), turn, patch).await?;
    let (total, files) = (diff.total(), diff.files.len());
    diff.files.truncate(FILES_SHOWN);
    let (mut fields, repository) = (json!(diff), Repository::of(&task.cwd));
    cut(&mut fields["files"]);
    replies::keep_within(&mut fields["files"], FILES_CHARS);
    fields["task_id"] = json!(task.task_id);
    fields["total_files"] = files.into();
    fields["repo"] = repository.exists().into();
    fields["dirty"] = (files > 0).into();
    if let Some(branch) = repository.branch() {
        fields["branch"] = branch.into();
    }
    if let Some(commits) = commits(client, &diff).await {
        fields["commits"] = json!(commits);
        cut(&mut fields["commits"]);
    }
    let whole = String::from_utf8_lossy(&diff.patch);
    let (piece, more) = replies::piece(&whole, from_char);
    if patch {
        fields["patch"] = piece.into();
        fields["patch_truncated"] = more.is_some().into();
    }
    let next = match more {
        Some(from_char) => {
            fields["next_from_char"] = from_char.into();
            format!("The patch goes on: call again with from_char={from_char}.")
        }
        None if task.is_live() => "The task is still running, so this is its work so far.".into(),
        None if files == 0 => "There is nothing to review.".into(),
        None if patch => "To take the last turn back, call agent_undo.".into(),
        None => "For the lines, call again with patch=true. agent_undo takes the last turn back.".into(),
    };
    let rows: Vec<_> =
        diff.summary().iter().map(|row| replies::fitting(row, NAME_CHARS).to_owned()).collect();
    let text = replies::paragraphs(&[&total, &rows.join("\n"), &diff.notes.join("\n"), piece, &next]);
    fields["next"] = next.into();
    Ok(Answer::Complete { text, fields })
}

async fn commits(client: &Client, diff: &Diff) -> Option<Vec<String>> {
    let head = diff.head_commit.as_ref().filter(|_| diff.head_commit != diff.base_commit)?;
    let range = diff.base_commit.as_ref().map_or_else(|| head.clone(), |base| format!("{base}..{head}"));
    let git = Git::open(&diff.root, &client.caller.environment, client.caller.inheritance).await.ok()?;
    let log = git
        .call(["log", "--max-count=20", "--no-show-signature", "--format=%h %s", &range])
        .text()
        .await
        .ok()?;
    Some(log.lines().map(Into::into).collect())
}

pub async fn undo(
    invocation: Invocation,
    Undo { task_id, redo, paths, force, dry_run }: Undo,
) -> Result<Answer> {
    let direction = if redo { Direction::Redo } else { Direction::Undo };
    let paths = paths.into_iter().map(Into::into).collect();
    let call = protocol::Undo { task: task_id.into(), direction, paths, force, dry_run };
    let (task, undone) = invocation.client.call(call).await?;
    let next = match (dry_run, redo) {
        (true, _) => "Nothing was changed. To go ahead, call again without dry_run.",
        (_, true) => "To take this back, call agent_undo.",
        (_, false) => {
            "To take this back, call agent_undo with redo=true. The agent is told on its next turn."
        }
    };
    let mut fields = json!(undone);
    cut(&mut fields);
    fields["task_id"] = json!(task);
    fields["total_files"] = (undone.restored.len() + undone.removed.len()).into();
    fields["next"] = next.into();
    Ok(Answer::Complete { text: replies::paragraphs(&[&undone.lines(task).join("\n"), next]), fields })
}

fn cut(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.truncate(FILES_SHOWN);
            items.iter_mut().for_each(cut);
        }
        Value::Object(fields) => fields.values_mut().for_each(cut),
        text => *text = replies::shortened(text, NAME_CHARS * 2),
    }
}
