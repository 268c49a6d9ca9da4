use std::{fs, path::PathBuf};

use super::Claude;
use crate::{
    adapters::agents::{
        Brief, Invocation,
        project::{Project, instructions},
    },
    domain::{
        budget::Metering, environment::Environment, permission::rule::Rule, settings::PermissionMode,
        task::Access,
    },
};

const TRANSPORT: [&str; 9] = [
    "-p",
    "--verbose",
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--permission-prompt-tool",
    "stdio",
    "--replay-user-messages",
];

const INSTRUCTIONS_FILE: &str = "instructions.md";

pub fn invoke(brief: Brief, environment: &Environment) -> Invocation {
    let mut arguments: Vec<String> = TRANSPORT.map(Into::into).into();
    let mut option = |name: &str, value: Option<String>| match value {
        // On its own, such a value would be taken for the next option.
        Some(value) if value.starts_with('-') => arguments.push(format!("{name}={value}")),
        Some(value) => arguments.extend([name.into(), value]),
        None => {}
    };
    let rules = |rules: &[String]| (!rules.is_empty()).then(|| rules.join(","));
    let mode = match (brief.access, brief.permission_mode) {
        // Root may not bypass permissions. Otherwise `full` is a policy that allows each request.
        (Access::Full, PermissionMode::BypassPermissions) => "bypassPermissions",
        (Access::Read, _) | (Access::Edit, PermissionMode::Manual) => "manual",
        (Access::Edit, PermissionMode::Auto) => "auto",
        (Access::Edit, PermissionMode::DontAsk) => "dontAsk",
        (Access::Edit | Access::Full, _) => "acceptEdits",
    };
    option("--permission-mode", Some(mode.into()));
    option("--allowedTools", rules(&brief.allowed_tools));
    let denied: Vec<Rule> = brief.disallowed_tools.iter().map(|rule| Rule::parse(rule)).collect();
    let mut disallowed = brief.disallowed_tools;
    // To it, a bare `Edit` is one tool, and the others would edit unasked.
    if denied.contains(&Rule::Tool("Edit".into())) {
        disallowed.extend(["Write", "NotebookEdit"].map(Into::into));
    }
    option("--disallowedTools", rules(&disallowed));
    option("--append-system-prompt", brief.system_prompt);
    option("--model", brief.model);
    option("--effort", brief.effort);
    option("--max-budget-usd", brief.budget.map(|budget| budget.get().to_string()));
    option("--resume", brief.session.clone());
    for directory in &brief.add_dirs {
        option("--add-dir", Some(directory.to_string_lossy().into()));
    }
    let mut scratch = None;
    // A repository's hooks run in any mode.
    if brief.access == Access::Read || brief.project.is_untrusted() {
        option("--setting-sources", Some("user".into()));
        if let Some(text) = instructions::for_claude(&brief.cwd, environment) {
            let file = brief.scratch.join(INSTRUCTIONS_FILE);
            option("--append-system-prompt-file", Some(file.to_string_lossy().into()));
            // A session would keep the system prompt of its first turn.
            option("--system-prompt-snapshot", brief.session.is_some().then(|| "off".into()));
            scratch = Some(vec![(INSTRUCTIONS_FILE, text)]);
        }
    } else {
        plugins(&brief.project)
            .for_each(|plugin| option("--plugin-dir", Some(plugin.to_string_lossy().into())));
    }
    if brief.access == Access::Read {
        // Plan mode still runs commands.
        option("--tools", Some("Read,Grep,Glob".into()));
        arguments.push("--strict-mcp-config".into());
    }
    arguments.extend(brief.extra_args);
    Invocation {
        arguments,
        // Work in the background would keep the turn open after its answer, perhaps for ever.
        variables: vec![("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".into())],
        scratch,
        metering: Metering { dollars: true, tokens: true, mid_turn: true },
        protocol: Box::new(Claude {
            is_gated: brief.is_capped,
            forbidden: denied.iter().filter_map(Rule::pattern).cloned().collect(),
            prompt: brief.prompt,
            resumed: brief.session,
            totals_before: brief.session_totals,
            ..Claude::default()
        }),
    }
}

/// Those that it would load by itself if the project were trusted in its own settings.
fn plugins(project: &Project) -> impl Iterator<Item = PathBuf> {
    let folders =
        project.vouched().flat_map(|finding| finding.files()).filter(|file| file.ends_with("skills"));
    let skills = folders.flat_map(fs::read_dir).flatten().flatten().map(|skill| skill.path());
    skills.filter(|skill| skill.join(".claude-plugin/plugin.json").is_file())
}
