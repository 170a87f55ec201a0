//! Where does a text have its headings, code and comments? [`Markdown`] reads it as `CommonMark`
//! with tables, and answers in the text's own lines and bytes.
//!
//! This crate must not know what the text is for.
//!
//! ```
//! use ctxlab_markdown::{Block, Markdown};
//!
//! let notes = Markdown::parse("# Build\n```sh\n# make\n```\n");
//! let blocks: Vec<Block> = notes.lines().map(|(_, block)| block).collect();
//! let title = Block::Heading { level: 1, title: "Build" };
//! assert_eq!(blocks, [title, Block::Fence, Block::Code, Block::Code]);
//! ```

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// What a line belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block<'a> {
    /// The first line of a heading that lies in no list or quotation.
    Heading {
        /// From 1 to 6.
        level: usize,
        /// As written, with its inline markup.
        title: &'a str,
    },
    /// A later line of such a heading, such as its underline.
    Underline,
    /// The line that opens a fenced block of code.
    Fence,
    /// A later line of that block, up to and including its closing fence.
    Code,
    /// Anything else.
    Text,
}

/// Text that is meant letter for letter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    /// A span of code, with its content.
    Span(String),
    /// A link or an image, with its target.
    Link(String),
    /// A block of code, with the language that its fence names, if any.
    Block(String),
}

/// A parsed text.
#[derive(Debug, Default)]
pub struct Markdown<'a> {
    text: &'a str,
    /// Headings and fenced code in order, each with what its first line is.
    blocks: Vec<(Range<usize>, Block<'a>)>,
    literals: Vec<(Range<usize>, Literal)>,
    comments: Vec<Range<usize>>,
}

impl<'a> Markdown<'a> {
    /// Parses what follows the text's front matter, if it has any.
    pub fn parse(text: &'a str) -> Self {
        // The parser's own option for front matter would also take any two rules further down.
        let start = front_matter(text, "---").0.len() + front_matter(text, "+++").0.len();
        let body: String = text[start..].split_inclusive('\n').map(without_own_tag).collect();
        let events = Parser::new_ext(&body, Options::ENABLE_TABLES).into_offset_iter();
        let mut events = events.map(|(event, at)| (event, start + at.start..start + at.end));
        let (mut found, mut depth) = (Self { text, ..Self::default() }, 0_usize);
        while let Some((event, place)) = events.next() {
            match &event {
                Event::Start(tag @ Tag::Heading { level, .. }) if depth == 0 => {
                    let end = Event::End(tag.to_end());
                    let inside = events.by_ref().take_while(|(event, _)| *event != end);
                    let inside = inside.inspect(|(event, at)| found.note(event, at.clone()));
                    let title = inside.map(|(_, at)| at).reduce(|a, b| a.start..a.end.max(b.end));
                    let level = *level as usize;
                    let heading = title.map(|title| Block::Heading { level, title: &text[title] });
                    found.blocks.extend(heading.map(|heading| (place, heading)));
                    continue;
                }
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
            found.note(&event, place);
        }
        found
    }

    /// Records the code, the link or the comments that `event` stands for.
    fn note(&mut self, event: &Event<'_>, place: Range<usize>) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let language = info.split([' ', ',']).next().unwrap_or_default();
                self.blocks.push((place.clone(), Block::Fence));
                self.literals.push((place, Literal::Block(language.into())));
            }
            Event::Start(Tag::CodeBlock(_)) => {
                self.literals.push((place, Literal::Block(String::new())));
            }
            Event::Code(code) => self.literals.push((place, Literal::Span(code.to_string()))),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.literals.push((place, Literal::Link(dest_url.to_string())));
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let find = |from: usize, mark| Some(from + self.text[from..place.end].find(mark)?);
                let mut end = place.start;
                while let Some(start) = find(end, "<!--")
                    && let Some(close) = find(start, "-->")
                {
                    end = close + "-->".len();
                    self.comments.push(start..end);
                }
            }
            _ => {}
        }
    }

    /// Each line as [`str::lines`] gives it, with what it belongs to.
    pub fn lines(self) -> impl Iterator<Item = (&'a str, Block<'a>)> {
        let (mut blocks, mut end) = (self.blocks.into_iter().peekable(), 0);
        self.text.split_inclusive('\n').map(move |line| {
            let start = end;
            end += line.len();
            while blocks.next_if(|(place, _)| place.end <= start).is_some() {}
            let block = match blocks.peek().filter(|(place, _)| place.start < end) {
                None => Block::Text,
                Some((place, first)) if place.start >= start => *first,
                Some((_, Block::Fence)) => Block::Code,
                Some(_) => Block::Underline,
            };
            (line.lines().next().unwrap_or_default(), block)
        })
    }

    /// The text with a space for each byte of its HTML comments, other than line feeds.
    pub fn without_comments(&self) -> String {
        self.blanked(&self.comments)
    }

    /// As [`Self::without_comments`], with its blocks and spans of code blanked too.
    pub fn prose(&self) -> String {
        let code = self.literals.iter().filter(|(_, literal)| !matches!(literal, Literal::Link(_)));
        self.blanked(self.comments.iter().chain(code.map(|(place, _)| place)))
    }

    /// Its code and its links in order, each with the bytes that it takes up, markup included.
    pub fn literals(&self) -> &[(Range<usize>, Literal)] {
        &self.literals
    }

    fn blanked<'p>(&self, places: impl IntoIterator<Item = &'p Range<usize>>) -> String {
        let mut text = self.text.to_owned();
        for place in places {
            text.replace_range(place.clone(), &blank(&self.text[place.clone()]));
        }
        text
    }
}

fn blank(text: &str) -> String {
    text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
}

/// Blanks a line that holds only a tag which is no block of HTML, such as `<example>` in an agent's
/// notes or `<Tab>` in MDX. Their authors go on in Markdown on the next line, where `CommonMark`
/// would see raw HTML, and would then take a closing fence for an opening one.
fn without_own_tag(line: &str) -> Cow<'_, str> {
    let is_html = |text: &str| Parser::new(text).any(|event| event == Event::Start(Tag::HtmlBlock));
    let tag = line.trim();
    // Only such a tag cannot interrupt a paragraph.
    let is_own = tag.starts_with('<') && is_html(tag) && !is_html(&format!("text\n{tag}"));
    if is_own { blank(line).into() } else { line.into() }
}

/// Splits a text into its front matter, with both lines that hold only `fence`, and the rest. The
/// first is empty unless the text starts with such a line and has another.
pub fn front_matter<'a>(text: &'a str, fence: &str) -> (&'a str, &'a str) {
    let mut end = 0;
    let mut is_fence = text.split_inclusive('\n').map(|line| {
        end += line.len();
        line.trim_end() == fence
    });
    let is_closed = is_fence.next() == Some(true) && is_fence.any(|is_fence| is_fence);
    text.split_at(if is_closed { end } else { 0 })
}
