//! The colours that pictures are drawn in, and that a program is told when it asks.

use alacritty_terminal::{
    term::color::Colors,
    vte::ansi::{Color, NamedColor, Rgb},
};

const BASIC: [u32; 16] = [
    0x000000, 0xcd3131, 0x0dbc79, 0xe5e510, 0x2472c8, 0xbc3fbc, 0x11a8cd, 0xe5e5e5, 0x767676, 0xf14c4c,
    0x23d18b, 0xf5f543, 0x3b8eea, 0xd670d6, 0x29b8db, 0xffffff,
];
const BACKGROUND: u32 = 0x141414;
const FOREGROUND: u32 = 0xdcdcdc;

pub fn resolve(changed: &Colors, colour: Color) -> Rgb {
    match colour {
        Color::Spec(rgb) => rgb,
        Color::Named(name) => entry(changed, name as usize),
        Color::Indexed(index) => entry(changed, index.into()),
    }
}

/// `changed` holds the entries that the program has set.
pub fn entry(changed: &Colors, index: usize) -> Rgb {
    let level = |step: usize| if step == 0 { 0 } else { 55 + 40 * step as u32 };
    let standard = match index {
        0..16 => BASIC[index],
        16..232 => {
            level((index - 16) / 36) << 16 | level((index - 16) / 6 % 6) << 8 | level((index - 16) % 6)
        }
        232..256 => (8 + 10 * (index as u32 - 232)) * 0x010101,
        _ if index == NamedColor::Background as usize => BACKGROUND,
        _ => FOREGROUND,
    };
    let [_, r, g, b] = standard.to_be_bytes();
    changed[index].unwrap_or(Rgb { r, g, b })
}
