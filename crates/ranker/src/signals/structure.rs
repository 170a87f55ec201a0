//! What a file is, and how it stands to the others: its role, its size and the reference graph.

use super::{Column, Features, largest};
use crate::index::Index;
use crate::role::Role;
use crate::text::Text;

/// The features whose plain sum picks the files that the graph is entered from.
const SEEDING: &[&str] =
    &["content.all", "content.title", "definition.all", "symbols.all", "symbols.exact", "path.all"];
const SEEDS: usize = 10;

const ROLES: [(&str, Role); 6] = [
    ("role.test", Role::Test),
    ("role.doc", Role::Doc),
    ("role.example", Role::Example),
    ("role.data", Role::Data),
    ("role.generated", Role::Generated),
    ("role.vendored", Role::Vendored),
];

pub(super) fn measure(index: &Index, text: &Text, features: &mut Features<'_>) {
    if features.signals.graph {
        measure_graph(index, features);
    }
    for (name, role) in ROLES {
        features
            .add(name, index.symbols.roles.iter().map(|found| f32::from(*found == role)).collect());
    }
    // Most features favour a long file; this lets the fit take some of that back.
    features.add("role.size", text.log_lengths.iter().map(|length| length / 5.0).collect());
}

/// The fault is often one step from the best match: in what it uses, or in the file beside it.
fn measure_graph(index: &Index, features: &mut Features<'_>) {
    let graph = index.graph();
    let fit = features.sum(SEEDING, index.len());
    let seeds = |role: Role| -> Vec<(usize, f32)> {
        let of_role =
            fit.iter().copied().enumerate().filter(|&(file, _)| index.symbols.roles[file] == role);
        let best = largest(of_role, SEEDS);
        best.iter().map(|&(file, fit)| (file, (fit / best[0].1).powi(4))).collect()
    };
    let sources = seeds(Role::Source);
    for (name, seeds) in [("graph.from_source", &sources), ("graph.from_tests", &seeds(Role::Test))]
    {
        // Against plain PageRank, since walkers from anywhere reach what everything uses.
        let reached = graph.spread(seeds, 2).into_iter().zip(&graph.importance);
        features.add_relative(name, reached.map(|(mass, usual)| (mass / usual).sqrt()).collect());
    }
    let files = index.corpus.files();
    let mut beside = vec![0.0; files.len()];
    for &(seed, weight) in &sources {
        let folder = files[seed].path().trim_end_matches(|letter| letter != '/');
        let first = files.partition_point(|file| file.path() < folder);
        let below = files[first..].iter().map_while(|file| file.path().strip_prefix(folder));
        for (file, name) in (first..).zip(below) {
            beside[file] += weight * f32::from(file != seed && !name.contains('/'));
        }
    }
    features.add_relative("graph.folder", beside);
}

/// With no question, a map leads with the source that the most code depends on and that defines
/// the most. These weights are set by judgement: there is no truth to fit them to.
pub(super) fn measure_without_query(index: &Index, features: &mut Features<'_>) {
    let mut add = |name, weight, values| features.columns.push(Column { name, weight, values });
    if features.signals.graph {
        add(
            "graph.importance",
            1.0,
            index.graph().importance.iter().map(|rank| rank.ln()).collect(),
        );
    }
    if features.signals.symbols {
        let count = |file| (index.symbols.definitions_of(file).len().min(50) as f32).ln_1p();
        add("symbols.count", 0.5, (0..index.len()).map(count).collect());
    }
    if features.signals.role {
        let remoteness = |role: &Role| match role {
            Role::Source => 0.0,
            Role::Doc | Role::Example => 1.0,
            Role::Test | Role::Data => 1.5,
            Role::Generated | Role::Vendored => 2.0,
        };
        add("role.remoteness", -4.0, index.symbols.roles.iter().map(remoteness).collect());
    }
}
