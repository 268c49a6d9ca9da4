//! A job holds a process and all that it starts, and the system ends them when that process goes.

use std::{
    io,
    os::windows::io::{AsRawHandle, IntoRawHandle, OwnedHandle},
    ptr::{null, null_mut},
};

use windows_sys::Win32::{
    Foundation::HANDLE,
    System::{
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList,
            JobObjectExtendedLimitInformation, OpenJobObjectW, QueryInformationJobObject,
            SetInformationJobObject,
        },
        Threading::{
            GetCurrentProcess, INFINITE, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
            PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
        },
    },
};

use super::{checked, owned, wide};
use crate::adapters::platform::Orphans;

pub const ORPHANS: Orphans = Orphans::InJob;
const JOB_OBJECT_QUERY: u32 = 4;
const MOST_MEMBERS: usize = 4096;

/// Its handle is closed only by the end of this process, since closing it would be that.
pub struct Job(usize);

impl Job {
    pub fn enter() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the name and the limits outlive the calls, and the new handle is ours.
        unsafe {
            let job = owned(CreateJobObjectW(null(), name(std::process::id()).as_ptr()))?.into_raw_handle();
            checked(SetInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            ))?;
            checked(AssignProcessToJobObject(job, GetCurrentProcess()))?;
            Ok(Self(job as usize))
        }
    }

    /// All but this process.
    pub fn members(&self) -> Vec<u32> {
        members(self.0 as HANDLE, std::process::id())
    }

    /// Whether `keeper` has started anything that still runs.
    pub fn has_members(keeper: u32) -> bool {
        job_of(keeper).is_ok_and(|job| !members(job.as_raw_handle(), keeper).is_empty())
    }

    /// The open handle pins the process, so a reused pid cannot mislead this.
    pub fn kill(&self, member: u32) -> bool {
        open(member, PROCESS_TERMINATE)
            .is_ok_and(|process| is_in(&process, self.0 as HANDLE) && terminate(&process))
    }
}

/// Ties all that this process starts to its own life.
pub fn adopt_orphans() -> io::Result<()> {
    Job::enter().map(drop)
}

fn members(job: HANDLE, owner: u32) -> Vec<u32> {
    /// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room.
    #[repr(C)]
    struct List {
        assigned: u32,
        listed: u32,
        pids: [usize; MOST_MEMBERS],
    }
    let (mut list, size) =
        (List { assigned: 0, listed: 0, pids: [0; MOST_MEMBERS] }, size_of::<List>() as u32);
    // SAFETY: the buffer has the stated size. If it is too small, it is filled as far as it goes.
    unsafe {
        QueryInformationJobObject(job, JobObjectBasicProcessIdList, (&raw mut list).cast(), size, null_mut())
    };
    list.pids.iter().take(list.listed as usize).map(|&pid| pid as u32).filter(|&pid| pid != owner).collect()
}

fn job_of(owner: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the name outlives the call, and the new handle is ours.
    unsafe { owned(OpenJobObjectW(JOB_OBJECT_QUERY, 0, name(owner).as_ptr())) }
}

fn name(owner: u32) -> Vec<u16> {
    wide(format!(r"Local\supervise-{owner}-job"))
}

fn open(pid: u32, rights: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointer, and the new handle is ours.
    unsafe { owned(OpenProcess(rights | PROCESS_QUERY_LIMITED_INFORMATION, 0, pid)) }
}

fn is_in(process: &OwnedHandle, job: HANDLE) -> bool {
    let mut is_in = 0;
    // SAFETY: the pointer is to a live local.
    unsafe { IsProcessInJob(process.as_raw_handle(), job, &mut is_in) != 0 && is_in != 0 }
}

fn terminate(process: &OwnedHandle) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { TerminateProcess(process.as_raw_handle(), 1) != 0 }
}

pub(super) fn kill(pid: u32) -> bool {
    open(pid, PROCESS_TERMINATE).is_ok_and(|process| terminate(&process))
}

/// Whether `pid` is in the job that `keeper` entered.
pub fn holds(keeper: u32, pid: u32) -> bool {
    job_of(keeper).is_ok_and(|job| open(pid, 0).is_ok_and(|process| is_in(&process, job.as_raw_handle())))
}

/// Waits for one process that has been killed.
pub fn reap(pid: u32) {
    if let Ok(process) = open(pid, PROCESS_SYNCHRONIZE) {
        // SAFETY: the call takes no pointer.
        unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) };
    }
}
