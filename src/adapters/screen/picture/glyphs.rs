//! The shapes of characters, in DejaVu Sans Mono. Its licence is `assets/DejaVu-LICENSE`.

use std::{collections::HashMap, ops::Range};

use ab_glyph::{Font, FontRef, InvalidFont, PxScale, ScaleFont, point};
use alacritty_terminal::term::cell::Flags;

const DRAWN: Flags = Flags::BOLD_ITALIC.union(Flags::ALL_UNDERLINES).union(Flags::STRIKEOUT);
const MAX_CACHED: usize = 4096;

pub struct Glyphs {
    regular: FontRef<'static>,
    bold: FontRef<'static>,
    cell_width: usize,
    cache: HashMap<(char, Vec<char>, Flags, usize), Vec<u8>>,
}

/// How much ink each pixel of a cell gets.
struct Stencil {
    width: usize,
    height: usize,
    coverage: Vec<u8>,
}

impl Glyphs {
    pub fn new(cell_width: usize) -> Result<Self, InvalidFont> {
        Ok(Self {
            regular: FontRef::try_from_slice(dejavu::sans_mono::regular())?,
            bold: FontRef::try_from_slice(dejavu::sans_mono::bold())?,
            cell_width,
            cache: HashMap::new(),
        })
    }

    /// Row by row, for a character that is `span` cells wide.
    pub fn coverage(&mut self, c: char, marks: Option<&[char]>, flags: Flags, span: usize) -> &[u8] {
        if self.cache.len() >= MAX_CACHED {
            self.cache.clear();
        }
        let marks = marks.filter(|_| !flags.contains(Flags::HIDDEN)).unwrap_or_default();
        let c = stand_in(c);
        let Self { regular, bold, cell_width, cache } = self;
        cache.entry((c, marks.to_vec(), flags & DRAWN, span)).or_insert_with(|| {
            let (width, height) = (*cell_width * span, *cell_width * 2);
            let mut stencil = Stencil { width, height, coverage: vec![0; width * height] };
            let font = |c| {
                let fonts = [&*bold, &*regular].into_iter();
                fonts.skip((!flags.contains(Flags::BOLD)).into()).find(|font| font.glyph_id(c).0 != 0)
            };
            let is_italic = flags.contains(Flags::ITALIC);
            if !stencil.draw_pattern(c) {
                match font(c) {
                    Some(font) => stencil.draw(font, c, is_italic),
                    None => stencil.draw_missing(),
                }
            }
            for (font, mark) in marks.iter().filter_map(|&mark| Some((font(mark)?, mark))) {
                stencil.draw(font, mark, is_italic);
            }
            for (style, y) in [(Flags::ALL_UNDERLINES, height - 2), (Flags::STRIKEOUT, height / 2)] {
                if flags.intersects(style) {
                    stencil.fill(0..width, y..y + 1, u8::MAX);
                }
            }
            stencil.coverage
        })
    }
}

/// For symbols that coding agents draw and the font lacks.
fn stand_in(c: char) -> char {
    match c {
        '⏺' => '●',
        '⏵' => '▸',
        '⎿' => '└',
        _ => c,
    }
}

impl Stencil {
    fn draw(&mut self, font: &FontRef, c: char, is_italic: bool) {
        let height = self.height as f32;
        let advance = font.as_scaled(height).h_advance(font.glyph_id('m'));
        // Stretched to fill the cell exactly, so that box drawing characters join up.
        let scale = PxScale { x: height * (height / 2.0) / advance, y: height };
        let baseline = font.as_scaled(scale).ascent().round();
        let origin = point((self.width as f32 - height / 2.0) / 2.0, baseline);
        let Some(outline) = font.outline_glyph(font.glyph_id(c).with_scale_and_position(scale, origin))
        else {
            return;
        };
        let corner = outline.px_bounds().min;
        outline.draw(|x, y, amount| {
            let y = corner.y + y as f32;
            let x = corner.x + x as f32 + if is_italic { (baseline - y - height / 4.0) * 0.2 } else { 0.0 };
            self.add(x.floor(), y, amount * (1.0 - (x - x.floor())));
            self.add(x.floor() + 1.0, y, amount * (x - x.floor()));
        });
    }

    fn add(&mut self, x: f32, y: f32, amount: f32) {
        if (0.0..self.width as f32).contains(&x) && (0.0..self.height as f32).contains(&y) {
            let pixel = &mut self.coverage[y as usize * self.width + x as usize];
            *pixel = pixel.saturating_add((amount * 255.0) as u8);
        }
    }

    /// Draws blocks, which must tile without seams, and braille, which the font lacks.
    fn draw_pattern(&mut self, c: char) -> bool {
        let (width, height, code) = (self.width, self.height, c as usize);
        match c {
            '▀' => self.fill(0..width, 0..height / 2, u8::MAX),
            '▁'..='█' => self.fill(0..width, height * (0x2588 - code) / 8..height, u8::MAX),
            '▉'..='▏' => self.fill(0..(width * (0x2590 - code) / 8).max(1), 0..height, u8::MAX),
            '▐' => self.fill(width / 2..width, 0..height, u8::MAX),
            '░'..='▓' => self.fill(0..width, 0..height, 64 * (code - 0x2590) as u8),
            '▖'..='▟' => {
                let quarters = [4, 8, 1, 13, 9, 7, 11, 2, 6, 14][code - 0x2596];
                for (x, y) in (0..4).filter(|bit| quarters >> bit & 1 == 1).map(|bit| (bit % 2, bit / 2)) {
                    self.fill(
                        x * width / 2..(x + 1) * width / 2,
                        y * height / 2..(y + 1) * height / 2,
                        u8::MAX,
                    );
                }
            }
            '\u{2800}'..='\u{28ff}' => {
                let dots = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];
                for (_, (x, y)) in dots.into_iter().enumerate().filter(|(bit, _)| code >> bit & 1 == 1) {
                    let (x, y) = (1 + x * width / 2, 1 + y * height / 4);
                    self.fill(x..x + width / 4, y..y + width / 4, u8::MAX);
                }
            }
            _ => return false,
        }
        true
    }

    fn draw_missing(&mut self) {
        self.fill(1..self.width - 1, 2..self.height - 2, 160);
        self.fill(2..self.width - 2, 3..self.height - 3, 0);
    }

    fn fill(&mut self, across: Range<usize>, down: Range<usize>, amount: u8) {
        for y in down {
            self.coverage[y * self.width..][across.clone()].fill(amount);
        }
    }
}
