//! A real agent on the far side of a real sshd.

use std::{fs, net::TcpListener};

use crate::{lab, support::*};

/// From `here`, the host `box` is `there`, for as long as the result is held.
fn connect(here: &World, there: &World) -> Running {
    for key in ["host-key", "user-key"] {
        here.program("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]).run().succeeds();
    }
    let (keys, port) = (
        here.project().display().to_string(),
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
    );
    // A login would otherwise have the account's own home and environment.
    let variables = there.program("env", ["-0"]).run().succeeds().stdout;
    let variables = shlex::try_join(variables.split_terminator('\0')).unwrap();
    let home = there.home().display().to_string();
    there.install_script(
        "login",
        &format!(
            "echo Welcome; cd {home}; exec /usr/bin/env -i {variables} /bin/sh -c \"$SSH_ORIGINAL_COMMAND\""
        ),
    );
    let server = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host-key\nAuthorizedKeysFile {keys}/user-key.pub\nPidFile none\n\
         StrictModes no\nPermitUserRC no\nSetEnv HOME={home}\nForceCommand {}\n",
        there.path("bin/login").display()
    );
    let client = format!(
        "Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {keys}/user-key\nIdentitiesOnly yes\nIdentityAgent none\n\
         UserKnownHostsFile {keys}/hosts\nStrictHostKeyChecking accept-new\n"
    );
    fs::write(here.project().join("sshd_config"), server).unwrap();
    fs::write(here.project().join("ssh_config"), client).unwrap();
    here.configure(&format!("[hosts.box]\nssh = ['ssh', '-F', '{keys}/ssh_config']"));
    let sshd = here.program("/usr/sbin/sshd", ["-D", "-e", "-f", &format!("{keys}/sshd_config")]).spawn();
    sshd.stderr.wait_for("listening");
    sshd
}

fn on_box(here: &World, arguments: &[&str]) -> Command {
    here.command(["--host", "box", "--cwd", "../project"].iter().chain(arguments).copied())
}

#[test]
fn a_task_is_started_approved_followed_across_a_killed_connection_and_undone() {
    let (here, there) = (lab::world(), lab::world());
    let sshd = connect(&here, &there);
    let (made, gate) = (there.project().join("made.txt"), there.path("tmp/gate"));
    there.program("mkfifo", [&gate]).run().succeeds();
    let script = format!(
        "RUN python3 -c 'open(\"made.txt\", \"w\").write(open({gate:?}).read())' ;; SAY all finished"
    );

    let started = on_box(&here, &["claude", "--bg", &script]).run().succeeds();
    let id = started.stdout.trim();
    on_box(&here, &["wait", id]).run().exits(4).notes("`supervise --host box approve req-");
    on_box(&here, &["approve", id]).run().succeeds();
    let follower = on_box(&here, &["logs", id, "--raw", "-n", "-1"]).spawn();
    follower.stdout.wait_for("made.txt");

    let with_word = |world: &World, wanted: &str| -> Vec<Process> {
        world
            .processes()
            .into_iter()
            .filter(|process| process.command.iter().any(|word| word == wanted))
            .collect()
    };
    let (connection, far_side) = (with_word(&here, "supervise --relay"), with_word(&there, "--relayed"));
    assert_eq!((connection.len(), far_side.len()), (1, 1));
    // It cannot come back before the task has gone on without it.
    sshd.process.signal(Signal::STOP);
    connection[0].kill();
    far_side[0].wait_for_exit();
    fs::write(&gate, "hello").unwrap();
    there.task(id).wait().succeeds();
    sshd.process.signal(Signal::CONT);

    let whole = there.supervise(["logs", id, "--raw", "-n", "-1"]).succeeds().shows("all finished").stdout;
    follower.finish().succeeds().notes("reconnected").prints(&whole);
    assert_eq!(fs::read_to_string(&made).unwrap(), "hello");
    on_box(&here, &["undo"]).run().succeeds();
    assert!(!made.exists());
    assert_eq!(here.records().len(), 0);
}

#[test]
fn a_person_passes_pairing_answers_at_the_keyboard_and_cancels_with_ctrl_c() {
    let (here, there) = (lab::world(), lab::world());
    let sshd = connect(&here, &there);
    there.pair("someone");
    let message = ["claude", "RUN python3 -c 'open(\"ran\", \"w\"); import time; time.sleep(600)'"];
    on_box(&here, &message).run().exits(1).notes("supervise is paired");

    let mut terminal = on_box(&here, &message).in_terminal();
    terminal.wait_for("Allow?");
    terminal.types("y\r");
    eventually("the command runs", || there.project().join("ran").exists());
    terminal.presses_ctrl_c();

    terminal.exits(130);
    assert_eq!(there.latest().status(), "canceled");
    drop(sshd);
    on_box(&here, &["tasks"]).run().exits(1).notes("cannot reach box").notes("Connection refused");
}
