//! A Slurm of one node and two slots, with its own munge, in a scratch directory.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    sync::atomic::{AtomicU16, Ordering},
};

use crate::support::*;

/// Below the ports that the system hands out. The tests have their network to themselves.
static NEXT_PORT: AtomicU16 = AtomicU16::new(16817);

pub struct Cluster {
    /// Its runner `slurm` submits here.
    pub world: World,
    _daemons: [Running; 3],
    machine: World,
}

impl Cluster {
    pub fn start() -> Self {
        let routes = fs::read_to_string("/proc/self/net/route").unwrap();
        assert!(routes.lines().count() <= 1, "run these with tests/real_runners/run");
        let (mut world, mut machine) = (World::new(), World::new());
        let (directory, port) = (machine.directory("slurm"), NEXT_PORT.fetch_add(2, Ordering::Relaxed));
        let (at, node_port) = (directory.display(), port + 1);
        let settings = format!(
            "ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={node_port}
SlurmUser=root
AuthInfo=socket={at}/munge.socket
StateSaveLocation={at}/state
SlurmdSpoolDir={at}/spool
SlurmctldPidFile={at}/slurmctld.pid
SlurmdPidFile={at}/slurmd.pid
SlurmctldLogFile={at}/slurmctld.log
SlurmdLogFile={at}/slurmd.log
MailProg=/bin/true
MessageTimeout=60
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES State=UP
"
        );
        fs::write(directory.join("slurm.conf"), settings).unwrap();
        fs::write(directory.join("munge.key"), format!("{:032x}", fastrand::u128(..))).unwrap();
        fs::set_permissions(directory.join("munge.key"), fs::Permissions::from_mode(0o600)).unwrap();
        for each in [&mut world, &mut machine] {
            each.set_env("SLURM_CONF", directory.join("slurm.conf"));
        }
        symlink("/usr/bin/srun", world.path("bin/srun")).unwrap();

        let files =
            ["socket=munge.socket", "key-file=munge.key", "pid-file=munge.pid", "seed-file=munge.seed"];
        let files = files.map(|file| format!("--{}", file.replace('=', &format!("={at}/"))));
        let munge = machine.program("/usr/sbin/munged", files).arg("--foreground").arg("--force").spawn();
        eventually("munge listens", || directory.join("munge.pid").exists());
        let [controller, node] =
            ["/usr/sbin/slurmctld", "/usr/sbin/slurmd"].map(|daemon| machine.program(daemon, ["-D"]).spawn());
        let cluster = Self { world, _daemons: [node, controller, munge], machine };
        cluster.submit_with("");
        eventually("the node is idle", || cluster.ask("sinfo", ["-h", "-o%T"]) == "idle\n");
        cluster
    }

    /// Sets the runner, with these further options for `srun`.
    pub fn submit_with(&self, options: &str) {
        let runner = format!("[runners.slurm]\ncommand = ['srun', '--unbuffered', '--ntasks=1', {options}]");
        self.world.configure(&runner);
    }

    pub fn ask<'a>(&self, program: &str, arguments: impl IntoIterator<Item = &'a str>) -> String {
        self.machine.program(format!("/usr/bin/{program}"), arguments).run().stdout
    }

    /// Waits until `squeue` lists just so many jobs in each state.
    #[track_caller]
    pub fn wait_for_jobs(&self, running: usize, pending: usize) {
        let wanted = "PD\n".repeat(pending) + &"R\n".repeat(running);
        let squeue = || self.machine.program("/usr/bin/squeue", ["-h", "-o%t"]).run().succeeds();
        eventually(&format!("{running} jobs run and {pending} wait"), || {
            let mut states: Vec<_> = squeue().stdout.split_inclusive('\n').map(String::from).collect();
            states.sort();
            states.concat() == wanted
        });
    }
}
