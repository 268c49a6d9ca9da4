//! A source tree of any size.

const FILES_PER_DIRECTORY: usize = 20;
const DIRECTORIES_PER_PACKAGE: usize = 30;
const IGNORED: &str = "/target\nnode_modules/\n*.log\n*.o\n.env*\n**/__pycache__\ndist/\n";

/// Each file's path and contents.
pub fn files(count: usize) -> impl Iterator<Item = (String, String)> {
    let source = |number: usize| (path(number), format!("// {number}\n").repeat(number % 400 + 1));
    [(".gitignore".into(), IGNORED.into())].into_iter().chain((1..count).map(source))
}

pub fn path(number: usize) -> String {
    let module = number / FILES_PER_DIRECTORY;
    format!("package-{}/module-{module}/file-{number}.rs", module / DIRECTORIES_PER_PACKAGE)
}
