//! Telling tests from other files, by their names.

use std::path::Path;

const DIRECTORIES: [&str; 8] =
    ["test", "tests", "__tests__", "spec", "specs", "testdata", "e2e", "__snapshots__"];
const WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "unittest"];
/// A `spec.md` is prose, and a `test.txt` a scratch file.
const PROSE: [&str; 3] = ["md", "txt", "rst"];

/// `check` is the task's verify command: a script that it names is a test too.
pub fn is_test(path: &Path, check: &str) -> bool {
    let is_one_of = |word: &str, words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_named_so = stem.split(['_', '-', '.']).any(|word| is_one_of(word, &WORDS))
        || stem.ends_with("Test")
        || stem.ends_with("Tests");
    let is_prose = path.extension().is_some_and(|end| is_one_of(&end.to_string_lossy(), &PROSE));
    let is_run = |command: &str| {
        let words: Vec<_> =
            command.split_whitespace().map(|word| word.trim_start_matches("./")).take(2).collect();
        let is_interpreter = |word: &str| {
            ["sh", "bash", "python", "python3", "node"].contains(&word.rsplit('/').next().unwrap_or(word))
        };
        matches!(words[..], [first, ..] if path == Path::new(first))
            || matches!(words[..], [first, second] if is_interpreter(first) && path == Path::new(second))
    };
    path.parent().into_iter().flatten().any(|directory| is_one_of(&directory.to_string_lossy(), &DIRECTORIES))
        || (is_named_so && !is_prose)
        || check.split([';', '&', '|', '\n']).any(is_run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_in_the_usual_layouts() {
        let check = "make && /bin/sh ./ci/check.sh src/main.c";
        for name in [
            "tests/data.txt",
            "a/test_sum.py",
            "sum_test.go",
            "sum.spec.ts",
            "SumTest.java",
            "src/tests.rs",
            "ci/check.sh",
        ] {
            assert!(is_test(Path::new(name), check), "{name}");
        }
        for name in ["src/latest.rs", "contest/entry.py", "spec.md", "src/main.c"] {
            assert!(!is_test(Path::new(name), check), "{name}");
        }
    }
}
