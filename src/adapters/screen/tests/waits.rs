use super::*;

impl Fixture {
    fn typed(&mut self, text: &str) -> &mut Self {
        self.mark_input(Echo { text: text.into(), may_repeat: false });
        self
    }

    fn typed_ahead(&mut self, text: &str) -> &mut Self {
        self.mark_input(Echo { text: text.into(), may_repeat: true });
        self
    }

    fn finds(&mut self, pattern: &str) -> bool {
        self.find(&mut Finder::new(pattern).unwrap()).is_some()
    }

    /// Prints a character at a time, and checks that nothing matches at any point.
    #[track_caller]
    fn never_finds(&mut self, pattern: &str, output: &str) -> &mut Self {
        let mut finder = Finder::new(pattern).unwrap();
        for c in output.chars() {
            assert_eq!(self.print(&c.to_string()).find(&mut finder), None, "on {:?}", self.text());
        }
        assert!(!self.finds(pattern));
        self
    }
}

#[test]
fn neither_the_echo_nor_older_output_matches() {
    let mut screen = Fixture::showing("$ ");
    for _ in 0..5 {
        screen.typed("sleep 3; echo DONE; true").never_finds(r"done|s|\$ $", "sleep 3; echo DONE; true\n");
        assert!(screen.print("DONE\n$ ").finds(r"^done\n\$ $"));
    }
}

#[test]
fn a_match_does_not_reach_back_into_the_echo_or_older_lines() {
    let mut screen = Fixture::showing("3 failed\n$ ");
    screen.typed("make; echo DONE").never_finds(r"(?s)(failed|done).*\w", "make; echo DONE\nstarting\n");
    assert!(screen.finds(r"(?s).*starting") && screen.finds(r"\nstarting") && screen.finds(r"(?s)\n.*ing"));
    let found = screen.print("DONE\n$ ").find(&mut Finder::new(r"(?s)done.*\$ $").unwrap());
    assert_eq!(found.unwrap(), "DONE\n$ ");
}

#[test]
fn what_scrolled_off_is_judged_the_same() {
    let mut screen = Fixture::showing("stale\n$ ");
    screen.typed("make typed").print("make typed\nearly\n").print_lines(5000);
    assert!(screen.finds("early") && screen.finds(r"line 2500 .*\nline 2501") && screen.finds("line 4999"));
    assert!(!screen.finds("stale|typed|^ine|outpu$"));
}

#[test]
fn a_wait_under_way_misses_nothing() {
    let mut screen = Fixture::new(40, 6);
    let mut finder = Finder::new(r"first\nsecond").unwrap();
    for _ in 0..20 {
        assert_eq!(screen.print_lines(150).find(&mut finder), None);
    }
    screen.print("FIRST\nsecond\n").print_lines(3000);
    assert_eq!(screen.find(&mut finder).unwrap(), "FIRST\nsecond");
    assert_eq!(screen.typed("").find(&mut finder), None);
}

#[test]
fn a_match_spans_wrapped_rows_wherever_they_are() {
    let mut screen = Fixture::new(4, 2);
    assert!(screen.print("one two three").finds("^one two three$"));
    assert!(screen.print("\n\n\n").finds("^one two three$"));
}

#[test]
fn a_prompt_matches_with_its_last_blank_or_without() {
    let mut screen = Fixture::showing("ready> ");
    assert!(screen.finds("ready> $") && screen.finds("ready>$") && screen.finds(""));
    assert!(!screen.typed("").finds("ready> $") && !screen.finds(".*"));
}

#[test]
fn an_answer_that_repeats_the_input_matches() {
    for text in ["hello", "y"] {
        let line = format!("{text}\n");
        assert!(Fixture::showing("").typed(text).never_finds(text, &line).print(&line).finds(text));
    }
}

#[test]
fn a_program_that_echoes_nothing_loses_nothing() {
    assert!(Fixture::showing("Go? ").typed("y").print("\nready\n").finds("y"));
    assert!(Fixture::showing("Go? ").typed("y").print("yes\n").finds("y"));
    assert!(Fixture::showing("Count: 1").typed("2").print("\x082").finds("Count: 2"));
    let mut screen = Fixture::showing("");
    assert!(screen.typed("status").print("fine\n").typed("").print("status\n").finds("status"));
}

#[test]
fn late_and_repeated_echoes_are_still_echoes() {
    let mut screen = Fixture::showing("$ ");
    screen.typed("echo one").print("ec").typed("echo two").never_finds("one|two", "ho one\necho two\n");
    Fixture::showing("$ ").typed("a").typed("b").typed("c").never_finds("[abc]", "abc\n");

    let mut screen = Fixture::showing("$ sleep 1\n");
    screen.typed_ahead("echo one").print("echo one\n").typed_ahead("echo two");
    screen.never_finds("one|two", "echo two\n$ echo one\n");
    assert!(screen.print("one\n$ echo two\n").finds("one") && !screen.finds("two"));
}

#[test]
fn a_line_editor_may_indent_frame_and_redraw() {
    let mut screen = Fixture::showing(">>> ");
    screen
        .typed("def f():\n  return 7\n\nf()")
        .never_finds(r"7|f\(", "def f():\n...     return 7\n... \n>>> f()\n");
    assert!(screen.print("7\n").finds("7"));
    assert!(!Fixture::showing(">>> ").typed("work()").print("\r>>> work()\n").finds(">>>"));
    assert!(!Fixture::showing("").typed("say the word").print("│ say the │\n│ word    │\n").finds("word"));
}

#[test]
fn a_long_paste_is_echo_from_end_to_end() {
    let text: String = (0..8000).map(|n| format!("word{n} ")).collect();
    let mut screen = Fixture::showing("$ ");
    let mut finder = Finder::new("word").unwrap();
    screen.typed(&text);
    for chunk in text.as_bytes().chunks(3001) {
        screen.feed(chunk);
        assert_eq!(screen.find(&mut finder), None);
    }
    assert!(!screen.finds("word") && screen.print("\nword\n").finds("word"));
}

#[test]
fn text_that_vanished_still_counts() {
    for vanish in ["\x1b[H\x1b[2J\x1b[3J", "\x1b[H\x1b[J", "\x1bc", "\x1b[?1049h"] {
        let mut screen = Fixture::showing("stale\n$ ");
        screen.typed("run typed").print("run typed\nbrief\n").print(vanish);
        assert!(screen.finds("brief") && !screen.finds("stale|typed"), "{vanish:?}");
    }
    assert!(Fixture::showing("\x1b[?1049hlast frame\x1b[2J\x1b[?1049l").finds("last frame"));
    assert!(Fixture::showing("\x1b[?1049hscrolled\n").print_lines(50).finds("scrolled"));
}

#[test]
fn what_a_full_screen_program_uncovers_is_old() {
    let mut screen = Fixture::showing("before\n\x1b[?1049hpager");
    assert_eq!(screen.typed("q").text(), "\npager");
    screen.print("\x1b[?1049lafter").resize(Size { cols: 3, rows: 2 });
    assert!(screen.finds("after") && !screen.finds("before|pager"));
}
