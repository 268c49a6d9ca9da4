//! Tool calls, which arrive in parts: what they show in the transcript, and what they ask for.

use std::{collections::HashMap, path::PathBuf};

use agent_client_protocol_schema::v1::{
    ContentBlock, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::Value;

use super::{Flavour, gemini, opencode};
use crate::{
    adapters::agents::{Output, unified_diff},
    domain::{
        changes::evidence::ToolUse,
        event::Event,
        permission::{Action, SHELL_TOOL},
        task::Denial,
    },
};

pub struct Calls {
    flavour: &'static Flavour,
    /// Each with whether the transcript has it.
    open: HashMap<ToolCallId, (ToolCall, bool)>,
}

impl Calls {
    pub fn new(flavour: &'static Flavour) -> Self {
        Self { flavour, open: HashMap::new() }
    }

    pub fn update(&mut self, update: ToolCallUpdate, out: &mut Output) {
        let id = update.tool_call_id;
        let (mut call, mut is_shown) =
            self.open.remove(&id).unwrap_or_else(|| (ToolCall::new(id.clone(), ""), false));
        call.update(update.fields);
        // An agent may tell of a call only when it is over.
        if !is_shown && matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            out.tools.push(ToolUse::Missed);
        }
        let lacks_input = self.flavour.announces_early && call.status == ToolCallStatus::Pending;
        if !is_shown && !lacks_input {
            self.show(&call, out);
            is_shown = true;
        }
        match call.status {
            ToolCallStatus::Completed | ToolCallStatus::Failed => {
                let output = texts(&call).last().or(call.raw_output.as_ref().and_then(Value::as_str));
                let has_failed = call.status == ToolCallStatus::Failed;
                out.tools.push(ToolUse::Ended);
                out.show_tool_result(output.unwrap_or_default(), has_failed);
                let is_refusal =
                    |output: &&str| self.flavour.refusals.iter().any(|start| output.starts_with(start));
                if let Some(refusal) = output.filter(|_| has_failed).filter(is_refusal) {
                    let detail = self.command(&call).filter(|command| !command.is_empty());
                    let denial = Denial { tool: tool(&call).into(), detail: detail.or(Some(refusal.into())) };
                    out.emit(Event::Denied { call: Some(id.to_string()), denial });
                }
            }
            _ => drop(self.open.insert(id, (call, is_shown))),
        }
    }

    /// The tool and the action that a request is about. `None` is for a request that only leads up
    /// to the one that matters.
    pub fn asked(&mut self, update: ToolCallUpdate, out: &mut Output) -> Option<(String, Action)> {
        let ToolCallUpdate { tool_call_id: id, mut fields, meta, .. } = update;
        let (mut call, is_shown) =
            self.open.get(&id).cloned().unwrap_or_else(|| (ToolCall::new(id.clone(), ""), false));
        // OpenCode asks about leaving its directory first, without saying for which kind of tool.
        let is_about_directory =
            fields.raw_input.as_ref().is_some_and(|input| input["parentDir"].is_string());
        if self.flavour.asks_before_each_edit && is_about_directory && call.kind == ToolKind::Edit {
            return None;
        }
        fields.kind.take_if(|kind| *kind == ToolKind::Other);
        if let (Some(Value::Object(known)), Some(Value::Object(more))) =
            (&call.raw_input, &mut fields.raw_input)
        {
            let mut input = known.clone();
            input.append(more);
            *more = input;
        }
        call.update(fields);
        if !is_shown {
            self.show(&call, out);
            self.open.entry(id).or_insert_with(|| (call.clone(), true)).1 = true;
        }
        let tool = meta.as_ref().and_then(gemini::mcp_tool).unwrap_or_else(|| tool(&call).into());
        Some((tool, self.action(&call)))
    }

    fn show(&self, call: &ToolCall, out: &mut Output) {
        let input = input(call);
        let detail = match call.kind {
            ToolKind::Execute => self.command(call),
            ToolKind::Search => input["pattern"].as_str().map(Into::into),
            ToolKind::Fetch => input["url"].as_str().map(Into::into),
            _ => paths(call).first().map(|path| path.to_string_lossy().into()),
        };
        let title = Some(&*call.title).filter(|title| !title.is_empty() && *title != tool(call));
        let edits = matches!(call.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move);
        out.tools.push(ToolUse::Began(if edits { paths(call) } else { Vec::new() }));
        out.show_tool(tool(call), detail.as_deref().or(title));
    }

    fn action(&self, call: &ToolCall) -> Action {
        let (input, paths) = (input(call), paths(call));
        match (call.kind, self.command(call)) {
            (ToolKind::Execute, Some(command)) => {
                let named = [&input["workdir"], &input["cwd"]].into_iter().find_map(Value::as_str);
                let cwd = named.or_else(|| texts(call).find_map(gemini::directory));
                Action::Command { command, cwd: cwd.map(Into::into) }
            }
            (ToolKind::Edit | ToolKind::Delete | ToolKind::Move, _) if !paths.is_empty() => {
                // A move may name only one of its two ends.
                let is_routine = call.kind != ToolKind::Move || paths.len() > 1;
                Action::Edit { paths, diff: diff(call), is_routine }
            }
            (ToolKind::Read, _) if let Some(path) = input["filePath"].as_str() => {
                Action::Look { detail: path.into() }
            }
            (ToolKind::Read, _) if paths.len() == 1 => {
                Action::Look { detail: paths[0].to_string_lossy().into() }
            }
            (ToolKind::Read | ToolKind::Search, _) => Action::Look { detail: all_of(call) },
            (ToolKind::Fetch, _) if input["url"].is_string() => {
                Action::Other { detail: input["url"].as_str().map(Into::into) }
            }
            _ => Action::Other { detail: Some(all_of(call)) },
        }
    }

    /// A title is free text, which no grant may be matched against, unless the agent is known.
    fn command(&self, call: &ToolCall) -> Option<String> {
        match &input(call)["command"] {
            Value::String(command) if input(call)["args"].is_null() => {
                Some(opencode::as_written(command).into())
            }
            Value::Array(words) => {
                shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
            }
            _ => (self.flavour.titles_are_commands && call.kind == ToolKind::Execute)
                .then(|| call.title.clone()),
        }
    }
}

fn tool(call: &ToolCall) -> &str {
    let name = call.name.as_deref().or(gemini::tool_name(call)).unwrap_or(&call.title);
    match (call.kind, name) {
        (ToolKind::Execute, _) => SHELL_TOOL,
        (ToolKind::Edit | ToolKind::Delete | ToolKind::Move, _) => "Edit",
        (_, "glob") => "Glob",
        (_, "websearch" | "google_web_search") => "WebSearch",
        (ToolKind::Read, _) => "Read",
        (ToolKind::Search, _) => "Grep",
        (ToolKind::Fetch, _) => "WebFetch",
        (_, name) if name.is_empty() || name.len() > 80 || name.contains(char::is_whitespace) => "Tool",
        (_, name) => name,
    }
}

fn input(call: &ToolCall) -> &Value {
    call.raw_input.as_ref().unwrap_or(&Value::Null)
}

fn texts(call: &ToolCall) -> impl Iterator<Item = &str> {
    call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(content) => match &content.content {
            ContentBlock::Text(text) => Some(&*text.text),
            _ => None,
        },
        _ => None,
    })
}

/// Nothing of an unknown tool's input is hidden from the person who decides.
fn all_of(call: &ToolCall) -> String {
    let input = call.raw_input.as_ref().map(Value::to_string).filter(|input| input != "{}");
    let parts = [&*call.title].into_iter().chain(texts(call)).chain(input.as_deref());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn paths(call: &ToolCall) -> Vec<PathBuf> {
    let changed = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(&diff.path),
        _ => None,
    });
    let mut paths: Vec<PathBuf> = changed.chain(call.locations.iter().map(|at| &at.path)).cloned().collect();
    paths.sort();
    paths.dedup();
    paths
}

fn diff(call: &ToolCall) -> String {
    // OpenCode's own is whole, where its parts leave out a file that it could not patch in advance.
    if let Some(diff) = input(call)["diff"].as_str() {
        return diff.find("--- ").map_or(diff, |start| &diff[start..]).into();
    }
    let diffs = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => {
            let old = diff.old_text.as_deref().unwrap_or_default();
            Some(unified_diff(&diff.path.to_string_lossy(), old, &diff.new_text))
        }
        _ => None,
    });
    Some(diffs.collect::<String>()).filter(|diff| !diff.is_empty()).unwrap_or_else(|| all_of(call))
}
