//! The files in `.agent/`. The other side can put links there, so none is followed.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use serde::Deserialize;

use crate::{
    adapters::{repository::Repository, yaml},
    domain::{
        collab::{
            DIRECTORY, IGNORE_FILE, LOCAL_FILES, MODE_FILE, POLICY_FILE, REPORT_FILE, VERDICT_FILE,
            WATCH_FILE,
            documents::{self, REPORT_TEMPLATE, VerdictDocument},
            machine::{Mode, Policy, SCHEMA_VERSION},
        },
        error::{Doing, Error, Result},
    },
};

const SIGNATURE: &str = "# Written by `supervise collab`.";

/// Each file as `init` writes it.
pub fn initial() -> Result<[(&'static str, String); 6]> {
    let lease = Policy::default().lease_seconds;
    let ignored: String = LOCAL_FILES.iter().map(|name| format!("/{name}\n")).collect();
    Ok([
        (MODE_FILE, render_mode(&Mode::default())?),
        (
            POLICY_FILE,
            format!(
                "# After this long, another clone may take over a claimed role.\nlease_seconds: {lease}\n"
            ),
        ),
        (REPORT_FILE, REPORT_TEMPLATE.into()),
        (VERDICT_FILE, VerdictDocument::default().render()),
        (IGNORE_FILE, format!("# These belong to one clone.\n{ignored}")),
        (WATCH_FILE, include_str!("../../domain/collab/watch.template.yaml").into()),
    ])
}

/// Writes the files that are missing, and names them.
pub fn init(top: &Path) -> Result<Vec<&'static str>> {
    let mut written = Vec::new();
    for (name, contents) in initial()? {
        if read(top, name)?.is_none() {
            write(top, name, &contents)?;
            written.push(name);
        }
    }
    exclude_local_files(top);
    Ok(written)
}

/// `.agent/.gitignore` is not on every branch, and the watcher's files stay through a switch to any.
pub fn exclude_local_files(top: &Path) {
    let info = Repository::of(top).common_directory().join("info");
    let rules: String = LOCAL_FILES.iter().map(|name| format!("/{DIRECTORY}/{name}\n")).collect();
    if !decode(&fs::read(info.join("exclude")).unwrap_or_default()).contains(&rules) {
        let _ = fs::create_dir_all(&info)
            .and_then(|()| File::options().append(true).create(true).open(info.join("exclude")))
            .and_then(|mut file| write!(file, "\n# supervise collab\n{rules}"));
    }
}

pub fn read(top: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    check_directory(top)?;
    let path = top.join(name);
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(not_plain(&path)),
        Ok(found) if found.len() > documents::MOST_BYTES as u64 => Err(too_long(name)),
        _ => fs::read(&path).doing("read", &path).map(Some),
    }
}

pub fn read_text(top: &Path, name: &str) -> Result<String> {
    Ok(decode(&read(top, name)?.unwrap_or_default()))
}

pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn write(top: &Path, name: &str, contents: &str) -> Result<()> {
    check_directory(top)?;
    if contents.len() > documents::MOST_BYTES {
        return Err(too_long(name));
    }
    let (path, draft) = (top.join(name), top.join(DIRECTORY).join(format!(".draft-{}", fastrand::u64(..))));
    fs::create_dir_all(top.join(DIRECTORY))
        .and_then(|()| File::create_new(&draft)?.write_all(contents.as_bytes()))
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .doing("write", &path)
}

fn check_directory(top: &Path) -> Result<()> {
    let directory = top.join(DIRECTORY);
    if directory.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        Err(not_plain(&directory))
    } else {
        Ok(())
    }
}

fn not_plain(path: &Path) -> Error {
    Error::refused(
        format!("{} is a link, or not of the kind that belongs there", path.display()),
        "replace it",
    )
}

pub fn too_long(name: &str) -> Error {
    Error::refused(
        format!("{name} is over the limit of 1 MiB"),
        "shorten it, and commit long material as other files",
    )
}

pub fn parse_mode(bytes: &[u8], shown: &Path) -> Result<Mode> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    let mode = yaml::parse::<Mode>(bytes, shown);
    if mode.as_ref().is_ok_and(|mode| mode.schema_version == SCHEMA_VERSION) {
        return mode;
    }
    match yaml::parse(bytes, shown)? {
        Versioned { schema_version: ..=SCHEMA_VERSION } if !is_signed(bytes) => Err(foreign(shown)),
        Versioned { schema_version: SCHEMA_VERSION } => mode,
        Versioned { schema_version } => Err(Error::refused(
            format!(
                "{} has schema_version {schema_version}, and this version reads {SCHEMA_VERSION}",
                shown.display()
            ),
            "use the same version of supervise on both sides",
        )),
    }
}

/// People edit the policy, so only the mode beside it tells whose format it is in.
pub fn parse_policy(bytes: &[u8], mode: Option<&[u8]>, shown: &Path) -> Result<Option<Policy>> {
    yaml::parse(bytes, shown).map_err(|error| if mode.is_none_or(is_signed) { error } else { foreign(shown) })
}

fn is_signed(mode: &[u8]) -> bool {
    decode(mode).contains(SIGNATURE)
}

fn foreign(shown: &Path) -> Error {
    Error::refused(
        format!(
            "{} is in the format of another tool, such as agent-collab.ps1, which supervise does not read",
            shown.display()
        ),
        "finish any open phase with that tool, and switch to a branch that is no phase's; \
         then run `mv .agent .agent.old` and `supervise collab init`, and commit .agent",
    )
}

pub fn render_mode(mode: &Mode) -> Result<String> {
    let yaml = serde_saphyr::to_string(mode);
    let yaml = yaml.map_err(|error| {
        Error::refused(format!("cannot encode {MODE_FILE}: {error}"), "report this as a bug")
    })?;
    Ok(format!("{SIGNATURE} Do not edit it.\n{yaml}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_goal_comes_back_as_it_was_written(goal in "(null|no|~|1e3|: |#|'|\"|\n|\r|\t| |- |---|\\PC|\u{1b}|\u{85}){0,10}") {
            let commit = Some("1".repeat(20) + "e" + &"1".repeat(19)).and_then(|id| id.try_into().ok());
            let mode = Mode { goal: Some(goal), base_commit: commit, ..Mode::default() };
            prop_assert_eq!(parse_mode(render_mode(&mode).unwrap().as_bytes(), Path::new("")), Ok(mode));
        }
    }
}
