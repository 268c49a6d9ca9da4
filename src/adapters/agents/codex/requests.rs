//! What Codex asks for, and our answers in its words.

use serde_json::{Map, Value, json};

use super::items::{self, EDIT_TOOL, Item};
use crate::{
    adapters::agents::json::string,
    domain::permission::{
        Action, Ask, Decision, SHELL_TOOL,
        question::{Field, Question},
    },
};

const COMMAND: &str = "item/commandExecution/requestApproval";
const FILE_CHANGE: &str = "item/fileChange/requestApproval";
const PERMISSIONS: &str = "item/permissions/requestApproval";
const USER_INPUT: &str = "item/tool/requestUserInput";
const ELICITATION: &str = "mcpServer/elicitation/request";

/// `None` for a request that is not for a person. `change` is the file change that it names.
pub fn ask(request: &Value, change: Option<Item>) -> Option<Ask> {
    let params = &request["params"];
    let (tool, action) = match request["method"].as_str()? {
        COMMAND => command(params),
        FILE_CHANGE => (EDIT_TOOL.into(), edit(params, change)),
        PERMISSIONS => ("Permissions".into(), other(params, &["permissions", "reason"])),
        USER_INPUT => ("AskUserQuestion".into(), Action::Question(question(params))),
        ELICITATION => elicitation(params),
        _ => return None,
    };
    Some(Ask {
        key: request["id"].to_string(),
        call: params["itemId"].as_str().map(Into::into),
        tool,
        action,
    })
}

/// Never "for the session": only our grants outlast a request.
pub fn response(request: &Value, decision: &Decision) -> Value {
    let is_allowed = !matches!(decision, Decision::Deny(_));
    let verdict = if is_allowed { "accept" } else { "decline" };
    let answers = if let Decision::Reply(answers) = decision { answers.clone() } else { Map::new() };
    match request["method"].as_str() {
        Some(PERMISSIONS) => {
            let granted = if is_allowed { request["params"]["permissions"].clone() } else { json!({}) };
            json!({"permissions": granted, "scope": "turn"})
        }
        Some(USER_INPUT) => {
            let answers = answers.into_iter().map(|(id, answer)| (id, json!({"answers": [answer]})));
            json!({"answers": answers.collect::<Map<_, _>>()})
        }
        Some(ELICITATION) => json!({"action": verdict, "content": is_allowed.then_some(answers)}),
        _ => json!({"decision": verdict}),
    }
}

fn command(params: &Value) -> (String, Action) {
    // A grant for a command covers neither a host nor input to a program that is already running.
    if params["networkApprovalContext"].is_object() {
        return ("Network".into(), other(params, &["networkApprovalContext", "command", "reason"]));
    }
    let action = match (params["command"].as_str(), params["kind"].as_str()) {
        (Some(command), None | Some("command")) => {
            Action::Command { command: items::script(command), cwd: params["cwd"].as_str().map(Into::into) }
        }
        _ => other(params, &["kind", "command", "cwd", "reason"]),
    };
    (SHELL_TOOL.into(), action)
}

fn edit(params: &Value, change: Option<Item>) -> Action {
    let Some(change) = change else {
        return Action::Other { detail: Some("a change that Codex did not show".into()) };
    };
    let root = params["grantRoot"].as_str().map(|root| format!("(it also asks to write under {root})\n"));
    Action::Edit { paths: change.paths(), diff: root.unwrap_or_default() + &change.diff(), is_routine: false }
}

fn question(params: &Value) -> Question {
    let field = |question: &Value| {
        let options = question["options"].as_array().into_iter().flatten();
        let choices: Vec<String> = options.map(|option| string(&option["label"])).collect();
        Field {
            name: string(&question["id"]),
            label: string(&question["question"]),
            is_closed: !choices.is_empty() && question["isOther"] != true,
            choices,
            is_required: true,
            ..Field::default()
        }
    };
    Question::of(params["questions"].as_array().into_iter().flatten().map(field).collect(), None)
}

/// Codex asks in this form for leave to call an MCP tool, too.
fn elicitation(params: &Value) -> (String, Action) {
    let (server, meta) = (format!("mcp__{}", string(&params["serverName"])), &params["_meta"]);
    if let (Some("mcp_tool_call"), Some(tool)) =
        (meta["codex_approval_kind"].as_str(), meta["tool_name"].as_str())
    {
        return (
            format!("{server}__{tool}"),
            Action::Other { detail: Some(meta["tool_params"].to_string()) },
        );
    }
    let text = format!("{} {}", string(&params["message"]), string(&params["url"])).trim_end().into();
    (server, Action::Question(Question::from_schema(text, &params["requestedSchema"])))
}

fn other(params: &Value, fields: &[&str]) -> Action {
    let given = fields.iter().filter(|&&field| !params[field].is_null());
    let shown: Value = given.map(|&field| (field, params[field].clone())).collect();
    Action::Other { detail: Some(shown.to_string()) }
}
