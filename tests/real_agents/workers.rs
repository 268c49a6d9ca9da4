//! What differs between the agents that do the work. To add one, describe it here and name it in
//! `for_each_worker`.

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
}

pub const CLAUDE: Worker = Worker {
    name: "claude",
    key_variable: "ANTHROPIC_API_KEY",
    shell_rule: "Bash",
    sessions: ".claude/projects",
    cost_of_a_call: Some(0.00504),
    login_hint: "run `claude` and log in",
};

/// Makes a test of each `fn(&Worker)` for each worker.
macro_rules! for_each_worker {
    ($($story:ident),+ $(,)?) => {
        for_each_worker!(claude, CLAUDE: $($story)+);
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
