use std::fs;

use super::*;

#[test]
fn pages_cover_every_line_once() {
    let mut screen = Fixture::new(40, 6);
    assert_eq!(screen.print_lines(5000).view().scrolled, 4995);
    let archive = screen.archive();
    screen.print_lines(5000);
    let (mut next, mut lines) = (0, Vec::new());
    while next < 5000 {
        let page = archive.page(next, 20_000).unwrap();
        assert_eq!((page.from_line, page.total_lines, page.text.len() <= 20_000), (next, 5000, true));
        lines.extend(page.text.lines().map(String::from));
        next = page.to_line;
    }
    assert!(lines.into_iter().eq((0..5000).map(|n| format!("line {n} of the output"))));
    assert_eq!(archive.page(9000, 100).unwrap().text, "");
}

#[test]
fn only_the_latest_is_kept_and_numbers_stay() {
    let mut screen = Fixture::keeping(40, 6, 100_000);
    let page = screen.print_lines(20_000).archive().page(0, 30).unwrap();
    assert!((13_000..=16_000).contains(&page.from_line), "{page:?}");
    assert_eq!(page.text, format!("line {} of the output", page.from_line));
    let files = fs::read_dir(screen.directory.path()).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 140_000);
}

#[test]
fn a_failed_write_leaves_a_gap_and_nothing_worse() {
    let mut screen = Fixture::new(40, 6);
    fs::remove_dir(screen.directory.path()).unwrap();
    assert!(screen.print_lines(3000).text().ends_with("line 2999 of the output"));
    fs::create_dir(screen.directory.path()).unwrap();
    let hits = screen.print_lines(3000).archive().search("line 7 ", 0, 1000).unwrap();
    assert!(hits.text.matches(">>>").count() == 1 && hits.text.contains(">>> L3007: line 7 "), "{hits:?}");
}

#[test]
fn clearing_and_shrinking_lose_nothing() {
    let mut screen = Fixture::showing("one\ntwo\n\x1b[H\x1b[2J\x1b[3Jthree\nfour\nfive");
    screen.print("\x1b[?1049h").print_lines(20).resize(Size { cols: 4, rows: 2 });
    assert_eq!(screen.print("\x1b[?1049l").everything(), "one\ntwo\nthre\ne\nfour\nfive");
    assert_eq!(screen.text(), "four\nfive");
}

#[test]
fn a_search_shows_each_hit_in_context() {
    let mut screen = Fixture::new(5, 3);
    let archive = screen.print("a\nb\nc\nERROR one\nerror\nd").archive();
    let hits = archive.search("^error", 0, 1000).unwrap();
    let expected = [
        "    L1: b\n    L2: c\n>>> L3: ERROR one\n    L5: error\n    L6: d\n---",
        "    L2: c\n    L3: ERROR one\n>>> L5: error\n    L6: d\n---",
    ];
    assert_eq!((hits.text, hits.next_line), (expected.join("\n"), None));

    let first = archive.search("^error", 0, 80).unwrap();
    assert_eq!((first.text.as_str(), first.next_line), (expected[0], Some(5)));
    assert_eq!(archive.search("^error", 5, 80).unwrap().text, expected[1]);
    assert_eq!(archive.search("absent", 0, 80).unwrap().text, "(no matches found)");
}

#[test]
fn skipping_what_has_no_match_changes_no_hit_and_no_context() {
    // Every line wraps, and so straddles two blocks of history now and then.
    let line = |number: usize| format!("{number:04} {}end\n", "x".repeat(700 + number % 300));
    let mut screen = Fixture::new(200, 4);
    let archive = screen.print(&(0..120).map(line).collect::<String>()).archive();
    for number in 0..120 {
        let [skipping, by_line] = [format!("^{number:04} x+end$"), format!(r"\A{number:04} x+end\z")]
            .map(|pattern| archive.search(&pattern, 0, 10_000).unwrap());
        assert_eq!((skipping.text.matches(">>>").count(), &skipping), (1, &by_line));
    }
}

#[test]
fn a_hit_in_a_long_line_is_shown_where_it_is() {
    let padding = "x".repeat(50_000);
    let hits =
        Fixture::showing(&format!("{padding}needle{padding}")).archive().search("needle", 0, 1000).unwrap();
    assert!(
        hits.text.matches(">>>").count() == 1
            && hits.text.starts_with(">>> L0: …x")
            && hits.text.contains("xneedlex")
    );
}

#[test]
fn a_bad_pattern_is_named() {
    for pattern in ["(unclosed", r"(\w{999}){999}"] {
        assert!(Finder::new(pattern).err().unwrap().message.contains(pattern));
    }
}
