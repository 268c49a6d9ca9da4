//! Whether a shell command is one that a prefix stands for.
//!
//! Allowing errs towards no, and forbidding towards yes.

mod plain;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    path::{Path, PathBuf},
};

use plain::Step;

use crate::domain::{
    error::{Error, Result},
    text,
};

/// These run whatever command they are given.
const LAUNCHERS: &[&str] = &[
    "sh",
    "bash",
    "zsh",
    "dash",
    "ksh",
    "fish",
    "csh",
    "tcsh",
    "pwsh",
    "powershell",
    "cmd",
    "busybox",
    "eval",
    "exec",
    "command",
    "builtin",
    "source",
    ".",
    "env",
    "sudo",
    "doas",
    "su",
    "xargs",
    "nohup",
    "setsid",
    "nice",
    "ionice",
    "time",
    "timeout",
    "stdbuf",
    "watch",
    "script",
    "flock",
    "find",
    "awk",
    "npx",
    "bunx",
    "uvx",
    "supervise",
];
/// These do unless they are given a script or a module.
const INTERPRETERS: &[&str] = &["python", "node", "deno", "bun", "perl", "ruby", "php", "lua"];
/// `uv run` and the like take any command, where `npm run` takes a script's name.
const ENVIRONMENTS: &[&str] = &["uv", "poetry", "pipenv", "pdm", "hatch", "pixi", "conda", "mamba", "pipx"];
/// After one of these words, the next one says what is really run.
const INTRODUCERS: &[&str] = &["run", "run-script", "exec", "x", "dlx", "compose", "-m"];

/// The first words of a command, or all of them.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    pub words: Vec<String>,
    pub is_exact: bool,
}

impl Pattern {
    pub fn parse(prefix: &str) -> Result<Self> {
        match plain::words(prefix).map(|words| Self { words, is_exact: false }).filter(Self::reads_back) {
            Some(pattern) => Ok(pattern),
            None => Err(Error::usage(
                format!("`{}` is not the start of one plain command", text::headline(prefix, 80)),
                "give a prefix such as \"npm test\"",
            )),
        }
    }

    /// A grant is kept as text, where a quoted `if` would become the shell's own word.
    fn reads_back(&self) -> bool {
        plain::words(&self.to_string()).is_some_and(|words| words == self.words)
    }

    fn matches(&self, words: &[String]) -> bool {
        if self.is_exact { words == self.words } else { words.starts_with(&self.words) }
    }

    /// Whether any command at all can be written with this start.
    pub fn opens_shell(&self) -> bool {
        let Some((program, arguments)) = self.words.split_first() else { return true };
        let program = base_name(program);
        if let [verb, inner @ ..] = arguments
            && (matches!(verb.as_str(), "exec" | "x" | "dlx") || (verb == "run" && ENVIRONMENTS.contains(&program)))
            // After an option, nothing says which word is the program.
            && (inner.first().is_some_and(|first| first.starts_with('-'))
                || Self { words: inner.to_vec(), is_exact: false }.opens_shell())
        {
            return !self.is_exact;
        }
        let names_script = match arguments {
            [module, _, ..] if module == "-m" => true,
            [first, ..] => !first.starts_with('-') && first != "eval",
            [] => false,
        };
        let is_interpreter =
            INTERPRETERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
        let takes_a_name =
            is_interpreter || matches!(program, "sh" | "bash" | "zsh" | "npx" | "bunx" | "uvx");
        let ends_open = arguments.last().is_some_and(|last| matches!(last.as_str(), "exec" | "x" | "dlx"));
        !self.is_exact
            && (ends_open || if takes_a_name { !names_script } else { LAUNCHERS.contains(&program) })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let quoted = self.words.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
        out.write_str(&quoted.collect::<Vec<_>>().join(" "))
    }
}

/// Whether all that `command` does is in `patterns`, or harmless. `inside` gives the real path of a
/// directory, if that is within the repository.
pub fn covers(
    patterns: &[&Pattern],
    command: &str,
    cwd: &Path,
    inside: &dyn Fn(&Path) -> Option<PathBuf>,
) -> bool {
    let (Some(steps), Some(cwd)) = (plain::steps(command), inside(cwd)) else { return false };
    // A `cd` can fail or be skipped, so every directory that the shell could be in counts.
    let mut directories = vec![cwd];
    let is_granted = |step: &Step| patterns.iter().any(|pattern| pattern.matches(&step.words));
    steps.iter().any(is_granted)
        && steps.iter().all(|step| match step.directory() {
            Some(target) => {
                let reached: Option<Vec<PathBuf>> =
                    directories.iter().map(|from| inside(&from.join(target))).collect();
                reached.is_some_and(|reached| {
                    directories.extend(reached);
                    directories.len() <= 64
                })
            }
            None => is_granted(step) || step.is_harmless(),
        })
}

/// Whether `command` could run what `pattern` names.
pub fn may_run(pattern: &Pattern, command: &str) -> bool {
    let Some((program, arguments)) = pattern.words.split_first() else { return false };
    let is_named = |step: &Step| {
        leads(&pattern.words, &step.words) && (!pattern.is_exact || step.words.len() == pattern.words.len())
    };
    let is_transparent = |step: &Step| {
        step.words.split_first().is_some_and(|(program, arguments)| {
            let has = |verb| arguments.iter().any(|word| word == verb);
            let runs_another = ["exec", "x", "dlx"].into_iter().any(has)
                || (has("run") && ENVIRONMENTS.contains(&base_name(program)));
            !runs_another && !Pattern { words: vec![program.clone()], is_exact: false }.opens_shell()
        })
    };
    match plain::steps(command) {
        Some(steps) if steps.iter().any(is_named) => true,
        Some(steps) if steps.iter().all(is_transparent) => false,
        _ => {
            let wanted: Vec<String> = [base_name(program)]
                .into_iter()
                .chain(arguments.iter().map(String::as_str))
                .flat_map(fragments)
                .collect();
            // A backslash before a newline joins two lines, unless it is itself quoted.
            [command, &command.replace("\\\n", "")].into_iter().map(fragments).any(|words| {
                let first = words.iter().position(|word| base_name(word) == wanted[0]);
                first.is_some_and(|first| leads(&wanted, &words[first..]))
            })
        }
    }
}

/// Options can come between a program and its subcommand: `git -C x push`.
fn leads(wanted: &[String], words: &[String]) -> bool {
    let ([program, arguments @ ..], [first, rest @ ..]) = (wanted, words) else { return false };
    let mut rest = rest.iter();
    base_name(first) == base_name(program)
        && arguments.iter().all(|argument| rest.any(|word| word == argument))
}

/// Text without its quotes, cut wherever a shell could start a word.
fn fragments(text: &str) -> Vec<String> {
    let unquoted = text.replace(['\'', '"', '\\'], "");
    unquoted.split(|c: char| c.is_whitespace() || ";&|()<>`${},=".contains(c)).map(Into::into).collect()
}

/// The narrow prefix that "always allow" means for this command, if it does one thing.
pub fn prefix_for(command: &str) -> Option<String> {
    let steps = plain::steps(command)?;
    let mut main = steps.iter().filter(|step| step.directory().is_none() && !step.is_harmless());
    let (Some(Step { words, .. }), None) = (main.next(), main.next()) else { return None };
    let introducers = words.iter().skip(1).take_while(|word| INTRODUCERS.contains(&word.as_str())).count();
    // Where an option comes first, nothing says which words make the command what it is.
    let has_subcommand = words.get(introducers + 1).is_some_and(|word| !word.starts_with('-'));
    let shortest = if has_subcommand { introducers + 2 } else { words.len() };
    // `uv run python` needs its script, or `-m` and its module.
    let longest = if introducers > 0 { words.len().min(shortest + 2) } else { shortest };
    (shortest..=longest)
        .map(|length| Pattern { words: words[..length].to_vec(), is_exact: false })
        .find(|pattern| !pattern.opens_shell() && pattern.reads_back())
        .map(|pattern| pattern.to_string())
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
