//! TOML with lines.

use ctxlab_io::LineIndex;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{MAX_DEPTH, Node, Shape, malformed, too_deep};
use crate::Result;

pub(crate) fn parse(name: &str, text: &str) -> Result<Node> {
    let lines = LineIndex::new(text);
    let table = DeTable::parse(text).map_err(|cause| {
        let line = lines.line(cause.span().map_or(0, |span| span.start));
        malformed(name, line, "TOML", cause.message())
    })?;
    node(name, &lines, &Spanned::new(0..0, DeValue::Table(table.into_inner())), 0)
}

fn node(name: &str, lines: &LineIndex, value: &Spanned<DeValue<'_>>, depth: usize) -> Result<Node> {
    let line = lines.line(value.span().start);
    if depth > MAX_DEPTH {
        return Err(too_deep(name, line));
    }
    let child = |value| node(name, lines, value, depth + 1);
    let shape = match value.get_ref() {
        DeValue::String(text) => Shape::Text(text.to_string()),
        DeValue::Integer(number) => Shape::Text(number.to_string()),
        DeValue::Float(number) => Shape::Text(number.to_string()),
        DeValue::Boolean(switch) => Shape::Text(switch.to_string()),
        DeValue::Datetime(time) => Shape::Text(time.to_string()),
        DeValue::Array(items) => Shape::List(items.iter().map(child).collect::<Result<_>>()?),
        DeValue::Table(table) => {
            let entries =
                table.iter().map(|(key, value)| Ok((key.get_ref().to_string(), child(value)?)));
            return Node::map(name, line, entries.collect::<Result<_>>()?);
        }
    };
    Ok(Node { line, shape })
}
