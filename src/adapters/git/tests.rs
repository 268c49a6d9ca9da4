use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use tempfile::TempDir;

use super::*;

async fn open(home: &TempDir) -> Git {
    let mut environment = Environment::default();
    environment.set("PATH", std::env::var_os("PATH").unwrap());
    environment.set("HOME", home.path());
    environment.set("GIT_CONFIG_NOSYSTEM", "1");
    environment.set("GIT_DIR", "/nowhere");
    let directory = home.path().join("repository");
    fs::create_dir_all(&directory).unwrap();
    Git::open(&directory, &environment, Inheritance::of_this_process()).await.unwrap()
}

#[tokio::test]
async fn only_programs_that_the_user_names_are_run() {
    let home = TempDir::new().unwrap();
    let git = open(&home).await;
    git.call(["init"]).bytes().await.unwrap();
    let (trap, sprung) = (git.directory().join(".git/hooks/pre-commit"), home.path().join("sprung"));
    fs::create_dir_all(trap.parent().unwrap()).unwrap();
    fs::write(&trap, format!("#!/bin/sh\ntouch {}\n", sprung.display())).unwrap();
    fs::set_permissions(&trap, fs::Permissions::from_mode(0o755)).unwrap();
    let filters = ["filter.a=b.clean", "filter.upper.clean", "diff.x.textconv", "diff.external"];
    for key in filters.into_iter().chain(["core.fsmonitor", "remote.origin.uploadpack"]) {
        git.call(["config", key]).arg(&trap).bytes().await.unwrap();
    }
    git.call(["config", "remote.origin.url", "."]).bytes().await.unwrap();
    for (key, value) in [("filter.upper.clean", "tr a-z A-Z"), ("user.name", "A"), ("user.email", "a@b")] {
        git.call(["config", "--global", key, value]).bytes().await.unwrap();
    }
    for (name, text) in [(".gitattributes", "a filter=a=b diff=x\nb filter=upper"), ("a", "a"), ("b", "b")] {
        fs::write(git.directory().join(name), text).unwrap();
    }

    let git = open(&home).await;
    for call in [&["add", "."][..], &["commit", "-m", "x"], &["show"], &["status"], &["fetch", "origin"]] {
        git.call(call).bytes().await.unwrap();
    }

    assert!(!sprung.exists());
    assert_eq!(git.call(["cat-file", "blob", "HEAD:b"]).text().await.unwrap(), "B");
}

#[tokio::test]
async fn the_users_ssh_and_credential_helper_stand_in_for_the_repositorys() {
    let home = TempDir::new().unwrap();
    let git = open(&home).await;
    git.call(["init"]).bytes().await.unwrap();
    let mark = |name: &str| home.path().join(name);
    for scope in ["local", "global"] {
        let ssh = format!("touch {}; false", mark(&format!("{scope}-ssh")).display());
        let helper = format!("!echo username={scope}; echo password=dummy; true");
        for (key, value) in [("core.sshCommand", &ssh), ("credential.helper", &helper)] {
            git.call(["config", &format!("--{scope}"), key, value]).bytes().await.unwrap();
        }
        if scope == "local" {
            let git = open(&home).await;
            assert_eq!(git.environment.get("GIT_SSH_COMMAND").unwrap(), "ssh -o BatchMode=yes");
            let fill = git.call(["credential", "fill"]).stdin("url=https://host.invalid\n");
            assert!(fill.bytes().await.is_err());
        }
    }

    let git = open(&home).await;
    let filled = git.call(["credential", "fill"]).stdin("url=https://host.invalid\n").text().await.unwrap();
    git.call(["ls-remote", "host.invalid:path"]).bytes().await.unwrap_err();

    assert!(filled.contains("username=global"), "{filled}");
    assert!(mark("global-ssh").exists() && !mark("local-ssh").exists());
}

#[tokio::test]
async fn large_input_and_output_pass_whole() {
    let home = TempDir::new().unwrap();
    let lines = "line\n".repeat(200_000);
    assert_eq!(
        open(&home).await.call(["stripspace"]).stdin(&*lines).bytes().await.unwrap(),
        lines.as_bytes()
    );
}

#[tokio::test]
async fn a_failure_has_gits_words_and_a_hang_is_ended() {
    let home = TempDir::new().unwrap();
    let git = open(&home).await;
    let error = git.call(["no-such-verb"]).bytes().await.unwrap_err();
    assert!(error.message.contains("is not a git command"), "{error}");

    let hang = git.call(["-c", "alias.hang=!sleep 1000", "hang"]).within(Duration::from_millis(50));
    assert!(hang.bytes().await.unwrap_err().message.contains("did not finish"));
}

/// A whole index is the reference.
#[tokio::test]
async fn an_excerpt_makes_the_tree_that_an_index_would() {
    const NAMES: [&str; 4] = ["a", "a.b", "two\nlines", "HEAD"];
    let (home, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(1));
    let git = open(&home).await;
    git.call(["init", "--object-format=sha256"]).bytes().await.unwrap();
    let (top, index) = (git.directory(), trees::Index::own(&git));
    let mut tree = index.tree().await.unwrap();
    for round in 0..40 {
        for _ in 0..3 {
            let path: PathBuf = (0..random.usize(1..4)).map(|_| NAMES[random.usize(..4)]).collect();
            paths::obstacle(top, &path).into_iter().for_each(|file| fs::remove_file(top.join(file)).unwrap());
            let path = top.join(path);
            let _ = (fs::remove_file(&path), fs::remove_dir_all(&path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match random.u8(..4) {
                0 => {}
                1 => std::os::unix::fs::symlink("nowhere", path).unwrap(),
                _ => fs::write(path, round.to_string()).unwrap(),
            }
        }
        git.call(["add", "--all"]).bytes().await.unwrap();
        let wanted = index.tree().await.unwrap();
        let changed = trees::paths_of(&trees::changes(&git, &tree, &wanted).await.unwrap());

        let excerpt = excerpt::Excerpt::read(&git, &tree, &changed).await.unwrap();
        let edits = excerpt.on_disk(home.path().join("index"), &changed).await.unwrap();
        tree = excerpt.write(edits, &mut Vec::new()).await.unwrap();

        assert_eq!(tree, wanted, "after changes to {changed:?}");
    }
}

#[tokio::test]
async fn a_directory_that_git_has_lost_is_not_taken_for_an_empty_one() {
    let home = TempDir::new().unwrap();
    let git = open(&home).await;
    git.call(["init", "--object-format=sha1"]).bytes().await.unwrap();
    let listing = format!("040000 tree {}\tlost\n", "1".repeat(40));
    let tree = git.call(["mktree", "--missing"]).stdin(listing).text().await.unwrap();

    assert!(excerpt::Excerpt::read(&git, &tree, &["lost/file".into()].into()).await.is_err());
    assert!(excerpt::Excerpt::read(&git, &tree, &["new/file".into()].into()).await.is_ok());
}
