//! Real interactive programs in the product's terminals.

use std::{fs, net::TcpListener};

use serde_json::json;

use crate::{lab, support::*};

#[test]
fn vim_takes_keys_and_an_indented_paste() {
    let world = lab::world();
    let (file, mut mcp) = (world.project().join("note.txt"), world.mcp());
    fs::write(&file, "alpha\nbeta\n").unwrap();
    let mut vim = Session::spawn(&mut mcp, "vim --clean -c 'set autoindent' note.txt");

    vim.waits_for("beta").presses(&["down", "o"]).waits_for("-- INSERT --");
    vim.call("send_input", json!({"text": "  one\n  two", "pressEnter": false})).presses(&["escape"]);
    vim.enters(":wq").waits_for_exit().has("exitCode", 0);

    assert_eq!(fs::read_to_string(file).unwrap(), "alpha\nbeta\n  one\n  two\n");
}

#[test]
fn less_scrolls_searches_and_gives_the_screen_back() {
    let world = lab::world();
    let mut mcp = world.mcp();
    let mut less = Session::spawn(&mut mcp, "echo before; seq -f row%g 500 | less; echo after; read x");

    less.waits_for("row29").presses(&["down"]).waits_for("row30");
    less.enters("/row400").waits_for("row428");
    assert_has(less.last["highlighted"].to_string(), "row400");

    less.presses(&["q"]).waits_for("after").has("screen", "before\nafter");
}

#[test]
fn python_takes_a_block_and_is_waited_for_while_it_sleeps() {
    let world = lab::world();
    let mut mcp = world.mcp();
    let mut python = Session::spawn(&mut mcp, "python3 -q");
    python.waits_for(">>> $");

    python.enters("import time\ndef slow(n):\n    time.sleep(0.5)\n    return n * 111\n");

    python.enters("slow(7)").shows("777\n>>>");
}

#[test]
fn bash_typed_ahead_is_never_answered_by_its_own_echo() {
    let world = lab::world();
    let mut mcp = world.mcp();
    let mut bash = Session::spawn(&mut mcp, "PS1='ready> ' exec bash --norc");

    bash.sends("sleep 0.3")
        .sends("read -s word; echo DONE ${#word}")
        .call("get_screen", json!({"waitMs": 10_000}));

    assert!(!bash.has_seen("DONE"), "{}", bash.screen());
    bash.enters("four").shows("DONE 4");
}

#[test]
fn a_password_prompt_behind_ssh_is_answered_and_the_word_is_stored_nowhere() {
    let world = lab::world();
    for key in ["host-key", "user-key"] {
        world.program("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]).run().succeeds();
    }
    let (project, port) = (
        world.project().display().to_string(),
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
    );
    let mut mcp = world.mcp();
    let server = format!(
        "/usr/sbin/sshd -D -e -f /dev/null -p {port} -h {project}/host-key -o ListenAddress=127.0.0.1 -o PidFile=none \
         -o StrictModes=no -o AuthorizedKeysFile={project}/user-key.pub"
    );
    Session::spawn_with(&mut mcp, json!({"command": server, "waitFor": "listening"})).has("matched", true);
    let prompt = r#"'stty -echo; printf "Password: "; read word; echo length ${#word}; read x'"#;
    let client = format!(
        "ssh -t -F none -i user-key -p {port} -o UserKnownHostsFile={project}/hosts -o IdentityAgent=none 127.0.0.1 {prompt}"
    );
    let mut ssh = Session::spawn(&mut mcp, &client);

    ssh.waits_for("continue connecting").enters("yes").waits_for("Password: ");
    ssh.call("send_input", json!({"text": "made-up-word", "secret": true, "waitMs": 10_000}))
        .has("settled", "quiet");

    ssh.waits_for("length 12");
    world.supervise(["term", "export", &ssh.id]).succeeds().shows("length 12").omits("made-up-word");
}

#[test]
fn claude_codes_own_interface_is_opened_on_a_task_and_driven() {
    let world = lab::world();
    world.supervise(["claude", "SAY from the first turn"]).succeeds();
    let config = world.home().join(".claude.json");
    let mut settings: serde_json::Value = serde_json::from_slice(&fs::read(&config).unwrap()).unwrap();
    settings["hasCompletedOnboarding"] = true.into();
    settings["customApiKeyResponses"] = json!({"approved": ["dummy-key"], "rejected": []});
    fs::write(config, settings.to_string()).unwrap();
    let mut mcp = world.mcp();
    let mut claude = Session::spawn(&mut mcp, &format!("exec {} open", env!("CARGO_BIN_EXE_supervise")));

    claude.waits_for("trust this folder").call("get_screen", json!({}));
    let is_on_no = claude.screen().lines().any(|line| line.contains('❯') && line.contains("No"));
    claude.presses(if is_on_no { &["down", "enter"] } else { &["enter"] }).waits_for("from the first turn");
    claude.call("get_screen", json!({})).enters("HISTORY").waits_for("earlier prompts: 1");

    claude.call("close", json!({}));
    assert_eq!(world.survivors(), []);
}
