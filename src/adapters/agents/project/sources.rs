//! Where each agent finds a project's configuration, and where it keeps its own list of trusted ones.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use crate::{adapters::repository::real_path, domain::environment::Environment};

pub struct Sources {
    /// Its own folder in a project, and the entries there that can name a program or set a variable.
    folder: (&'static str, &'static [&'static str]),
    /// Other such files.
    loose: &'static [&'static str],
    /// Those that it takes from above the checkout too.
    inherited: &'static [&'static str],
    reads_added_directories: bool,
    /// Its own interface asks before it loads any of them.
    pub asks_a_person: bool,
    /// Whether the user's own configuration trusts a checkout, given also its repository's main one.
    pub(super) trusts: fn(&Path, &Path, &Environment) -> bool,
}

const PLAIN: Sources = Sources {
    folder: ("", &[]),
    loose: &[],
    inherited: &[],
    reads_added_directories: false,
    asks_a_person: false,
    trusts: |_, _, _| false,
};

pub const CLAUDE: Sources = Sources {
    folder: (".claude", &["settings.json", "settings.local.json", "skills", "agents", "commands"]),
    inherited: &[".mcp.json"],
    reads_added_directories: true,
    asks_a_person: true,
    trusts: claude_trusts,
    ..PLAIN
};

pub const CODEX: Sources = Sources {
    folder: (".codex", &["config.toml", "hooks.json", "rules"]),
    asks_a_person: true,
    trusts: codex_trusts,
    ..PLAIN
};

pub const GEMINI: Sources = Sources {
    folder: (".gemini", &["settings.json", "agents", "policies", "skills", "commands", "extensions"]),
    // It takes any variable from these, such as one that names its settings file.
    inherited: &[".env", ".gemini/.env"],
    asks_a_person: true,
    trusts: gemini_trusts,
    ..PLAIN
};

pub const OPENCODE: Sources = Sources {
    folder: (
        ".opencode",
        &[
            "opencode.json",
            "opencode.jsonc",
            "plugin",
            "plugins",
            "tool",
            "tools",
            "agent",
            "agents",
            "mode",
            "modes",
            "command",
            "commands",
            "package.json",
        ],
    ),
    loose: &["opencode.json", "opencode.jsonc"],
    ..PLAIN
};

pub const CURSOR: Sources = Sources { folder: (".cursor", &["hooks.json", "mcp.json", "cli.json"]), ..PLAIN };

impl Sources {
    /// Each file that is there, with the directory that it configures.
    pub(super) fn files<'a>(
        &self,
        cwd: &'a Path,
        add_dirs: &'a [PathBuf],
        environment: &Environment,
    ) -> Vec<(&'a Path, PathBuf)> {
        let mut found = Vec::new();
        let mut look = |directory: &'a Path, within: &Path, names: &[&str]| {
            let files = names.iter().map(|name| within.join(name));
            found.extend(files.filter(|file| file.symlink_metadata().is_ok()).map(|file| (directory, file)));
        };
        let checkout = super::directories(cwd);
        let added = add_dirs.iter().map(PathBuf::as_path).filter(|_| self.reads_added_directories);
        for directory in checkout.iter().copied().chain(added.filter(|path| !checkout.contains(path))) {
            let folder = directory.join(self.folder.0);
            if folder.exists() {
                look(directory, &folder, self.folder.1);
            }
            look(directory, directory, self.loose);
        }
        cwd.ancestors().for_each(|directory| look(directory, directory, self.inherited));
        // What is in the home directory itself is the user's own.
        if let Some(home) = environment.get("HOME").filter(|_| !found.is_empty()) {
            let home = real_path(home.as_ref());
            found.retain(|(directory, _)| *directory != home);
        }
        found
    }
}

/// The directory that a variable names, or else `usual` in the home directory.
fn own_directory(variable: &str, usual: &str, environment: &Environment) -> Option<PathBuf> {
    let named = environment.get(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    // A relative one would be read from the checkout.
    named.or_else(|| Some(Path::new(environment.get("HOME")?).join(usual))).filter(|path| path.is_absolute())
}

pub fn gemini_directory(environment: &Environment) -> Option<PathBuf> {
    Some(own_directory("GEMINI_CLI_HOME", "", environment)?.join(".gemini"))
}

#[derive(Deserialize)]
struct Projects<T> {
    projects: HashMap<PathBuf, T>,
}

impl<T> Projects<T> {
    fn entry(mut self, checkout: &Path, main: &Path) -> Option<T> {
        self.projects.remove(checkout).or_else(|| self.projects.remove(main))
    }
}

fn claude_trusts(checkout: &Path, main: &Path, environment: &Environment) -> bool {
    #[derive(Deserialize)]
    struct Entry {
        #[serde(default, rename = "hasTrustDialogAccepted")]
        is_trusted: bool,
    }
    let entry = || {
        let file = own_directory("CLAUDE_CONFIG_DIR", "", environment)?.join(".claude.json");
        serde_json::from_slice::<Projects<Entry>>(&fs::read(file).ok()?).ok()?.entry(checkout, main)
    };
    entry().is_some_and(|entry| entry.is_trusted)
}

fn codex_trusts(checkout: &Path, main: &Path, environment: &Environment) -> bool {
    #[derive(Deserialize)]
    struct Entry {
        trust_level: Option<String>,
    }
    let level = || {
        let file = own_directory("CODEX_HOME", ".codex", environment)?.join("config.toml");
        let config: Projects<Entry> = toml::from_str(&fs::read_to_string(file).ok()?).ok()?;
        config.entry(checkout, main)?.trust_level
    };
    level().is_some_and(|level| level == "trusted")
}

/// Its rules cover all that is below a folder, and the longest one decides.
fn gemini_trusts(checkout: &Path, main: &Path, environment: &Environment) -> bool {
    let level = || {
        let file = match environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") {
            Some(file) => Some(PathBuf::from(file)).filter(|file| file.is_absolute())?,
            None => gemini_directory(environment)?.join("trustedFolders.json"),
        };
        let rules: HashMap<PathBuf, String> =
            jsonc_parser::parse_to_serde_value(&fs::read_to_string(file).ok()?, &Default::default()).ok()?;
        let level_of = |directory: &Path| {
            let covering = rules.iter().filter(|(path, level)| {
                let folder = if *level == "TRUST_PARENT" { path.parent() } else { Some(path.as_path()) };
                folder.is_some_and(|folder| folder.is_absolute() && directory.starts_with(real_path(folder)))
            });
            covering.max_by_key(|(path, _)| path.as_os_str().len()).map(|(_, level)| level.clone())
        };
        // Our worktrees are in the home directory, which a broad rule may cover.
        level_of(main).filter(|_| level_of(checkout).is_none_or(|level| level != "DO_NOT_TRUST"))
    };
    level().is_some_and(|level| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}
