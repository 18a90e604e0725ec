//! Markdown as a tree of harmless elements, which the page builds node by node. HTML in it stays text.

use std::sync::LazyLock;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TextMergeStream};
use regex::Regex;
use serde::Serialize;
use url::Url;

/// Anything nested deeper keeps its text and loses its elements, which bounds every recursion over the tree.
const DEEPEST: usize = 24;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, Default, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// The first number of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

impl Element {
    fn new(tag: &'static str) -> Self {
        Self { tag, ..Self::default() }
    }

    fn with_text(self, text: &str) -> Node {
        Node::Element(Self { children: vec![Node::Text(text.to_owned())], ..self })
    }

    /// Only addresses that a browser just opens become links.
    fn link(address: &str) -> Self {
        match Url::parse(address) {
            Ok(url) if matches!(url.scheme(), "http" | "https" | "mailto") => {
                Self { href: Some(url.into()), ..Self::new("a") }
            }
            _ => Self::new("span"),
        }
    }

    fn opened_by(tag: Tag, parent: &str) -> Self {
        Self::new(match tag {
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => return Self::link(&format!("mailto:{dest_url}")),
            // Loading an image would tell its host who is reading.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => return Self::link(&dest_url),
            Tag::List(start @ Some(_)) => return Self { start, ..Self::new("ol") },
            Tag::List(None) => "ul",
            Tag::Item => "li",
            Tag::Paragraph => "p",
            Tag::Heading { .. } => "heading",
            Tag::BlockQuote(_) => "blockquote",
            Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
            Tag::Table(_) => "table",
            Tag::TableHead => "thead",
            Tag::TableRow => "tr",
            Tag::TableCell if parent == "thead" => "th",
            Tag::TableCell => "td",
            Tag::Emphasis => "em",
            Tag::Strong => "strong",
            Tag::Strikethrough => "del",
            _ => "span",
        })
    }
}

pub fn parse(text: &str) -> Vec<Node> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut current, mut ancestors, mut too_deep) = (Element::default(), Vec::new(), 0_usize);
    for event in TextMergeStream::new(Parser::new_ext(text, options)) {
        let mut add = |tag| current.children.push(Node::Element(Element::new(tag)));
        match event {
            // People end a line where they want it to end.
            Event::SoftBreak | Event::HardBreak => add("br"),
            Event::Rule => add("hr"),
            Event::TaskListMarker(is_checked) => add(if is_checked { "checked" } else { "unchecked" }),
            Event::Start(_) if ancestors.len() == DEEPEST => too_deep += 1,
            Event::End(_) if too_deep > 0 => too_deep -= 1,
            Event::Start(tag) => {
                let opened = Element::opened_by(tag, current.tag);
                ancestors.push(std::mem::replace(&mut current, opened));
            }
            Event::End(_) => {
                let mut closed = std::mem::replace(&mut current, ancestors.pop().unwrap_or_default());
                // An image with no description would be a link that nobody can see.
                if let Some(href) = closed.href.clone().filter(|_| closed.children.is_empty()) {
                    closed.children.push(Node::Text(href));
                }
                current.children.push(Node::Element(closed));
            }
            Event::Code(code) => current.children.push(Element::new("code").with_text(&code)),
            Event::Text(text) if !ancestors.iter().chain([&current]).any(|open| matches!(open.tag, "a" | "pre")) => {
                push_with_links(&mut current.children, &text);
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                current.children.push(Node::Text(text.into_string()));
            }
            // These come only with options that are off.
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    current.children
}

/// Agents write the address of a pull request bare.
fn push_with_links(nodes: &mut Vec<Node>, text: &str) {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"https?://[!-~&&[^<>"]]*[0-9A-Za-z/=_-]"#).expect("a valid pattern"));
    let mut done = 0;
    for address in ADDRESS.find_iter(text) {
        nodes.push(Node::Text(text[done..address.start()].to_owned()));
        nodes.push(Element::link(address.as_str()).with_text(address.as_str()));
        done = address.end();
    }
    nodes.push(Node::Text(text[done..].to_owned()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The tree on one line, with `tag(…)` for an element.
    fn outline(nodes: &[Node]) -> String {
        let one = |node: &Node| match node {
            Node::Text(text) => text.clone(),
            Node::Element(Element { tag, href: Some(href), children, .. }) => {
                format!("{tag}:{href}({})", outline(children))
            }
            Node::Element(Element { tag, children, .. }) => format!("{tag}({})", outline(children)),
        };
        nodes.iter().map(one).collect()
    }

    fn elements(nodes: &[Node], depth: usize, visit: &mut impl FnMut(&Element, usize)) {
        for node in nodes {
            if let Node::Element(element) = node {
                visit(element, depth);
                elements(&element.children, depth + 1, visit);
            }
        }
    }

    #[test]
    fn markdown_becomes_elements_and_html_stays_text() {
        for (text, expected) in [
            ("# A *b*\n- [x] `c`", "heading(A em(b))ul(li(checked()code(c)))"),
            ("|a|\n|-|\n|b|", "table(thead(th(a))tr(td(b)))"),
            ("<script>x()</script>", "pre(<script>x()</script>)"),
            ("a <img onerror=x()>", "p(a <img onerror=x()>)"),
            ("[a](JavaScript:x()) [b](data:text/html,x) [c](/mcp)", "p(span(a) span(b) span(c))"),
            ("![](https://a.test/i.png)", "p(a:https://a.test/i.png(https://a.test/i.png))"),
            ("(see https://a.test/a_b/7).", "p((see a:https://a.test/a_b/7(https://a.test/a_b/7)).)"),
        ] {
            assert_eq!(outline(&parse(text)), expected);
        }
    }

    #[test]
    fn endless_nesting_is_flattened_and_keeps_its_text() {
        let (tree, mut deepest) = (parse(&format!("{} end", ">".repeat(100_000))), 0);
        elements(&tree, 1, &mut |_, depth| deepest = deepest.max(depth));
        assert_eq!(deepest, DEEPEST);
        assert!(outline(&tree).contains("(end)"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn every_link_is_one_that_a_browser_just_opens(
            start in r"\[a\]\(|!\[a\]\(<|<|\[a\]\n\n\[a\]: ",
            address in r"(java|script|data|http|:|//|&#x6a;|&Tab;|\t| |a|\\){1,8}",
            end in r"\)|>\)|>|",
        ) {
            elements(&parse(&format!("{start}{address}{end}")), 1, &mut |element, _| {
                assert!(element.href.as_ref().is_none_or(|href| href.starts_with("http://")), "{element:?}");
            });
        }
    }
}
