//! One shape for YAML, JSON and TOML, with a line on every node.
//!
//! Scalars stay text, so `1.10` never becomes `1.1`, and `tier: 1` agrees with a CSV cell.

mod json;
mod toml;
mod yaml;

use serde_json::Value;

use crate::{Error, Result};

pub(crate) use self::{json::parse as json, toml::parse as toml, yaml::parse as yaml};

const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Where it starts; in a map, the line of its key.
    pub(crate) line: usize,
    pub(crate) shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Null,
    Text(String),
    List(Vec<Node>),
    /// Sorted by key, without repeats.
    Map(Vec<(String, Node)>),
}

impl Node {
    /// Parsers disagree on which of two equal keys wins, so a repeat is refused.
    pub(crate) fn map(name: &str, line: usize, mut entries: Vec<(String, Node)>) -> Result<Self> {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(key, first), (_, second)]) = entries.windows(2).find(|w| w[0].0 == w[1].0) {
            let problem = format!("the key `{key}` repeats line {}", first.line);
            return Err(Error::invalid(name, second.line, problem, "keep one of the two"));
        }
        Ok(Self { line, shape: Shape::Map(entries) })
    }

    pub(crate) fn entries(&self) -> &[(String, Node)] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Map(_))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Shape::Text(text) = &self.shape { Some(text) } else { None }
    }

    pub(crate) fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    /// The value without its layout. Lists are still in their written order.
    pub(crate) fn value(&self) -> Value {
        match &self.shape {
            Shape::Null => Value::Null,
            // `>` against `>-` in YAML is layout.
            Shape::Text(text) => text.trim_end_matches('\n').into(),
            Shape::List(items) => items.iter().map(Self::value).collect(),
            Shape::Map(entries) => {
                entries.iter().map(|(k, node)| (k.clone(), node.value())).collect()
            }
        }
    }
}

fn too_deep(name: &str, line: usize) -> Error {
    let problem = format!("nesting is deeper than the limit of {MAX_DEPTH} levels");
    Error::invalid(name, line, problem, "flatten it, or exclude the file")
}

fn malformed(name: &str, line: usize, syntax: &str, cause: &str) -> Error {
    let problem = format!("not valid {syntax}: {cause}");
    Error::invalid(name, line, problem, "correct it, or exclude the file")
}
