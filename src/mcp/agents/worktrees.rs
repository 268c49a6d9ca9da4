//! The tools for an isolated task's worktree.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    domain::error::Result,
    mcp::{
        replies,
        tool::{Answer, Invocation},
    },
    msgs::protocol::{DiscardWork, Discarded, MergeWork, Merged},
};

const FILES_SHOWN: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    task_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remove {
    task_id: String,
    /// Drop unmerged work for good. Only if the user agrees.
    #[serde(default)]
    force: bool,
}

pub async fn merge(invocation: Invocation, Merge { task_id }: Merge) -> Result<Answer> {
    let Merged { task, mut merge } = invocation.client.call(MergeWork { task: task_id.into() }).await?;
    let next =
        "Check the result there. agent_remove_worktree removes the worktree; after a follow-up, merge again.";
    let text = replies::paragraphs(&[&merge.describe(&task).join("\n"), next]);
    let total = merge.merged_files.len();
    for files in [&mut merge.merged_files, &mut merge.left_out] {
        files.truncate(FILES_SHOWN);
        files.iter_mut().for_each(|file| file.truncate(replies::fitting(file, 200).len()));
    }
    let mut fields = json!(merge);
    fields["total_files"] = total.into();
    fields["task_id"] = json!(task.task_id);
    fields["repo"] = json!(task.worktree()?.repo);
    fields["next"] = next.into();
    Ok(Answer::Complete { text, fields })
}

pub async fn remove(invocation: Invocation, Remove { task_id, force }: Remove) -> Result<Answer> {
    let Discarded { task, warning } =
        invocation.client.call(DiscardWork { task: task_id.into(), force }).await?;
    let answer = replies::task(&task, 0, "", task.total_output_lines)?;
    Ok(match warning {
        Some(warning) => answer.adding(&warning, "warning", json!(warning)),
        None => answer,
    })
}
