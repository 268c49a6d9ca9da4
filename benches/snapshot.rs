//! Snapshots of a tree, beside `git add -A && git write-tree` on the same tree.

use std::{
    error::Error,
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use supervise::{
    adapters::{
        snapshots::{Coverage, Store, Taken},
        store::StateDir,
    },
    domain::settings::Settings,
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const RUNS: usize = 15;
const FILES_PER_DIRECTORY: usize = 20;
const IGNORED: &str = "/target\nnode_modules/\n*.log\n*.o\n.env*\n**/__pycache__\ndist/\n";

fn main() -> Outcome {
    println!(
        "| Files | First snapshot | git, first | Unchanged | git | Ratio | One file edited | git | Ratio |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let sizes: Vec<usize> = std::env::args().filter_map(|size| size.parse().ok()).collect();
    // `cargo test --benches` only checks that it runs.
    let usual =
        if std::env::args().any(|flag| flag == "--bench") { vec![200, 20_000, 200_000] } else { vec![200] };
    if sizes.is_empty() { usual } else { sizes }.into_iter().try_for_each(measure)
}

fn measure(files: usize) -> Outcome {
    let scratch = tempfile::tempdir()?;
    let (root, state) = (scratch.path().join("tree"), StateDir::at(scratch.path().join("state")));
    for number in 2..files {
        let group = number / FILES_PER_DIRECTORY;
        let directory = root.join(format!("package-{}/module-{group}", group / 30));
        fs::create_dir_all(&directory)?;
        fs::write(
            directory.join(format!("file-{number}.rs")),
            format!("// {number}\n").repeat(number % 400 + 1),
        )?;
    }
    fs::write(root.join(".gitignore"), IGNORED)?;
    fs::write(root.join(".env"), "KEY=1\n")?;
    fs::create_dir(root.join("target"))?;
    git(&root, &["init", "-q"])?;
    // Neither side trusts the stamp of a file that was written a moment ago.
    std::thread::sleep(Duration::from_millis(1100));
    let ours = || -> Outcome {
        let store = Store::open(&state, Coverage::new(&Settings::default(), &Default::default()))?;
        match store.take(&root, &|_, _| true)? {
            Taken::Whole(_) => Ok(()),
            Taken::TooLarge(reason) => Err(reason.into()),
        }
    };
    let theirs = || git(&root, &["add", "-A"]).and_then(|()| git(&root, &["write-tree"]));
    print!("| {files} | {:.0} ms | {:.0} ms |", time(ours)?, time(theirs)?);
    rustix::fs::syncfs(fs::File::open(&root)?)?;
    for edits in [false, true] {
        let mut times = [Vec::new(), Vec::new()];
        for run in 0..RUNS {
            if edits {
                fs::write(root.join("package-0/module-0/file-2.rs"), format!("// edit {run}\n"))?;
            }
            times[0].push(time(ours)?);
            times[1].push(time(theirs)?);
        }
        let [ours, theirs] = times.map(|mut times| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
        print!(" {ours:.1} ms | {theirs:.1} ms | {:.2} |", ours / theirs);
    }
    println!();
    Ok(())
}

fn time(work: impl Fn() -> Outcome) -> Outcome<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1000.0)
}

fn git(directory: &Path, arguments: &[&str]) -> Outcome {
    let mut git = Command::new("git");
    git.args(arguments)
        .current_dir(directory)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    let output = git.output()?;
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}
