//! Filling the gaps in a client's environment. Some MCP clients pass on very little of their own.
//! A variable that the client did set is never overridden, though `PATH` and `PATHEXT` may be completed.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    platform::{self, Inheritance},
    process::{Launch, capture},
};
use crate::domain::environment::Environment;

const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"];
const LOGIN_SHELL_PATIENCE: Duration = Duration::from_secs(5);
/// Start-up files print what they like, so the value is looked for after this line.
const PATH_FOLLOWS: &str = "supervise-path-follows";

#[derive(Clone)]
pub struct Repaired {
    pub environment: Environment,
    /// The variables that were added or, for `PATH`, completed.
    pub names: Vec<&'static str>,
}

pub async fn repair(keeper_program: &Path, given: &Environment, inheritance: Inheritance) -> Repaired {
    let mut repaired = Repaired { environment: given.clone(), names: Vec::new() };
    for (name, value) in platform::missing_variables(given) {
        repaired.environment.set(name, value);
        repaired.names.push(name);
    }
    repaired.fill("PATH", env::join_paths(SYSTEM_DIRECTORIES).ok());
    repaired.complete_path(keeper_program, inheritance).await;
    repaired
}

impl Repaired {
    fn fill(&mut self, name: &'static str, value: Option<OsString>) {
        if let Some(value) = value.filter(|_| self.environment.get(name).is_none()) {
            self.environment.set(name, value);
            self.names.push(name);
        }
    }

    /// A program started from a desktop gets only the system's directories, where no agent is installed.
    async fn complete_path(&mut self, keeper_program: &Path, inheritance: Inheritance) -> Option<()> {
        let mut directories: Vec<PathBuf> = env::split_paths(self.environment.get("PATH")?).collect();
        directories.retain(|directory| !directory.as_os_str().is_empty());
        directories
            .iter()
            .all(|directory| SYSTEM_DIRECTORIES.iter().any(|system| directory == Path::new(system)))
            .then_some(())?;
        // Version managers add themselves only in an interactive shell.
        let shell = self.environment.get("SHELL")?.to_str()?;
        let command = [shell, "-l", "-i", "-c", &format!("echo; echo {PATH_FOLLOWS}; printenv PATH")]
            .map(Into::into)
            .into();
        let launch = Launch::new(command, "/".into(), self.environment.for_worker(), inheritance);
        let printed = capture::run(keeper_program, &launch, LOGIN_SHELL_PATIENCE).await.stdout;
        let known = directories.len();
        for directory in env::split_paths(printed.lines().skip_while(|line| *line != PATH_FOLLOWS).nth(1)?) {
            if directory.is_absolute() && !directories.contains(&directory) {
                directories.push(directory);
            }
        }
        (directories.len() > known).then_some(())?;
        self.environment.set("PATH", env::join_paths(directories).ok()?);
        self.names.retain(|name| *name != "PATH");
        self.names.push("PATH");
        Some(())
    }
}
