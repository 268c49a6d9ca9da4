//! `--host`, through a stand-in for ssh that runs its command in another world.

use std::fs;

use serde_json::json;

use crate::support::*;

/// From `here`, the hosts `box` and `twin` are `there`.
struct Machines {
    here: World,
    there: World,
}

impl Machines {
    fn new() -> Self {
        let (here, there) = (World::new(), World::new());
        let [root, far] = [&here, &there].map(|world| world.path("").display().to_string());
        // The connection is the `cat`, so that it can be cut without touching either end.
        let script = format!(
            r#"echo "$@" >>{root}/ssh.log
while [ "$1" != -- ]; do shift; done
if [ "$2" = down ] || [ -e {root}/offline ]; then echo "ssh: connect to host $2: No route to host" >&2; exit 255; fi
printf 'Welcome!\nNo mail'
cd {far}/home
login="/usr/bin/env -i --default-signal HOME={far}/home PATH={far}/bin /usr/bin/setsid -w /bin/sh -c"
if [ "$2" = twin ]; then exec $login "$3"; fi
echo $$ >{root}/ssh.pid
exec /bin/bash --norc -c 'exec /bin/cat < <($0 "$1")' "$login" "$3""#
        );
        here.install_script("ssh", &script);
        here.configure(&format!("[hosts.box]\ncwd = {:?}", there.project()));
        Self { here, there }
    }

    fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        self.here.command(["--host", "box"].into_iter().chain(arguments))
    }

    #[track_caller]
    fn supervise<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Outcome {
        self.command(arguments).run()
    }

    /// Returns once the host has ended its side.
    fn cut_connection(&self) {
        let is_relayed = |process: &Process| process.command.iter().any(|word| word.starts_with("--relay"));
        let far_side: Vec<_> = self.there.processes().into_iter().filter(is_relayed).collect();
        assert!(far_side.len() >= 2, "{far_side:?}");
        let pid = fs::read_to_string(self.here.path("ssh.pid")).unwrap();
        Process::with_pid(pid.trim().parse().unwrap()).kill();
        far_side.iter().for_each(Process::wait_for_exit);
    }

    fn go_offline(&self) {
        fs::write(self.here.path("offline"), "").unwrap();
        self.cut_connection();
    }

    fn go_online(&self) {
        fs::remove_file(self.here.path("offline")).unwrap();
    }
}

#[test]
fn streams_and_statuses_are_as_they_are_locally_and_no_word_passes_through_a_shell() {
    let machines = Machines::new();
    let message = "it's $(echo x) `y` \"quoted\" \\ *";

    let echoed = machines.command(["mock", message]).input("from the pipe").run().succeeds();

    echoed.shows(message).shows("from the pipe").notes("✓").omits("Welcome");
    assert_eq!(machines.there.records()[0]["cwd"], json!(machines.there.project()));
    assert_eq!(machines.here.records().len(), 0);
    machines.supervise(["mock", "--new", "say hello"]).succeeds().prints("hello\n");
    machines.supervise(["mock", "--new", "fail"]).exits(1).prints("");
    machines.supervise(["mock", "--new", "run make"]).exits(3);
    machines.supervise(["mock", "--bg", "say x"]).succeeds().notes("`supervise --host box logs task-");
    for line in fs::read_to_string(machines.here.path("ssh.log")).unwrap().lines() {
        assert!(line.ends_with("BatchMode=yes -- box supervise --relay"), "{line}");
    }
}

#[test]
fn stdin_is_left_to_the_next_command_unless_it_is_wanted() {
    let machines = Machines::new();
    let script = ["-c", "supervise --host box tasks >/dev/null; read line; echo $line"];

    machines.here.program("/bin/sh", script).input("kept\n").run().succeeds().prints("kept\n");

    let silent = machines.command(["mock", "say hello"]).open_stdin().run();
    silent.succeeds().prints("hello\n").notes("silent");
}

#[test]
fn new_work_needs_a_directory() {
    let Machines { here, there } = Machines::new();
    let run = |arguments: &[&str]| here.supervise(["--host", "twin"].iter().chain(arguments).copied());

    for arguments in [
        &["mock", "say x"][..],
        &["race", "mock,mock", "say x"],
        &["review", "mock"],
        &["trust"],
        &["permissions", "add", "make"],
        &["collab", "status"],
    ] {
        run(arguments).exits(2).notes("--cwd");
    }
    run(&["--cwd", "nowhere", "mock", "say x"]).exits(2).notes("cannot work in");
    run(&["--cwd", "../project", "mock", "write a.txt a"]).succeeds();
    run(&["mock", "write b.txt b", "--cwd", there.project().to_str().unwrap()]).succeeds();
    run(&["-r", "latest", "write c.txt c"]).succeeds();

    assert!(["a.txt", "b.txt", "c.txt"].iter().all(|file| there.project().join(file).exists()));
}

#[test]
fn a_host_that_cannot_be_used_gives_the_cause_and_the_next_step() {
    let Machines { here, there } = Machines::new();

    for name in ["--host=-oProxyCommand=x", "--host=me@-x", "--host=a b", "--host=$(x)", "--host="] {
        here.supervise([name, "tasks"]).exits(2).notes("cannot be a host");
    }
    here.supervise(["--host", "box", "--host", "twin", "doctor"]).exits(2).notes("several hosts");
    assert!(!here.path("ssh.log").exists());
    here.supervise(["--host", "down", "tasks"]).exits(1).notes("No route to host").notes("`ssh down true`");
    here.configure("[hosts.twin]\nprogram = 'other'");
    let twin = || here.supervise(["--host", "twin", "tasks", "--json"]).exits(1).prints("");
    twin().notes("`other` is missing on twin").notes("not found").notes("hosts.twin.program");
    there.install_script("other", "echo; echo 'supervise relay, version 0.0.1'; read line");
    twin().notes("twin has supervise 0.0.1");
    here.configure("[hosts.twin]\nssh = ['no-ssh']");
    twin().notes("cannot find `no-ssh`");
}

#[test]
fn several_hosts_give_one_list_and_one_that_is_down_hides_nothing() {
    let Machines { here, there } = Machines::new();
    there.supervise(["mock", "say hello"]).succeeds();

    let listed =
        here.supervise(["tasks", "--host", "box", "--host", "down", "--host=twin", "--json"]).exits(1).json();

    let hosts: Vec<_> = listed["tasks"].as_array().unwrap().iter().map(|task| text(&task["host"])).collect();
    assert_eq!(hosts, ["box", "twin"]);
    assert_eq!(listed["failed_hosts"][0]["host"], "down");
    here.supervise(["--host", "box", "--host", "twin", "ls"]).succeeds().shows("HOST").shows("twin  task-1-");
}

#[test]
fn only_a_person_or_the_hosts_own_token_passes_its_pairing() {
    let machines = Machines::new();
    let token = machines.there.pair("laptop");
    let message = ["mock", "say hello"];

    machines.command(message).env("SUPERVISE_TOKEN", &token).run().exits(1).notes("has no SUPERVISE_TOKEN");
    machines.command(message).in_terminal().exits(0);
    let piped = ["-c", "answer=$(echo more | supervise --host box mock --new hello); echo \"[$answer]\""];
    assert_has(machines.here.program("/bin/sh", piped).in_terminal().exits(0), "more]");
    fs::write(machines.here.home().join("token"), token + "\n").unwrap();
    machines.here.supervise(["config", "set", "hosts.box.token_file", "~/token"]).succeeds();
    machines.supervise(message).succeeds();

    let standings: Vec<_> =
        machines.there.audited("turn_start").iter().map(|entry| entry["by"]["standing"].clone()).collect();
    assert_eq!(standings, [json!("person"), json!("person"), json!({"label": "laptop"})]);
    machines.here.pair("someone");
    machines.supervise(message).exits(1).notes("supervise is paired");
}

#[test]
fn a_request_is_answered_at_the_keyboard_across_a_lost_connection() {
    let machines = Machines::new();
    let mut terminal = machines.command(["mock", "run echo ran >ran.txt; say finished"]).in_terminal();
    terminal.wait_for("Allow?");

    machines.cut_connection();
    eventually("it asks again", || terminal.output.so_far().matches("Allow?").count() == 2);
    terminal.types("y\r");

    assert_has(terminal.exits(0), "finished");
    assert!(machines.there.project().join("ran.txt").exists());
    assert_eq!(machines.there.records()[0]["turns"], 1);
}

#[test]
fn ctrl_c_cancels_at_a_terminal_and_term_in_a_script() {
    let machines = Machines::new();
    let mut terminal = machines.command(["mock", "-v", "count 1; sleep 600"]).in_terminal();
    terminal.wait_for("line 1");
    terminal.presses_ctrl_c();
    terminal.exits(130);

    let script = machines.command(["mock", "--new", "-v", "count 1; sleep 600"]).spawn();
    script.stderr.wait_for("line 1");
    script.process.signal(Signal::TERM);
    script.finish().exits(130);

    assert!(machines.there.records().iter().all(|record| record["status"] == "canceled"));
}

#[test]
fn logs_go_on_from_their_cursor() {
    for arguments in
        [&["logs", "-n", "-1"][..], &["logs", "-n", "-1", "--raw"], &["logs", "--all"], &["wait", "--raw"]]
    {
        let machines = Machines::new();
        let gate = machines.there.gate();
        machines.there.install(
            "talker",
            Script::new().prints("before").waits_at(&gate).emits("during\n", 3).prints("after"),
        );
        machines.there.configure("[agents.talker]\ncommand = ['talker', '{{prompt}}']");
        let task = machines.there.start(["talker", "go on"]);
        let follower = machines.command(arguments.iter().copied()).spawn();
        follower.stdout.wait_for("before");

        machines.go_offline();
        gate.open();
        task.wait().succeeds();
        machines.go_online();

        follower.stdout.wait_for("after");
        let shown = follower.stdout.so_far();
        assert_eq!(["before\n", "during\n"].map(|line| shown.matches(line).count()), [1, 3], "{shown}");
    }
}

#[test]
fn giving_up_cancels_nothing_and_says_how_to_follow() {
    let machines = Machines::new();
    machines.here.supervise(["config", "set", "hosts.box.reconnect_seconds", "1"]).succeeds();
    let run = machines.command(["mock", "-v", "count 1; sleep 600"]).spawn();
    run.stderr.wait_for("line 1");

    machines.go_offline();

    let task = machines.there.latest();
    run.finish()
        .exits(1)
        .notes("No route to host")
        .notes(&format!("`supervise --host box logs {}`", task.id()));
    assert_eq!(task.status(), "running");
}

#[test]
fn a_terminal_is_attached_to() {
    let machines = Machines::new();
    machines.supervise(["term", "spawn", "echo ready; read word; echo got $word; read x"]).succeeds();
    let mut terminal = machines.command(["term", "attach", "s1"]).in_terminal();
    terminal.wait_for("ready");

    terminal.types("typed\r");
    machines.supervise(["term", "wait", "s1", "got typed"]).succeeds();
    terminal.types("\x1d");

    assert_has(terminal.exits(0), "detached");
}

#[test]
fn mcp_is_served_past_the_banner() {
    let machines = Machines::new();
    let mut mcp = machines.command(["mcp"]).mcp();

    mcp.call("agent_run_task", json!({"agent": "mock", "prompt": "write note.txt hello"}));

    mcp.disconnect().succeeds();
    assert!(machines.there.project().join("note.txt").exists());
}

#[test]
fn what_a_login_prints_late_is_skipped_too() {
    let Machines { here, there } = Machines::new();
    let late = "(until [ -e $HOME/go ]; do /bin/sleep 0.02; done; echo You have mail; : >$HOME/said) &";
    there.install_script("noisy", &format!("{late}\nexec supervise \"$@\""));
    here.configure("[hosts.twin]\nprogram = 'noisy'");
    let mut mcp = here.command(["--host", "twin", "mcp"]).mcp();

    fs::write(there.home().join("go"), "").unwrap();
    eventually("the login has spoken", || there.home().join("said").exists());

    mcp.call("agent_list_tasks", json!({}));
    mcp.disconnect().succeeds();
}

#[test]
fn a_command_that_is_killed_on_the_host_does_not_read_as_cancelled() {
    let machines = Machines::new();
    let run = machines.command(["mock", "-v", "count 1; sleep 600"]).spawn();
    run.stderr.wait_for("line 1");

    let is_relayed = |process: &&Process| process.command.iter().any(|word| word == "--relayed");
    machines.there.processes().iter().find(is_relayed).unwrap().kill();

    run.finish().exits(137);
    assert_eq!(machines.there.latest().status(), "running");
}
