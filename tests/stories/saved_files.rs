//! Files that people write, as editors and shells on any system save them.

use std::fs;

use crate::support::*;

/// As it is, and as Notepad and PowerShell write it.
fn ways_to_save(text: &str) -> [Vec<u8>; 4] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), crlf.into(), marked.into(), utf16]
}

#[test]
fn settings_mean_the_same_however_they_were_saved_and_after_an_edit() {
    let world = World::new();
    let file = world.directory("home/.supervise").join("config.toml");
    let setup = || {
        let shown: toml::Table = world.supervise(["config"]).succeeds().stdout.parse().unwrap();
        shown["worktree_setup"].as_str().unwrap().to_owned()
    };

    for bytes in ways_to_save("# Mine.\nworktree_setup = \"\"\"\ncd café\nnpm ci\n\"\"\"\n") {
        fs::write(&file, bytes).unwrap();
        assert_eq!(setup(), "cd café\nnpm ci\n");

        world.supervise(["config", "set", "max_concurrent", "3"]).succeeds();
        assert_eq!(setup(), "cd café\nnpm ci\n");
    }
}

#[test]
fn settings_that_cannot_be_read_name_the_cause() {
    let world = World::new();
    let file = world.directory("home/.supervise").join("config.toml");

    for (bytes, cause) in [
        ("notify\u{a0}= false".as_bytes(), "line 1, `notify⟨no-break space⟩= false`"),
        (b"append_system_prompt = \"caf\xe9\"", "not UTF-8"),
        (b"notify = false\rcompact = false\r", "carriage return"),
    ] {
        fs::write(&file, bytes).unwrap();
        world.supervise(["config"]).exits(2).notes(cause);
    }
}

#[test]
fn a_piped_prompt_arrives_as_text_however_it_was_saved() {
    let world = World::new();

    for bytes in ways_to_save("say café\nsay au lait\n") {
        world.command(["mock", "-"]).input(bytes).run().succeeds().prints("café au lait\n");
    }
    world.command(["mock", "-"]).input(*b"say caf\xe9").run().exits(2).notes("not UTF-8");
}

#[test]
fn a_list_of_included_files_with_line_ends_that_git_cannot_read_is_named() {
    let world = World::new();
    let (clone, _) = two_sides(&world);
    clone.write(".worktreeinclude", "# keys\r.env\r");

    clone.command(["mock", "--isolate", "say hello"]).run().succeeds().notes("save it with LF");
}
