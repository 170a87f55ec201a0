//! Home-made catalogues: a table, a list of records, a map of them by name, or a file for each.

use ctxlab_io::Sheet;

use super::{Field, Record, fields_of, reference, snake};
use crate::roots::stem_and_extension;
use crate::tree::{self, Node, Shape};
use crate::{Error, Format, Result, SourceRule};

/// Names of a file or a list that say nothing of what is in it.
const GENERIC: [&str; 8] =
    ["catalog", "catalogue", "inventory", "registry", "items", "entries", "records", "data"];

/// Whether a file with this stem is taken for a catalogue without being named.
pub(crate) fn is_usual_name(stem: &str) -> bool {
    usual_kind(stem).is_some() || GENERIC[..2].contains(&stem)
}

/// The Backstage kind for a usual name, so that the two kinds of source join.
fn usual_kind(name: &str) -> Option<&'static str> {
    Some(match snake(name).as_str() {
        "services" | "service_catalog" | "service_catalogue" | "applications" => "component",
        "teams" | "squads" => "group",
        "systems" => "system",
        _ => return None,
    })
}

fn kind_of(collection: &str) -> Option<String> {
    let kind = usual_kind(collection).unwrap_or(match collection {
        "service" | "component" | "components" | "apps" => "component",
        "team" | "group" | "groups" => "group",
        "apis" => "api",
        "resources" => "resource",
        "domains" => "domain",
        "users" => "user",
        other => other,
    });
    (!kind.is_empty() && !GENERIC.contains(&kind)).then(|| snake(kind))
}

/// The fields that may name a record, best first.
fn key_names<'a>(kind: &str, rule: Option<&'a SourceRule>) -> Vec<&'a str> {
    if let Some(key) = rule.and_then(|rule| rule.key.as_deref()) {
        return vec![key];
    }
    let own: &[&str] = match kind {
        "component" => &["service", "service_id", "service_name", "component", "app"],
        "group" => &["team", "team_id", "team_name", "group", "squad"],
        "system" => &["system"],
        _ => &[],
    };
    [&["id", "slug", "name"], own, &["key"]].concat()
}

pub(super) fn read(
    name: &str,
    text: &str,
    format: Format,
    rule: Option<&SourceRule>,
) -> Result<Vec<Record>> {
    let of_file = usual_kind(&stem_and_extension(name).0).unwrap_or("component");
    let mut reader = Reader { name, rule, of_file, records: Vec::new(), nameless: None };
    let documents = match format {
        Format::Json => tree::json(name, text)?,
        Format::Toml => vec![tree::toml(name, text)?],
        Format::Yaml => tree::yaml(name, text)?,
        _ => reader.table(text).map(|()| Vec::new())?,
    };
    for document in &documents {
        reader.document(document)?;
    }
    match reader.nameless {
        // A file that only has a catalogue's name is somebody else's business.
        Some(error) if rule.is_some() || !reader.records.is_empty() => Err(error),
        _ => Ok(reader.records),
    }
}

struct Reader<'a> {
    name: &'a str,
    rule: Option<&'a SourceRule>,
    of_file: &'static str,
    records: Vec<Record>,
    /// About the first record that has no key.
    nameless: Option<Error>,
}

impl Reader<'_> {
    fn kind(&self, collection: &str) -> String {
        let chosen = self.rule.and_then(|rule| rule.kind.clone());
        chosen.or_else(|| kind_of(collection)).unwrap_or_else(|| self.of_file.to_owned())
    }

    fn table(&mut self, text: &str) -> Result<()> {
        let kind = self.kind("");
        let sheet = Sheet::parse(self.name, text, &[&key_names(&kind, self.rule)])?;
        let columns: Vec<String> = sheet.headers().iter().map(|header| snake(header)).collect();
        for row in sheet.rows() {
            let row = row?;
            if matches!(&*row.get(0).to_lowercase(), "total" | "totals" | "total:" | "grand total")
            {
                continue;
            }
            let cells = columns.iter().enumerate().map(|(at, column)| (column, row.get(at)));
            let filled = cells.filter(|(_, cell)| !cell.is_empty());
            let fields = filled.map(|(column, cell)| Field::new(column, row.line(), cell.into()));
            self.add(&kind, None, row.line(), fields.collect());
        }
        Ok(())
    }

    fn document(&mut self, document: &Node) -> Result<()> {
        if let Some(path) = self.rule.and_then(|rule| rule.records.as_deref()) {
            let found = path.split('.').try_fold(document, Node::get).ok_or_else(|| {
                let hint = "set `records` to the dotted path of the list";
                Error::invalid(self.name, document.line, format!("there is no `{path}` here"), hint)
            })?;
            self.collection(path.rsplit('.').next().unwrap_or(path), found);
            return Ok(());
        }
        let entries = document.entries();
        let lists: Vec<_> = entries.iter().filter(|(key, node)| is_collection(key, node)).collect();
        let has_usual_list = lists.iter().any(|(key, _)| is_list_name(key));
        if !has_usual_list && self.is_record(document) {
            self.add(&self.kind(""), None, document.line, fields_of(document));
        } else if lists.is_empty() {
            self.collection("", document);
        } else {
            for (key, node) in lists {
                self.collection(key, node);
            }
        }
        Ok(())
    }

    fn is_record(&self, node: &Node) -> bool {
        node.is_map() && self.key(&self.kind(""), &fields_of(node)).is_some()
    }

    fn collection(&mut self, collection: &str, node: &Node) {
        let kind = self.kind(collection);
        if let Shape::List(items) = &node.shape {
            for item in items {
                self.add(&kind, None, item.line, fields_of(item));
            }
        }
        for (key, item) in node.entries().iter().filter(|(_, item)| item.is_map()) {
            self.add(&kind, Some(key), item.line, fields_of(item));
        }
    }

    /// Of the usual fields, one that looks like an identifier beats a title or a row number.
    fn key<'f>(&self, kind: &str, fields: &'f [Field]) -> Option<&'f str> {
        let is_chosen = self.rule.is_some_and(|rule| rule.key.is_some());
        let value = |name: &str| {
            let is_key = |f: &&Field| f.property == name || (is_chosen && f.is_called(name));
            fields.iter().find(is_key)?.value.as_str().map(str::trim).filter(|key| !key.is_empty())
        };
        let keys = key_names(kind, self.rule).into_iter().filter_map(value);
        keys.min_by_key(|key| (key.bytes().all(|byte| byte.is_ascii_digit()), key.contains(' ')))
    }

    fn add(&mut self, kind: &str, map_key: Option<&str>, line: usize, mut fields: Vec<Field>) {
        let is_chosen = self.rule.is_some_and(|rule| rule.key.is_some());
        let own = self.key(kind, &fields);
        let Some(key) = (if is_chosen { own.or(map_key) } else { map_key.or(own) }) else {
            let wanted = key_names(kind, self.rule).join("`, `");
            let problem = format!("the record has nothing to name it by (looked for `{wanted}`)");
            let hint = "fill that field in, or set `key` for this source in facts.toml";
            self.nameless.get_or_insert(Error::invalid(self.name, line, problem, hint));
            return;
        };
        let subject = reference(key, kind, "default");
        for field in &mut fields {
            match field.property.as_str() {
                "owner" | "owners" => field.link("group"),
                "team" if kind != "group" => field.link("group"),
                "system" if kind != "system" => field.link("system"),
                "depends_on" | "dependencies" => field.link("component"),
                _ => {}
            }
        }
        self.records.push(Record::new(subject, fields));
    }
}

fn is_list_name(key: &str) -> bool {
    kind_of(key).is_none_or(|kind| kind != snake(key)) || matches!(key, "component" | "group")
}

fn is_collection(key: &str, node: &Node) -> bool {
    match &node.shape {
        Shape::List(items) => items.iter().any(Node::is_map),
        Shape::Map(entries) => is_list_name(key) && entries.iter().any(|(_, item)| item.is_map()),
        _ => false,
    }
}
