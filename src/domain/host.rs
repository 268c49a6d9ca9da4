//! Another machine, and what to do when it cannot be used.

use super::{
    error::{Error, Result},
    settings::{HostSettings, Settings},
    text,
};

pub struct Host {
    pub name: String,
    pub settings: HostSettings,
}

impl Host {
    /// ssh puts the name into a `ProxyCommand`, so it may hold nothing that a shell acts on.
    pub fn named(name: &str, settings: &Settings) -> Result<Self> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.@:%/[]+".contains(c);
        if name.split('@').any(|part| part.is_empty() || part.starts_with('-')) || !name.chars().all(is_plain)
        {
            return Err(Error::usage(
                format!("`{}` cannot be a host", text::headline(name, 80)),
                "name it as you would to ssh, such as `build` or `me@build.example`; options go in ssh's config",
            ));
        }
        Ok(Self { name: name.into(), settings: settings.hosts.get(name).cloned().unwrap_or_default() })
    }

    pub fn program(&self) -> &str {
        self.settings.program.as_deref().unwrap_or("supervise")
    }

    /// The local program, and the user's options for it.
    pub fn ssh(&self) -> (&str, &[String]) {
        self.settings.ssh.split_first().map_or(("ssh", &[]), |(program, options)| (program, options))
    }

    /// One of its settings, as `supervise config set` takes it in a shell.
    pub fn key(&self, setting: &str) -> String {
        if self.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            format!("hosts.{}.{setting}", self.name)
        } else {
            format!("'hosts.\"{}\".{setting}'", self.name)
        }
    }

    pub fn unreachable(&self, cause: &str) -> Error {
        Error::refused(
            format!("cannot reach {}: {cause}", self.name),
            format!(
                "check that `ssh {} true` works; without a terminal, it must not have to ask anything",
                self.name
            ),
        )
    }

    pub fn silent(&self) -> Error {
        Error::refused(
            format!("supervise did not answer on {}", self.name),
            format!(
                "check that `ssh {} {} --version` returns; a login script may be holding it up",
                self.name,
                self.program()
            ),
        )
    }

    pub fn without_program(&self, cause: &str) -> Error {
        Error::refused(
            format!("`{}` is missing on {}, or too old for --host: {cause}", self.program(), self.name),
            format!(
                "install this version there, or name it with `supervise config set {} PATH`",
                self.key("program")
            ),
        )
    }

    pub fn mismatched(&self, theirs: &str, ours: &str) -> Error {
        Error::refused(
            format!("{} has supervise {theirs}, and this is {ours}", self.name),
            format!(
                "install the same version on both, or name another with `supervise config set {} PATH`",
                self.key("program")
            ),
        )
    }
}
