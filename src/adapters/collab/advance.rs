//! Moving the clone on to a commit, without touching anything that the user has changed.

use std::{fs, path::Path};

use super::{Checkout, files};
use crate::{
    adapters::git::{
        self,
        paths::{self, Paths},
        trees::{self, Change, Index},
    },
    domain::{
        changes::report,
        collab::{self, DIRECTORY, Phase, WATCH_FILE, status::Sync},
        error::{Doing, Error, Result},
    },
};

/// A move that nothing stands in the way of.
pub struct Advance {
    commit: String,
    branch: String,
    /// They are already as the commit has them, which git must be told.
    settled: Paths,
    /// Untracked, and as `init` wrote them.
    replaceable: Paths,
    /// It rewrites files outside `.agent/`.
    pub moves_code: bool,
}

impl Checkout {
    pub(super) async fn plan(&self, commit: &str, branch: &str) -> Result<Advance> {
        // A clone of an empty repository has no commit to start from.
        let head = match &self.head {
            Some(head) => head.clone(),
            None => self.git.call(["mktree"]).text().await?,
        };
        let mut changes = trees::changes(&self.git, &head, commit).await?;
        changes.retain(|change| !change.is_of_submodule());
        if let Some(intruder) = changes.iter().find(|change| !change.deletes() && is_reserved(&change.path)) {
            return Err(Error::refused(
                format!("{branch} tracks {}, which must stay local to each clone", intruder.path.display()),
                "have it taken off the branch with `git rm --cached`",
            ));
        }
        // With the old entries in it, git reads line ends and modes as it would for the real index.
        let index = Index::empty(&self.git, self.private.join("index"));
        let on_disk = async {
            index.revert(&changes).await?;
            index.take(&trees::paths_of(&changes)).await?;
            index.entries().await
        };
        let staged = self.git.call(["diff-index", "--cached", "--name-only", "-z", &head, "--"]).bytes();
        let (on_disk, staged) = tokio::try_join!(on_disk, staged)?;
        let (staged, initial) = (paths::parse(&staged), files::initial()?);
        let is_initial = |path: &Path| {
            let mut named = initial.iter().filter(|(name, _)| path == Path::new(name));
            named.any(|(name, contents)| files::read_text(self.top(), name).as_ref() == Ok(contents))
        };

        let (mut settled, mut replaceable, mut in_the_way, mut moves_code) =
            (Paths::new(), Paths::new(), Vec::new(), false);
        for change @ Change { path, .. } in &changes {
            match on_disk.get(path) {
                found if found == change.new_entry() => drop(settled.insert(path.clone())),
                Some(_) if change.adds() && is_initial(path) => drop(replaceable.insert(path.clone())),
                Some(found) if Some(found) != change.old_entry() => in_the_way.push(path.display()),
                _ if staged.contains(path) => in_the_way.push(path.display()),
                _ => moves_code |= !path.starts_with(DIRECTORY),
            }
        }
        if !in_the_way.is_empty() {
            return Err(Error::refused(
                format!("local changes are in the way of {branch}: {}", report::list(&in_the_way)),
                "stash them or move them aside, then try again",
            ));
        }
        Ok(Advance { commit: commit.into(), branch: branch.into(), settled, replaceable, moves_code })
    }

    /// `None` if the checked-out phase has nothing to catch up with.
    pub async fn plan_catching_up(&self) -> Result<Option<Advance>> {
        let Some((phase, branch)) = self.checked_out().zip(self.branch.as_ref()) else { return Ok(None) };
        match self.view_of(phase).await?.sync {
            Sync::Behind => self.plan(&phase.commit, branch).await.map(Some),
            Sync::Diverged => Err(diverged(branch)),
            _ => Ok(None),
        }
    }

    /// `None` if the phase is checked out already.
    pub async fn plan_checking_out(&self, phase: &Phase) -> Result<Option<Advance>> {
        let branch = phase.branch();
        if self.check_on(&branch).is_ok() {
            return Ok(None);
        }
        let published = self.published(&branch).ok_or_else(|| {
            Error::refused(format!("the remote has no phase {phase}"), "see the open ones with sync_status")
        })?;
        let names = paths::shown(&self.uncommitted(false).await?);
        if !names.is_empty() {
            return Err(Error::refused(
                format!(
                    "{branch} was not checked out, since this clone has uncommitted changes: {}",
                    report::list(&names)
                ),
                "commit or stash them, then try again",
            ));
        }
        let existing = git::resolve(&self.git, &format!("refs/heads/{branch}")).await?;
        self.plan(existing.as_ref().unwrap_or(&published.commit), &branch).await.map(Some)
    }

    pub async fn advance(
        &mut self,
        Advance { commit, branch, settled, replaceable, .. }: Advance,
    ) -> Result<()> {
        for path in replaceable.iter().map(|path| self.top().join(path)) {
            fs::remove_file(&path).doing("replace", &path)?;
        }
        let moved = match Index::own(&self.git).take(&(&settled | &replaceable)).await {
            Ok(()) => self.move_head(&commit, &branch).await,
            failed => failed,
        };
        if moved.is_err() {
            let initial =
                files::initial()?.into_iter().filter(|(name, _)| replaceable.contains(Path::new(name)));
            initial.for_each(|(name, contents)| drop(files::write(self.top(), name, &contents)));
        }
        self.look().await?;
        moved
    }

    async fn move_head(&self, commit: &str, branch: &str) -> Result<()> {
        let careful = |verb| self.git.call([verb, "--quiet", "--no-overwrite-ignore"]);
        if self.check_on(branch).is_ok() {
            return careful("merge")
                .arg("--ff-only")
                .arg("--no-autostash")
                .arg(commit)
                .bytes()
                .await
                .map(drop);
        }
        if git::resolve(&self.git, &format!("refs/heads/{branch}")).await?.is_some() {
            return careful("switch").arg(branch).bytes().await.map(drop);
        }
        files::exclude_local_files(self.top());
        careful("switch").arg("--create").arg(branch).arg(commit).bytes().await?;
        for (key, value) in [("remote", self.remote()?), ("merge", &format!("refs/heads/{branch}"))] {
            self.git.call(["config", &format!("branch.{branch}.{key}"), value]).bytes().await?;
        }
        Ok(())
    }
}

/// `.agent` itself, or a watcher's file. A shared `watch.yaml` is allowed, and is given no power.
fn is_reserved(path: &Path) -> bool {
    let mut parts = path.iter().map(|part| part.to_string_lossy());
    parts.next().is_some_and(|first| first.eq_ignore_ascii_case(DIRECTORY))
        && parts.next().is_none_or(|name| collab::is_local(&name))
        && path != Path::new(WATCH_FILE)
}

pub(super) fn diverged(branch: &str) -> Error {
    Error::refused(
        format!("this clone's {branch} has diverged from the remote's"),
        "join them with `git pull --rebase` or, after a forced push, take the remote's with `git reset --keep`",
    )
}
