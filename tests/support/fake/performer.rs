//! The test executable in the role of a fake agent, so that tests need no other program.
#![allow(unsafe_code)]

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, BufRead, Write},
    os::unix::process::{CommandExt, parent_id},
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
};

use serde_json::Value;

use super::{super::DEADLINE, Child, Launch, Script, files_of, script::Step};

const CHILD: &str = "--fake-child";
const MIDDLE_CHILD: &str = "--fake-middle-child";

/// Runs before `main`, which belongs to the test runner and would write to stdout.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = perform_if_fake;

extern "C" fn perform_if_fake() {
    let mut arguments = std::env::args_os();
    let program = PathBuf::from(arguments.next().unwrap_or_default());
    if !files_of(&program).is_dir() {
        return;
    }
    let arguments: Vec<String> = arguments.map(lossy).collect();
    let performed = match arguments.first().map(String::as_str) {
        Some(CHILD) => hang(),
        Some(MIDDLE_CHILD) => fork(&program, Child::Plain),
        _ => perform(&program, arguments),
    };
    if let Err(error) = &performed {
        eprintln!("the fake agent could not follow its script: {error}");
    }
    process::exit(if performed.is_ok() { 0 } else { 70 });
}

fn perform(program: &Path, arguments: Vec<String>) -> io::Result<()> {
    let files = files_of(program);
    let script: Script = serde_json::from_slice(&fs::read(files.join("script"))?)?;
    if let Some(version) = script.version.filter(|_| arguments == ["--version"]) {
        return writeln!(io::stdout(), "{version}");
    }
    let launch = Launch {
        arguments,
        environment: std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect(),
        cwd: std::env::current_dir()?,
        pid: process::id(),
        parent: parent_id(),
        stdin: String::new(),
    };
    let line = serde_json::to_string(&launch)? + "\n";
    File::options().create(true).append(true).open(files.join("launches"))?.write_all(line.as_bytes())?;
    let stdin_log = File::create(files.join(format!("stdin-{}", launch.pid)))?;
    let mut performer = Performer { program, stdin_log, last_read: String::new() };
    script.steps.into_iter().try_for_each(|step| performer.take(step))
}

struct Performer<'a> {
    program: &'a Path,
    stdin_log: File,
    last_read: String,
}

impl Performer<'_> {
    fn take(&mut self, step: Step) -> io::Result<()> {
        match step {
            Step::Stdout { bytes, times } => io::stdout().write_all(&bytes.repeat(times))?,
            Step::Stderr(line) => eprintln!("{line}"),
            Step::Await(wanted) => while !self.read_line()?.contains(&wanted) {},
            Step::Reply(mut message) => {
                message["id"] = serde_json::from_str::<Value>(&self.last_read)?["id"].take();
                println!("{message}");
            }
            Step::ReadToEnd => _ = io::copy(&mut io::stdin(), &mut self.stdin_log)?,
            Step::WaitAt(gate) => File::open(gate)?.lock_shared()?,
            Step::Write { path, contents } => fs::write(path, contents)?,
            // SAFETY: ignoring a signal installs no handler.
            Step::IgnoreSigterm => _ = unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) },
            Step::Fork(child) => fork(self.program, child)?,
            Step::Hang => hang(),
            Step::Exit(code) => process::exit(code),
        }
        io::stdout().flush()
    }

    fn read_line(&mut self) -> io::Result<&str> {
        self.last_read.clear();
        if io::stdin().lock().read_line(&mut self.last_read)? == 0 {
            return Err(io::Error::other("stdin ended before the awaited line"));
        }
        self.stdin_log.write_all(self.last_read.as_bytes())?;
        Ok(&self.last_read)
    }
}

fn fork(program: &Path, child: Child) -> io::Result<()> {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    if !matches!(child, Child::Plain) {
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    }
    match child {
        Child::Daemonized => command.arg(MIDDLE_CHILD).env_clear().status().map(drop),
        Child::Plain | Child::InOwnSession => command.arg(CHILD).spawn().map(drop),
    }
}

/// Longer than any test waits, but not for ever, in case the test run itself is killed.
fn hang() -> ! {
    std::thread::sleep(DEADLINE * 5);
    process::exit(71)
}

fn lossy(text: OsString) -> String {
    text.to_string_lossy().into()
}
