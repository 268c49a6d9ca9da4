//! A world in which the lab's agents work.

use std::{env, fs, path::Path};

use serde_json::Value;

use crate::support::World;

/// What `lab/with-agents` writes under its own home.
const CONFIGS: [&str; 4] =
    [".gitconfig", ".codex/config.toml", ".gemini/settings.json", ".config/opencode/opencode.json"];
/// The starts of the variables that point the agents at the scripted model, and keep them offline.
const VARIABLES: [&str; 11] = [
    "ANTHROPIC_",
    "CLAUDE_",
    "DISABLE_",
    "GEMINI_",
    "GOOGLE_",
    "OPENAI_",
    "OPENCODE_",
    "npm_config_",
    "LANG",
    "SHELL",
    "TERM",
];

/// Its project is an empty git repository. Outside the lab this fails before any agent starts.
pub fn world() -> World {
    let model = variable("AGENT_LAB_URL");
    assert_eq!(variable("ANTHROPIC_BASE_URL"), model, "the agents are not pointed at the lab's model");

    let mut world = World::new();
    for (name, value) in env::vars().filter(|(name, _)| VARIABLES.iter().any(|start| name.starts_with(start)))
    {
        world.set_env(&name, value);
    }
    world.set_env("PATH", format!("{}:{}", world.path("bin").display(), variable("PATH")));
    world.set_env("XDG_RUNTIME_DIR", world.directory("run"));
    for config in CONFIGS {
        let copy = world.home().join(config);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(Path::new(&variable("HOME")).join(config), copy).unwrap();
    }
    world.program("git", ["init", "--quiet"]).run().succeeds();
    world
}

/// Whether any request to the model held this. All tests share the log, so make it distinctive.
pub fn model_saw(text: &str) -> bool {
    let requests = fs::read(variable("AGENT_LAB_REQUESTS")).unwrap();
    memchr::memmem::find(&requests, text.as_bytes()).is_some()
}

/// The latest request that held this text, and offered tools: its `path` and its `body`.
pub fn request_with(text: &str) -> Value {
    let requests = fs::read(variable("AGENT_LAB_REQUESTS")).unwrap();
    let requests = String::from_utf8_lossy(&requests);
    let line = requests.lines().rfind(|line| line.contains(text) && line.contains(r#""tools": [{"#));
    serde_json::from_str(line.expect("the model never saw that")).unwrap()
}

fn variable(name: &str) -> String {
    env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run `lab/with-agents cargo test --test real_agents`"))
}

/// How many requests to the model held this.
pub fn requests_with(text: &str) -> usize {
    let requests = fs::read(variable("AGENT_LAB_REQUESTS")).unwrap();
    let holds = |request: &&[u8]| memchr::memmem::find(request, text.as_bytes()).is_some();
    requests.split(|&byte| byte == b'\n').filter(holds).count()
}
