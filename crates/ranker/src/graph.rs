//! Which files use which, and `PageRank` over that.
//!
//! Page, Brin, Motwani and Winograd, "The `PageRank` Citation Ranking" (1999), with weighted edges.
//! Names are not resolved by scope: a use points at every source file that could define it.

use ctxlab_syntax::{Kind, Language, Reference};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef as _;
use rayon::prelude::*;

use crate::role::Role;
use crate::symbols::Symbols;

/// A name that more files define says nothing. The bound also keeps the graph's size linear.
const MAX_DEFINERS: usize = 6;
const MAX_DEFINITIONS: usize = 64;
const DAMPING: f32 = 0.85;

#[derive(Debug)]
pub(crate) struct Graph {
    /// From user to definer, weighted by the share of the user's walkers that go that way.
    uses: DiGraph<(), f32>,
    /// Each file's `PageRank`, scaled so that one that nothing uses has 1.
    pub(crate) importance: Vec<f32>,
}

impl Graph {
    pub(crate) fn build(symbols: &Symbols) -> Self {
        let count = symbols.files.len();
        let rows: Vec<_> =
            (0..count).into_par_iter().map(|file| edges_from(symbols, file)).collect();
        let mut uses = DiGraph::with_capacity(count, rows.iter().map(Vec::len).sum());
        for _ in 0..count {
            uses.add_node(());
        }
        for (user, row) in rows.into_iter().enumerate() {
            for (definer, weight) in row {
                uses.add_edge(NodeIndex::new(user), NodeIndex::new(definer), weight);
            }
        }
        Self { importance: page_rank(&uses), uses }
    }

    /// Where walkers that start at `seeds` get to: personalised `PageRank` less the restart itself,
    /// cut off after `steps`. Only files that hold walkers are visited, so a query stays fast.
    pub(crate) fn spread(&self, seeds: &[(usize, f32)], steps: usize) -> Vec<f32> {
        let mut reached = vec![0.0; self.uses.node_count()];
        let mut walkers = seeds.to_vec();
        for _ in 0..steps {
            let mut next = vec![0.0; reached.len()];
            for (file, mass) in walkers {
                for edge in self.uses.edges(NodeIndex::new(file)) {
                    next[edge.target().index()] += 0.5 * mass * edge.weight();
                }
            }
            walkers = next.into_iter().enumerate().filter(|&(_, mass)| mass > 1e-4).collect();
            for &(file, mass) in &walkers {
                reached[file] += mass;
            }
        }
        reached
    }
}

fn page_rank(uses: &DiGraph<(), f32>) -> Vec<f32> {
    let mut rank = vec![1.0; uses.node_count()];
    for _ in 0..20 {
        let mut next = vec![1.0; rank.len()];
        for edge in uses.raw_edges() {
            next[edge.target().index()] += DAMPING * edge.weight * rank[edge.source().index()];
        }
        rank = next;
    }
    rank
}

fn edges_from(symbols: &Symbols, user: usize) -> Vec<(usize, f32)> {
    let mut edges = Vec::new();
    let mut definers = Vec::new();
    for reference in &symbols.files[user].outline.references {
        let confidence = find_definers(symbols, user, reference, &mut definers);
        if definers.len() <= MAX_DEFINERS && !definers.contains(&user) {
            let weight = confidence * (reference.count as f32).sqrt() / definers.len() as f32;
            edges.extend(definers.iter().map(|&definer| (definer, weight)));
        }
    }
    edges.sort_by_key(|&(home, _)| home);
    // The extra 1 keeps a file with one doubtful edge from sending all its walkers along it.
    let total = 1.0 + edges.iter().map(|(_, weight)| weight).sum::<f32>();
    let runs = edges.chunk_by(|a, b| a.0 == b.0);
    runs.map(|run| (run[0].0, run.iter().map(|(_, weight)| weight).sum::<f32>() / total)).collect()
}

/// One language for each group whose code calls the others' by name.
fn family(language: Option<Language>) -> Option<Language> {
    language.map(|language| match language {
        Language::Cpp => Language::C,
        Language::Kotlin => Language::Java,
        Language::TypeScript | Language::Tsx => Language::JavaScript,
        other => other,
    })
}

/// Fills `definers` with the source files that `reference` may mean, and says how sure that is.
fn find_definers(
    symbols: &Symbols,
    user: usize,
    reference: &Reference,
    definers: &mut Vec<usize>,
) -> f32 {
    let name = reference.name.as_str();
    let own = family(symbols.languages[user]);
    let can_define = |&file: &usize| {
        // A file with no grammar, such as a component or a template, can be imported from any.
        symbols.roles[file] == Role::Source
            && family(symbols.languages[file]).is_none_or(|found| Some(found) == own)
    };
    definers.clear();
    let definitions = symbols.definitions.get(name);
    if definitions.len() <= MAX_DEFINITIONS {
        let is_usable = |&(file, position): &(u32, u32)| {
            // The role is checked first, since reading a definition misses the processor's cache.
            can_define(&(file as usize))
                && match symbols.definitions_of(file as usize)[position as usize].kind {
                    Kind::Field | Kind::Module => false,
                    Kind::Method => !reference.imported,
                    _ => true,
                }
        };
        definers.extend(definitions.filter(is_usable).map(|(file, _)| file as usize));
        definers.dedup();
    }
    if definers.is_empty()
        && reference.imported
        && symbols.modules.get(name).len() <= MAX_DEFINITIONS
    {
        definers.extend(symbols.modules.get(name).map(|file| file as usize).filter(can_define));
        return 0.5;
    }
    // A bare lower-case word, such as `append`, is as likely to be the standard library's.
    let is_distinctive = name.bytes().any(|byte| byte == b'_' || byte.is_ascii_uppercase());
    match (reference.imported, is_distinctive) {
        (true, _) => 1.0,
        (false, true) => 0.5,
        (false, false) => 0.1,
    }
}
