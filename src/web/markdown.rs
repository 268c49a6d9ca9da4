//! Markdown as a tree of harmless elements. No HTML is ever made of it, so none can be smuggled in.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Serialize;

use super::rows::shown;

/// Deeper nesting is flattened, so that no text can exhaust a stack.
const DEEPEST: usize = 24;
const SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    children: Vec<Node>,
}

impl Element {
    fn of(tag: &Tag) -> Self {
        let plain = |tag| Self { tag, ..Self::default() };
        let link = |address: &str| {
            let is_safe = SCHEMES.iter().any(|scheme| {
                address.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
            });
            if is_safe { Self { href: Some(shown(address)), ..plain("a") } } else { plain("span") }
        };
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => plain("p"),
            Tag::Heading { level, .. } => plain(if *level as usize <= 2 { "h3" } else { "h4" }),
            Tag::BlockQuote(_) => plain("blockquote"),
            Tag::CodeBlock(_) => plain("pre"),
            Tag::List(start) => Self { start: *start, ..plain(if start.is_some() { "ol" } else { "ul" }) },
            Tag::Item => plain("li"),
            Tag::Table(_) => plain("table"),
            Tag::TableHead | Tag::TableRow => plain("tr"),
            Tag::TableCell => plain("td"),
            Tag::Emphasis => plain("em"),
            Tag::Strong => plain("strong"),
            Tag::Strikethrough => plain("s"),
            Tag::Link { dest_url, .. } => link(dest_url),
            // Loading it would tell its server whatever the address holds.
            Tag::Image { dest_url, .. } => {
                Self { children: vec![Node::Text("[image] ".into())], ..link(dest_url) }
            }
            _ => plain("span"),
        }
    }

    fn write(&mut self, words: &str) {
        match self.children.last_mut() {
            Some(Node::Text(text)) => text.push_str(&shown(words)),
            _ => self.children.push(Node::Text(shown(words))),
        }
    }
}

pub fn parse(source: &str) -> Vec<Node> {
    let (mut current, mut open, mut flattened) = (Element::default(), Vec::new(), 0);
    for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(_) if open.len() == DEEPEST => flattened += 1,
            Event::End(_) if flattened > 0 => flattened -= 1,
            Event::Start(tag) => {
                open.push((std::mem::replace(&mut current, Element::of(&tag)), refused_address(&tag)))
            }
            Event::End(_) => {
                let Some((parent, address)) = open.pop() else { break };
                address.iter().for_each(|address| current.write(&format!(" ({address})")));
                let finished = std::mem::replace(&mut current, parent);
                current.children.push(Node::Element(finished));
            }
            Event::Code(code) => current.children.push(Node::Element(Element {
                tag: "code",
                children: vec![Node::Text(shown(&code))],
                ..Element::default()
            })),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => current.write(&words),
            Event::SoftBreak | Event::HardBreak => current.write("\n"),
            Event::Rule => current.children.push(Node::Element(Element { tag: "hr", ..Element::default() })),
            _ => {}
        }
    }
    current.children
}

/// An address that cannot be followed is shown as text.
fn refused_address(tag: &Tag) -> Option<String> {
    match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if Element::of(tag).href.is_none() => {
            Some(dest_url.to_string())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_harmless(node: &Node, depth: usize) -> bool {
        match node {
            Node::Text(text) => !text.contains(['\u{202e}', '\x1b']),
            Node::Element(Element { href, children, .. }) => {
                depth <= DEEPEST
                    && href.iter().all(|href| href.starts_with("https://"))
                    && children.iter().all(|child| is_harmless(child, depth + 1))
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_text_makes_a_script_link_a_reordering_or_a_deep_tree(
            source in r"(!?\[a\]\(|\)|javascript:|java&#115;cript:|https://|<|>|> {0,1}|>{30}|&#x202e;|&#27;|\*|`|\n|- ){0,30}",
        ) {
            prop_assert!(parse(&source).iter().all(|node| is_harmless(node, 0)));
        }
    }
}
