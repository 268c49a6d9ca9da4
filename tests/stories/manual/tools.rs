//! The manual's tables of MCP tools, against `tools/list`.

use std::collections::BTreeMap;

use super::*;
use crate::support::{World, text};

/// The page gives these once, above its table.
const OF_ALL_COLLAB_TOOLS: [&str; 2] = ["repoPath", "expectedBranch"];

#[test]
fn each_groups_page_has_its_tools_and_their_parameters() {
    let world = World::new();

    for (group, page) in
        [("agents", "docs/mcp.md"), ("terminals", "docs/terminals.md"), ("collab", "docs/collab.md")]
    {
        let (page, served) = (Page::read(page), served(&world, group));
        let listed = listed(&page);

        assert_documents(listed.keys().cloned(), served.keys().cloned());
        let is_shared = |name: &String| OF_ALL_COLLAB_TOOLS.contains(&&**name) && page.spans.contains(name);
        let parameters = |tools: &BTreeMap<String, Vec<String>>| -> Vec<String> {
            let own = tools.iter().flat_map(|(tool, names)| names.iter().map(move |name| (tool, name)));
            own.filter(|(_, name)| !is_shared(name))
                .map(|(tool, name)| format!("`{name}` of {tool}"))
                .collect()
        };
        assert_documents(parameters(&listed), parameters(&served));
    }
}

#[test]
fn no_page_names_an_agent_tool_that_does_not_exist() {
    let served = served(&World::new(), "agents");

    assert_no_faults(Page::all().iter().filter(|page| !page.is_about_other_tools()).flat_map(|page| {
        let unknown = captures(r"`(agent_[a-z_]+)`", &page.source).into_iter();
        unknown
            .filter(|name| !served.contains_key(name))
            .map(|name| format!("{}: there is no {name}", page.name))
    }));
}

/// Each tool's parameters.
fn served(world: &World, group: &str) -> BTreeMap<String, Vec<String>> {
    let parameters = |tool: &serde_json::Value| {
        tool["inputSchema"]["properties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.keys().cloned())
            .collect()
    };
    let tools = world.command(["mcp", "--tools", group]).mcp().tools();
    tools.iter().map(|tool| (text(&tool["name"]).into(), parameters(tool))).collect()
}

fn listed(page: &Page) -> BTreeMap<String, Vec<String>> {
    let (mut tools, mut parameters) = (BTreeMap::new(), Vec::new());
    for row in page.rows_under(&["Tool", "Parameters"]) {
        if row[1].text != "The same" {
            parameters = row[1].spans.iter().map(|name| name.trim_end_matches('?').to_owned()).collect();
        }
        tools.extend(row[0].spans.iter().map(|tool| (tool.clone(), parameters.clone())));
    }
    tools
}
