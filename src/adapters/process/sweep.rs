//! Finding processes, and ending those that no keeper holds any more.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::process::{Child, Command};

use crate::{
    adapters::platform::{self, ORPHANS, Orphans, Signal},
    domain::{
        environment::TURN_MARKER,
        task::{Process, TaskId},
        text,
    },
};

/// Where orphans scatter, all below a keeper get its pid under this name.
pub const KEEPER_MARKER: &str = "_SUPERVISE_KEEPER";

/// The children that the daemon started itself. Any other child of it is a lost keeper's orphan.
/// A keeper has the task whose work it holds.
static OWN_CHILDREN: Mutex<BTreeMap<u32, Option<TaskId>>> = Mutex::new(BTreeMap::new());

fn own_children() -> MutexGuard<'static, BTreeMap<u32, Option<TaskId>>> {
    OWN_CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Spares a child from [`end_orphans`] for as long as it is held.
pub struct Owned(u32);

impl Owned {
    pub fn pid(&self) -> u32 {
        self.0
    }

    pub fn works_for(&self, task: Option<TaskId>) {
        own_children().insert(self.0, task);
    }
}

/// The task whose keeper is one of these processes.
pub fn task_among(processes: &[u32]) -> Option<TaskId> {
    let children = own_children();
    processes.iter().find_map(|pid| *children.get(pid)?)
}

/// The task whose keeper holds a process that has lost its line to it, as only an unadopted one can.
pub fn task_holding(pid: u32) -> Option<TaskId> {
    (ORPHANS != Orphans::Adopted).then_some(())?;
    own_children().iter().find_map(|(&keeper, task)| task.filter(|_| platform::holds(keeper, pid)))
}

impl Drop for Owned {
    fn drop(&mut self) {
        own_children().remove(&self.0);
    }
}

/// The only way in which the daemon may start a process.
pub fn spawn_owned(command: &mut Command) -> io::Result<(Child, Owned)> {
    let mut children = own_children();
    let child = command.spawn()?;
    let pid = child.id().ok_or(io::ErrorKind::NotFound)?;
    children.insert(pid, None);
    Ok((child, Owned(pid)))
}

/// Kills what a dead keeper left.
pub fn end_orphans(keeper: u32) -> Vec<Process> {
    match ORPHANS {
        Orphans::Adopted => end_adopted(),
        Orphans::Scattered => end_scattered(keeper),
        // The system has ended them, and kept no list.
        Orphans::InJob => Vec::new(),
    }
}

fn end_scattered(keeper: u32) -> Vec<Process> {
    let (mut ended, mut seen) = (Vec::new(), BTreeSet::new());
    loop {
        let mut found = Processes::around_keeper(keeper, None).below(keeper);
        found.retain(|process| seen.insert(process.pid) && platform::signal(process.pid, Signal::KILL));
        if found.is_empty() {
            return ended;
        }
        ended.extend(found);
    }
}

/// It blocks until they are gone.
fn end_adopted() -> Vec<Process> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _sweeping = ONE_AT_A_TIME.lock();
    let mut ended = Vec::new();
    loop {
        let own = own_children();
        let processes = Processes::scan();
        let orphans = processes.children(std::process::id()).filter(|pid| !own.contains_key(pid));
        let killed: Vec<u32> = orphans.filter(|&pid| platform::signal(pid, Signal::KILL)).collect();
        drop(own);
        if killed.is_empty() {
            return ended;
        }
        ended.extend(killed.iter().filter_map(|&pid| processes.describe(pid)));
        killed.into_iter().for_each(platform::reap);
    }
}

/// Kills every process that carries one of these turn markers, and all below those.
/// It is the last resort, for when a daemon and its keepers died together.
pub fn end_marked(markers: &[String]) {
    let variables: Vec<OsString> =
        markers.iter().map(|marker| format!("{TURN_MARKER}={marker}").into()).collect();
    let mut killed = BTreeSet::from([std::process::id()]);
    loop {
        let processes = Processes::scan_with(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
        let marked = (processes.system.iter().flat_map(System::processes))
            .filter(|(_, process)| process.environ().iter().any(|variable| variables.contains(variable)))
            .flat_map(|(pid, _)| processes.family(pid.as_u32()));
        // One that was forking during a scan shows up in the next.
        if marked.filter(|&pid| killed.insert(pid) && platform::signal(pid, Signal::KILL)).count() == 0 {
            return;
        }
    }
}

/// The names in the environment that a process was started with.
pub fn variable_names(pid: u32) -> Vec<String> {
    let processes = Processes::scan_with(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    let variables = processes.get(pid).map(sysinfo::Process::environ).unwrap_or_default();
    variables.iter().filter_map(|variable| Some(variable.to_str()?.split_once('=')?.0.into())).collect()
}

/// The machine's processes at one moment.
pub struct Processes {
    system: Option<System>,
    children: HashMap<u32, Vec<u32>>,
}

impl Processes {
    pub fn scan() -> Self {
        Self::scan_with(ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always))
    }

    /// Where orphans scatter, a keeper's children are taken to be all that have its marker or are in its
    /// session or in `other_session`, and all below those.
    pub fn around_keeper(keeper: u32, other_session: Option<u32>) -> Self {
        if ORPHANS != Orphans::Scattered {
            return Self::scan();
        }
        let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
        let mut processes = Self::scan_with(details.with_environ(UpdateKind::Always));
        let marker = OsString::from(format!("{KEEPER_MARKER}={keeper}"));
        let is_in_session =
            |pid| other_session.into_iter().chain([keeper]).any(|leader| platform::holds(leader, pid));
        let held: BTreeSet<u32> = (processes.system.iter().flat_map(System::processes))
            .filter(|(pid, process)| is_in_session(pid.as_u32()) || process.environ().contains(&marker))
            .map(|(pid, _)| pid.as_u32())
            .chain([keeper])
            .flat_map(|pid| processes.family(pid))
            .filter(|&pid| pid != keeper)
            .collect();
        processes.children = HashMap::from([(keeper, held.into_iter().collect())]);
        processes
    }

    fn scan_with(details: ProcessRefreshKind) -> Self {
        let mut system = System::new().ok();
        let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
        if let Some(system) = &mut system {
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
            for (pid, process) in system.processes() {
                // Windows keeps the number of a parent that has gone, which a younger process may have by now.
                let is_older = |parent: &sysinfo::Process| parent.start_time() <= process.start_time();
                let is_true =
                    |parent: &sysinfo::Pid| cfg!(unix) || system.process(*parent).is_some_and(is_older);
                if let Some(parent) = process.parent().filter(is_true) {
                    children.entry(parent.as_u32()).or_default().push(pid.as_u32());
                }
            }
        }
        Self { system, children }
    }

    pub fn children(&self, parent: u32) -> impl Iterator<Item = u32> {
        self.children.get(&parent).into_iter().flatten().copied()
    }

    /// The living descendants of `root`.
    pub fn below(&self, root: u32) -> Vec<Process> {
        self.family(root).into_iter().skip(1).filter_map(|pid| self.describe(pid)).collect()
    }

    fn family(&self, root: u32) -> Vec<u32> {
        let (mut family, mut next) = (vec![root], 0);
        while let Some(&parent) = family.get(next) {
            family.extend(self.children(parent).filter(|&child| child != root));
            next += 1;
        }
        family
    }

    fn get(&self, pid: u32) -> Option<&sysinfo::Process> {
        self.system.as_ref()?.process(sysinfo::Pid::from_u32(pid))
    }

    pub fn describe(&self, pid: u32) -> Option<Process> {
        let process = self.get(pid)?;
        let command = process.cmd().join(" ".as_ref());
        // A process with no command line is already on its way out.
        let is_alive = process.status() != ProcessStatus::Zombie && !command.is_empty();
        is_alive.then(|| Process { pid, command: text::clip(&command.to_string_lossy(), 200).into() })
    }
}
