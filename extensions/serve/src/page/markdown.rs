//! Parses Markdown for the page, into elements that it builds without ever parsing markup.
//!
//! Every tag and attribute name comes from this file, and none of them loads anything.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag,
    TextMergeWithOffset,
};
use serde::{Deserialize, Serialize};

use crate::{Rejection, body};

const MAX_REQUEST_BYTES: usize = 8 << 20;
const MAX_TEXTS: usize = 256;
/// A longer text stays plain.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// For all of a request's texts, since a few lines can describe a vast table.
const MAX_ELEMENTS: usize = 100_000;
/// What is nested deeper keeps its words and loses its form.
const MAX_DEPTH: usize = 24;
/// More text can change the last block, and join it to the one before.
const OPEN_BLOCKS: usize = 2;

const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];
const HEADINGS: [&str; 5] = ["h2", "h3", "h4", "h5", "h6"];

#[derive(Deserialize)]
struct Texts {
    texts: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document {
    blocks: Vec<Node>,
    /// How many of the blocks no further text can change.
    closed_blocks: usize,
    /// How much of the text those take, in JavaScript's UTF-16 units.
    closed_length: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Node {
    Text(String),
    Element(Element),
}

/// A tag, its attributes and its children.
#[derive(Serialize)]
struct Element(&'static str, BTreeMap<&'static str, String>, Vec<Node>);

impl Element {
    fn new(tag: &'static str) -> Self {
        Self(tag, BTreeMap::new(), Vec::new())
    }

    fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.1.insert(name, value.into());
        self
    }

    fn child(mut self, child: Self) -> Self {
        self.2.push(Node::Element(child));
        self
    }

    fn text(mut self, text: &str) -> Self {
        self.push_text(text);
        self
    }

    fn push_text(&mut self, text: &str) {
        match self.2.last_mut() {
            _ if text.is_empty() => {}
            Some(Node::Text(last)) => last.push_str(text),
            _ => self.2.push(Node::Text(text.to_owned())),
        }
    }
}

/// Answers with a document for each text, or `null` for one that is over a limit.
pub(super) async fn parse_texts(body: Body) -> Result<Json<Vec<Option<Document>>>, Rejection> {
    let body = body::read(body, MAX_REQUEST_BYTES).await?;
    let parsing = tokio::task::spawn_blocking(move || {
        let Texts { texts } = serde_json::from_slice(&body).ok()?;
        let mut elements_left = MAX_ELEMENTS;
        let documents = texts.iter().map(|text| parse(text, &mut elements_left));
        (texts.len() <= MAX_TEXTS).then(|| documents.collect())
    });
    let documents = parsing.await.map_err(|_| {
        let message = "The text could not be parsed.";
        Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    })?;
    documents.map(Json).ok_or_else(|| {
        Rejection::bad_request(format!(
            "`texts` must be a list of at most {MAX_TEXTS} strings."
        ))
    })
}

fn parse(text: &str, elements_left: &mut usize) -> Option<Document> {
    if text.len() > MAX_TEXT_BYTES {
        return None;
    }
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let events = TextMergeWithOffset::new(Parser::new_ext(text, options).into_offset_iter());
    let (mut tree, mut starts) = (Tree::new(), Vec::new());
    for (event, range) in events {
        if tree.open.is_empty() {
            starts.push(range.start);
        }
        tree.take(event);
        *elements_left = elements_left.checked_sub(std::mem::take(&mut tree.uncounted))?;
    }
    let closed_blocks = starts.len().saturating_sub(OPEN_BLOCKS);
    let closed = match closed_blocks {
        0 => "",
        // The first open block takes its whole line, since its indentation has a meaning.
        _ => text
            .get(..starts[closed_blocks])?
            .trim_end_matches([' ', '\t']),
    };
    Some(Document {
        blocks: tree.root.2,
        closed_blocks,
        closed_length: closed.encode_utf16().count(),
    })
}

/// The elements so far.
struct Tree<'a> {
    root: Element,
    /// Those that have begun and not ended, outermost first.
    open: Vec<(Tag<'a>, Element)>,
    /// How many more have begun beyond the greatest depth.
    flattened: usize,
    /// The levels of the headings that the text is under.
    outline: Vec<HeadingLevel>,
    /// Elements made since the last count.
    uncounted: usize,
}

impl<'a> Tree<'a> {
    fn new() -> Self {
        Self {
            root: Element::new("div"),
            open: Vec::new(),
            flattened: 0,
            outline: Vec::new(),
            uncounted: 0,
        }
    }

    fn current(&mut self) -> &mut Element {
        let innermost = self.open.last_mut().map(|(_, element)| element);
        innermost.unwrap_or(&mut self.root)
    }

    fn add(&mut self, element: Element) {
        self.uncounted += 1;
        self.current().2.push(Node::Element(element));
    }

    fn is_inside(&self, is_wanted: impl Fn(&Tag<'a>) -> bool) -> bool {
        self.open.iter().any(|(tag, _)| is_wanted(tag))
    }

    fn take(&mut self, event: Event<'a>) {
        match event {
            Event::Start(_) if self.open.len() == MAX_DEPTH => self.flattened += 1,
            Event::End(_) if self.flattened > 0 => {
                self.flattened -= 1;
                self.current().push_text(" ");
            }
            Event::Start(tag) => {
                let element = self.begin(&tag);
                self.open.push((tag, element));
            }
            Event::End(_) => {
                if let Some((tag, element)) = self.open.pop() {
                    self.add(end(&tag, element));
                }
            }
            Event::Text(text) => self.add_text(&text),
            Event::Code(code) => self.add(Element::new("code").text(&code)),
            Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.current().push_text(&text),
            // Models mean a new line where they write one.
            Event::SoftBreak | Event::HardBreak => self.current().push_text("\n"),
            Event::Rule => self.add(Element::new("hr")),
            Event::TaskListMarker(is_done) => {
                self.current().push_text(if is_done { "☑ " } else { "☐ " });
            }
        }
    }

    /// Makes links of bare addresses, which CommonMark leaves as they are.
    fn add_text(&mut self, text: &str) {
        if self.is_inside(|tag| is_link(tag) || matches!(tag, Tag::CodeBlock(_))) {
            return self.current().push_text(text);
        }
        for span in LinkFinder::new().kinds(&[LinkKind::Url]).spans(text) {
            match span.kind().and_then(|_| link(span.as_str())) {
                Some(link) => self.add(link.text(span.as_str())),
                None => self.current().push_text(span.as_str()),
            }
        }
    }

    fn begin(&mut self, tag: &Tag<'a>) -> Element {
        let block = |tag| Element::new(tag).with("dir", "auto");
        let words = || Element::new("span");
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => block("p"),
            // For screen readers, headings go down from the page's own without skipping a level.
            Tag::Heading { level, .. } => {
                self.outline.retain(|outer| outer < level);
                let tag = HEADINGS.get(self.outline.len()).unwrap_or(&"h6");
                self.outline.push(*level);
                block(tag).with("class", level.to_string())
            }
            Tag::BlockQuote(_) => Element::new("blockquote"),
            Tag::CodeBlock(_) => Element::new("code"),
            Tag::List(None) => Element::new("ul"),
            Tag::List(Some(first)) => Element::new("ol").with("start", first.to_string()),
            Tag::Item => Element::new("li"),
            Tag::Table(_) => Element::new("table"),
            Tag::TableHead | Tag::TableRow => Element::new("tr"),
            Tag::TableCell => self.cell(),
            Tag::Emphasis => Element::new("em"),
            Tag::Strong => Element::new("strong"),
            Tag::Strikethrough => Element::new("del"),
            Tag::Link { .. } if self.is_inside(is_link) => words(),
            Tag::Link {
                link_type: LinkType::Email,
                dest_url,
                ..
            } => link(&format!("mailto:{dest_url}")).unwrap_or_else(words),
            Tag::Link { dest_url, .. } => link(dest_url).unwrap_or_else(words),
            // Its address can carry data out, so it is a link that the reader may choose to follow.
            Tag::Image { dest_url, .. } => {
                let link = link(dest_url).filter(|_| !self.is_inside(is_link));
                link.unwrap_or_else(words).text("[Image: ")
            }
            _ => words(),
        }
    }

    fn cell(&self) -> Element {
        let [.., (Tag::Table(alignments), _), (row, Element(_, _, cells))] = &self.open[..] else {
            return Element::new("td");
        };
        let cell = Element::new(if *row == Tag::TableHead { "th" } else { "td" });
        match alignments.get(cells.len()) {
            Some(Alignment::Center) => cell.with("class", "center"),
            Some(Alignment::Right) => cell.with("class", "right"),
            _ => cell,
        }
    }
}

fn is_link(tag: &Tag<'_>) -> bool {
    matches!(tag, Tag::Link { .. } | Tag::Image { .. })
}

/// A link, if the address is a whole one for the web or for mail.
fn link(address: &str) -> Option<Element> {
    let has = |scheme: &&str| {
        let start = address.get(..scheme.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    SCHEMES.iter().any(has).then(|| {
        Element::new("a")
            .with("href", address)
            .with("title", address)
            .with("target", "_blank")
            .with("rel", "noopener noreferrer")
    })
}

fn end(tag: &Tag<'_>, element: Element) -> Element {
    match tag {
        Tag::CodeBlock(kind) => {
            let language = match kind {
                CodeBlockKind::Fenced(words) => words.split_whitespace().next().unwrap_or_default(),
                CodeBlockKind::Indented => "",
            };
            let copy = Element::new("button").with("type", "button").text("Copy");
            let bar = Element::new("div").child(Element::new("span").text(language));
            (Element::new("div").with("class", "code"))
                .child(bar.child(copy))
                .child(scrolling("pre").child(element))
        }
        Tag::Table(_) => scrolling("div").with("class", "table").child(element),
        Tag::Image { .. } => element.text("]"),
        // The address of what is no link stays readable.
        Tag::Link { dest_url, .. } if element.0 != "a" && !dest_url.is_empty() => {
            element.text(&format!(" ({dest_url})"))
        }
        _ => element,
    }
}

/// An element that may be wider than the page, and that a keyboard can scroll.
fn scrolling(tag: &'static str) -> Element {
    Element::new(tag).with("tabindex", "0")
}
