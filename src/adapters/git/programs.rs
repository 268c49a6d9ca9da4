//! Keeping git from starting programs that a repository's own configuration names. An agent can
//! write to that file. What the user's global or system configuration names still runs.

use super::fields;
use crate::domain::{environment::Environment, os_bytes::os_str};

const ALWAYS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("protocol.ext.allow", "never"),
    // These would leave a process behind, or enter repositories whose configuration was not read.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("fetch.recurseSubmodules", "false"),
    ("push.recurseSubmodules", "no"),
];

const SSH: &str = "ssh -o BatchMode=yes";

/// A section, a key, and what stands in for the repository's value if the user has none.
const STAND_INS: &[(&str, &str, &str)] = &[
    ("filter", "clean", ""),
    ("filter", "smudge", ""),
    ("filter", "process", ""),
    ("filter", "required", "false"),
    ("merge", "driver", "git merge-file %A %O %B"),
    ("diff", "textconv", "cat"),
    ("core", "alternaterefscommand", "true"),
    ("gpg", "program", "false"),
    ("gpg", "defaultkeycommand", "false"),
    ("hook", "command", "true"),
    ("submodule", "update", "checkout"),
];

/// For settings that a later value cannot override.
pub fn options_for(verb: &str) -> &'static [&'static str] {
    match verb {
        "diff" | "log" | "show" => &["--no-ext-diff", "--no-textconv"],
        "fetch" | "ls-remote" => &["--upload-pack=git-upload-pack"],
        "push" => &["--receive-pack=git-receive-pack"],
        _ => &[],
    }
}

struct Entry<'a> {
    is_users: bool,
    key: &'a [u8],
    value: &'a [u8],
}

impl Entry<'_> {
    fn is(&self, section: &str, name: &str) -> bool {
        let mut parts = self.key.split(|&byte| byte == b'.');
        parts.next() == Some(section.as_bytes()) && parts.next_back() == Some(name.as_bytes())
    }
}

/// `configuration` is what `git config --list --show-scope -z` printed. A trusted repository keeps its
/// credential helper and ssh command. Returns whether one of those was left out.
pub fn disarm(
    configuration: &[u8],
    environment: &mut Environment,
    is_trusted: impl FnOnce() -> bool,
) -> bool {
    let fields: Vec<_> = fields(configuration).collect();
    let (users, locals): (Vec<_>, Vec<_>) = (fields.as_chunks().0.iter())
        .map(|&[scope, entry]| {
            let mut parts = entry.splitn(2, |&byte| byte == b'\n');
            let (key, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(b"true"));
            Entry { is_users: matches!(scope, b"system" | b"global" | b"command"), key, value }
        })
        .partition(|entry| entry.is_users);
    let users_value = |key: &[u8]| users.iter().rfind(|entry| entry.key == key).map(|entry| entry.value);

    let mut overrides: Vec<(&[u8], &[u8])> =
        ALWAYS.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes())).collect();
    for entry in &locals {
        if let Some((.., stand_in)) = STAND_INS.iter().find(|(section, name, _)| entry.is(section, name)) {
            overrides.push((entry.key, users_value(entry.key).unwrap_or(stand_in.as_bytes())));
        }
    }
    let names_helper = locals.iter().any(|entry| entry.is("credential", "helper"));
    let own_ssh = locals.iter().rfind(|entry| entry.key == b"core.sshcommand").map(|entry| entry.value);
    let names_login = names_helper || own_ssh.is_some();
    let keeps_login = names_login && is_trusted();
    if names_helper && !keeps_login {
        // Helpers add up, and an empty one clears the list.
        overrides.push((b"credential.helper", b""));
        let helpers = users.iter().filter(|entry| entry.is("credential", "helper"));
        overrides.extend(helpers.map(|entry| (entry.key, entry.value)));
    }
    let names_proxy = locals.iter().any(|entry| entry.is("core", "gitproxy"));
    if names_proxy && environment.get("GIT_PROXY_COMMAND").is_none() {
        environment.set("GIT_PROXY_COMMAND", "");
    }
    if environment.get("GIT_SSH_COMMAND").is_none() {
        let program = environment.get("GIT_SSH").map(|path| shlex::bytes::try_quote(path.as_encoded_bytes()));
        let command = own_ssh
            .filter(|_| keeps_login)
            .or(users_value(b"core.sshcommand"))
            .map(Into::into)
            .or(program.and_then(Result::ok));
        let command = os_str(command.as_deref().unwrap_or(SSH.as_bytes())).to_owned();
        environment.set("GIT_SSH_COMMAND", command);
    }
    overrides.into_iter().for_each(|(key, value)| configure(environment, key, value));
    names_login && !keeps_login
}

/// Unlike `-c`, this takes any bytes in a key. It comes after the caller's own settings.
pub fn configure(environment: &mut Environment, key: &[u8], value: &[u8]) {
    let count = environment.get("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
    let number = u64::from(count.unwrap_or(0u32));
    environment.set("GIT_CONFIG_COUNT", (number + 1).to_string());
    environment.set(&format!("GIT_CONFIG_KEY_{number}"), os_str(key));
    environment.set(&format!("GIT_CONFIG_VALUE_{number}"), os_str(value));
}
