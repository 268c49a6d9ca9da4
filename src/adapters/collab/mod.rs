//! One clone's part in a review across machines.
//!
//! A change is made as a commit on no branch, and pushed. Only then does the clone move on to it, so
//! a push that fails leaves nothing to take back.

mod advance;
mod extra;
pub mod files;
mod propose;
mod remote;
mod view;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

pub use advance::Advance;
pub use extra::Extra;
pub use propose::Proposal;

use super::{
    git::{self, Git, User},
    platform,
    snapshots::in_background,
    store,
};
use crate::domain::{
    collab::{
        MODE_FILE, POLICY_FILE,
        machine::{Mode, Policy},
    },
    error::{Doing, Error, Result},
    text,
};

/// Only one is open for a checkout at a time.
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
    _lock: File,
}

impl Checkout {
    pub async fn open(user: &User, top: &Path) -> Result<Self> {
        let git = user.git(top).await?;
        let private = git::locate(&git, &["--git-dir"]).await?.join("supervise-collab");
        let lock = private.join("lock");
        fs::create_dir_all(&private).doing("create", &private)?;
        let _lock = in_background(move || store::files::lock(&lock).doing("lock", &lock)).await?;
        let remotes = git.call(["remote"]).text().await?;
        let remotes: Vec<_> = remotes.lines().filter(|name| !name.starts_with('-')).collect();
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
        self.local = files::read(top, MODE_FILE)?
            .map(|bytes| files::parse_mode(&bytes, &top.join(MODE_FILE)))
            .transpose()?;
        let policy =
            files::read(top, POLICY_FILE)?.map(|bytes| super::yaml::parse(&bytes, &top.join(POLICY_FILE)));
        self.policy = policy.transpose()?.flatten().unwrap_or_default();
        let branch = self.git.call(["symbolic-ref", "--quiet", "HEAD"]).answer();
        let (branch, head) = tokio::try_join!(branch, git::resolve(&self.git, "HEAD"))?;
        self.branch = branch.and_then(|name| name.strip_prefix("refs/heads/").map(Into::into));
        self.head = head;
        self.list_phases().await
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
        match self.local.as_ref().and_then(|mode| mode.branch.as_ref()) {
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

    fn not_set_up(&self) -> Error {
        Error::refused(
            format!("{} has no {MODE_FILE}", self.top().display()),
            "run `supervise collab init` there, or fetch a phase that the other side has opened",
        )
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
