//! Every file's outline and role, and where each name is defined.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use ctxlab_corpus::{Corpus, FileKind};
use ctxlab_syntax::{Definition, Kind, Language, Outline};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::error::Result;
use crate::role::{self, Role};
use crate::store::{Key, key};
use crate::terms::hash;

/// What is kept of a parsed file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parsed {
    pub(crate) outline: Outline,
    generated: bool,
}

/// How much of a corpus has symbols. The other files are still found by their text and path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// Every file.
    pub files: usize,
    /// Files that a grammar reads, Markdown included.
    pub with_grammar: usize,
    /// Files with at least one definition.
    pub with_symbols: usize,
    /// Files with syntax errors, of which the readable part counts.
    pub with_errors: usize,
    /// Definitions in all files.
    pub definitions: usize,
    /// Files with a grammar, by language.
    pub languages: BTreeMap<&'static str, usize>,
}

/// Lists of small values by a name's hash, in one allocation.
#[derive(Debug)]
pub(crate) struct ByName<T> {
    values: Vec<T>,
    ranges: FxHashMap<u64, (u32, u32)>,
}

impl<T: Copy + Default> ByName<T> {
    /// Counts each name's values and then places them, which is several times faster than sorting.
    pub(crate) fn new(entries: &[(u64, T)]) -> Self {
        let mut ranges = FxHashMap::<u64, (u32, u32)>::default();
        for (name, _) in entries {
            ranges.entry(*name).or_default().1 += 1;
        }
        let mut start = 0;
        for range in ranges.values_mut() {
            (*range, start) = ((start, start), start + range.1);
        }
        let mut values = vec![T::default(); entries.len()];
        for &(name, value) in entries {
            let (_, end) = ranges.entry(name).or_default();
            values[*end as usize] = value;
            *end += 1;
        }
        Self { values, ranges }
    }

    /// In the order in which they were given.
    pub(crate) fn get(&self, name: &str) -> impl ExactSizeIterator<Item = T> + Clone + use<'_, T> {
        self.get_hashed(hash(name))
    }

    pub(crate) fn get_hashed(
        &self,
        hash: u64,
    ) -> impl ExactSizeIterator<Item = T> + Clone + use<'_, T> {
        let (start, end) = self.ranges.get(&hash).copied().unwrap_or_default();
        self.values[start as usize..end as usize].iter().copied()
    }
}

#[derive(Debug)]
pub(crate) struct Symbols {
    pub(crate) files: Vec<Arc<Parsed>>,
    pub(crate) roles: Vec<Role>,
    pub(crate) languages: Vec<Option<Language>>,
    /// A file and a position among its definitions. Headings are not names.
    pub(crate) definitions: ByName<(u32, u32)>,
    /// Files by [`role::module_name`].
    pub(crate) modules: ByName<u32>,
    /// How many files use each name, by its hash. Only a map asks.
    users: OnceLock<FxHashMap<u64, u32>>,
    /// How many files were parsed rather than found in the cache.
    pub(crate) parsed: usize,
}

impl Symbols {
    pub(crate) fn open(corpus: &Corpus, cache: &Cache) -> Result<Self> {
        let started = Instant::now();
        let all = corpus.files();
        let languages: Vec<_> = all.iter().map(|file| Language::of(file.path())).collect();
        let (readable, keys): (Vec<usize>, Vec<Key>) = (all.par_iter().enumerate())
            .filter_map(|(position, file)| {
                let name = grammar_name(file.path())?;
                let is_tsx = languages[position] == Some(Language::Tsx);
                Some((position, key(&[&file.id(), name.as_bytes(), &[u8::from(is_tsx)]])))
            })
            .unzip();
        let parse_all = |missing: &[usize]| {
            let files = missing.par_iter().with_max_len(8).map(|&at| &all[readable[at]]);
            files.map(|file| Ok(parse(file.path(), &corpus.read(file)?))).collect()
        };
        let kinds = || -> Vec<FileKind> {
            let layouts = corpus.layouts();
            all.par_iter().map(|file| layouts[file.repo()].kind(file.repo_path())).collect()
        };
        let shelf = cache.shelf(corpus, "outlines");
        let (outlines, kinds) = rayon::join(|| cache.outlines.get(&shelf, &keys, parse_all), kinds);
        let (outlines, parsed) = outlines?;
        let mut files: Vec<Arc<Parsed>> = std::iter::repeat_n(Arc::default(), all.len()).collect();
        for (position, outline) in readable.into_iter().zip(outlines) {
            files[position] = outline;
        }
        let role = |position: usize| match Role::of(kinds[position]) {
            Role::Source if files[position].generated => Role::Generated,
            role => role,
        };
        let roles = (0..all.len()).map(role).collect();
        let definitions = files.par_iter().enumerate().flat_map_iter(|(file, parsed)| {
            let named = (0..)
                .zip(&parsed.outline.definitions)
                .filter(|(_, found)| found.kind != Kind::Heading);
            named.map(move |(position, found)| (hash(&found.name), (file as u32, position)))
        });
        let modules = (0..).zip(all).map(|(at, file)| (hash(role::module_name(file.path())), at));
        let (definitions, modules) = rayon::join(
            || ByName::new(&definitions.collect::<Vec<_>>()),
            || ByName::new(&modules.collect::<Vec<_>>()),
        );
        tracing::debug!(files = all.len(), parsed, elapsed = ?started.elapsed(), "read the outlines");
        Ok(Self { files, roles, languages, definitions, modules, users: OnceLock::new(), parsed })
    }

    pub(crate) fn definitions_of(&self, file: usize) -> &[Definition] {
        &self.files[file].outline.definitions
    }

    /// Each definition of `name`, with its file, in the corpus's order.
    pub(crate) fn named(
        &self,
        name: &str,
    ) -> impl Iterator<Item = (usize, &Definition)> + Clone + use<'_> {
        (self.definitions.get(name)).map(|(file, position)| {
            (file as usize, &self.definitions_of(file as usize)[position as usize])
        })
    }

    /// The files that use `name`, shared among its definitions.
    pub(crate) fn users_per_definition(&self, name: &str) -> f32 {
        let users = self.users().get(&hash(name));
        users.map_or(0.0, |&count| count as f32 / self.definitions.get(name).len().max(1) as f32)
    }

    pub(crate) fn users(&self) -> &FxHashMap<u64, u32> {
        self.users.get_or_init(|| {
            let mut users = FxHashMap::default();
            for reference in self.files.iter().flat_map(|file| &file.outline.references) {
                *users.entry(hash(&reference.name)).or_default() += 1;
            }
            users
        })
    }

    pub(crate) fn coverage(&self, corpus: &Corpus) -> Coverage {
        let mut coverage = Coverage { files: self.files.len(), ..Coverage::default() };
        for (file, parsed) in corpus.files().iter().zip(&self.files) {
            let Some(language) = grammar_name(file.path()) else { continue };
            *coverage.languages.entry(language).or_default() += 1;
            coverage.with_grammar += 1;
            coverage.with_symbols += usize::from(!parsed.outline.definitions.is_empty());
            coverage.with_errors += usize::from(parsed.outline.has_errors);
            coverage.definitions += parsed.outline.definitions.len();
        }
        coverage
    }
}

fn grammar_name(path: &str) -> Option<&'static str> {
    Language::of(path)
        .map(Language::name)
        .or_else(|| ctxlab_syntax::is_markdown(path).then_some("Markdown"))
}

fn parse(path: &str, text: &str) -> Parsed {
    if Language::of(path).is_some() && role::is_minified(text) {
        tracing::debug!(path, "not parsing a minified file");
        return Parsed { outline: Outline::default(), generated: true };
    }
    Parsed { outline: ctxlab_syntax::outline(path, text), generated: role::says_generated(text) }
}
