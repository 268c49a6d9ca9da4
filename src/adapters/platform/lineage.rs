//! Who started whom, where there is no `/proc`.

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

pub(super) fn scan(details: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
    Some(system)
}

/// Nearest first. Windows keeps the number of a parent that has gone, which a younger process may have by now.
pub(super) fn above(system: &System, pid: u32) -> impl Iterator<Item = &Process> {
    let parent = |child: &&Process| {
        system.process(child.parent()?).filter(|parent| parent.start_time() <= child.start_time())
    };
    // Start times are whole seconds, so reused numbers could still make a ring.
    std::iter::successors(system.process(Pid::from_u32(pid)), parent).skip(1).take(system.processes().len())
}

/// The parent of `pid`, its parent, and so on.
pub fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let system = scan(ProcessRefreshKind::nothing());
    let found = system.iter().flat_map(|system| above(system, pid)).map(|process| process.pid().as_u32());
    found.filter(|&pid| pid > 0).collect::<Vec<_>>().into_iter()
}
