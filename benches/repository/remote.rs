//! The bare repository that both sides clone, written by `git fast-import`.

use std::fmt::Write;

use supervise::{
    adapters::collab::files,
    domain::{
        collab::{
            MODE_FILE, Role,
            machine::{CommitId, Facts, Mode, Move, Policy},
        },
        review::Verdict,
    },
};

use crate::{Size, support::World, timing, tree};

pub fn create(world: &World, size: Size) {
    let remote = world.directory("remote.git");
    let git = |arguments: &[&str]| world.program("git", arguments).cwd(&remote);
    let import = |stream: String| git(&["fast-import", "--quiet"]).input(stream).run().succeeds();
    match std::env::var_os("BENCH_REPOSITORY").filter(|_| timing::is_measuring()) {
        Some(source) => {
            let clone = git(&["clone", "--quiet", "--bare", "--single-branch", "--no-tags"]);
            clone.arg(std::path::absolute(source).unwrap()).arg(".").run().succeeds();
        }
        None => {
            git(&["init", "--quiet", "--bare", "-b", "main"]).run().succeeds();
            import(history(size));
        }
    }
    let head = git(&["rev-parse", "HEAD"]).run().succeeds().stdout;
    import((0..size.phases).map(|number| past_phase(number, head.trim())).collect());
}

/// One commit adds every file, and each of the rest changes one.
fn history(Size { files, commits, .. }: Size) -> String {
    let mut stream = commit("main", 0, "", tree::files(files));
    for number in 1..commits {
        let path = tree::path(1 + number * 7919 % (files - 1));
        stream += &commit("main", number, "", [(path, format!("// commit {number}\n").repeat(200))]);
    }
    stream
}

/// It went from open to closed in one round.
fn past_phase(number: usize, base: &str) -> String {
    let facts = Facts {
        owner: "someone@somewhere/0123abcd".into(),
        now: jiff::Timestamp::from_second(number as i64).unwrap(),
        policy: Policy::default(),
        tip: CommitId(base.into()),
        is_stale: false,
    };
    let moves = [
        Move::Claim(Role::Worker),
        Move::Submit,
        Move::Claim(Role::Reviewer),
        Move::Judge(Verdict::Pass),
        Move::Close { reason: None, abandons: false },
    ];
    let opened = Mode::opened(format!("past-{number}").try_into().unwrap(), Some("A goal".into()), &facts);
    let closed = moves.iter().fold(opened, |mode, next| mode.after(next, &facts).unwrap());
    let file = (MODE_FILE.into(), files::render_mode(&closed).unwrap());
    commit(&closed.branch.unwrap(), number, &format!("from {base}\n"), [file])
}

fn commit(
    branch: &str,
    number: usize,
    from: &str,
    files: impl IntoIterator<Item = (String, String)>,
) -> String {
    let time = 1_600_000_000 + number;
    let mut commit =
        format!("commit refs/heads/{branch}\ncommitter A <a@example.com> {time} +0000\ndata 0\n{from}");
    for (path, contents) in files {
        writeln!(commit, "M 100644 inline {path}\ndata {}\n{contents}", contents.len()).unwrap();
    }
    commit
}
