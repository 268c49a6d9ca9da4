//! The files that go into a report's commit.

use std::path::{Component, Path, PathBuf};

use super::Checkout;
use crate::{
    adapters::{
        git::{
            self, Call,
            paths::{self, Paths},
        },
        repository::real_path,
    },
    domain::{
        collab::DIRECTORY,
        error::{Error, Result},
        text,
    },
};

/// Well within what any system allows a command line.
const MOST_ARGUMENT_BYTES: usize = 8 << 10;

impl Checkout {
    /// The files at or under these names, each of which must be fit to commit.
    pub async fn extra_files(&self, names: &[String]) -> Result<Paths> {
        if names.is_empty() {
            return Ok(Paths::new());
        }
        let list = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard", "--with-tree=HEAD"];
        let wanted: Vec<PathBuf> = names.iter().map(|name| self.check_name(name)).collect::<Result<_>>()?;
        let mut list = self.git.call(list).env("GIT_LITERAL_PATHSPECS", "1").arg("--");
        // Told no paths, git looks through the whole checkout.
        if names.iter().map(String::len).sum::<usize>() <= MOST_ARGUMENT_BYTES {
            list = wanted.iter().fold(list, Call::arg);
        }
        let listed = list.bytes().await?;
        // What a sparse checkout lacks was not deleted, and a directory here is another repository.
        let known: Paths = git::fields(&listed)
            .filter(|entry| !entry.starts_with(b"S"))
            .filter_map(|entry| entry.get(2..))
            .map(paths::path)
            .collect();
        let is_no_directory =
            |path: &&PathBuf| !paths::look(self.top(), path).is_some_and(|found| found.is_dir());
        let mut files = Paths::new();
        for (name, path) in names.iter().zip(wanted) {
            let within = known.range(path.clone()..).take_while(|file| file.starts_with(&path));
            let within: Vec<_> = within.filter(is_no_directory).cloned().collect();
            if within.is_empty() {
                return Err(match self.top().join(&path).symlink_metadata() {
                    Ok(_) => unfit(name, "is ignored by git, behind a link, empty, or in another repository"),
                    Err(_) => unfit(name, "is missing"),
                });
            }
            files.extend(within);
        }
        Ok(files)
    }

    fn check_name(&self, name: &str) -> Result<PathBuf> {
        let is_on_drive =
            matches!(name.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
        if name.starts_with(['/', '\\']) || is_on_drive {
            return Err(unfit(name, "is absolute"));
        }
        if name.split(['/', '\\']).any(|part| part == "..") {
            return Err(unfit(name, "has `..` in it, which could lead outside the repository"));
        }
        let path: PathBuf = Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
        match path.iter().next() {
            None => Err(unfit(name, "names no file")),
            Some(first) if first.eq_ignore_ascii_case(DIRECTORY) => {
                Err(unfit(name, "is in .agent/, which the protocol manages"))
            }
            _ if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
                Err(unfit(name, "is git's own"))
            }
            _ => self.check_stays_inside(&path).map(|()| path),
        }
    }

    pub(super) fn check_stays_inside(&self, path: &Path) -> Result<()> {
        let place = self.top().join(path);
        // A link to nothing cannot be resolved, but still says where it leads.
        let target = place.read_link().ok().zip(place.parent()).map(|(target, parent)| parent.join(target));
        let real = real_path(&target.unwrap_or(place));
        if real.starts_with(self.top()) && !real.components().any(|part| part == Component::ParentDir) {
            return Ok(());
        }
        Err(unfit(&path.to_string_lossy(), "leads outside the repository through a symlink"))
    }
}

fn unfit(name: &str, why: &str) -> Error {
    Error::usage(
        format!("the extra path `{}` {why}", text::headline(name, 200)),
        "name files or directories that git would add, relative to the top of the repository",
    )
}
