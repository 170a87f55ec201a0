//! JSON with lines: each value is borrowed raw from the text, so its address gives its place.

use std::fmt;

use ctxlab_io::LineIndex;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, Node, Shape, malformed, too_deep};
use crate::Result;

/// One document, or several in a row as in JSON Lines.
pub(crate) fn parse(name: &str, text: &str) -> Result<Vec<Node>> {
    let text = &*ctxlab_io::without_lone_surrogates(text);
    let file = File { name, text, lines: LineIndex::new(text) };
    let documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    documents
        .map(|raw| raw.map_err(|cause| malformed(name, cause.line(), "JSON", &cause.to_string())))
        .map(|raw| file.node(raw?, 0))
        .collect()
}

struct File<'a> {
    name: &'a str,
    text: &'a str,
    lines: LineIndex,
}

impl File<'_> {
    fn node(&self, raw: &RawValue, depth: usize) -> Result<Node> {
        let source = raw.get();
        let line = self.lines.line(source.as_ptr().addr() - self.text.as_ptr().addr());
        if depth > MAX_DEPTH {
            return Err(too_deep(self.name, line));
        }
        let failed =
            |cause: serde_json::Error| malformed(self.name, line, "JSON", &cause.to_string());
        let shape = match source.as_bytes() {
            [b'{', ..] => {
                let Entries(entries) = serde_json::from_str(source).map_err(failed)?;
                let entries =
                    entries.into_iter().map(|(k, raw)| Ok((k, self.node(raw, depth + 1)?)));
                return Node::map(self.name, line, entries.collect::<Result<_>>()?);
            }
            [b'[', ..] => {
                let items: Vec<&RawValue> = serde_json::from_str(source).map_err(failed)?;
                let items = items.into_iter().map(|raw| self.node(raw, depth + 1));
                Shape::List(items.collect::<Result<_>>()?)
            }
            [b'"', ..] => Shape::Text(serde_json::from_str(source).map_err(failed)?),
            b"null" => Shape::Null,
            _ => Shape::Text(source.to_owned()),
        };
        Ok(Node { line, shape })
    }
}

/// An object's entries with any repeated keys, which a map would hide.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Entries<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((key, raw)) = map.next_entry::<String, _>()? {
            // `//` is how people write comments in package.json.
            if key != "//" {
                self.0.push((key, raw));
            }
        }
        Ok(self)
    }
}
