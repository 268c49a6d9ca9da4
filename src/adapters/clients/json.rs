//! The clients that keep JSON, perhaps with comments.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};

use super::{Entry, McpClient, Registration};

/// The key of the list of servers, a server's `type`, and the key of its variables.
fn dialect(client: McpClient) -> (&'static str, Option<&'static str>, &'static str) {
    match client {
        McpClient::Opencode => ("mcp", Some("local"), "environment"),
        McpClient::Vscode => ("servers", Some("stdio"), "env"),
        McpClient::ClaudeCode => ("mcpServers", Some("stdio"), "env"),
        _ => ("mcpServers", None, "env"),
    }
}

/// No client reads more than comments and trailing commas.
fn parse(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|error| error.to_string())
}

fn value(object: &CstObject, key: &str) -> Option<serde_json::Value> {
    object.get(key)?.value()?.to_serde_value()
}

pub fn entries(text: &str, client: McpClient) -> Option<Vec<Entry>> {
    let ((servers, _, variables), root) = (dialect(client), parse(text).ok()?);
    Some(Entry::all_in(&value(&root.object_value()?, servers)?, variables))
}

pub fn register(
    text: &str,
    client: McpClient,
    name: &str,
    registration: &Registration,
) -> Result<String, String> {
    let ((servers, kind, variables), root) = (dialect(client), parse(text)?);
    let within = |object: &CstObject, key| {
        object.object_value_or_create(key).ok_or(format!("`{key}` is not an object"))
    };
    let server =
        within(&within(&root.object_value_or_create().ok_or("it is not a JSON object")?, servers)?, name)?;
    let command = value(&server, "command").unwrap_or_default();
    if Registration::replaces(command.get(0).unwrap_or(&command).as_str()) {
        let program = registration.program.as_str();
        kind.into_iter().for_each(|kind| set(&server, "type", kind.into()));
        if client == McpClient::Opencode {
            let arguments = command.as_array().into_iter().flatten().skip(1).filter_map(|word| word.as_str());
            let arguments =
                Some(arguments.collect::<Vec<_>>()).filter(|words| !words.is_empty()).unwrap_or(vec!["mcp"]);
            set(&server, "command", [vec![program], arguments].concat().into());
        } else {
            set(&server, "command", program.into());
            if server.get("args").is_none() {
                set(&server, "args", vec!["mcp"].into());
            }
        }
    }
    let variables = within(&server, variables)?;
    for (name, wanted) in &registration.variables {
        if value(&variables, name).is_none_or(|present| present != **wanted) {
            set(&variables, name, wanted.as_str().into());
        }
    }
    Ok(root.to_string())
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(property) => property.set_value(value),
        None => drop(object.append(key, value)),
    }
}
