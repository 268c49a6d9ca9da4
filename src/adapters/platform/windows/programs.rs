//! Starting programs, and the variables that they need.

use std::{
    ffi::OsString,
    io,
    os::windows::{io::AsRawHandle, process::CommandExt},
    path::{Path, PathBuf},
    process::{ChildStdout, Command},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};
use windows_sys::{
    Win32::{
        Foundation::{HANDLE_FLAG_INHERIT, MAX_PATH, SetHandleInformation},
        System::{
            SystemInformation::GetSystemWindowsDirectoryW,
            Threading::{
                CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, GetCurrentThread,
                SetThreadDescription,
            },
        },
    },
    w,
};

use super::windows_rules::{self, Disk, Machine, SHELL_FLAGS, Start};
use crate::{adapters::directories, domain::environment::Environment};

/// Opens an address in the user's browser, with no shell to read it.
pub const OPENER: &[&str] = &["rundll32.exe", "url.dll,FileProtocolHandler"];
/// What is tried after a program's name, since `PATHEXT` may have been cut short.
pub const PROGRAM_ENDINGS: &[&str] = &[".exe", ".cmd", ".bat", ""];

/// Where this program was when it was first asked for. Its file cannot be overwritten while it runs.
pub fn own_program() -> PathBuf {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "supervise.exe".into()));
    PROGRAM.clone()
}

/// Names the thread for a debugger. The process already has its file's name.
pub fn name_process() {
    // SAFETY: the name is a string that lives for ever.
    unsafe { SetThreadDescription(GetCurrentThread(), w!("supervise")) };
}

fn system_root() -> String {
    let mut path = [0; MAX_PATH as usize];
    // SAFETY: the buffer has the stated size.
    let length = unsafe { GetSystemWindowsDirectoryW(path.as_mut_ptr(), MAX_PATH) };
    path.get(..length as usize)
        .filter(|path| !path.is_empty())
        .map_or(r"C:\Windows".into(), String::from_utf16_lossy)
}

/// With `HOME`, which is where the rest of the program looks for the user's directory.
pub fn own_environment() -> Environment {
    let home = std::env::home_dir().map(|home| ("HOME".into(), home.into()));
    home.into_iter().chain(std::env::vars_os()).collect()
}

/// What `given` lacks, with the values that it should have.
pub fn missing_variables(given: &Environment) -> Vec<(&'static str, OsString)> {
    let profile = std::env::home_dir().map(|home| home.to_string_lossy().into());
    windows_rules::missing_variables(
        given,
        &Machine {
            root: system_root(),
            profile,
            name: super::host_name(),
            session: super::identity::session_name(),
        },
    )
}

/// The words that have the system's shell run `line`.
pub fn shell(line: &str) -> Vec<String> {
    let program = format!(r"{}\System32\cmd.exe", system_root());
    [&*program].into_iter().chain(SHELL_FLAGS).chain([line]).map(Into::into).collect()
}

/// The same: a `SHELL` here is Git's, and names a path that only its own programs know.
pub fn users_shell(line: &str, _: &Environment) -> Vec<String> {
    shell(line)
}

impl Disk for Environment {
    fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(path).ok()
    }

    fn has(&self, path: &str) -> bool {
        Path::new(path).is_file()
    }

    fn on_path(&self, program: &str) -> Option<String> {
        directories::on_path(program, self)?.into_os_string().into_string().ok()
    }
}

/// `words` are a program and its arguments. A shim's `node` is looked for in `environment`.
pub fn command(words: &[String], environment: &Environment) -> io::Result<Command> {
    match windows_rules::plan(words, environment).map_err(io::Error::other)? {
        Start::Words(words) => {
            let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
            let mut command = Command::new(program);
            command.args(arguments);
            Ok(command)
        }
        Start::Shell { program, line } => {
            let mut command = Command::new(program);
            command.args(SHELL_FLAGS).raw_arg(line);
            Ok(command)
        }
    }
}

/// For a command that starts this program in another of its parts: it gets a console that nobody
/// sees, and only the variables that Windows itself needs.
pub fn as_own_part(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW).env_clear().envs(missing_variables(&Environment::default()));
}

/// Keeps our own streams from children, which would hold them open. One that is given a stream gets a copy.
pub fn withhold_streams() {
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call takes no pointer, and fails on a handle that is not open.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Starts `command` apart from our console and, where that is allowed, our job. Gives its stdout if that is piped.
pub fn spawn_detached(command: &mut Command) -> io::Result<Option<ChildStdout>> {
    withhold_streams();
    let child = match command.creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).spawn() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            command.creation_flags(CREATE_NO_WINDOW).spawn()
        }
        spawned => spawned,
    };
    Ok(child?.stdout)
}

/// Makes `command` start with no console that a person could be asked on.
pub fn seclude(command: &mut Command, _: Inheritance) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// Makes `command` outlast a Ctrl-C, and still share our console.
pub fn ignore_interrupts(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Fits this process to hold many others. Keep the result.
pub fn become_daemon() -> io::Result<impl Sized> {
    name_process();
    withhold_streams();
    super::adopt_orphans()
}

/// What a process passes to its children beside its environment. Windows has no umask, and no limit on open files.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Inheritance {}

impl Inheritance {
    pub fn of_this_process() -> Self {
        Self {}
    }
}
