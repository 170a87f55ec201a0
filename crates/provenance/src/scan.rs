//! One reading of the repositories: every source parsed, joined and linked.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::citation::short_hash;
use crate::cite::CitedFiles;
use crate::discover::Candidate;
use crate::readers::{self, Record, backstage, codeowners::Owners, decision};
use crate::roots::{Place, Roots, stem_and_extension};
use crate::{Config, Error, Fact, Format, Link, Result};

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// A file that gave facts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    #[serde(rename = "file")]
    pub(crate) name: String,
    pub(crate) format: Format,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<usize>,
    /// Of its text, to know it under another name.
    pub(crate) hash: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) uncommitted: bool,
}

/// A file that should have given facts.
pub(crate) struct Failure {
    pub(crate) error: Error,
    /// A template or a link out of the roots: worth a note, but no reason to stop a build.
    pub(crate) is_expected: bool,
}

pub(crate) struct Scan {
    /// Sorted by name.
    pub(crate) sources: Vec<Source>,
    pub(crate) failures: BTreeMap<String, Failure>,
    /// Sorted as in the facts file.
    pub(crate) facts: Vec<Fact>,
}

struct Parsed {
    source: Source,
    records: Vec<Record>,
    owners: Option<Owners>,
}

impl Scan {
    pub(crate) fn run(roots: &Roots, config: &Config, candidates: &[Candidate]) -> Self {
        let results: Vec<_> =
            candidates.par_iter().map(|file| parse(roots, config, file)).collect();
        let (mut files, mut failures) = (Vec::new(), BTreeMap::new());
        for (candidate, result) in candidates.iter().zip(results) {
            match result {
                Ok(parsed) => files.extend(parsed),
                Err(failure) => drop(failures.insert(candidate.name.clone(), failure)),
            }
        }
        files.sort_by(|a, b| a.source.name.cmp(&b.source.name));
        tell_decisions_apart(&mut files);
        add_code_owners(&mut files);
        let sources = files.iter().map(|file| file.source.clone()).collect();
        let (identities, cited_files) = (Identities::of(&files), CitedFiles::new(roots));
        let facts_of = |Parsed { source, records, .. }| {
            let (identities, cited_files) = (&identities, &cited_files);
            let records = records.into_par_iter();
            records.flat_map_iter(move |record| facts(&source, record, identities, cited_files))
        };
        let mut facts: Vec<Fact> = files.into_par_iter().flat_map(facts_of).collect();
        facts.par_sort_unstable_by(|a, b| order(a).cmp(&order(b)));
        tell_ids_apart(&mut facts);
        Self { sources, failures, facts }
    }
}

fn order(fact: &Fact) -> [&str; 5] {
    [&fact.subject, &fact.property, &fact.source, &fact.record, &fact.field]
}

fn parse(roots: &Roots, config: &Config, file: &Candidate) -> Result<Option<Parsed>, Failure> {
    let name = file.name.as_str();
    let text = match roots.locate(name) {
        Place::Inside(path) if path.is_file() => ctxlab_io::read_text(&path, MAX_SOURCE_BYTES),
        Place::Outside if file.is_certain => {
            let hint = "add the folder that it leads to as a repository";
            let error = Error::invalid(name, None, "it is a link out of the repositories", hint);
            return Err(Failure { error, is_expected: true });
        }
        _ => return Ok(None),
    };
    let text = match text {
        Ok(text) => text,
        Err(_) if !file.is_certain => return Ok(None),
        Err(error) => return Err(Failure { error, is_expected: false }),
    };
    let text = ctxlab_io::with_lf(&text);
    let rule = file.rule.and_then(|rule| config.source.get(rule));
    let is_chosen = rule.is_some_and(|rule| rule.format.is_some());
    let may_be_backstage = !file.is_certain || (file.format == Format::Yaml && !is_chosen);
    let format = match may_be_backstage.then(|| backstage::is_descriptor(&text)) {
        Some(true) => Format::Backstage,
        Some(false) if !file.is_certain => return Ok(None),
        _ => file.format,
    };
    let is_template =
        || rule.is_none() && ["{%", "${{", "{{cookiecutter"].iter().any(|m| text.contains(m));
    let failed = |error| Failure { error, is_expected: is_template() };
    let mut records = readers::read(name, &text, format, rule, &config.ordered).map_err(failed)?;
    records.retain(|record| !record.fields.is_empty());
    let owners = (format == Format::Codeowners).then(|| Owners::parse(name, &text).ok()).flatten();
    let hash = short_hash(text.as_bytes());
    let source =
        Source { name: name.to_owned(), format, rule: file.rule, hash, uncommitted: false };
    Ok((!records.is_empty()).then_some(Parsed { source, records, owners }))
}

/// Many repositories have a `0001-record-architecture-decisions`, and they are not one decision.
fn tell_decisions_apart(files: &mut [Parsed]) {
    let mut by_stem: HashMap<String, Vec<&mut Parsed>> = HashMap::new();
    for file in files.iter_mut().filter(|file| file.source.format == Format::Decision) {
        by_stem.entry(stem_and_extension(&file.source.name).0).or_default().push(file);
    }
    for file in by_stem.into_values().filter(|namesakes| namesakes.len() > 1).flatten() {
        let name = &file.source.name;
        let path = name.rsplit_once('.').map_or(name.as_str(), |(path, _)| path).to_lowercase();
        file.records.iter_mut().for_each(|record| record.subject = format!("decision:{path}"));
    }
}

/// Gives each component and package the owners of the file that declares it.
fn add_code_owners(files: &mut [Parsed]) {
    let rulebooks: Vec<(usize, Owners)> = files
        .iter_mut()
        .enumerate()
        .filter_map(|(at, file)| Some((at, file.owners.take()?)))
        .collect();
    let mut added: BTreeMap<usize, Vec<Record>> = BTreeMap::new();
    for Parsed { source, records, .. } in files.iter() {
        let declares = matches!(source.format, Format::Cargo | Format::Npm)
            || (source.format == Format::Backstage && source.name.contains("catalog-info"));
        let reaching =
            rulebooks.iter().filter_map(|(at, o)| Some((o.reach(&source.name)?, *at, o)));
        let Some((_, at, owners)) = reaching.max_by_key(|found| found.0).filter(|_| declares)
        else {
            continue;
        };
        let kinds = ["component:", "crate:", "npm:"];
        let own =
            records.iter().filter(|record| kinds.iter().any(|k| record.subject.starts_with(k)));
        let owned = own.filter_map(|record| owners.record_for(&source.name, &record.subject));
        added.entry(at).or_default().extend(owned);
    }
    for (at, mut records) in added {
        readers::number_repeats(records.iter_mut().map(|record| &mut record.key));
        files[at].records.extend(records);
    }
}

/// Every name that a link may use.
struct Identities {
    subjects: HashSet<String>,
    /// A decision's file or number; `None` where two share it.
    aliases: HashMap<String, Option<String>>,
}

impl Identities {
    fn of(files: &[Parsed]) -> Self {
        let (mut subjects, mut aliases) = (HashSet::new(), HashMap::new());
        for Parsed { source, records, .. } in files {
            subjects.extend(records.iter().map(|record| record.subject.clone()));
            if let (Format::Decision, [record]) = (source.format, records.as_slice()) {
                for alias in decision::aliases(&source.name) {
                    let subject = Some(record.subject.clone());
                    aliases.entry(alias).and_modify(|shared| *shared = None).or_insert(subject);
                }
            }
        }
        Self { subjects, aliases }
    }

    fn resolve(&self, name: String) -> Link {
        let to = self.aliases.get(&name).cloned().flatten().unwrap_or(name);
        Link { unresolved: !self.subjects.contains(&to), to }
    }
}

fn facts(
    source: &Source,
    record: Record,
    identities: &Identities,
    cited_files: &CitedFiles<'_>,
) -> Vec<Fact> {
    let Record { key, subject, fields } = record;
    let format = source.format.to_string();
    let fact = |field: readers::Field| {
        let mut links: Vec<Link> =
            field.links.into_iter().map(|to| identities.resolve(to)).collect();
        links.sort();
        links.dedup();
        let cites =
            field.cites.into_iter().filter_map(|cited| cited_files.follow(&source.name, cited));
        Fact {
            id: id(&[&subject, &format, &field.name]),
            hash: short_hash(field.value.to_string().as_bytes()),
            subject: subject.clone(),
            property: field.property,
            value: field.value,
            links,
            cites: cites.collect(),
            source: source.name.clone(),
            record: key.clone(),
            field: field.name,
            line: field.line,
        }
    };
    fields.into_iter().map(fact).collect()
}

fn id(parts: &[&str]) -> String {
    blake3::hash(parts.join("\0").as_bytes()).to_hex()[..16].to_owned()
}

fn tell_ids_apart(facts: &mut [Fact]) {
    facts.par_chunk_by_mut(|a, b| a.subject == b.subject).for_each(|facts| {
        let mut seen = HashSet::new();
        let repeats = facts.iter().filter(|fact| !seen.insert(&fact.id));
        let shared: HashSet<String> = repeats.map(|fact| fact.id.clone()).collect();
        for fact in facts.iter_mut().filter(|fact| shared.contains(&fact.id)) {
            fact.id = id(&[&fact.id, &fact.source, &fact.record]);
        }
    });
}
