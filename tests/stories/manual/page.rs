//! A Markdown file of the manual, taken apart.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
pub struct Page {
    /// From the top of the repository.
    pub name: String,
    pub source: String,
    pub blocks: Vec<Block>,
    /// Inline code, that of tables included.
    pub spans: Vec<String>,
    pub tables: Vec<Table>,
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

pub struct Block {
    pub language: String,
    pub code: String,
}

#[derive(Default)]
pub struct Table {
    pub header: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Default)]
pub struct Cell {
    pub text: String,
    pub spans: Vec<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let in_directory = |directory: &str| {
            let files = Path::new(ROOT).join(directory).read_dir().unwrap();
            let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
            names
                .filter(|name| name.ends_with(".md"))
                .map(|name| format!("{directory}{name}"))
                .collect::<Vec<_>>()
        };
        ["", "docs/", "lab/"].into_iter().flat_map(in_directory).map(|name| Self::read(&name)).collect()
    }

    pub fn read(name: &str) -> Self {
        let source = fs::read_to_string(Path::new(ROOT).join(name)).unwrap();
        let mut page = Self { name: name.into(), source: source.clone(), ..Self::default() };
        let (mut language, mut cell, mut row) = (String::new(), Cell::default(), Vec::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    language =
                        if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                    cell = Cell::default();
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => cell = Cell::default(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(text) => cell.text.push_str(&text),
                Event::Code(code) => {
                    cell.text.push_str(&code);
                    cell.spans.push(code.to_string());
                    page.spans.push(code.to_string());
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { language: language.clone(), code: cell.text.clone() });
                }
                Event::End(TagEnd::Heading(_)) => page.headings.push(cell.text.clone()),
                Event::End(TagEnd::TableCell) => row.push(std::mem::take(&mut cell)),
                Event::End(TagEnd::TableHead) => {
                    page.tables.push(Table { header: std::mem::take(&mut row), rows: Vec::new() });
                }
                Event::End(TagEnd::TableRow) => {
                    page.tables.last_mut().unwrap().rows.push(std::mem::take(&mut row))
                }
                _ => {}
            }
        }
        page
    }

    pub fn path(&self) -> PathBuf {
        Path::new(ROOT).join(&self.name)
    }

    pub fn code_in(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |block| block.language == language).map(|block| &*block.code)
    }

    /// Of the tables whose header begins with these cells.
    pub fn rows_under(&self, header: &[&str]) -> impl Iterator<Item = &Vec<Cell>> {
        let begins = move |table: &&Table| {
            table.header.iter().take(header.len()).map(|cell| &*cell.text).eq(header.iter().copied())
        };
        self.tables.iter().filter(begins).flat_map(|table| &table.rows)
    }

    /// It also has the flags, tools and settings of other programs.
    pub fn is_about_other_tools(&self) -> bool {
        self.name == "docs/switching.md"
    }
}
