//! The joined facts: building them, and looking things up.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::discover::{candidates, eligible, globs};
use crate::git::{self, Checkout};
use crate::readers::reference;
use crate::roots::Roots;
use crate::scan::{Scan, Source};
use crate::{Config, Error, Fact, Receipt, Result};

/// Every fact of some repositories, sorted by subject and property.
#[derive(Debug)]
pub struct Facts {
    pub(crate) config: Config,
    pub(crate) roots: Roots,
    pub(crate) checkouts: Vec<Checkout>,
    pub(crate) sources: Vec<Source>,
    pub(crate) list: Vec<Fact>,
    pub(crate) skipped: Vec<Error>,
}

/// Facts that give one property of one subject different values. None is preferred.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Disagreement<'a> {
    /// The subject.
    pub subject: &'a str,
    /// The property.
    pub property: &'a str,
    /// What each source says.
    pub facts: &'a [Fact],
}

/// What is known about a name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct About<'a> {
    /// The facts of each subject that has the name.
    pub facts: Vec<Receipt<'a>>,
    /// The facts that link to one of them.
    pub referenced_by: Vec<Receipt<'a>>,
    /// Where their sources disagree.
    pub disagreements: Vec<Disagreement<'a>>,
}

impl Facts {
    /// Reads the repositories as they are on disk.
    pub fn build(config: &Config) -> Result<Self> {
        let roots = Roots::open(&config.repos)?;
        let (files, mut skipped) = roots.files();
        for rule in &config.source {
            let glob = globs([&rule.path])?;
            if !files.iter().any(|name| glob.is_match(name)) {
                let hint = "check `path`: with several repositories it starts with the folder's \
                            name, and files that git ignores are not read";
                let name = format!("source `{}`", rule.path);
                return Err(Error::invalid(name, None, "no file matches", hint));
            }
        }
        if !config.skip_unreadable && !skipped.is_empty() {
            return Err(skipped.swap_remove(0));
        }
        let Scan { mut sources, failures, facts } =
            Scan::run(&roots, config, &candidates(&eligible(&files, config)?, config)?);
        for failure in failures.into_values() {
            if !failure.is_expected && !config.skip_unreadable {
                return Err(failure.error);
            }
            skipped.push(failure.error);
        }
        for error in &skipped {
            tracing::debug!("skipped {}", error.problem());
        }
        tracing::debug!(sources = sources.len(), facts = facts.len(), "read the facts");
        let checkouts = git::checkouts(&roots, &mut sources);
        Ok(Self { config: config.clone(), roots, checkouts, sources, list: facts, skipped })
    }

    /// The facts.
    pub fn all(&self) -> &[Fact] {
        &self.list
    }

    /// The files that they came from.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = &str> {
        self.sources.iter().map(|source| source.name.as_str())
    }

    /// The subjects, in order.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.list.chunk_by(|a, b| a.subject == b.subject).map(|facts| facts[0].subject.as_str())
    }

    /// Why [`build`](Self::build) passed over some files: templates, links out of the repositories,
    /// and under [`Config::skip_unreadable`] whatever did not parse.
    pub fn skipped(&self) -> &[Error] {
        &self.skipped
    }

    /// Every property on which records disagree. Links are compared by where they lead.
    pub fn disagreements(&self) -> impl Iterator<Item = Disagreement<'_>> {
        let agree = |a: &Fact, b: &Fact| {
            let is_same_link = !a.links.is_empty() && a.links == b.links;
            // A subject's name matches in any letter case, or the records would not have joined.
            let text = |fact: &Fact| fact.value.as_str().map(str::to_lowercase);
            a.hash == b.hash || is_same_link || (a.property == "name" && text(a) == text(b))
        };
        self.list
            .chunk_by(|a, b| a.subject == b.subject && a.property == b.property)
            // A decision may well have two sections of one name.
            .filter(move |facts| {
                facts.iter().any(|f| !f.field.contains(" #") && !agree(&facts[0], f))
            })
            .map(|facts| Disagreement {
                subject: &facts[0].subject,
                property: &facts[0].property,
                facts,
            })
    }

    /// Looks up `kind:name`, or a bare name of any kind.
    pub fn about(&self, name: &str) -> Result<About<'_>> {
        let (written, normal) = (name.trim().to_lowercase(), reference(name.trim(), "", "default"));
        let is_meant = |subject: &str| {
            let bare = subject.split_once(':').map_or(subject, |(_, bare)| bare);
            let last = bare.rsplit('/').next().unwrap_or(bare);
            [subject, bare, last].iter().any(|s| s.eq_ignore_ascii_case(&written) || **s == normal)
        };
        let receipts = |keep: &dyn Fn(&Fact) -> bool| -> Vec<Receipt<'_>> {
            self.list.iter().filter(|fact| keep(fact)).map(|fact| self.receipt(fact)).collect()
        };
        let facts = receipts(&|fact| is_meant(&fact.subject));
        let referenced_by = receipts(&|fact| fact.links.iter().any(|link| is_meant(&link.to)));
        if facts.is_empty() && referenced_by.is_empty() {
            let names = self.subjects().flat_map(|s| [s, s.split_once(':').map_or(s, |(_, n)| n)]);
            let hint = match ctxlab_io::nearest(name, names.collect::<BTreeSet<_>>()) {
                Some(close) => format!("did you mean `{close}`?"),
                None => "the facts file lists every subject, in order".to_owned(),
            };
            return Err(Error::invalid(name, None, "no subject has this name", hint));
        }
        let disagreements = self.disagreements().filter(|found| is_meant(found.subject)).collect();
        Ok(About { facts, referenced_by, disagreements })
    }

    /// The receipt of the one fact whose id starts with `id`.
    pub fn explain(&self, id: &str) -> Result<Receipt<'_>> {
        let start = id.trim().to_lowercase();
        let mut matching = self.list.iter().filter(|fact| fact.id.starts_with(&start));
        let (problem, hint) = match (matching.next(), matching.next()) {
            (Some(fact), None) => return Ok(self.receipt(fact)),
            (None, _) => ("no fact has this id", "look its subject up to see the ids"),
            (Some(_), Some(_)) => ("several ids start like this", "give more of it"),
        };
        Err(Error::invalid(id, None, problem, hint))
    }

    pub(crate) fn source(&self, name: &str) -> Option<&Source> {
        let at = self.sources.binary_search_by(|source| source.name.as_str().cmp(name));
        at.ok().map(|at| &self.sources[at])
    }

    fn receipt<'a>(&'a self, fact: &'a Fact) -> Receipt<'a> {
        let around =
            self.checkouts.iter().filter(|checkout| fact.source.starts_with(&checkout.prefix));
        let commit =
            around.max_by_key(|checkout| checkout.prefix.len()).and_then(|c| c.commit.as_deref());
        let uncommitted = self.source(&fact.source).is_some_and(|source| source.uncommitted);
        Receipt { fact, commit, uncommitted }
    }
}
