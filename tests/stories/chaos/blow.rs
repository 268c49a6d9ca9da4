use std::{thread, time::Duration};

use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blow(Victim, Harm);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    /// A verb, an MCP server or the watcher.
    Client,
    Daemon,
    Keeper,
    /// Or a terminal's program, or a child of either.
    Agent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Kill,
    Freeze,
    FreezeAndKill,
}

impl Blow {
    pub fn draw(random: &mut fastrand::Rng) -> Self {
        let victim = random.choice([Victim::Client, Victim::Daemon, Victim::Keeper, Victim::Agent]);
        let harm = random.choice([Harm::Kill, Harm::Kill, Harm::Freeze, Harm::FreezeAndKill]);
        Self(victim.unwrap(), harm.unwrap())
    }

    /// A task waits for an answer throughout, so there is always one of each kind.
    pub fn deal(self, world: &World, random: &mut fastrand::Rng) {
        let (choice, frozen_for) = (random.usize(..1 << 16), Duration::from_millis(random.u64(..200)));
        let mut candidates = world.processes();
        candidates.retain(|process| kind_of(process) == Some(self.0));
        let victim = &candidates[choice % candidates.len()];
        println!("{self:?}: {victim:?}");
        if self.1 != Harm::Kill {
            victim.signal(Signal::STOP);
            thread::sleep(frozen_for);
        }
        if self.1 == Harm::Freeze { victim.signal(Signal::CONT) } else { victim.kill() }
    }

    pub fn may_fail_a_call(self) -> bool {
        self.toll() > 0 || self.1 != Harm::Freeze
    }

    /// How many turns it may end.
    pub fn toll(self) -> usize {
        match self {
            Self(Victim::Client, _) | Self(Victim::Daemon | Victim::Agent, Harm::Freeze) => 0,
            Self(Victim::Keeper | Victim::Agent, _) => 1,
            Self(Victim::Daemon, _) => usize::MAX,
        }
    }
}

fn kind_of(process: &Process) -> Option<Victim> {
    match &process.command[..] {
        _ if process.is_keeper() => Some(Victim::Keeper),
        [_, role, ..] if role == "daemon" => Some(Victim::Daemon),
        [_, role, ..] if role == "mcp" => Some(Victim::Client),
        _ if !process.is_work() => Some(Victim::Client),
        _ => super::work::is_fake(process).then_some(Victim::Agent),
    }
}
