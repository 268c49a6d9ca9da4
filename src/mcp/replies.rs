//! Tasks as a model is shown them: whole in either view, within its context, and with a next step.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::tool::Answer;
use crate::{
    adapters::store::records,
    domain::{
        error::Result,
        select::Listing,
        task::{Status, Task},
        text,
        usage::Usage,
    },
};

/// The room for one long text. With the rest of a reply it stays under 30,000 characters.
pub const BODY_CHARS: usize = 18_000;
const LISTING_CHARS: usize = 26_000;
const LISTED_CHARS: usize = 120;
const NAMES_CHARS: usize = 3000;
const EVIDENCE_CHARS: usize = 1500;
/// Less, to leave room for escapes.
const EVIDENCE_BYTES: usize = 1300;
const REMARKS_SHOWN: usize = 5;

/// The start of `text` that takes at most `room` characters as a JSON string.
pub fn fitting(text: &str, mut room: usize) -> &str {
    let overflows = |c: char| {
        let width = match c {
            '"' | '\\' | '\n' | '\t' | '\r' => 2,
            '\0'..' ' => 6,
            _ => c.len_utf16(),
        };
        room.checked_sub(width).map(|left| room = left).is_none()
    };
    &text[..text.find(overflows).unwrap_or(text.len())]
}

/// The piece of `text` that starts at a character, and where the next piece starts if there is one.
pub fn piece(text: &str, from_char: usize) -> (&str, Option<usize>) {
    let rest = &text[text.char_indices().nth(from_char).map_or(text.len(), |(at, _)| at)..];
    let piece = fitting(rest, BODY_CHARS);
    (piece, (piece.len() < rest.len()).then(|| from_char + piece.chars().count()))
}

fn shorten(value: &mut Value, room: usize) {
    match value {
        Value::String(text) if fitting(text, room).len() < text.len() => {
            *text = format!("{}…", fitting(text, room))
        }
        Value::Array(items) => {
            items.drain(..items.len().saturating_sub(REMARKS_SHOWN));
            items.iter_mut().for_each(|item| shorten(item, room));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, room)),
        _ => {}
    }
}

/// Cuts a list to the first entries that fit.
pub fn keep_within(list: &mut Value, room: usize) {
    let mut used = 0;
    if let Some(entries) = list.as_array_mut() {
        entries.retain(|entry| {
            used += entry.to_string().len() + 1;
            used <= room
        });
    }
}

pub fn shortened(value: &impl serde::Serialize, room: usize) -> Value {
    let mut value = json!(value);
    shorten(&mut value, room);
    value
}

/// The record, with its long texts cut to `room` and its long lists to their last entries.
fn record(task: &Task, room: usize) -> Value {
    let mut fields = serde_json::to_value(task).unwrap_or_default();
    if let Some(check) = &task.turn.proof.check {
        fields["check"]["output"] = text::clip_middle(&check.output, EVIDENCE_BYTES).into();
    }
    if let Some(fields) = fields.as_object_mut() {
        fields.shift_remove("session_totals");
        for (name, value) in fields {
            match name.as_str() {
                "cwd" | "worktree" | "repo" | "branch" | "add_dirs" | "result_file" => {}
                "changed_files" if room > LISTED_CHARS => keep_within(value, NAMES_CHARS),
                "check" | "review" if room > LISTED_CHARS => shorten(value, EVIDENCE_CHARS),
                "error" | "not_covered" | "pending_permission" => shorten(value, room * 5),
                _ => shorten(value, room),
            }
        }
    }
    let changed = &task.turn.changed;
    if let Some(all) = changed.changed_files.as_ref().filter(|all| fields["changed_files"] != json!(all)) {
        fields["total_changed_files"] = changed.total_changed_files.unwrap_or(all.len()).into();
    }
    fields
}

pub fn headline(task: &Task) -> String {
    let denied = if task.turn.denials.is_empty() {
        String::new()
    } else {
        format!(", with {} action(s) DENIED", task.turn.denials.len())
    };
    format!("{} is {}{denied} ({})", task.task_id, task.state(), task.footer(Timestamp::now()))
}

/// What the latest turn used and, after the first, what all of them did.
fn spending(task: &Task) -> String {
    let model = task.model_used.as_ref().map(|model| text::headline(model, 100));
    let latest: Vec<_> = figures(&task.turn.turn_usage).into_iter().chain(model).collect();
    let all = if task.turns > 1 { figures(&task.usage) } else { Vec::new() };
    let lines = [("This turn".into(), latest), (format!("All {} turns", task.turns), all)];
    let known = lines.iter().filter(|(_, figures)| !figures.is_empty());
    known.map(|(label, figures)| format!("{label}: {}", figures.join(" · "))).collect::<Vec<_>>().join("\n")
}

/// Only those that the agent reported.
fn figures(usage: &Usage) -> Vec<String> {
    let at_least = if usage.tokens_partial { "≥" } else { "" };
    let tokens = [
        (usage.input_tokens, "tokens in"),
        (usage.output_tokens, "tokens out"),
        (usage.cache_read_tokens, "read from the cache"),
        (usage.cache_write_tokens, "written to the cache"),
    ];
    let tokens = tokens.into_iter().filter_map(|(count, kind)| Some(format!("{at_least}{} {kind}", count?)));
    let turns = usage.num_turns.map(|count| format!("{count} agent turn(s)"));
    usage.cost_label().into_iter().chain(tokens).chain(turns).collect()
}

/// What a model should do about a task, having read it up to `since_line`.
pub fn next_step(task: &Task, since_line: u64) -> String {
    match task.whereabouts("agent_merge", "agent_remove_worktree") {
        Some(place) if task.worktree().is_err() => format!("{place} More work needs a new task."),
        Some(place) => format!("{place} {}", next_step_of_turn(task, since_line)),
        None => next_step_of_turn(task, since_line),
    }
}

fn next_step_of_turn(task: &Task, since_line: u64) -> String {
    let watch = format!("call agent_watch with task_id={} and since_line={since_line}", task.task_id);
    // Without a session, a follow-up is refused or starts with no memory.
    let afresh = "It left no session to resume, so more work needs a new task.";
    let has_session = task.session_id.is_some();
    match task.turn.status {
        Status::Queued => format!("It waits for a free slot. To follow it, {watch}."),
        Status::Running if task.turn.stalled_since.is_some() => {
            format!("It has been silent for a while. To wait on, {watch}; or stop it with agent_cancel_task.")
        }
        Status::Waiting if task.parent.is_some() => format!(
            "It is BLOCKED until the user answers request {}, which a worker cannot do for them. To wait on, {watch}.",
            task.situation()
        ),
        Status::Waiting => format!(
            "It is BLOCKED until this is answered. Ask the user, unless they have already said; call agent_answer_permission with task_id={} and request_id={}; then {watch}.",
            task.task_id,
            task.situation()
        ),
        Status::Running => format!("It is NOT finished. To wait for it, {watch}."),
        Status::Done if task.turn.verdict.is_some() => "Tell the user the verdict and the findings.".into(),
        Status::Done if task.plan_only => "Nothing was changed. To carry the plan out, call agent_run_followup with this task_id.".into(),
        Status::Done if !task.turn.denials.is_empty() => {
            "The denied actions were not done. Tell the user; if they agree, call agent_run_followup with allowed_tools.".into()
        }
        Status::Done if !has_session => format!("Check the result. {afresh}"),
        Status::Canceled if !has_session => afresh.into(),
        Status::Done => "Check the result. To go on, call agent_run_followup with this task_id.".into(),
        Status::Canceled => "To resume it, call agent_run_followup with this task_id.".into(),
        Status::Failed | Status::Interrupted => {
            let hint = task.turn.hint.as_deref().unwrap_or("send a follow-up");
            let sequel = if has_session { "agent_run_followup resumes it." } else { afresh };
            format!("It did not finish: {hint}. agent_get_output has the transcript. {sequel}")
        }
    }
}

/// A task with its result or its open request from `from_char` on, and with `news`.
pub fn task(task: &Task, from_char: usize, news: &str, since_line: u64) -> Result<Answer> {
    let mut fields = record(task, 300);
    let mut next = next_step(task, since_line);
    let (name, whole) = match &task.turn.pending_permission {
        Some(request) => ("request", Some(format!("The agent {}", request.describe()))),
        None => ("result", records::whole_result(task)?),
    };
    let (result, more) = piece(whole.as_deref().unwrap_or_default(), from_char);
    if whole.is_some() {
        fields[name] = result.into();
    }
    if let Some(from_char) = more {
        fields["next_from_char"] = from_char.into();
        next = format!("The {name} goes on: call agent_task_status with from_char={from_char}. {next}");
    }
    if !news.is_empty() {
        fields["text"] = news.into();
    }
    fields["running"] = task.is_live().into();
    fields["next_since_line"] = since_line.into();
    let error = fields["error"].as_str().map_or_else(String::new, |error| format!("Error: {error}"));
    let remarks = task
        .remarks()
        .iter()
        .take(3 * REMARKS_SHOWN)
        .chain(&task.turn.proof.lines())
        .chain(&task.turn.not_covered)
        .chain(&task.turn.changed.lines())
        .map(|remark| text::headline(remark, 300))
        .collect::<Vec<_>>()
        .join("\n");
    let evidence = task.turn.proof.evidence_within(EVIDENCE_BYTES);
    let text = paragraphs(&[
        &headline(task),
        &error,
        fitting(&evidence, 2 * EVIDENCE_CHARS),
        result,
        news,
        &remarks,
        &spending(task),
        &next,
    ]);
    fields["next"] = next.into();
    Ok(Answer::Complete { text, fields })
}

pub fn paragraphs(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// `listing` starts `offset` tasks from the newest.
pub fn listing(listing: &Listing, offset: usize, most: usize) -> Answer {
    let (mut tasks, mut rows, mut room) = (Vec::new(), Vec::new(), LISTING_CHARS);
    for task in listing.tasks.iter().take(most.saturating_sub(offset)) {
        let fields = record(task, LISTED_CHARS);
        let Some(left) = room.checked_sub(fields.to_string().len()) else { break };
        room = left;
        let prompt = text::headline(task.title(), 120);
        rows.push(format!("{} in {}: {prompt}", headline(task), task.cwd.display()));
        tasks.push(fields);
    }
    let shown_to = offset.saturating_add(tasks.len());
    let next = match listing.matching.min(most) {
        0 => "There are no tasks. Start one with agent_run_task.".into(),
        total if shown_to < total => {
            format!("{} older tasks are left: call again with offset={shown_to}.", total - shown_to)
        }
        _ => "For a whole result, call agent_task_status.".into(),
    };
    let warning = text::clip(&listing.warnings.join("\n"), 1500).into_owned();
    let text = paragraphs(&[&rows.join("\n"), &warning, &next]);
    let mut fields = json!({"tasks": tasks, "next": next});
    if !warning.is_empty() {
        fields["warning"] = warning.into();
    }
    Answer::Complete { text, fields }
}
