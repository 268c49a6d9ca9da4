//! The steps of a turn, which Codex calls items, in Claude Code's vocabulary.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    adapters::agents::{Output, unified_diff},
    domain::{changes::evidence::ToolUse, permission::SHELL_TOOL, task::Denial},
};

pub const EDIT_TOOL: &str = "Edit";

pub struct Item<'a>(pub &'a Value);

impl Item<'_> {
    pub fn id(&self) -> &str {
        self.text("id")
    }

    pub fn kind(&self) -> &str {
        self.text("type")
    }

    pub fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_default()
    }

    pub fn show_call(&self, out: &mut Output) {
        if let Some((tool, detail)) = self.call() {
            out.tools.push(ToolUse::Began(self.paths()));
            out.show_tool(&tool, Some(&*detail).filter(|detail| !detail.is_empty()));
        }
    }

    pub fn show_result(&self, out: &mut Output) {
        out.tools.extend(self.call().map(|_| ToolUse::Ended));
        let status = self.text("status");
        let output = match self.kind() {
            "commandExecution" if status != "declined" => self.text("aggregatedOutput"),
            "commandExecution" | "fileChange" | "collabAgentToolCall" => status,
            "mcpToolCall" => {
                let blocks = self.0["result"]["content"].as_array().into_iter().flatten();
                let said = blocks.rev().find_map(|block| block["text"].as_str());
                self.0["error"]["message"].as_str().or(said).unwrap_or_default()
            }
            // What was searched for is known only now.
            "webSearch" => self.text("query"),
            _ => return,
        };
        out.show_tool_result(output, matches!(status, "failed" | "declined"));
    }

    pub fn denial(&self) -> Option<Denial> {
        let (tool, detail) = self.call().filter(|_| self.text("status") == "declined")?;
        Some(Denial { tool, detail: Some(detail) })
    }

    /// Of a file change: all that it touches, with where a file moves to.
    pub fn paths(&self) -> Vec<PathBuf> {
        let paths = self.changes().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
        paths.filter_map(Value::as_str).map(Into::into).collect()
    }

    /// Codex gives a new or deleted file's contents, and otherwise hunks with no header.
    pub fn diff(&self) -> String {
        let diff = |change: &Value| {
            let [path, text] = ["path", "diff"].map(|field| change[field].as_str().unwrap_or_default());
            match change["kind"]["type"].as_str() {
                Some("add") => {
                    format!("(the whole file is replaced, if it exists)\n{}", unified_diff(path, "", text))
                }
                Some("delete") => format!("({path} is deleted)\n{}", unified_diff(path, text, "")),
                _ => {
                    let target = change["kind"]["move_path"].as_str().unwrap_or(path);
                    format!("--- {path}\n+++ {target}\n{}\n", text.trim_end_matches('\n'))
                }
            }
        };
        self.changes().map(diff).collect()
    }

    fn changes(&self) -> impl Iterator<Item = &Value> {
        self.0["changes"].as_array().into_iter().flatten()
    }

    /// The tool, and what it is used on.
    fn call(&self) -> Option<(String, String)> {
        Some(match self.kind() {
            "commandExecution" => (SHELL_TOOL.into(), script(self.text("command"))),
            "fileChange" => {
                let paths: Vec<_> = self.paths().iter().map(|path| path.display().to_string()).collect();
                (EDIT_TOOL.into(), paths.join(", "))
            }
            "mcpToolCall" => (
                format!("mcp__{}__{}", self.text("server"), self.text("tool")),
                self.0["arguments"].to_string(),
            ),
            "collabAgentToolCall" => (self.text("tool").into(), self.text("prompt").into()),
            "webSearch" => ("WebSearch".into(), self.text("query").into()),
            "imageView" => ("Read".into(), self.text("path").into()),
            _ => return None,
        })
    }
}

/// A command without the system shell that Codex wraps it in. Any other shell stays in sight.
pub fn script(command: &str) -> String {
    let is_system_shell = |program: &str| {
        let name = program.strip_prefix("/usr").unwrap_or(program).strip_prefix("/bin/");
        matches!(name, Some("sh" | "bash" | "zsh"))
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_system_shell(shell) && matches!(&**flag, "-c" | "-lc") => {
            script.clone()
        }
        _ => command.into(),
    }
}
