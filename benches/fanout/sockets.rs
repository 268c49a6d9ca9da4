//! The whole way, through the real binary: each client is a `supervise logs` that writes to a socket.

use std::{
    fs::File,
    io::{Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Command, Stdio},
    thread,
    time::Instant,
};

use serde_json::json;

use crate::{
    lines::{Script, Tally, held_back},
    support::{World, eventually},
};

const READ_BYTES: usize = 64 << 10;

/// Deliveries per second.
pub fn through_supervise(script: Script, clients: usize) -> f64 {
    let world = World::new();
    let (gate, agent) = held_back(script, &world.path("gate"));
    world.configure(&format!("[agents.lines]\ncommand = {}", json!(agent)));
    let task = world.start(["lines", "count"]);
    let (senders, receivers) = pairs(clients);
    let follow = |sender| {
        world.command(["logs", "--raw", "-n", "-1", task.id()]).stdout(OwnedFd::from(sender)).spawn()
    };
    let followers: Vec<_> = senders.into_iter().map(follow).collect();
    eventually("every client has connected", || world.daemon_status()["clients"] == clients);
    let rate = receive(script, receivers, &gate);
    followers.into_iter().for_each(|follower| drop(follower.finish().succeeds()));
    rate
}

/// The floor: one thread copies the agent's output to every socket, unparsed and unsaved.
pub fn bare(script: Script, clients: usize) -> f64 {
    let scratch = tempfile::tempdir().unwrap();
    let (gate, words) = held_back(script, &scratch.path().join("gate"));
    let mut agent = Command::new(&words[0]).args(&words[1..]).stdout(Stdio::piped()).spawn().unwrap();
    let ((senders, receivers), mut output) = (pairs(clients), agent.stdout.take().unwrap());
    thread::spawn(move || {
        let mut buffer = vec![0; READ_BYTES];
        while let count @ 1.. = output.read(&mut buffer).unwrap() {
            senders.iter().for_each(|mut sender| sender.write_all(&buffer[..count]).unwrap());
        }
    });
    let rate = receive(script, receivers, &gate);
    assert!(agent.wait().unwrap().success());
    rate
}

fn pairs(count: usize) -> (Vec<UnixStream>, Vec<UnixStream>) {
    (0..count).map(|_| UnixStream::pair().unwrap()).unzip()
}

fn receive(script: Script, receivers: Vec<UnixStream>, gate: &File) -> f64 {
    let deliveries = f64::from(script.count) * receivers.len() as f64;
    let checks: Vec<_> =
        receivers.into_iter().map(|socket| thread::spawn(move || check(script, socket))).collect();
    let start = Instant::now();
    gate.unlock().unwrap();
    checks.into_iter().for_each(|check| check.join().unwrap());
    deliveries / start.elapsed().as_secs_f64()
}

fn check(script: Script, mut socket: UnixStream) {
    let (mut tally, mut buffer, mut held) = (Tally::new(script), vec![0; READ_BYTES + script.width], 0);
    while let count @ 1.. = socket.read(&mut buffer[held..]).unwrap() {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[..held + count]) {
            tally.check(&buffer[std::mem::replace(&mut start, end + 1)..end]);
        }
        buffer.copy_within(start..held + count, 0);
        held = held + count - start;
    }
    tally.check_complete();
}
