//! Names as bytes, which is how git and snapshots hold them.

use std::{borrow::Cow, ffi::OsStr, path::Path};

#[cfg(unix)]
pub fn os_str(bytes: &[u8]) -> &OsStr {
    std::os::unix::ffi::OsStrExt::from_bytes(bytes)
}

/// What is not Unicode becomes a name that Windows refuses, so that it can reach no other file.
#[cfg(windows)]
pub fn os_str(bytes: &[u8]) -> &OsStr {
    str::from_utf8(bytes).unwrap_or("|not Unicode|").as_ref()
}

/// With `/` between its parts, as git writes it.
pub fn slashed(path: &Path) -> Cow<'_, [u8]> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if cfg!(windows) {
        bytes.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()
    } else {
        bytes.into()
    }
}
