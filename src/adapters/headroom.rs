//! The daemon turns newcomers away before it runs out of file descriptors, so that work under way can
//! always save its record and its snapshot.

use super::platform;
use crate::domain::error::{Error, Result, TOO_MANY_FILES};

const FOR_WORK: u64 = 64;
/// Lower, so that a client can still come and end some work.
const FOR_CLIENT: u64 = 32;

pub fn for_work() -> Result<()> {
    keep(FOR_WORK)
}

pub fn for_client() -> Result<()> {
    keep(FOR_CLIENT)
}

fn keep(spare: u64) -> Result<()> {
    if platform::spare_descriptors() < spare {
        return Err(Error::refused("the daemon is near its limit of open files", TOO_MANY_FILES));
    }
    Ok(())
}
