//! Judging each receipt against a new reading of the repositories.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use rayon::prelude::*;

use crate::cite::CitedFiles;
use crate::discover::{candidates, eligible};
use crate::moves::{self, Address, Records};
use crate::roots::Place;
use crate::scan::Scan;
use crate::{
    Cited, Counts, Error, Fact, Facts, Finding, Found, Move, Report, Result, State, Uncovered,
};

/// Why a fact is not fresh. The greatest is the one reported.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Staleness {
    drift: bool,
    state: State,
    reason: String,
}

impl Staleness {
    fn drift(state: State, reason: impl Into<String>) -> Self {
        Self { drift: true, state, reason: reason.into() }
    }
}

impl Facts {
    /// Reads the repositories again and judges every fact.
    pub fn check(&self) -> Result<Report> {
        let (files, unlisted) = self.roots.files();
        let cited_files = CitedFiles::new(&self.roots);
        let eligible = eligible(&files, &self.config)?;
        let mut candidates = candidates(&eligible, &self.config)?;
        moves::adopt(self, &eligible, &cited_files, &mut candidates);
        let scan = Scan::run(&self.roots, &self.config, &candidates);
        let (old, new) = rayon::join(|| moves::records(&self.list), || moves::records(&scan.facts));
        let pairs = moves::pair(self, &scan, &old, &new);
        let copies = Mutex::default();
        let checker = Checker { built: self, scan: &scan, files: &files, cited_files, copies };

        let finding = |fact: &Fact| {
            let record = pairs.get(&(&*fact.source, &*fact.record)).map(|at| &new[at]);
            let now = record.and_then(|record| field(record, &fact.field));
            let staleness = match (record, now) {
                (_, Some(now)) => checker.compare(fact, now)?,
                (Some(_), None) => Staleness::drift(State::Missing, "the field is gone"),
                (None, None) => checker.absence(fact),
            };
            Some(Finding {
                id: fact.id.clone(),
                state: staleness.state,
                drift: staleness.drift,
                subject: fact.subject.clone(),
                source: fact.source.clone(),
                record: fact.record.clone(),
                field: fact.field.clone(),
                line: fact.line,
                reason: staleness.reason,
                old: fact.value.clone(),
                new: now.filter(|now| now.value != fact.value).map(|now| now.value.clone()),
            })
        };
        let findings: Vec<Finding> = self.list.par_iter().filter_map(finding).collect();
        let moved =
            pairs.iter().filter(|(from, to)| from.0 != to.0).map(|(from, to)| (from.0, to.0));
        let moved = moved.collect::<BTreeSet<_>>().into_iter();
        let failures = scan.failures.values().map(|failure| &failure.error);
        Ok(Report {
            drift: findings.iter().any(|finding| finding.drift),
            counts: Counts::of(self.list.len(), &findings),
            findings,
            moved: moved.map(|(from, to)| Move { from: from.into(), to: to.into() }).collect(),
            not_covered: uncovered(&old, &new, &pairs),
            unreadable: unlisted.iter().chain(failures).map(Error::problem).collect(),
            records: old.len(),
        })
    }
}

fn field<'a>(record: &[&'a Fact], name: &str) -> Option<&'a Fact> {
    record.binary_search_by(|fact| fact.field.as_str().cmp(name)).ok().map(|at| record[at])
}

fn uncovered(
    old: &Records<'_>,
    new: &Records<'_>,
    pairs: &HashMap<Address<'_>, Address<'_>>,
) -> Vec<Uncovered> {
    let before: HashMap<_, _> = pairs.iter().map(|(from, to)| (to, &old[from])).collect();
    let mut uncovered = Vec::new();
    for (at, facts) in new {
        let known = before.get(at);
        let is_new = |fact: &&&Fact| known.is_none_or(|known| field(known, &fact.field).is_none());
        let added: Vec<_> = facts.iter().filter(is_new).collect();
        let Some(first) = added.iter().min_by_key(|fact| fact.line) else { continue };
        uncovered.push(Uncovered {
            subject: first.subject.clone(),
            source: first.source.clone(),
            record: first.record.clone(),
            line: first.line,
            fields: added.iter().map(|fact| fact.field.clone()).collect(),
            new_record: known.is_none(),
        });
    }
    uncovered.sort_by(|a, b| (&a.source, a.line, &a.record).cmp(&(&b.source, b.line, &b.record)));
    uncovered
}

struct Checker<'a> {
    built: &'a Facts,
    scan: &'a Scan,
    files: &'a [String],
    cited_files: CitedFiles<'a>,
    /// For the hash of each cited file that is gone, where its content is now.
    copies: Mutex<HashMap<String, Option<&'a String>>>,
}

impl<'a> Checker<'a> {
    /// Why a fact's record was not found.
    fn absence(&self, fact: &Fact) -> Staleness {
        if let Some(failure) = self.scan.failures.get(&fact.source) {
            return Staleness::drift(State::Unverifiable, failure.error.problem());
        }
        match self.built.roots.locate(&fact.source) {
            Place::Outside => {
                Staleness::drift(State::Unverifiable, "the file now leads out of the repositories")
            }
            Place::Absent => Staleness::drift(State::Missing, "the file is gone"),
            Place::Inside(_) => Staleness::drift(State::Missing, "the record is gone"),
        }
    }

    /// `None` if the fact is fresh.
    fn compare(&self, old: &Fact, now: &Fact) -> Option<Staleness> {
        if old.value != now.value || old.hash != now.hash {
            return Some(Staleness::drift(State::Stale, "the value has changed"));
        }
        let has_moved = old.source != now.source;
        let cites = old.cites.iter().filter_map(|cited| {
            let today = now.cites.iter().find(|today| today.target == cited.target);
            // If the file beside the source is gone, a file of the same name at the root must not
            // be taken for it.
            self.citation(cited, today.filter(|today| has_moved || today.path == cited.path))
        });
        cites.chain(links(old, now)).max()
    }

    fn citation(&self, old: &Cited, today: Option<&Cited>) -> Option<Staleness> {
        let name = old.path.as_deref().unwrap_or(&old.target);
        let drifted = |state, what: &str| {
            Some(Staleness::drift(state, format!("cites {name}, which {what}")))
        };
        let unchecked = |what| {
            let drift = matches!(old.found, Found::File | Found::Folder);
            drifted(State::Unverifiable, what).map(|staleness| Staleness { drift, ..staleness })
        };
        match today.map_or(Found::Absent, |today| today.found) {
            Found::Url => unchecked("is a URL"),
            Found::Outside => unchecked("is outside the repositories"),
            Found::Unreadable => unchecked("cannot be read"),
            Found::Absent if old.found == Found::Absent => {
                unchecked("did not exist at the build either")
            }
            Found::Absent => match self.copy_of(name, old) {
                Some(copy) if copy == name => {
                    drifted(State::Stale, "the source no longer leads to")
                }
                Some(copy) => drifted(State::Stale, &format!("has moved to {copy}")),
                None => drifted(State::Missing, "is gone"),
            },
            found if found == old.found && today.is_some_and(|today| today.hash == old.hash) => {
                None
            }
            _ => drifted(State::Stale, "has changed"),
        }
    }

    /// A file that has the content of `old`.
    fn copy_of(&self, name: &str, old: &Cited) -> Option<&'a String> {
        let hash = old.hash.as_ref()?;
        *ctxlab_io::lock(&self.copies).entry(hash.clone()).or_insert_with(|| {
            let is_same = |file: &&String| {
                self.cited_files.look_at(file).is_some_and(|now| now.hash == old.hash)
            };
            moves::lookalikes(name, self.files).into_iter().find(is_same)
        })
    }
}

/// The value is unchanged, so a link changes only when what it names comes or goes.
fn links(old: &Fact, now: &Fact) -> Option<Staleness> {
    let only_in = |fact: &Fact, other: &Fact, what: &str| {
        let link = fact
            .links
            .iter()
            .find(|link| !link.unresolved && other.links.binary_search(link).is_err())?;
        Some(Staleness::drift(State::Stale, format!("links to {}, which {what}", link.to)))
    };
    only_in(old, now, "is gone").or_else(|| only_in(now, old, "has appeared"))
}
