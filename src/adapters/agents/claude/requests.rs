//! What Claude Code asks for, and our answers in its words.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::wire;
use crate::{
    adapters::agents::{json::string, unified_diff},
    domain::permission::{
        Action, Ask, Decision, SHELL_TOOL,
        question::{Field, Question},
    },
};

/// `None` for a request that is not for a person.
pub fn ask(key: &str, request: &Value) -> Option<Ask> {
    let (tool, action) = match request["subtype"].as_str()? {
        "can_use_tool" => {
            (string(&request["tool_name"]), action(request["tool_name"].as_str()?, &request["input"]))
        }
        "elicitation" => {
            let text =
                format!("{} {}", string(&request["message"]), string(&request["url"])).trim_end().into();
            let question = Question::from_schema(text, &request["requested_schema"]);
            (format!("mcp__{}", string(&request["mcp_server_name"])), Action::Question(question))
        }
        _ => return None,
    };
    Some(Ask { key: key.into(), call: request["tool_use_id"].as_str().map(Into::into), tool, action })
}

fn action(tool: &str, input: &Value) -> Action {
    let edit = |diff: String| Action::Edit {
        paths: vec![PathBuf::from(string(&input["file_path"]))],
        diff,
        is_routine: false,
    };
    let path = string(&input["file_path"]);
    match tool {
        SHELL_TOOL => Action::Command { command: string(&input["command"]), cwd: None },
        "Write" => edit(format!(
            "(the whole file is replaced, if it exists)\n{}",
            unified_diff(&path, "", &string(&input["content"]))
        )),
        "Edit" => {
            let scope = if input["replace_all"] == true { "(at every place where it matches)\n" } else { "" };
            let [old, new] = ["old_string", "new_string"].map(|key| string(&input[key]) + "\n");
            edit(format!("{scope}{}", unified_diff(&path, &old, &new)))
        }
        "Read" | "Grep" | "Glob" if input["path"].is_string() => Action::Look { detail: input.to_string() },
        "Read" | "Grep" | "Glob" => {
            Action::Look { detail: wire::detail(&input.to_string()).unwrap_or_default().into() }
        }
        "AskUserQuestion" => {
            let field = |question: &Value| Field {
                name: string(&question["question"]),
                label: string(&question["question"]),
                choices: question["options"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|option| string(&option["label"]))
                    .collect(),
                is_required: true,
                ..Field::default()
            };
            let fields = input["questions"].as_array().into_iter().flatten().map(field);
            Action::Question(Question::of(fields.collect(), None))
        }
        "WebFetch" => Action::Other { detail: Some(string(&input["url"])) },
        // Nothing of an unknown tool's input is hidden from the person who decides.
        _ => Action::Other { detail: Some(input.to_string()) },
    }
}

pub fn response(request: &Value, decision: &Decision) -> Value {
    match (request["subtype"] == "elicitation", decision) {
        (true, Decision::Reply(content)) => json!({"action": "accept", "content": content}),
        (true, _) => json!({"action": "decline"}),
        (false, Decision::Allow) => json!({"behavior": "allow"}),
        (false, Decision::Deny(message)) => json!({"behavior": "deny", "message": message}),
        (false, Decision::Reply(answers)) => {
            let mut input = request["input"].as_object().cloned().unwrap_or_default();
            input.insert("answers".into(), json!(answers));
            json!({"behavior": "allow", "updatedInput": input})
        }
    }
}
