//! What an agent is told of a task that it has no memory of.

use crate::{
    adapters::{
        snapshots::diff::Diff,
        store::{feed::Feed, records},
    },
    domain::{
        error::Result,
        review::{self, section},
        task::Task,
        transcript::{View, Window},
    },
    ops::Context,
};

/// All that was asked so far. The record has only the start of a long message, and the first matters most.
pub fn requests(context: &Context, task: &Task) -> Vec<String> {
    let mut requests = task.prompts.clone();
    if let Some(first) = requests.first_mut().filter(|first| first.ends_with('…')) {
        let opening = Window { max_lines: Some(1), ..Window::from_line(View::Compact, 0) };
        let page = Feed::stored_page(&context.services.state, task.task_id, Some(opening));
        page.into_iter().flat_map(|page| page.items).take(1).for_each(|item| *first = item.1);
    }
    requests
}

/// `task` is as its last turn left it.
pub async fn briefing(context: &Context, task: &Task) -> Result<String> {
    let Diff { patch, notes, .. } = context.diff(task, true).await?;
    let (patch, omissions) = review::bounded(&String::from_utf8_lossy(&patch), 3);
    let error = task.turn.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    let answer = records::whole_result(task)?.unwrap_or_default();
    let outcome = format!(
        "The last turn is {}{error}\n\n{}\n\n{}",
        task.state(),
        review::passage(&answer),
        task.turn.proof.evidence()
    );
    Ok([
        "You are taking this task over. The work so far is in the files.\n\n",
        &section("earlier_requests", &review::passage(&requests(context, task).join("\n\n"))),
        &section("outcome_so_far", &outcome),
        &section("diff_so_far", &patch),
        &section("left_out_of_the_diff", &[omissions, notes].concat().join("\n")),
        "The user now says:\n\n",
    ]
    .concat())
}
