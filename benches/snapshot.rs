//! Snapshots of a tree, beside `git add -A && git write-tree` on the same tree.

#[path = "support/mod.rs"]
mod timing;
#[path = "support/tree.rs"]
mod tree;

use std::{fs, path::Path, process::Command, time::Duration};

use supervise::{
    adapters::{
        snapshots::{Coverage, Store, Taken},
        store::StateDir,
    },
    domain::settings::Settings,
};
use timing::{median, milliseconds, timed};

const RUNS: usize = 15;

fn main() {
    let columns =
        ["First, ms", "git", "Unchanged, ms", "git", "Ratio", "One file edited, ms", "git", "Ratio"];
    timing::header("Files", columns);
    let sizes: Vec<usize> = timing::arguments().iter().filter_map(|size| size.parse().ok()).collect();
    let usual = if timing::is_measuring() { vec![200, 20_000, 200_000] } else { vec![200] };
    if sizes.is_empty() { usual } else { sizes }.into_iter().for_each(measure)
}

fn measure(files: usize) {
    let scratch = tempfile::tempdir().unwrap();
    let (root, state) = (scratch.path().join("tree"), StateDir::at(scratch.path().join("state")));
    for (path, contents) in tree::files(files - 1).chain([(".env".into(), "KEY=1\n".into())]) {
        fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
        fs::write(root.join(path), contents).unwrap();
    }
    fs::create_dir(root.join("target")).unwrap();
    git(&root, &["init", "-q"]);
    // Neither side trusts the stamp of a file that was written a moment ago.
    std::thread::sleep(Duration::from_millis(1100));
    let ours = || {
        let store = Store::open(&state, Coverage::new(&Settings::default(), &Default::default())).unwrap();
        assert!(matches!(store.take(&root, &|_, _| true), Ok(Taken::Whole(_))));
    };
    let theirs = || [&["add", "-A"][..], &["write-tree"]].into_iter().for_each(|call| git(&root, call));
    let mut cells = vec![milliseconds(timed(ours).0), milliseconds(timed(theirs).0)];
    rustix::fs::syncfs(fs::File::open(&root).unwrap()).unwrap();
    for edits in [false, true] {
        let once = |run| {
            if edits {
                fs::write(root.join(tree::path(1)), format!("// edit {run}\n")).unwrap();
            }
            (timed(ours).0, timed(theirs).0)
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..RUNS).map(once).unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        let ratio = ours.div_duration_f64(theirs);
        cells.extend([milliseconds(ours), milliseconds(theirs), format!("{ratio:.2}")]);
    }
    timing::row(&files.to_string(), cells);
}

fn git(directory: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.args(arguments)
        .current_dir(directory)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    let output = git.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
