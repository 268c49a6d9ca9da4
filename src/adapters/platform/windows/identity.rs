//! What Windows knows this process by, whatever its variables say.

use std::{ptr::null_mut, slice};

use windows_sys::Win32::{
    Foundation::ERROR_SUCCESS,
    Storage::Packaging::Appx::GetCurrentPackageFullName,
    System::RemoteDesktop::{
        WTS_CURRENT_SERVER_HANDLE, WTS_CURRENT_SESSION, WTSFreeMemory, WTSQuerySessionInformationW,
        WTSWinStationName,
    },
};

use crate::domain::environment::Environment;

/// A package's full name has at most 127 characters.
const PACKAGE_NAME_ROOM: u32 = 128;

/// The MSIX package that this process is in.
pub fn package_name(_: &Environment) -> Option<String> {
    let (mut name, mut length) = ([0; PACKAGE_NAME_ROOM as usize], PACKAGE_NAME_ROOM);
    // SAFETY: the buffer has the stated size.
    let status = unsafe { GetCurrentPackageFullName(&mut length, name.as_mut_ptr()) };
    if status == ERROR_SUCCESS { text(&name) } else { None }
}

/// Such as `Console` or `RDP-Tcp#0`. A disconnected session has none.
pub fn session_name() -> Option<String> {
    let (mut name, mut bytes) = (null_mut(), 0);
    // SAFETY: both pointers are to live locals. On success `name` has `bytes` bytes, until it is freed.
    unsafe {
        let (server, session) = (WTS_CURRENT_SERVER_HANDLE, WTS_CURRENT_SESSION);
        if WTSQuerySessionInformationW(server, session, WTSWinStationName, &mut name, &mut bytes) == 0 {
            return None;
        }
        let found = text(slice::from_raw_parts(name, bytes as usize / 2));
        WTSFreeMemory(name.cast());
        found
    }
}

fn text(wide: &[u16]) -> Option<String> {
    wide.split(|&unit| unit == 0).next().filter(|text| !text.is_empty()).map(String::from_utf16_lossy)
}
