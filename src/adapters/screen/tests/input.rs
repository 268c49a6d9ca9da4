use super::*;

fn sent(modes: &str, key: &str) -> Result<String> {
    Fixture::showing(modes).encode_key(&key.parse()?).map(rows::string)
}

#[test]
fn keys_follow_the_modes() {
    for (modes, key, bytes) in [
        ("", "enter", "\r"),
        ("", "ctrl+c", "\x03"),
        ("", "ctrl+space", "\0"),
        ("", "C-M-x", "\x1b\x18"),
        ("", "alt+enter", "\x1b\r"),
        ("", "shift+tab", "\x1b[Z"),
        ("", "f1", "\x1bOP"),
        ("", "f12", "\x1b[24~"),
        ("", "f13", "\x1b[1;2P"),
        ("", "shift+delete", "\x1b[3;2~"),
        ("", "down", "\x1b[B"),
        ("\x1b[?1h", "down", "\x1bOB"),
        ("\x1b[?1h", "ctrl+left", "\x1b[1;5D"),
        ("", "kp_5", "5"),
        ("\x1b=", "kp_5", "\x1bOu"),
        ("", "shift+enter", "\r"),
        ("\x1b[>4;2m", "shift+enter", "\x1b[27;2;13~"),
        ("\x1b[?1000h", "click:0,1", "\x1b[M \"!\x1b[M#\"!"),
        ("\x1b[?1000;1006h", "right_click:2,9", "\x1b[<2;10;3M\x1b[<2;10;3m"),
        ("\x1b[?1000;1006h", "ctrl+scroll_down:2,9", "\x1b[<81;10;3M"),
        ("\x1b[?1049;1h", "scroll_up", "\x1bOA\x1bOA\x1bOA"),
    ] {
        assert_eq!(sent(modes, key).unwrap(), bytes, "{key}");
    }
}

#[test]
fn a_click_that_would_do_nothing_is_an_error() {
    assert!(sent("", "click:1,1").unwrap_err().message.contains("not listening"));
    assert!(sent("", "scroll_up").is_err());
    assert!(sent("\x1b[?1000h", "click:6,0").unwrap_err().message.contains("40x6"));
}

#[test]
fn only_several_lines_are_pasted_and_only_if_the_program_asks() {
    let asks = Fixture::showing("\x1b[?2004h");
    assert_eq!(asks.encode_text("a\nb").unwrap(), b"\x1b[200~a\nb\x1b[201~");
    assert_eq!(asks.encode_text("a\n").unwrap(), b"a\n");
    assert_eq!(Fixture::showing("").encode_text("a\nb").unwrap(), b"a\nb");
    assert!(asks.encode_text("a\n\x1b[201~b").is_err());
}
