//! Keys and mouse actions, and the ways people spell them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{
    error::{Error, Result},
    screen::Cursor,
    text,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub code: Code,
    pub modifiers: Modifiers,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Modifiers {
    pub shift: bool,
    pub alt: bool,
    pub ctrl: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    Character(char),
    Enter,
    Tab,
    Escape,
    Backspace,
    Up,
    Down,
    Right,
    Left,
    Home,
    End,
    Insert,
    Delete,
    PageUp,
    PageDown,
    Function(u8),
    /// A key of the numeric keypad, by what it types.
    Keypad(char),
    /// With no place given, it happens at the cursor.
    Mouse(Button, Option<Cursor>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Button {
    Left,
    Middle,
    Right,
    ScrollUp,
    ScrollDown,
}

impl Key {
    pub fn is_escape(&self) -> bool {
        self.code == Code::Escape
            || (self.code == Code::Character('[') && self.modifiers.ctrl && !self.modifiers.alt)
    }

    /// What a plain printable key types.
    pub fn character(&self) -> Option<char> {
        match self.code {
            Code::Character(c) if self.modifiers == Modifiers::default() && !c.is_control() => Some(c),
            _ => None,
        }
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(spelling: &str) -> Result<Self> {
        let bracketed = spelling.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let mut rest = bracketed.unwrap_or(spelling);
        let mut modifiers = Modifiers::default();
        while let Some(after) = modifiers.take_from(rest) {
            rest = after;
        }
        let name = rest.to_ascii_lowercase().replace(['_', '-', ' '], "");
        let code = if matches!(name.as_str(), "backtab" | "btab") {
            modifiers.shift = true;
            Code::Tab
        } else {
            single(rest).or_else(|| named(&name)).or_else(|| mouse(rest)).ok_or_else(|| unknown(spelling))?
        };
        Ok(match code {
            Code::Character(c) if modifiers.shift && !modifiers.ctrl => {
                Self { code: Code::Character(shifted(c)), modifiers: Modifiers { shift: false, ..modifiers } }
            }
            Code::Character(c) if modifiers.ctrl => {
                Self { code: Code::Character(c.to_ascii_lowercase()), modifiers }
            }
            _ => Self { code, modifiers },
        })
    }
}

impl Modifiers {
    /// Notes the modifier that `spelling` starts with, and returns what follows it.
    fn take_from<'a>(&mut self, spelling: &'a str) -> Option<&'a str> {
        let caret = spelling.strip_prefix('^').map(|rest| ("ctrl", rest));
        let (name, rest) = caret.or_else(|| spelling.split_once(['+', '-']))?;
        let held = match name.to_ascii_lowercase().as_str() {
            _ if rest.is_empty() => return None,
            "ctrl" | "control" | "ctl" | "c" => &mut self.ctrl,
            "alt" | "meta" | "option" | "opt" | "m" | "a" => &mut self.alt,
            "shift" | "s" => &mut self.shift,
            _ => return None,
        };
        *held = true;
        Some(rest)
    }
}

fn single(spelling: &str) -> Option<Code> {
    Some(match spelling.parse().ok()? {
        '\r' | '\n' => Code::Enter,
        '\t' => Code::Tab,
        '\x1b' => Code::Escape,
        c => Code::Character(c),
    })
}

fn named(name: &str) -> Option<Code> {
    Some(match name {
        "enter" | "return" | "ret" | "cr" => Code::Enter,
        "tab" => Code::Tab,
        "escape" | "esc" => Code::Escape,
        "backspace" | "bspace" | "bs" => Code::Backspace,
        "space" | "spc" => Code::Character(' '),
        "plus" => Code::Character('+'),
        "minus" => Code::Character('-'),
        "comma" => Code::Character(','),
        "up" | "arrowup" | "uparrow" => Code::Up,
        "down" | "arrowdown" | "downarrow" => Code::Down,
        "right" | "arrowright" | "rightarrow" => Code::Right,
        "left" | "arrowleft" | "leftarrow" => Code::Left,
        "home" => Code::Home,
        "end" => Code::End,
        "insert" | "ins" | "ic" => Code::Insert,
        "delete" | "del" | "dc" => Code::Delete,
        "pageup" | "pgup" | "ppage" => Code::PageUp,
        "pagedown" | "pgdown" | "pgdn" | "npage" => Code::PageDown,
        "kpenter" => Code::Keypad('\r'),
        "kpplus" => Code::Keypad('+'),
        "kpminus" => Code::Keypad('-'),
        "kpmultiply" => Code::Keypad('*'),
        "kpdivide" => Code::Keypad('/'),
        "kpdecimal" => Code::Keypad('.'),
        _ => match name.strip_prefix("kp") {
            Some(digit) => Code::Keypad(digit.parse().ok().filter(char::is_ascii_digit)?),
            None => Code::Function(name.strip_prefix('f')?.parse().ok().filter(|n| (1..=24).contains(n))?),
        },
    })
}

fn mouse(spelling: &str) -> Option<Code> {
    let (name, place) = match spelling.split_once(':') {
        Some((name, place)) => {
            let (row, col) = place.split_once(',')?;
            (name, Some(Cursor { row: row.trim().parse().ok()?, col: col.trim().parse().ok()? }))
        }
        None => (spelling, None),
    };
    let button = match name.to_ascii_lowercase().replace(['_', '-'], "").as_str() {
        "scrollup" | "wheelup" => Button::ScrollUp,
        "scrolldown" | "wheeldown" => Button::ScrollDown,
        _ if place.is_none() => return None,
        "click" | "leftclick" => Button::Left,
        "middleclick" => Button::Middle,
        "rightclick" => Button::Right,
        _ => return None,
    };
    Some(Code::Mouse(button, place))
}

/// As on a US keyboard.
fn shifted(c: char) -> char {
    let mut pairs = "`1234567890-=[]\\;',./".chars().zip("~!@#$%^&*()_+{}|:\"<>?".chars());
    pairs.find(|&(plain, _)| plain == c).map_or_else(|| c.to_uppercase().next().unwrap_or(c), |pair| pair.1)
}

fn unknown(spelling: &str) -> Error {
    Error::usage(
        format!("unknown key `{}`", text::headline(spelling, 60)),
        "use one character, a name (enter, tab, esc, space, backspace, delete, up, home, page_up, f1), \
         either after ctrl+, alt+ or shift+, or click:ROW,COL, scroll_up or scroll_down; send words as text",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::error::ErrorKind;

    fn key(spelling: &str) -> Key {
        spelling.parse().unwrap()
    }

    #[test]
    fn the_usual_spellings_agree() {
        for same in [
            &["ctrl+x", "C-x", "^X", "Ctrl-X", "<C-x>", "control+x"][..],
            &["alt+x", "M-x", "meta+x"],
            &["page_up", "PageUp", "pgup", "page-up", "PPage"],
            &["shift+tab", "S-Tab", "BTab"],
            &["Q", "shift+q"],
            &["alt++", "M-plus", "alt+shift+="],
            &["C--", "ctrl+minus"],
            &["scroll_down:1,2", "wheel-down:1, 2"],
        ] {
            assert!(same.iter().all(|spelling| key(spelling) == key(same[0])), "{same:?}");
        }
    }

    #[test]
    fn any_character_is_a_key() {
        for c in ['q', 'Q', '+', '-', '^', '<', ' ', '_', ':', 'f', '日'] {
            assert_eq!(key(&c.to_string()).character(), Some(c));
        }
        assert_eq!(key("ctrl+c").character(), None);
        assert!(key("esc").is_escape() && key("^[").is_escape());
    }

    #[test]
    fn an_unknown_key_is_named() {
        for spelling in ["entre", "ctrl+", "f25", "click", "click:1", "hyper+x", ""] {
            let error = spelling.parse::<Key>().unwrap_err();
            assert_eq!((error.kind, error.message), (ErrorKind::Usage, format!("unknown key `{spelling}`")));
        }
    }
}
