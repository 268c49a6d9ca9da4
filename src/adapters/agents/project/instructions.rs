//! A project's instruction files, for an agent that drops them along with its configuration.

use std::{
    fmt::Write,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::{
    adapters::{
        platform::RealPath,
        repository::{Repository, real_path},
    },
    domain::environment::Environment,
};

const MOST_BYTES: usize = 256 << 10;
const DEEPEST_IMPORT: usize = 5;

/// Claude Code reads AGENTS.md only where there is no CLAUDE.md.
pub fn for_claude(cwd: &Path, environment: &Environment) -> Option<String> {
    let mut instructions = Instructions::default();
    let directories: Vec<&Path> = cwd.ancestors().filter(|path| path.is_absolute()).collect();
    for directory in directories.into_iter().rev() {
        instructions.add(directory, &["CLAUDE.md", "CLAUDE.local.md"]);
    }
    let checkout = super::directories(cwd);
    if checkout.iter().all(|directory| !directory.join("CLAUDE.md").exists()) {
        checkout.iter().rev().for_each(|directory| instructions.add(directory, &["AGENTS.md"]));
    }
    // It reads the user's own folder by itself.
    let is_home = |path: &Path| environment.get("HOME").is_some_and(|home| real_path(home.as_ref()) == path);
    for directory in checkout.iter().rev().filter(|path| path.join(".claude").is_dir() && !is_home(path)) {
        instructions.add(directory, &[".claude/CLAUDE.md"]);
        let mut rules = ignore::WalkBuilder::new(directory.join(".claude/rules"));
        let rules = rules.standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
        for rule in rules.filter(|rule| rule.path().extension().is_some_and(|extension| extension == "md")) {
            instructions.add(directory, &[rule.path()]);
        }
    }
    instructions.finish()
}

pub fn for_gemini(cwd: &Path) -> Option<String> {
    let mut instructions = Instructions::default();
    super::directories(cwd).iter().rev().for_each(|directory| instructions.add(directory, &["GEMINI.md"]));
    instructions.finish()
}

#[derive(Default)]
struct Instructions {
    text: String,
    seen: Vec<PathBuf>,
}

impl Instructions {
    fn add(&mut self, directory: &Path, names: &[impl AsRef<Path>]) {
        for file in names.iter().map(|name| directory.join(name)).filter(|file| file.is_file()) {
            self.read(&file, &Repository::of(directory).checkout, 0);
        }
    }

    /// Neither a link nor an `@path` import leads out of the checkout, to a file of the user's.
    fn read(&mut self, file: &Path, checkout: &Path, depth: usize) -> Option<()> {
        let room = MOST_BYTES.checked_sub(self.text.len()).filter(|_| depth <= DEEPEST_IMPORT)?;
        let file = file.real().ok()?;
        if !file.starts_with(checkout) || !file.is_file() || self.seen.contains(&file) {
            return None;
        }
        let mut bytes = Vec::new();
        File::open(&file).ok()?.take(room as u64).read_to_end(&mut bytes).ok()?;
        let contents = String::from_utf8_lossy(&bytes);
        let rest = if bytes.len() == room { "\n(It is cut here. Read the file for the rest.)" } else { "" };
        let _ = write!(self.text, "\n\nContents of {}:\n\n{}{rest}", file.display(), contents.trim());
        self.seen.push(file.clone());
        for import in contents.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            self.read(&file.parent()?.join(import), checkout, depth + 1);
        }
        Some(())
    }

    fn finish(self) -> Option<String> {
        (!self.text.is_empty()).then(|| format!("Follow this project's instruction files.{}", self.text))
    }
}
