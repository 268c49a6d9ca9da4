//! The directories that callers name.

use std::path::{Component, Path, PathBuf};

use super::repository::real_path;
use crate::{
    adapters::platform::{self, RealPath},
    domain::{
        environment::Environment,
        error::{Error, Result},
        settings::Settings,
    },
};

/// Where a client on another machine stands until its user names a directory.
pub const UNNAMED: &str = "/(no directory)";

/// Where a client stands, which is what its paths are relative to.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub cwd: &'a Path,
    pub environment: &'a Environment,
}

impl Origin<'_> {
    pub fn home(&self) -> Option<&Path> {
        self.environment.get("HOME").map(Path::new)
    }

    /// No shell expands a `~` that comes from a settings file or a model.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), self.home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.cwd.join(path),
        }
    }

    /// The executable that a name or a path stands for.
    pub fn program(&self, program: &str) -> Option<PathBuf> {
        if program.contains(std::path::is_separator) {
            which::which_in(self.absolute(Path::new(program)), None::<&str>, "/").ok()
        } else {
            on_path(program, self.environment)
        }
    }

    /// The real path of a directory that exists and that the settings allow.
    pub fn workspace(&self, path: &Path, settings: &Settings) -> Result<PathBuf> {
        let path = self.absolute(path);
        if path.starts_with(UNNAMED) {
            return Err(Error::usage(
                "no directory on the host was named",
                "put `--cwd DIR` after `--host NAME`, or set `cwd` under [hosts.NAME] in your own settings",
            ));
        }
        let unusable = |why: &dyn std::fmt::Display| {
            Error::usage(format!("cannot work in {}: {why}", path.display()), "name a directory that exists")
        };
        let real = path.real().map_err(|error| unusable(&error))?;
        if !real.is_dir() {
            return Err(unusable(&"it is not a directory"));
        }
        if real.to_str().is_none() {
            return Err(Error::usage(
                format!("the path {} is not UTF-8", real.display()),
                "rename the directory",
            ));
        }
        self.check_allowed(&real, settings).map(|()| real)
    }

    /// The directory need not exist. A stored path is resolved again, since it may have become a link.
    pub fn check_allowed(&self, directory: &Path, settings: &Settings) -> Result<()> {
        for roots in [&settings.allowed_cwds, &settings.client_allowed_cwds]
            .into_iter()
            .filter(|roots| !roots.is_empty())
        {
            let real = real_path(&self.absolute(directory));
            // This is left only after a part that does not exist, and could lead anywhere.
            let climbs = real.components().any(|part| part == Component::ParentDir);
            let contains =
                |root: &PathBuf| self.absolute(root).real().is_ok_and(|root| real.starts_with(root));
            if climbs || !roots.iter().any(contains) {
                let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
                return Err(Error::refused(
                    format!("{} is outside allowed_cwds (ALLOWED_CWDS)", real.display()),
                    format!("work under {}", roots.join(" or ")),
                ));
            }
        }
        Ok(())
    }
}

/// Relative entries of `PATH` are passed over: they would let a repository supply the program.
pub fn on_path(program: &str, environment: &Environment) -> Option<PathBuf> {
    let directories =
        std::env::split_paths(environment.get("PATH")?).filter(|directory| directory.is_absolute());
    let directories = std::env::join_paths(directories).ok();
    let find = |ending| which::which_in(format!("{program}{ending}"), directories.as_ref(), "/").ok();
    platform::PROGRAM_ENDINGS.iter().find_map(find)
}
