//! From a file's text to records. A reader sees one file, and opens no other.

pub(crate) mod backstage;
pub(crate) mod catalogue;
pub(crate) mod codeowners;
pub(crate) mod decision;
mod package;

use std::collections::HashMap;

use serde_json::Value;

use crate::cite::{Mention, is_url, looks_like_path};
use crate::tree::Node;
use crate::{Format, Result, SourceRule};

/// Fields whose paths count as citations even when no such file exists.
const CITING: [&str; 8] =
    ["cites", "doc", "docs", "documentation", "evidence", "playbook", "readme", "runbook"];

/// What one source says about one subject.
#[derive(Debug)]
pub(crate) struct Record {
    /// Identifies the record within its file, whatever its position.
    pub(crate) key: String,
    pub(crate) subject: String,
    pub(crate) fields: Vec<Field>,
}

#[derive(Debug)]
pub(crate) struct Field {
    /// Its path in the record, such as `spec.dependsOn`.
    pub(crate) name: String,
    /// What all sources call it, such as `depends_on`.
    pub(crate) property: String,
    pub(crate) line: usize,
    pub(crate) value: Value,
    pub(crate) links: Vec<String>,
    pub(crate) cites: Vec<Mention>,
}

impl Record {
    fn new(subject: String, fields: Vec<Field>) -> Self {
        Self { key: subject.clone(), subject, fields }
    }
}

impl Field {
    pub(crate) fn new(name: impl Into<String>, line: usize, value: Value) -> Self {
        let name = name.into();
        Self { property: snake(&name), name, line, value, links: Vec::new(), cites: Vec::new() }
    }

    /// Drops the first of these leading parts that the property has.
    fn shorten(&mut self, prefixes: &[&str]) {
        if let Some(rest) = prefixes.iter().find_map(|prefix| self.property.strip_prefix(prefix)) {
            self.property = rest.to_owned();
        }
    }

    fn is_called(&self, name: &str) -> bool {
        self.name == name || self.property == snake(name)
    }

    /// Reads the value as names of subjects, which are of `kind` unless they say otherwise.
    fn link(&mut self, kind: &str) {
        let names = strings(&self.value).into_iter().flat_map(|text| text.split([',', ';', '|']));
        let names = names.map(str::trim).filter(|name| !name.is_empty());
        self.links = names.map(|name| reference(name, kind, "default")).collect();
    }
}

pub(crate) fn read(
    name: &str,
    text: &str,
    format: Format,
    rule: Option<&SourceRule>,
    ordered: &[String],
) -> Result<Vec<Record>> {
    let kind = rule.and_then(|rule| rule.kind.as_deref());
    let mut records = match format {
        Format::Backstage => backstage::read(name, text)?,
        Format::Json | Format::Yaml | Format::Toml | Format::Csv => {
            catalogue::read(name, text, format, rule)?
        }
        Format::Decision => vec![decision::read(name, text)?],
        Format::Cargo => package::cargo(name, text, kind)?,
        Format::Npm => package::npm(name, text, kind)?,
        Format::Codeowners => codeowners::Owners::parse(name, text)?.records(),
    };
    for record in &mut records {
        for field in &mut record.fields {
            if !ordered.iter().any(|name| field.is_called(name)) {
                sort_lists(&mut field.value);
            }
            find_citations(field, format, rule);
            if let Some(rule) = rule {
                apply(rule, field);
            }
        }
        record.fields.sort_by(|a, b| a.name.cmp(&b.name));
        number_repeats(record.fields.iter_mut().map(|field| &mut field.name));
    }
    records.sort_by(|a, b| a.key.cmp(&b.key));
    // Records with one key are told apart by content, so that swapping them changes nothing.
    for twins in records.chunk_by_mut(|a, b| a.key == b.key).filter(|twins| twins.len() > 1) {
        twins.sort_by_cached_key(|record| {
            record.fields.iter().map(|f| (f.name.clone(), f.value.to_string())).collect::<Vec<_>>()
        });
        number_repeats(twins.iter_mut().map(|record| &mut record.key));
    }
    Ok(records)
}

fn apply(rule: &SourceRule, field: &mut Field) {
    if let Some((_, kind)) = rule.links.iter().find(|(name, _)| field.is_called(name)) {
        field.link(kind);
    }
    if let Some((_, property)) = rule.rename.iter().find(|(name, _)| field.is_called(name)) {
        field.property = snake(property);
    }
}

fn find_citations(field: &mut Field, format: Format, rule: Option<&SourceRule>) {
    let is_declared = rule.is_some_and(|rule| rule.cites.iter().any(|name| field.is_called(name)));
    // A manifest's paths are its code, whose every edit would be reported.
    let may_cite = !matches!(format, Format::Cargo | Format::Npm | Format::Codeowners);
    let last_word = field.property.rsplit(['.', '/', '_']).next().unwrap_or_default();
    let is_usual = CITING.contains(&last_word) || CITING.contains(&last_word.trim_end_matches('s'));
    for text in strings(&field.value) {
        if is_declared || is_url(text) {
            field.cites.push(Mention::certain(text));
        } else if may_cite && looks_like_path(text) {
            field.cites.push(Mention { target: text.to_owned(), is_certain: is_usual });
        }
    }
    field.cites.sort_by(|a, b| (&a.target, b.is_certain).cmp(&(&b.target, a.is_certain)));
    field.cites.dedup_by(|a, b| a.target == b.target);
}

/// A field for each leaf below `node`. A list is one leaf, and so is a map where `is_leaf` says so.
fn flatten(node: &Node, path: &str, is_leaf: &impl Fn(&str) -> bool, fields: &mut Vec<Field>) {
    for (key, child) in node.entries() {
        let dot = if path.is_empty() { "" } else { "." };
        let quote = if key.contains('.') { "\"" } else { "" };
        let path = [path, dot, quote, key, quote].concat();
        if child.entries().is_empty() || is_leaf(&path) {
            fields.push(Field::new(path, child.line, child.value()));
        } else {
            flatten(child, &path, is_leaf, fields);
        }
    }
}

fn fields_of(node: &Node) -> Vec<Field> {
    let mut fields = Vec::new();
    flatten(node, "", &|_| false, &mut fields);
    fields
}

/// A subject as Backstage writes it, `[kind:][namespace/]name`, in lower case and without the
/// default namespace. With no kind at all it matches nothing.
pub(crate) fn reference(text: &str, kind: &str, namespace: &str) -> String {
    let (kind, rest) = text.split_once(':').unwrap_or((kind, text));
    let (namespace, name) = rest.split_once('/').unwrap_or((namespace, rest));
    let colon = if kind.is_empty() { "" } else { ":" };
    let is_default = namespace.eq_ignore_ascii_case("default");
    let (namespace, slash) = if is_default { ("", "") } else { (namespace, "/") };
    [kind, colon, namespace, slash, name].concat().to_lowercase()
}

/// `dependsOn`, `Depends On` and `depends-on` are all `depends_on`.
fn snake(name: &str) -> String {
    let mut snake = String::with_capacity(name.len() + 2);
    let mut after_lower = false;
    for c in name.chars().filter(|&c| c != '"') {
        let is_gap = c.is_whitespace() || matches!(c, '-' | '_');
        if (is_gap || (c.is_uppercase() && after_lower)) && !snake.ends_with('_') {
            snake.push('_');
        }
        if !is_gap {
            snake.extend(c.to_lowercase());
        }
        after_lower = c.is_lowercase();
    }
    snake
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn sort_lists(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(sort_lists);
            items.sort_by_cached_key(Value::to_string);
        }
        Value::Object(entries) => entries.values_mut().for_each(sort_lists),
        _ => {}
    }
}

/// `a`, `a`, `a` become `a`, `a #2`, `a #3`.
pub(crate) fn number_repeats<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for name in names {
        let count = seen.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            *name = format!("{name} #{count}");
        }
    }
}
