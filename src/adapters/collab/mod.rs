//! One clone's part in a review across machines.
//!
//! A change is made as a commit on no branch, and pushed. Only then does the clone move on to it, so
//! a push that fails leaves nothing to take back.

mod advance;
mod edits;
mod extra;
pub mod files;
mod propose;
mod remote;
mod view;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

pub use advance::Advance;
pub use propose::Proposal;

use super::{
    git::{self, Git, User},
    platform,
    repository::Repository,
    snapshots::in_background,
    store,
};
use crate::domain::{
    collab::{
        DIRECTORY, MODE_FILE, POLICY_FILE,
        machine::{Mode, Policy},
    },
    error::{Doing, Error, Result},
    text,
};

/// Longer than a change takes on this machine, so whoever holds the lock then is waiting for the remote.
const GLANCE_WAIT: Duration = Duration::from_secs(2);

pub struct Checkout {
    git: Git,
    /// Our own files, in the git directory.
    private: PathBuf,
    /// This clone's name in leases.
    pub owner: String,
    policy: Policy,
    /// What the working tree says. The remote may be further on.
    local: Option<Mode>,
    branch: Option<String>,
    head: Option<String>,
    remote: Option<String>,
    /// As of the last fetch.
    phases: Vec<remote::Published>,
    pub warnings: Vec<String>,
    _lock: Option<File>,
}

impl Checkout {
    /// Waits until no other is open. It knows of no phase until [`Self::fetch`] or [`Self::list_phases`].
    pub async fn open(user: &User, top: &Path) -> Result<Self> {
        Self::locked_by(user, top, |lock| store::files::lock(lock).map(Some)).await
    }

    /// For what needs no remote, and so must not wait behind a call to one that hangs.
    pub async fn glance(user: &User, top: &Path) -> Result<Self> {
        let mut checkout =
            Self::locked_by(user, top, |lock| store::files::lock_within(lock, GLANCE_WAIT)).await?;
        checkout.list_phases().await.map(|()| checkout)
    }

    async fn locked_by(user: &User, top: &Path, take: fn(&Path) -> io::Result<Option<File>>) -> Result<Self> {
        let git = user.git(top).await?;
        let private = Repository::of(top).own_directory().join("supervise-collab");
        let lock = private.join("lock");
        fs::create_dir_all(&private).doing("create", &private)?;
        let _lock = in_background(move || take(&lock).doing("lock", &lock)).await?;
        let remotes: Vec<_> = git.remotes().iter().filter(|name| !name.starts_with('-')).collect();
        let remote =
            remotes.iter().find(|name| **name == "origin" || remotes.len() == 1).map(ToString::to_string);
        let mut checkout = Self {
            owner: owner(user, top, &private)?,
            policy: Policy::default(),
            local: None,
            branch: None,
            head: None,
            phases: Vec::new(),
            warnings: Vec::new(),
            git,
            private,
            remote,
            _lock,
        };
        checkout.look().await?;
        Ok(checkout)
    }

    pub fn top(&self) -> &Path {
        self.git.directory()
    }

    /// Reads how the clone stands.
    pub async fn look(&mut self) -> Result<()> {
        let top = self.git.directory();
        let mode = files::read(top, MODE_FILE)?;
        self.local = mode.as_ref().map(|bytes| files::parse_mode(bytes, &top.join(MODE_FILE))).transpose()?;
        let policy = files::read(top, POLICY_FILE)?
            .map(|bytes| files::parse_policy(&bytes, mode.as_deref(), &top.join(POLICY_FILE)));
        self.policy = policy.transpose()?.flatten().unwrap_or_default();
        let repository = Repository::of(top);
        (self.branch, self.head) = (repository.branch(), repository.head());
        // A reftable, or a branch with no commit.
        if self.head.is_none() {
            let branch = self.git.call(["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
            self.branch = branch.and_then(|name| name.strip_prefix("refs/heads/").map(Into::into));
            self.head = git::resolve(&self.git, "HEAD").await?;
        }
        Ok(())
    }

    fn head(&self) -> Result<&str> {
        self.head
            .as_deref()
            .ok_or_else(|| Error::refused("the repository has no commit yet", "make one first"))
    }

    pub fn check_on(&self, branch: &str) -> Result<()> {
        if self.branch.as_deref() == Some(branch) {
            return Ok(());
        }
        Err(Error::refused(
            format!(
                "this clone is on {}, and not on the branch {}",
                self.branch.as_deref().unwrap_or("no branch"),
                text::headline(branch, 100)
            ),
            "switch to it, with git or by naming its phase to fetch",
        ))
    }

    /// Comes before anything is fetched or written.
    pub fn check_branch(&self) -> Result<()> {
        // A closed phase's mode stays on the branch that it is merged into.
        let held = self.local.as_ref().filter(|mode| mode.is_open() || mode.branch == self.branch);
        match held.and_then(|mode| mode.branch.as_ref()) {
            Some(branch) => self.check_on(branch),
            None => Err(Error::refused(
                format!(
                    "the branch {} holds no phase",
                    self.branch.as_deref().unwrap_or("that is checked out")
                ),
                "check one out by naming its phase to fetch, or start one with open_phase",
            )),
        }
    }

    /// The mode's file is not enough to go by: it leaves with a phase's branch if no other tracks it.
    fn check_set_up(&self) -> Result<()> {
        if self.top().join(DIRECTORY).is_dir() {
            return Ok(());
        }
        Err(Error::refused(
            format!("{} has no {MODE_FILE}", self.top().display()),
            "run `supervise collab init` there, or look for the other side's phases with sync_status",
        ))
    }
}

/// Two clones never share one, not even a clone and its copy. The first name is kept, since a host's
/// changes with its network, and `USER` with the client.
fn owner(user: &User, top: &Path, private: &Path) -> Result<String> {
    let file = private.join("owner");
    if !file.exists() {
        let name = user.environment.get("USER").map_or("someone".into(), |name| name.to_string_lossy());
        let record = format!("{name}@{}\n{}\n", platform::host_name(), fastrand::u64(..));
        store::files::replace(&file, record.as_bytes()).doing("write", &file)?;
    }
    let record = fs::read_to_string(&file).doing("read", &file)?;
    let id = blake3::hash(&[record.as_bytes(), top.as_os_str().as_encoded_bytes()].concat());
    Ok(format!("{}/{:.8}", record.lines().next().unwrap_or_default(), id.to_hex()))
}
