//! Finding and reading a config, and the repository that it is for.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::outline::Outline;
use crate::{
    adapters::{
        agents::{Brief, catalog},
        directories::Origin,
        git::Git,
        platform::{self, Inheritance, RealPath},
        repair::repair,
        repository::Repository,
        yaml,
    },
    domain::{
        collab::{DIRECTORY, Role, WATCH_FILE},
        error::{Error, Result},
        settings::Settings,
        task::Access,
        text,
        watch::{
            config::{Config, Trigger},
            flaws::{self, Flaw},
        },
    },
};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub struct Watched {
    pub config: Config,
    /// `None` where the defaults apply.
    pub file: Option<PathBuf>,
    pub repo: PathBuf,
    /// Names the repository in events.
    pub id: String,
}

/// With no file named, it is the one in the repository around the caller, if that has one.
pub async fn load(
    named: Option<&Path>,
    origin: Origin<'_>,
    inheritance: Inheritance,
    settings: &Settings,
) -> Result<Watched> {
    let file = file(named, origin);
    let (config, repo) = match &file {
        Some(file) => read(file, origin, inheritance, settings).await?,
        None => (Config::default(), home_of(None, origin)),
    };
    let repo = repo.real().ok().filter(|repo| repo.join(DIRECTORY).is_dir()).ok_or_else(|| {
        let message = format!("{} has no {DIRECTORY} directory", repo.display());
        Error::usage(message, "run `supervise collab init` in the repository, or name a config with --config")
    })?;
    let id = config.repo.id.clone().or_else(|| Some(repo.file_name()?.to_string_lossy().into()));
    Ok(Watched { id: text::headline(&id.unwrap_or_default(), 100), config, file, repo })
}

/// Only the repository. A watcher must be found even if its config has since been broken.
pub fn locate(named: Option<&Path>, origin: Origin) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Partial {
        repo: Option<Repo>,
    }
    #[derive(Deserialize)]
    struct Repo {
        path: Option<PathBuf>,
    }
    let Some(file) = file(named, origin) else { return Ok(home_of(None, origin)) };
    let path = match yaml::read::<Partial>(&file) {
        Ok(partial) => partial.repo.and_then(|repo| repo.path),
        Err(_) if holder_of(&file).is_some() && file.exists() => None,
        Err(error) => return Err(error),
    };
    Ok(path.map_or_else(|| home_of(Some(&file), origin), |path| origin.absolute(&path)))
}

fn file(named: Option<&Path>, origin: Origin) -> Option<PathBuf> {
    let usual =
        || Some(home_of(None, origin).join(WATCH_FILE)).filter(|file| file.symlink_metadata().is_ok());
    named.map(|named| origin.absolute(named)).or_else(usual)
}

/// The repository of a config that names none.
fn home_of(file: Option<&Path>, origin: Origin) -> PathBuf {
    file.and_then(holder_of).map_or_else(|| Repository::of(origin.cwd).checkout, Into::into)
}

fn holder_of(file: &Path) -> Option<&Path> {
    file.parent().filter(|directory| directory.ends_with(DIRECTORY))?.parent()
}

async fn read(
    file: &Path,
    origin: Origin<'_>,
    inheritance: Inheritance,
    settings: &Settings,
) -> Result<(Config, PathBuf)> {
    // Whatever is wrong with the file as YAML, the second reading says it better.
    let outline: Outline = yaml::read(file).unwrap_or_default();
    let refuse = |Flaw { key, problem, fix }| {
        let line = outline.line(&key).map(|line| format!(", line {line}")).unwrap_or_default();
        Error::usage(format!("{}{line}: {key}: {problem}", file.display()), fix)
    };
    if let Some(flaw) = outline.keys().find_map(flaws::refused_key) {
        return Err(refuse(flaw));
    }
    let config: Config = yaml::read(file)?;
    if let Some(flaw) = flaws::beyond_tracked(&config)
        && is_tracked(file, origin, inheritance).await?
    {
        return Err(refuse(flaw));
    }
    if let Some(flaw) = flaws::first(&config) {
        return Err(refuse(flaw));
    }
    let repo = match &config.repo.path {
        Some(path) => named_repository(path, origin).map_err(refuse)?,
        None => home_of(Some(file), origin),
    };
    for role in [Role::Worker, Role::Reviewer].into_iter().filter(|&role| config.permit().plays(role)) {
        let Some(trigger) = config.trigger(role) else { continue };
        check_trigger(trigger, role, Origin { cwd: &repo, ..origin }, inheritance, settings)
            .await
            .map_err(refuse)?;
    }
    Ok((config, repo))
}

/// A fault that is found only after a claim leaves the other side waiting for the lease to run out.
async fn check_trigger(
    trigger: &Trigger,
    role: Role,
    origin: Origin<'_>,
    inheritance: Inheritance,
    settings: &Settings,
) -> Result<(), Flaw> {
    if let Some(name) = &trigger.agent {
        let environment =
            &repair(&platform::own_program(), origin.environment, inheritance).await.environment;
        let usable = catalog::find(settings, name).and_then(|agent| {
            agent.locate(Origin { environment, ..origin })?;
            match role {
                Role::Worker => Ok(()),
                Role::Reviewer => {
                    agent.invoke(Brief { access: Access::Read, ..Brief::default() }, environment).map(drop)
                }
            }
        });
        return usable
            .map_err(|error| Flaw::new(format!("triggers.{role}.agent"), error.message, error.hint));
    }
    let Some(command) = trigger.command.as_ref().filter(|command| origin.program(command).is_none()) else {
        return Ok(());
    };
    let fix = "name one executable, by its path or from the PATH, and put its arguments in `args`";
    Err(Flaw::new(format!("triggers.{role}.command"), format!("there is no program `{command}`"), fix))
}

fn named_repository(path: &Path, origin: Origin) -> Result<PathBuf, Flaw> {
    let (repo, elsewhere) =
        (origin.absolute(path), "give the repository's full path on this machine, or remove the key");
    let (problem, fix) = match () {
        () if !path.is_absolute() && !path.starts_with("~") => ("is not an absolute path", elsewhere),
        () if !repo.is_dir() => ("is not a directory", elsewhere),
        () if !repo.join(DIRECTORY).is_dir() => {
            ("has no .agent directory", "run `supervise collab init` there")
        }
        () => return Ok(repo),
    };
    Err(Flaw::new("repo.path", format!("`{}` {problem}", path.display()), fix))
}

/// Whether git tracks the file, or any link on the way to it.
async fn is_tracked(file: &Path, origin: Origin<'_>, inheritance: Inheritance) -> Result<bool> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let hops: Vec<_> = std::iter::successors(Some(file.to_owned()), follow).take(MOST_LINKS).collect();
    for path in hops.iter().flat_map(|hop| hop.ancestors()).filter(|path| path.is_symlink() || path.is_file())
    {
        let directory = path.parent().and_then(|parent| parent.real().ok());
        let Some((directory, name)) = directory.zip(path.file_name()) else { continue };
        if !Repository::of(&directory).exists() {
            continue;
        }
        let mut pathspec = OsString::from(":(literal,icase)");
        pathspec.push(name);
        let git = Git::open(&directory, origin.environment, inheritance).await?;
        if !git.call(["ls-files", "--"]).arg(pathspec).bytes().await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
