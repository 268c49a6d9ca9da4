//! What the terminal's foreground processes are blocked on, from Linux's `/proc`.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::domain::terminal::Doing;

/// Past this many, looking would cost more than a quiet period does.
const MOST_THREADS: usize = 256;
const MOST_DESCRIPTORS: u64 = 1024;

/// The threads below `keeper` that are in the process group `group`.
pub fn threads(keeper: u32, group: i32, terminal: &Path) -> Vec<Doing> {
    let Some(mut unvisited) = children(keeper, keeper) else { return vec![Doing::Hidden] };
    let (mut threads, mut visited) = (Vec::new(), 0);
    while let Some(pid) = unvisited.pop() {
        let Some(stat) = read(&format!("/proc/{pid}/stat")) else { continue };
        let fields: Vec<&str> =
            stat.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace().take(18).collect();
        let [state, _, its_group, .., count] = fields[..] else { continue };
        let is_in_front = its_group.parse() == Ok(group) && state != "Z";
        let ids = if count == "1" { vec![pid] } else { thread_ids(pid) };
        for thread in ids {
            visited += 1;
            let doing = is_in_front.then(|| Process { pid, terminal }.doing(thread));
            if doing == Some(Doing::Running) || visited > MOST_THREADS {
                return vec![doing.filter(|_| visited <= MOST_THREADS).unwrap_or(Doing::Hidden)];
            }
            threads.extend(doing);
            unvisited.extend(children(pid, thread).unwrap_or_default());
        }
    }
    threads
}

/// These files are short, and one read gives all of each.
fn read(path: &str) -> Option<String> {
    let mut buffer = [0; 4096];
    let count = File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..count]).into_owned())
}

fn children(pid: u32, thread: u32) -> Option<Vec<u32>> {
    Some(
        read(&format!("/proc/{pid}/task/{thread}/children"))?
            .split_whitespace()
            .filter_map(|child| child.parse().ok())
            .collect(),
    )
}

fn thread_ids(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

struct Process<'a> {
    pid: u32,
    terminal: &'a Path,
}

impl Process<'_> {
    fn doing(&self, thread: u32) -> Doing {
        match read(&format!("/proc/{}/task/{thread}/syscall", self.pid)) {
            Some(call) if call.starts_with("running") || call.starts_with("-1") => Doing::Running,
            call => call.and_then(|call| self.blocked_in(&call)).unwrap_or(Doing::Hidden),
        }
    }

    /// `call` is a system call's number, and its arguments in hexadecimal.
    fn blocked_in(&self, call: &str) -> Option<Doing> {
        let mut words = call.split_whitespace();
        let number: libc::c_long = words.next()?.parse().ok()?;
        let arguments: Vec<u64> =
            words.map_while(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
        let [first, second, third, fourth, fifth, ..] = arguments[..] else { return None };
        let has_milliseconds = |timeout: u64| timeout as i32 >= 0;
        let (watched, is_timed) = match number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_splice => (vec![first], false),
            libc::SYS_pselect6 => (self.selected(first, second)?, fifth != 0),
            libc::SYS_ppoll => (self.polled(first, second)?, third != 0),
            libc::SYS_epoll_pwait => (self.registered(first)?, has_milliseconds(fourth)),
            libc::SYS_epoll_pwait2 => (self.registered(first)?, fourth != 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => (self.selected(first, second)?, fifth != 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => (self.polled(first, second)?, has_milliseconds(third)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => (self.registered(first)?, has_milliseconds(fourth)),
            libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_rt_sigsuspend | libc::SYS_write => {
                return Some(Doing::WaitingForPeer);
            }
            libc::SYS_io_uring_enter | libc::SYS_restart_syscall => return None,
            _ => return Some(Doing::Sleeping),
        };
        Some(match watched.iter().filter(|&&descriptor| self.is_terminal(descriptor)).count() {
            0 if watched.iter().any(|&descriptor| self.is_socket(descriptor)) => Doing::WatchingSocket,
            0 => Doing::Sleeping,
            count if count < watched.len() => Doing::ReadingAmongOthers,
            _ if is_timed => Doing::ReadingWithTimeout,
            _ => Doing::Reading,
        })
    }

    fn is_terminal(&self, descriptor: u64) -> bool {
        self.target(descriptor)
            .is_some_and(|target| target == self.terminal || target == Path::new("/dev/tty"))
    }

    fn is_socket(&self, descriptor: u64) -> bool {
        self.target(descriptor).is_some_and(|target| target.to_string_lossy().starts_with("socket:"))
    }

    fn target(&self, descriptor: u64) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/fd/{descriptor}", self.pid)).ok()
    }

    fn memory(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; if address == 0 { 0 } else { length as usize }];
        File::open(format!("/proc/{}/mem", self.pid)).ok()?.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    fn selected(&self, count: u64, set: u64) -> Option<Vec<u64>> {
        let count = count.min(MOST_DESCRIPTORS);
        let bits = self.memory(set, count.div_ceil(8))?;
        Some(
            (0..count)
                .filter(|descriptor| {
                    bits.get(*descriptor as usize / 8).is_some_and(|byte| byte >> (descriptor % 8) & 1 == 1)
                })
                .collect(),
        )
    }

    fn polled(&self, list: u64, count: u64) -> Option<Vec<u64>> {
        let entries = self.memory(list, count.min(MOST_DESCRIPTORS) * 8)?;
        let wants_input = |&[a, b, c, d, e, f, ..]: &[u8; 8]| {
            u64::try_from(i32::from_ne_bytes([a, b, c, d]))
                .ok()
                .filter(|_| i16::from_ne_bytes([e, f]) & libc::POLLIN != 0)
        };
        Some(entries.as_chunks().0.iter().filter_map(wants_input).collect())
    }

    fn registered(&self, epoll: u64) -> Option<Vec<u64>> {
        let wants_input = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["tfd:", descriptor, "events:", events, ..]
                if u32::from_str_radix(events, 16).ok()? & libc::EPOLLIN as u32 != 0 =>
            {
                descriptor.parse().ok()
            }
            _ => None,
        };
        Some(read(&format!("/proc/{}/fdinfo/{epoll}", self.pid))?.lines().filter_map(wants_input).collect())
    }
}
