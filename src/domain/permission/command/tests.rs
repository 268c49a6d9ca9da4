use proptest::prelude::*;

use super::*;

fn npm_test_covers(command: &str) -> bool {
    let inside =
        |path: &Path| (path.starts_with("/repo") && !path.ends_with("link-out")).then(|| path.to_owned());
    covers(&[&Pattern::parse("npm test").unwrap()], command, Path::new("/repo"), &inside)
}

#[test]
fn a_grant_covers_the_ways_that_agents_write_the_command() {
    for command in [
        "npm test",
        "npm  'test' -- --grep \"a b\"",
        "cd sub && npm test 2>&1 | tail -20",
        "cd /repo/sub; npm test 2>/dev/null | grep -E 'FAIL|Error' | head -n 5",
        "(cd sub && CI=true timeout 60 npm test) 2>&1 || true",
        "set -o pipefail; npm test 2>&1 | sed -n '1,200p'",
        "npm test; echo \"exit $?\"",
        "/bin/bash -lc 'cd sub && npm test'",
        "npm test -- --seed 99999999999 >/dev/null -t 'if if if if if if if'",
    ] {
        assert!(npm_test_covers(command), "{command}");
    }
}

#[test]
fn a_grant_covers_nothing_else() {
    for command in [
        "",
        "echo hi",
        "npm publish",
        "npm testx",
        "./npm test",
        "npm test; rm -rf x",
        "npm test\nrm x",
        "npm test && npm publish",
        "npm test $(rm x)",
        "npm test \"`rm x`\"",
        "npm test ${X:-y}",
        "npm test <(rm x)",
        "npm test $'\\x41'",
        "npm test > out",
        "npm test >> out",
        "npm test &> out",
        "npm test >&out",
        "npm test < /etc/passwd",
        "npm test | sh",
        "npm test | tee out",
        "npm test | sort -o out",
        "npm test | tail /etc/passwd",
        "npm test | uniq - 5",
        "npm test | grep -r x",
        "npm test | grep x file",
        "npm test | sed -n 'w out.p'",
        "npm test | sed -n 1p file",
        "set -a; npm test",
        "npm test; cat",
        "npm test &",
        "npm test <<E\n$(rm x)\nE",
        "PATH=. npm test",
        "NODE_OPTIONS=--require=x npm test",
        "npm() { rm x; }; npm test",
        "cd .. && npm test",
        "cd /tmp && npm test",
        "cd link-out && npm test",
        "cd ~ && npm test",
        "cd && npm test",
        "cd - && npm test",
        "cd l* && npm test",
        "bash -c 'npm test; rm x'",
        "./bash -c 'npm test'",
    ] {
        assert!(!npm_test_covers(command), "{command}");
    }
}

#[test]
fn always_allow_picks_a_narrow_prefix() {
    for (command, prefix) in [
        ("cd sub && npm test -- -u 2>&1 | tail", Some("npm test")),
        ("npm run build --watch", Some("npm run build")),
        ("python3 -m pytest tests/a.py", Some("python3 -m pytest")),
        ("rm -rf 'a b'", Some("rm -rf 'a b'")),
        ("/bin/bash -lc 'cargo test x'", Some("cargo test")),
        ("npm test && npm publish", None),
        ("sudo make install", None),
        ("python3 -c 'print(1)'", None),
        ("make > log", None),
        ("uv run pytest -q", Some("uv run pytest")),
        ("uv run python -m pytest -q", Some("uv run python -m pytest")),
        ("uv run python -c 'print(1)'", None),
        ("bundle exec sh -c ls", None),
    ] {
        assert_eq!(prefix_for(command).as_deref(), prefix, "{command}");
    }
}

#[test]
fn a_denied_command_is_seen_through_wrappers() {
    let push = Pattern::parse("git push").unwrap();
    for command in [
        "git push",
        "/usr/bin/git -C x push -f",
        "sh -c 'git push'",
        "echo $(git pu\"sh\")",
        "ls | xargs git push",
        "uv -q run git push",
        "bundle exec git push",
        "env git pu\\\nsh",
        "env a\\\\\ngit push",
    ] {
        assert!(may_run(&push, command), "{command}");
    }
    for command in ["git status", "git commit -m 'git push'", "echo git push"] {
        assert!(!may_run(&push, command), "{command}");
    }
}

#[test]
fn a_denied_argument_is_seen_whatever_characters_it_has() {
    for command in ["make ENV=prod", "psql -c 'drop table a;'"] {
        assert!(may_run(&Pattern::parse(command).unwrap(), &format!("sudo {command}")), "{command}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn nothing_before_or_after_a_second_command_hides_it(noise in "[a-c '\"\\\\$(){}#|&;<>\n]{0,12}", joint in "(;|&&|\\|\\||\\||\n)") {
        let first = format!("rm x {joint} npm test {noise}");
        prop_assert!(!npm_test_covers(&first));
        let last = format!("npm test {joint} rm x {noise}");
        prop_assert!(!npm_test_covers(&last));
    }
}
