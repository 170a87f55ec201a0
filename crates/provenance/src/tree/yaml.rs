//! YAML with lines, anchors and merge keys, built from the parser's events within fixed limits.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{MAX_DEPTH, Node, Shape, malformed, too_deep};
use crate::{Error, Result};

/// How many bytes anchors and aliases may copy, beyond eight times the file's size.
const COPY_ALLOWANCE: usize = 16 << 20;

/// Every document of the file.
pub(crate) fn parse(name: &str, text: &str) -> Result<Vec<Node>> {
    let mut builder = Builder {
        name,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        allowance: COPY_ALLOWANCE + 8 * text.len(),
    };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, line) => documents.push(builder.node(event, line, 0)?),
        }
    }
}

struct Builder<'a> {
    name: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    allowance: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize)> {
        match self.events.next() {
            None => Ok((Event::StreamEnd, 0)),
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            // The parser looks ahead, so its own, higher limit can be the one that is met.
            Some(Err(cause)) if cause.info().contains("recursion limit") => {
                Err(too_deep(self.name, cause.marker().line()))
            }
            Some(Err(cause)) => {
                Err(malformed(self.name, cause.marker().line(), "YAML", cause.info()))
            }
        }
    }

    /// The next node of a list or a map, or `None` at its end.
    fn child(&mut self, depth: usize) -> Result<Option<Node>> {
        match self.next()? {
            (Event::SequenceEnd | Event::MappingEnd, _) => Ok(None),
            (event, line) => self.node(event, line, depth + 1).map(Some),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(too_deep(self.name, line));
        }
        let (node, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                (Node { line, shape: scalar(text.into_owned(), style) }, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => {
                let items = std::iter::from_fn(|| self.child(depth).transpose());
                (Node { line, shape: Shape::List(items.collect::<Result<_>>()?) }, anchor, tag)
            }
            Event::MappingStart(anchor, tag) => (self.mapping(line, depth)?, anchor, tag),
            Event::Alias(anchor) if self.anchors.contains_key(&anchor) => {
                let node = self.anchors[&anchor].clone();
                self.charge(&node, line, depth)?;
                return Ok(Node { line, ..node });
            }
            _ => return Err(malformed(self.name, line, "YAML", "an alias refers to itself")),
        };
        let node = tagged(node, tag.as_deref());
        if anchor != 0 {
            self.charge(&node, line, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn mapping(&mut self, line: usize, depth: usize) -> Result<Node> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.child(depth)? {
            let Some(value) = self.child(depth)? else { break };
            match (key.shape, value.shape) {
                (Shape::Text(key), Shape::Map(base)) if key == "<<" => merged.extend(base),
                (Shape::Text(key), Shape::List(bases)) if key == "<<" => {
                    merged.extend(bases.iter().flat_map(Node::entries).cloned());
                }
                (Shape::Text(name), shape) => entries.push((name, Node { line: key.line, shape })),
                (other, shape) => {
                    let name = Node { line, shape: other }.value().to_string();
                    if name.contains("\\\\\\\\") {
                        // Each level of keys within keys doubles the escapes.
                        return Err(too_deep(self.name, key.line));
                    }
                    entries.push((name, Node { line: key.line, shape }));
                }
            }
        }
        if !merged.is_empty() {
            let mut taken: HashSet<String> = entries.iter().map(|(key, _)| key.clone()).collect();
            entries.extend(merged.into_iter().filter(|(key, _)| taken.insert(key.clone())));
        }
        Node::map(self.name, line, entries)
    }

    /// Pays for a copy of `node`. This is what stops an alias bomb, in size and in depth.
    fn charge(&mut self, node: &Node, line: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(too_deep(self.name, line));
        }
        let keys: usize = node.entries().iter().map(|(key, _)| key.len()).sum();
        let cost = size_of::<Node>() + keys + node.text().map_or(0, str::len);
        self.allowance = self.allowance.checked_sub(cost).ok_or_else(|| {
            let problem = "aliases expand past the limit of 16 MiB plus eight times the file";
            let hint = "use fewer nested aliases, or exclude the file";
            Error::invalid(self.name, line, problem, hint)
        })?;
        if let Shape::List(items) = &node.shape {
            items.iter().try_for_each(|item| self.charge(item, line, depth + 1))?;
        }
        node.entries().iter().try_for_each(|(_, value)| self.charge(value, line, depth + 1))
    }
}

fn scalar(text: String, style: ScalarStyle) -> Shape {
    match (style, text.as_str()) {
        (ScalarStyle::Plain, "" | "~" | "null" | "Null" | "NULL") => Shape::Null,
        (ScalarStyle::Plain, "True" | "TRUE" | "False" | "FALSE") => {
            Shape::Text(text.to_lowercase())
        }
        _ => Shape::Text(text),
    }
}

/// A tag of the user's own, such as `!Ref`, is part of the meaning.
fn tagged(node: Node, tag: Option<&Tag>) -> Node {
    match tag.filter(|tag| !tag.is_yaml_core_schema()) {
        Some(tag) => Node { line: node.line, shape: Shape::Map(vec![(tag.to_string(), node)]) },
        None => node,
    }
}
