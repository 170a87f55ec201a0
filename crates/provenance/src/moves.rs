//! Finding each record again, in its own file or in another.

use std::collections::{HashMap, HashSet};

use crate::cite::CitedFiles;
use crate::discover::Candidate;
use crate::roots::{Place, file_name, stem_and_extension};
use crate::scan::Scan;
use crate::{Fact, Facts, Format};

/// A record's file and key.
pub(crate) type Address<'a> = (&'a str, &'a str);
/// Each record's facts, sorted by field.
pub(crate) type Records<'a> = HashMap<Address<'a>, Vec<&'a Fact>>;

pub(crate) fn records(facts: &[Fact]) -> Records<'_> {
    let mut records = Records::new();
    for fact in facts {
        records.entry((&fact.source, &fact.record)).or_default().push(fact);
    }
    for facts in records.values_mut() {
        facts.sort_by_key(|fact| &fact.field);
    }
    records
}

/// The files that may be `gone` under a new name: those of its type, its namesakes first.
pub(crate) fn lookalikes<'a>(gone: &str, files: &'a [String]) -> Vec<&'a String> {
    let extension = |name| std::path::Path::new(name).extension();
    let mut alike: Vec<_> =
        files.iter().filter(|f| extension(f.as_str()) == extension(gone)).collect();
    alike.sort_by_key(|file| file_name(file) != file_name(gone));
    alike
}

/// Adds the sources that moved to where no rule and no usual name finds them. Manifests and
/// CODEOWNERS are left out, since under another name they are not in force.
pub(crate) fn adopt(
    built: &Facts,
    files: &[String],
    cited_files: &CitedFiles<'_>,
    candidates: &mut Vec<Candidate>,
) {
    let certain = candidates.iter().filter(|file| file.is_certain);
    let found: HashSet<String> = certain.map(|file| file.name.clone()).collect();
    let unclaimed: Vec<String> = files
        .iter()
        .filter(|name| !found.contains(*name) && built.source(name).is_none())
        .cloned()
        .collect();
    let mut by_extension: HashMap<String, HashMap<String, &String>> = HashMap::new();
    for source in &built.sources {
        let is_fixed = matches!(source.format, Format::Cargo | Format::Npm | Format::Codeowners);
        if is_fixed || !matches!(built.roots.locate(&source.name), Place::Absent) {
            continue;
        }
        let by_hash = by_extension.entry(stem_and_extension(&source.name).1).or_insert_with(|| {
            let alike = lookalikes(&source.name, &unclaimed).into_iter().rev();
            alike.filter_map(|name| Some((cited_files.look_at(name)?.hash?, name))).collect()
        });
        if let Some(name) = by_hash.remove(&source.hash) {
            candidates.retain(|file| file.name != *name);
            let (format, rule) = (source.format, source.rule);
            candidates.push(Candidate { name: name.clone(), format, rule, is_certain: true });
        }
    }
}

/// Where each old record is now. A new record stands in for at most one old one, and only where
/// the choice is clear.
pub(crate) fn pair<'a>(
    built: &'a Facts,
    scan: &'a Scan,
    old: &Records<'a>,
    new: &Records<'a>,
) -> HashMap<Address<'a>, Address<'a>> {
    let mut pairs: HashMap<_, _> =
        old.keys().filter(|at| new.contains_key(*at)).map(|&at| (at, at)).collect();
    let now: HashMap<&str, _> =
        scan.sources.iter().map(|source| (source.name.as_str(), source)).collect();
    let mut by_key: HashMap<&str, Vec<Address<'a>>> = HashMap::new();
    let mut decisions: HashMap<&str, Vec<Address<'a>>> = HashMap::new();
    for &at in new.keys().filter(|at| !old.contains_key(*at)) {
        by_key.entry(at.1).or_default().push(at);
        if let Some(source) = now.get(at.0).filter(|source| source.format == Format::Decision) {
            decisions.entry(&source.hash).or_default().push(at);
        }
    }
    let mut lost: Vec<Address<'a>> =
        old.keys().filter(|at| !new.contains_key(*at)).copied().collect();
    // The records of a source that no longer parses are unknown, and must not be reported as moved.
    lost.retain(|at| !scan.failures.contains_key(at.0));
    lost.sort_unstable();
    let mut rivals: HashMap<&str, usize> = HashMap::new();
    for at in &lost {
        *rivals.entry(at.1).or_default() += 1;
    }

    let mut taken = HashSet::new();
    for from in lost {
        let Some(source) = built.source(from.0) else { continue };
        // A renamed decision has a new key, but the same text.
        let offers = by_key.get(from.1).or_else(|| decisions.get(source.hash.as_str()));
        let is_free = |to: &&Address<'a>| !taken.contains(*to) && now[to.0].format == source.format;
        let offers: Vec<_> = offers.into_iter().flatten().filter(is_free).copied().collect();
        let content =
            |facts: &[&'a Fact]| facts.iter().map(|f| (&f.field, &f.hash)).collect::<Vec<_>>();
        let unchanged = offers.iter().filter(|to| content(&new[*to]) == content(&old[&from])).min();
        let only = offers.first().filter(|_| offers.len() == 1 && rivals[from.1] == 1);
        if let Some(&to) = unchanged.or(only) {
            taken.insert(to);
            pairs.insert(from, to);
        }
    }
    pairs
}
