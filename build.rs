//! On Linux the binary is linked at a fixed address. Otherwise every process patches 23,000 pointers
//! as it starts, into pages of its own, and there is a keeper process for each terminal and turn.

fn main() {
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
