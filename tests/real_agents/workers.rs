//! What differs between the agents that do the work. To add one, describe it here and name it in
//! `for_each_worker`.

use serde_json::json;

pub struct Worker {
    pub name: &'static str,
    /// The variable that holds its API key.
    pub key_variable: &'static str,
    /// The rule that approves any shell command in advance.
    pub shell_rule: &'static str,
    /// Where it keeps conversations, under its home.
    pub sessions: &'static str,
    /// In dollars, if it reports any.
    pub cost_of_a_call: Option<f64>,
    /// What the user is told to do about missing or rejected credentials.
    pub login_hint: &'static str,
    /// The directive that has it ask before it runs this command.
    pub asks_to_run: fn(&str) -> String,
    /// A model other than its usual one.
    pub other_model: &'static str,
    /// Where a request to the model has the effort, as a JSON pointer. `None` if it takes none.
    pub effort_at: Option<&'static str>,
    /// A message joins its turn, and does not wait for the end.
    pub is_steerable: bool,
    /// Otherwise its usage must be marked as partial.
    pub reports_all_tokens: bool,
    /// Otherwise only its commands can write outside the workspace, even at full access.
    pub edits_anywhere: bool,
}

pub const CLAUDE: Worker = Worker {
    name: "claude",
    key_variable: "ANTHROPIC_API_KEY",
    shell_rule: "Bash",
    sessions: ".claude/projects",
    cost_of_a_call: Some(0.00504),
    login_hint: "run `claude` and log in",
    asks_to_run: |command| format!("RUN {command}"),
    other_model: "claude-sonnet-4-6",
    effort_at: Some("/output_config/effort"),
    is_steerable: true,
    reports_all_tokens: true,
    edits_anywhere: true,
};

pub const CODEX: Worker = Worker {
    name: "codex",
    key_variable: "OPENAI_API_KEY",
    shell_rule: "Bash",
    sessions: ".codex/sessions",
    cost_of_a_call: None,
    login_hint: "run `codex login`",
    // It asks only to leave its sandbox.
    asks_to_run: |command| {
        let call =
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "needed"});
        format!("CALL exec_command {call}")
    },
    other_model: "gpt-6.2-sol",
    effort_at: Some("/reasoning/effort"),
    is_steerable: true,
    reports_all_tokens: true,
    edits_anywhere: true,
};

pub const GEMINI: Worker = Worker {
    name: "gemini",
    key_variable: "GEMINI_API_KEY",
    shell_rule: "Bash",
    sessions: ".gemini/tmp",
    cost_of_a_call: None,
    login_hint: "run `gemini` and log in",
    asks_to_run: |command| format!("RUN {command}"),
    other_model: "gemini-3.8-flash",
    effort_at: None,
    is_steerable: false,
    reports_all_tokens: true,
    edits_anywhere: false,
};

pub const OPENCODE: Worker = Worker {
    name: "opencode",
    key_variable: "ANTHROPIC_API_KEY",
    shell_rule: "Bash",
    sessions: ".local/share/opencode",
    cost_of_a_call: Some(0.00381),
    login_hint: "run `opencode auth login`",
    asks_to_run: |command| format!("RUN {command}"),
    other_model: "anthropic/claude-sonnet-4-6",
    effort_at: Some("/output_config/effort"),
    is_steerable: true,
    reports_all_tokens: false,
    edits_anywhere: true,
};

/// Makes a test of each `fn(&Worker)` for each worker.
macro_rules! for_each_worker {
    ($($story:ident),+ $(,)?) => {
        for_each_worker!(claude, CLAUDE: $($story)+);
        for_each_worker!(codex, CODEX: $($story)+);
        for_each_worker!(gemini, GEMINI: $($story)+);
        for_each_worker!(opencode, OPENCODE: $($story)+);
    };
    ($module:ident, $worker:ident: $($story:ident)+) => {
        mod $module {
            $(#[test]
            fn $story() {
                super::$story(&crate::workers::$worker);
            })+
        }
    };
}
