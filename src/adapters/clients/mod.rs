//! Registering the MCP server in a client's own configuration.

mod entry;
pub(crate) mod json;
pub(crate) mod toml;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

pub use entry::Entry;

use super::{directories::Origin, store::files};
use crate::{
    adapters::platform::RealPath,
    domain::error::{Doing, Error, Result},
};

pub const SERVER: &str = "supervise";
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum McpClient {
    ClaudeDesktop,
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
}

pub struct Registration {
    pub program: String,
    pub variables: Vec<(&'static str, String)>,
}

impl Registration {
    /// A command that the user wrote stays, unless its program has gone.
    fn replaces(command: Option<&str>) -> bool {
        command.map(Path::new).is_none_or(|command| command.is_absolute() && !command.exists())
    }
}

impl McpClient {
    pub fn label(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn config(self, origin: Origin) -> PathBuf {
        let home = origin.absolute(Path::new("~"));
        let named = |variable| {
            origin
                .environment
                .get(variable)
                .filter(|value| !value.is_empty())
                .map(|value| origin.absolute(value.as_ref()))
        };
        let xdg = named("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        let applications = match std::env::consts::OS {
            "macos" => home.join("Library/Application Support"),
            "windows" => named("APPDATA").unwrap_or_else(|| home.join("AppData/Roaming")),
            _ => xdg.clone(),
        };
        match self {
            Self::ClaudeDesktop => applications.join("Claude/claude_desktop_config.json"),
            Self::ClaudeCode => named("CLAUDE_CONFIG_DIR").unwrap_or(home).join(".claude.json"),
            Self::Codex => named("CODEX_HOME").unwrap_or_else(|| home.join(".codex")).join("config.toml"),
            Self::Gemini => named("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini/settings.json"),
            Self::Opencode => Some(xdg.join("opencode/opencode.jsonc"))
                .filter(|file| file.exists())
                .unwrap_or(xdg.join("opencode/opencode.json")),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::Vscode => applications.join("Code/User/mcp.json"),
        }
    }

    /// Whether it has been used on this machine.
    pub fn is_present(self, origin: Origin) -> bool {
        let config = self.config(origin);
        config.exists() || (self != Self::ClaudeCode && config.parent().is_some_and(Path::exists))
    }
}

/// A client's configuration, as it was read.
pub struct Config {
    client: McpClient,
    /// With links resolved: one that is kept with other dotfiles stays a link.
    pub path: PathBuf,
    /// `None` if there is no file yet.
    text: Option<String>,
}

impl Config {
    pub fn read(client: McpClient, path: &Path) -> Result<Self> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(left_alone(path, "it is not UTF-8", "save it as UTF-8, then try again"));
            }
            read => Some(read.doing("read", path)?),
        };
        // A link may lead to a file that is yet to be made.
        let named = path.read_link().map_or(path.into(), |target| path.with_file_name(target));
        Ok(Self { client, path: named.real().unwrap_or(named), text })
    }

    fn body(&self) -> &str {
        self.text.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK)
    }

    /// Those that start supervise, whatever the user has called them.
    pub fn own_entries(&self, origin: Origin) -> Vec<Entry> {
        let all = match self.client {
            McpClient::Codex => toml::entries(self.body()),
            client => json::entries(self.body(), client),
        };
        all.into_iter().flatten().filter(|entry| entry.is_ours(origin)).collect()
    }

    /// Writes the new file, with an entry under each name, beside the old one. `None` if nothing would change.
    pub fn draft(&self, names: &[&str], registration: &Registration) -> Result<Option<Draft>> {
        let edited = names.iter().try_fold(self.body().to_owned(), |text, name| match self.client {
            McpClient::Codex => toml::register(&text, name, registration),
            client => json::register(&text, client, name, registration),
        });
        let edited =
            edited.map_err(|reason| left_alone(&self.path, &reason, "correct the file, then try again"))?;
        if edited == self.body() {
            return Ok(None);
        }
        // The rename would replace it all the same.
        if self.path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            let hint = "make it writable, or paste in what `supervise pair --label NAME` prints";
            return Err(left_alone(&self.path, "it is read-only", hint));
        }
        let mark = if self.text.as_ref().is_some_and(|text| text.starts_with(BYTE_ORDER_MARK)) {
            BYTE_ORDER_MARK
        } else {
            ""
        };
        let directory = self.path.parent().unwrap_or(Path::new("."));
        let write = || {
            files::create_directory(directory)?;
            let mut file = NamedTempFile::new_in(directory)?;
            file.write_all([mark, &edited].concat().as_bytes())
                .and_then(|()| file.as_file().sync_all())
                .map(|()| file)
        };
        Ok(Some(Draft {
            file: write().doing("write in", directory)?,
            path: self.path.clone(),
            old: self.text.clone(),
        }))
    }
}

pub fn left_alone(path: &Path, reason: &str, hint: &str) -> Error {
    Error::refused(format!("{} was left alone: {reason}", path.display()), hint)
}

/// It is removed if it is dropped. Like the backup, it is for its owner alone, since it holds a token.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
    old: Option<String>,
}

impl Draft {
    /// Returns the backup, if there was a file. No earlier backup is overwritten.
    pub fn put_in_place(self) -> Result<Option<PathBuf>> {
        if fs::read_to_string(&self.path).ok() != self.old {
            return Err(Error::refused(
                format!("{} has just changed", self.path.display()),
                "quit the client, then try again",
            ));
        }
        let names = (1..).map(|number| {
            self.path.with_added_extension(if number == 1 { "bak".into() } else { format!("bak{number}") })
        });
        let backup =
            self.old.as_ref().and_then(|_| names.into_iter().find(|name| name.symlink_metadata().is_err()));
        if let Some((backup, old)) = backup.as_ref().zip(self.old) {
            files::replace(backup, old.as_bytes()).doing("write", backup)?;
        }
        self.file.persist(&self.path).map_err(|failure| failure.error).doing("write", &self.path)?;
        Ok(backup)
    }
}
