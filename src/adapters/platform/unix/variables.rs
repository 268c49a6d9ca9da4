//! The variables that a login would have set.

use std::{
    ffi::{CStr, OsStr, OsString},
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use rustix::process;

use crate::domain::environment::Environment;

pub fn own_environment() -> Environment {
    std::env::vars_os().collect()
}

/// What `given` lacks, with the values that it should have.
pub fn missing_variables(given: &Environment) -> Vec<(&'static str, OsString)> {
    let existing = |path: PathBuf| path.exists().then(|| OsString::from(path));
    let mut usual = Vec::new();
    if ["HOME", "USER", "LOGNAME", "SHELL"].iter().any(|name| given.get(name).is_none())
        && let Some(Account { name, home, shell }) = account()
    {
        usual.extend([
            ("HOME", existing(home)),
            ("USER", Some(name.clone())),
            ("LOGNAME", Some(name)),
            ("SHELL", existing(shell)),
        ]);
    }
    let runtime = existing(format!("/run/user/{}", process::getuid().as_raw()).into());
    let bus = given
        .get("XDG_RUNTIME_DIR")
        .or(runtime.as_deref())
        .and_then(|directory| existing(Path::new(directory).join("bus")));
    let bus = bus.map(|bus| ["unix:path=".into(), bus].into_iter().collect());
    usual.extend([("XDG_RUNTIME_DIR", runtime), ("DBUS_SESSION_BUS_ADDRESS", bus)]);
    usual
        .into_iter()
        .filter(|(name, _)| given.get(name).is_none())
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// The Snap, Flatpak or macOS sandbox that this process is in.
pub fn package_name(given: &Environment) -> Option<String> {
    let named =
        ["SNAP_NAME", "FLATPAK_ID", "APP_SANDBOX_CONTAINER_ID"].into_iter().find_map(|name| given.get(name));
    named.map(|name| name.to_string_lossy().into()).or_else(|| {
        // A client may have stripped the variable.
        let info = std::fs::read_to_string("/.flatpak-info").ok()?;
        info.lines().find_map(|line| line.strip_prefix("name=")).map(Into::into)
    })
}

struct Account {
    name: OsString,
    home: PathBuf,
    shell: PathBuf,
}

/// The user's entry in the system's accounts.
fn account() -> Option<Account> {
    let (mut entry, mut found) = (MaybeUninit::<libc::passwd>::uninit(), std::ptr::null_mut());
    let mut strings = vec![0; 16 << 10];
    // SAFETY: every pointer is to a live local of the stated size. If `found` is set, it points at
    // `entry`, whose fields point at strings that end within `strings`.
    unsafe {
        libc::getpwuid_r(
            process::getuid().as_raw(),
            entry.as_mut_ptr(),
            strings.as_mut_ptr(),
            strings.len(),
            &mut found,
        );
        let text = |field| OsStr::from_bytes(CStr::from_ptr(field).to_bytes()).to_owned();
        found.as_ref().map(|entry| Account {
            name: text(entry.pw_name),
            home: text(entry.pw_dir).into(),
            shell: text(entry.pw_shell).into(),
        })
    }
}
