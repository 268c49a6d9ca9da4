//! The pages, which are built into the binary.

pub const PAGE: &str = include_str!("assets/viewer.html");
pub const ICON: &str = include_str!("assets/icon.svg");
pub const STYLE: &str = concat!(include_str!("assets/shared.css"), include_str!("assets/viewer.css"));

const SHARED: [&str; 3] =
    [include_str!("assets/dom.js"), include_str!("assets/parts.js"), include_str!("assets/transcript.js")];
const VIEWER: [&str; 6] = [
    include_str!("assets/server.js"),
    include_str!("assets/list.js"),
    include_str!("assets/spending.js"),
    include_str!("assets/task.js"),
    include_str!("assets/machinery.js"),
    include_str!("assets/viewer.js"),
];

pub fn viewer_script() -> String {
    bundle(&VIEWER)
}

/// One file, since its host lets it load no other.
pub fn board() -> String {
    let style = concat!(include_str!("assets/shared.css"), include_str!("assets/board.css"));
    include_str!("assets/board.html")
        .replace("/* style */", style)
        .replace("/* script */", &bundle(&[include_str!("assets/board.js")]))
}

/// Modules are put end to end, less their imports. So no two may declare the same name.
fn bundle(own: &[&'static str]) -> String {
    let without_imports =
        |module: &&'static str| module.rsplit_once(".js\";\n").map_or(*module, |(_, rest)| rest);
    SHARED.iter().chain(own).map(without_imports).collect()
}
