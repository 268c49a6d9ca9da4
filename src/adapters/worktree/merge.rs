//! Bringing a worktree's work home. The whole result is worked out before a file changes.

use std::{collections::BTreeSet, path::Path};

use super::{
    Worktree, blocking,
    excerpt::{self, Excerpt},
    paths::{self, Paths},
    place, resolve,
    trees::{self, Change},
    work::{Anchor, MERGED, PENDING},
};
use crate::{
    adapters::{
        git::{self, Git},
        platform,
    },
    domain::{
        error::{Error, Result},
        isolation::{Merge, names},
    },
};

const SHORT_ID: usize = 12;

struct Plan {
    /// A commit of the home checkout as it is, where that matters.
    before: String,
    /// The tree that it is to become.
    tree: String,
    changes: Vec<Change>,
}

impl Worktree<'_> {
    /// If this is cut short, each file is whole, either old or new, and another call finishes it.
    pub async fn merge(&self) -> Result<Merge> {
        let (home, inside, scratch) = (&self.home, self.inside().await?, self.scratch()?);
        tokio::try_join!(refuse_open_conflicts(home), refuse_open_conflicts(&inside))?;
        let pending = self.reference(PENDING);
        let (work, Anchor { commit: anchor, merge: previous }, unfinished) = tokio::try_join!(
            self.work(&inside, &scratch.0),
            self.anchor(&scratch.0),
            resolve(home, &pending)
        )?;
        let head = home.call(["rev-parse", "--verify", "HEAD"]).text().await?;
        // With the anchor as a parent of both sides, git takes it for their base.
        let theirs = trees::commit(home, &work.tree, &[&anchor, &work.head], "The task's work").await?;
        let Plan { before, tree, changes } = self.plan(&scratch.0, &anchor, &head, &theirs).await?;
        let advances = self.can_fast_forward(&head, &work.head).await?;
        let staging = scratch.0.join("files/");
        self.stage(&scratch.0, &staging, &tree, &changes).await?;
        self.check_home(&scratch.0, &before, &changes).await?;

        let mut merge = Merge {
            merged_files: paths::shown(&trees::paths_of(&changes)),
            left_out: paths::shown(&work.left_out),
            ..Merge::default()
        };
        if !work.ignored.is_empty() {
            merge.notes.push(format!(
                "NOT merged, being ignored by git: {}. Copy those you want from {}.",
                names(&paths::shown(&work.ignored)),
                self.isolation.worktree.display()
            ));
        }
        let is_idle = changes.is_empty() && !advances && unfinished.is_none();
        if is_idle && trees::changes(home, &anchor, &theirs).await?.is_empty() {
            return Ok(merge);
        }
        let parents: Vec<&str> =
            [&before, &theirs].into_iter().chain(&previous).chain(&unfinished).map(String::as_str).collect();
        let after = trees::commit(home, &tree, &parents, "The checkout after a merge").await?;
        self.note(PENDING, &after).await?;

        let (before, mut way_back) = (short(&before), Vec::new());
        if !changes.is_empty() {
            way_back.push(format!("git diff-tree -p --binary {} {before} | git apply", short(&after)));
        }
        let top = self.isolation.repo.clone();
        blocking(move || place::apply(&top, &staging, &changes)).await.map_err(|error| Error {
            message: format!("the merge stopped halfway: {}", error.message),
            hint: format!("put that right and merge again; commit {before} has the files as they were"),
            ..error
        })?;
        if advances {
            match self.fast_forward(&head, &work.head).await {
                Ok(()) => {
                    merge.commits_kept = self.count_commits(&[&work.head, "--not", &head]).await?;
                    let (old, new) = (short(&head), short(&work.head));
                    way_back.push(format!("git read-tree -m -i {new} {old} && git reset --soft {old}"));
                }
                Err(error) => merge.notes.push(format!("The branch was not moved: {}", error.message)),
            }
        }
        merge.commits_flattened = self.count_commits(&[&work.head, "--not", "HEAD", &anchor]).await?;
        self.note(MERGED, &after).await?;
        home.call(["update-ref", "-d", &pending]).bytes().await?;

        merge.notes.extend(unfinished.map(|earlier| {
            let earlier = short(&earlier);
            format!(
                "This finished a merge that was cut short. Commit {earlier}^ has the files from before that."
            )
        }));
        let repo = self.isolation.repo.to_string_lossy();
        let repo = shlex::try_quote(&repo).unwrap_or_default();
        merge.way_back = (!way_back.is_empty()).then(|| format!("cd {repo} && {}", way_back.join(" && ")));
        Ok(merge)
    }

    /// Of the home checkout, only the files that the work bears on are read.
    async fn plan(&self, scratch: &Path, anchor: &str, head: &str, theirs: &str) -> Result<Plan> {
        let (home, mut read) = (&self.home, Paths::new());
        for since in BTreeSet::from([&self.isolation.base_commit, anchor]) {
            read.extend(trees::paths_of(&trees::changes(home, since, theirs).await?));
        }
        loop {
            let ours = excerpt::as_it_stands(home, scratch, &read).await?;
            let before = trees::commit(home, &ours, &[anchor, head], "The checkout before a merge").await?;
            let options =
                ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &before, theirs];
            let merged = home.call(options).output().await?;
            let mut fields = git::fields(&merged.stdout);
            let tree = match (merged.code, fields.next()) {
                (Some(0), Some(tree)) => String::from_utf8_lossy(tree).into_owned(),
                (Some(1), Some(_)) => {
                    // Where a file meets a directory, git names it with its side's commit added.
                    let plain = |name: &[u8]| {
                        let sides = [&before, theirs].map(|side| format!("~{side}"));
                        paths::path(
                            sides.iter().find_map(|side| name.strip_suffix(side.as_bytes())).unwrap_or(name),
                        )
                    };
                    return Err(self.conflict(&fields.filter(|name| !name.is_empty()).map(plain).collect()));
                }
                _ => return Err(merged.error()),
            };
            let mut changes = trees::changes(home, &before, &tree).await?;
            changes.retain(|change| !change.is_of_submodule());
            // A rename at home can lead a change to a file that has not been read yet.
            let known = read.len();
            read.extend(trees::paths_of(&changes));
            if read.len() == known {
                return Ok(Plan { before, tree, changes });
            }
        }
    }

    /// Has git write the new files aside, with the line endings and filters that they get at home.
    async fn stage(&self, scratch: &Path, staging: &Path, tree: &str, changes: &[Change]) -> Result<()> {
        let written: Paths =
            changes.iter().filter(|change| !change.deletes()).map(|change| change.path.clone()).collect();
        let index =
            Excerpt::read(&self.home, tree, &written).await?.index(scratch.join("merged-index")).await?;
        let write = index.call(&["checkout-index", "-z", "--stdin", "--prefix"]).arg(staging);
        write.stdin(paths::encode(&written)).bytes().await.map(drop)
    }

    /// The last look before files change: nothing is in the way, and nobody has saved one meanwhile.
    async fn check_home(&self, scratch: &Path, before: &str, changes: &[Change]) -> Result<()> {
        let blocked = place::blocked(&self.isolation.repo, changes);
        if !blocked.is_empty() {
            return Err(self.conflict(&blocked));
        }
        let touched = trees::paths_of(changes);
        let now = excerpt::as_it_stands(&self.home, scratch, &touched).await?;
        let edited = trees::paths_of(&trees::changes(&self.home, before, &now).await?);
        match &paths::shown(edited.intersection(&touched))[..] {
            [] => Ok(()),
            edited => Err(Error::refused(
                format!("nothing was merged, since these were being edited: {}", names(edited)),
                "merge again",
            )),
        }
    }

    async fn note(&self, which: &str, commit: &str) -> Result<()> {
        let reference = self.reference(which);
        self.home.call(["update-ref", &reference, commit]).bytes().await?;
        // git syncs the file, but not its name. Some repositories keep no such file.
        let file = self.common_directory.join(reference);
        blocking(move || {
            file.ancestors().skip(1).take(3).for_each(|directory| drop(platform::sync(directory)));
            Ok(())
        })
        .await
    }

    fn conflict(&self, files: &Paths) -> Error {
        Error::refused(
            format!(
                "nothing was merged, since the work conflicts with {} in: {}",
                self.isolation.repo.display(),
                names(&paths::shown(files))
            ),
            format!(
                "make the two agree, there or in {} (a follow-up can), then merge again",
                self.isolation.worktree.display()
            ),
        )
    }
}

async fn refuse_open_conflicts(git: &Git) -> Result<()> {
    if git.call(["ls-files", "--unmerged"]).bytes().await?.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        format!("nothing was merged, since {} has unresolved conflicts", git.directory().display()),
        "resolve them, then merge again",
    ))
}

fn short(id: &str) -> &str {
    id.get(..SHORT_ID).unwrap_or(id)
}
