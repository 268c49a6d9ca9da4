//! The ignored files that `.worktreeinclude` names: copied in at the start, and never merged.

use std::{collections::HashSet, fs, io, path::Path};

use super::{
    Worktree, blocking,
    ignored::fingerprint,
    paths::{self, Paths},
};
use crate::domain::{
    error::{Doing, Result},
    isolation::names,
};

const LIST: &str = ".worktreeinclude";
const COPIED: &str = "included";
const FINGERPRINTS: &str = "included-fingerprints";

impl Worktree<'_> {
    /// Returns warnings.
    pub(super) async fn copy_included(&self) -> Result<Vec<String>> {
        let (from, to) = (self.isolation.repo.clone(), self.isolation.worktree.clone());
        match paths::look(&from, Path::new(LIST)) {
            None => return Ok(Vec::new()),
            Some(list) if list.is_file() => {}
            Some(_) => return Ok(vec![format!("{LIST} is not a plain file, so it was not read")]),
        }
        let named = self.home.call(["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST]);
        // Without the `./`, a name that starts with a colon would be read as a pattern.
        let named: Paths =
            paths::parse(&named.bytes().await?).iter().map(|path| Path::new(".").join(path)).collect();
        let check = self.home.call(["check-ignore", "-z", "--stdin"]).stdin(paths::encode(&named));
        let ignored = check.output().await?;
        if !matches!(ignored.code, Some(0 | 1)) {
            return Err(ignored.error());
        }
        let own_files = self.own_files();
        blocking(move || {
            let (mut copied, mut skipped) = (Paths::new(), Paths::new());
            for path in paths::parse(&ignored.stdout) {
                let path = path.strip_prefix(".").unwrap_or(&path);
                let was_copied = copy(&from, &to, path).doing("copy", &from.join(path))?;
                if was_copied { &mut copied } else { &mut skipped }.insert(path.into());
            }
            let fingerprints: Vec<u8> = copied
                .iter()
                .flat_map(|path| fingerprint(&to, path))
                .flat_map(<[u8; blake3::OUT_LEN]>::from)
                .collect();
            let write = || {
                fs::write(own_files.join(FINGERPRINTS), fingerprints)?;
                fs::write(own_files.join(COPIED), paths::encode(&copied))
            };
            fs::create_dir_all(&own_files).and_then(|()| write()).doing("write in", &own_files)?;
            let names = names(&paths::shown(&skipped));
            let warning =
                format!("named in {LIST} but not copied, being links or not new plain files: {names}");
            let list = fs::read(from.join(LIST)).doing("read", &from.join(LIST))?;
            Ok((!skipped.is_empty()).then_some(warning).into_iter().chain(slips(&list)).collect())
        })
        .await
    }

    /// They are listed, since the rule that ignored them may be uncommitted, or be changed by the agent.
    pub(super) fn included(&self) -> Result<Paths> {
        Ok(paths::parse(&self.read_own(COPIED)?))
    }

    pub(super) fn fingerprints_as_copied(&self) -> Result<HashSet<[u8; blake3::OUT_LEN]>> {
        Ok(self.read_own(FINGERPRINTS)?.as_chunks().0.iter().copied().collect())
    }

    fn read_own(&self, name: &str) -> Result<Vec<u8>> {
        let file = self.own_files().join(name);
        match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.doing("read", &file),
        }
    }
}

/// A warning about lines that git reads otherwise than their writer is likely to have meant.
fn slips(list: &[u8]) -> Option<String> {
    if list.contains(&0) {
        return Some(format!("{LIST} seems to be UTF-16, which git cannot read: save it as UTF-8"));
    }
    let list = String::from_utf8_lossy(list);
    if list.lines().any(|line| line.trim_end().contains('\r')) {
        return Some(format!(
            "{LIST} ends its lines with CR, which git cannot read: save it with LF or CRLF"
        ));
    }
    let slip = |(line, number): (&str, usize)| {
        let why = match line.trim_end_matches(' ') {
            line if line.trim().is_empty() || line.trim().starts_with('#') => return None,
            line if line.starts_with([' ', '\t']) || line.ends_with('\t') => "remove the space around it",
            line if line.starts_with("./") => "start it with / in place of ./",
            line if line.contains(" #") => "put the comment on a line of its own",
            line if line.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric)) => {
                "separate directories with /"
            }
            _ => return None,
        };
        Some(format!("line {number} ({why})"))
    };
    let slips: Vec<_> = list.trim_start_matches('\u{feff}').lines().zip(1..).filter_map(slip).collect();
    (!slips.is_empty()).then(|| format!("these in {LIST} probably match nothing: {}", names(&slips)))
}

fn copy(from: &Path, to: &Path, path: &Path) -> io::Result<bool> {
    let target = to.join(path);
    let is_free = paths::obstacle(to, path).is_none() && target.symlink_metadata().is_err();
    if !is_free || !paths::look(from, path).is_some_and(|source| source.is_file()) {
        return Ok(false);
    }
    fs::create_dir_all(target.parent().unwrap_or(to))?;
    fs::copy(from.join(path), target).map(|_| true)
}
