//! Files that define a name which the question uses, exactly as it is written.

use rustc_hash::FxHashSet;

use super::Features;
use crate::index::Index;
use crate::query::Query;
use crate::role::Role;

/// A name that is defined more often than this points nowhere.
const MAX_DEFINITIONS: usize = 500;

pub(super) fn measure(index: &Index, query: &Query, features: &mut Features<'_>) {
    let symbols = &index.symbols;
    let (mut exact, mut qualified) = (vec![0.0; index.len()], vec![0.0; index.len()]);
    let is_source = |file: usize| symbols.roles[file] == Role::Source;
    for (word, usage) in &query.words {
        let homes = symbols.definitions.get(word);
        let is_name = usage.as_code || word.starts_with(char::is_uppercase);
        if !is_name || homes.len() > MAX_DEFINITIONS {
            continue;
        }
        let mut homes: Vec<usize> = homes.map(|(file, _)| file as usize).collect();
        homes.dedup();
        // Tests define many namesakes, which should not weaken the claim of the source.
        let sources = homes.iter().filter(|&&file| is_source(file)).count();
        for &file in &homes {
            exact[file] +=
                usage.early() / if is_source(file) { sources } else { homes.len() } as f32;
        }
    }
    let mut seen = FxHashSet::default();
    for (parent, member) in &query.qualified {
        if symbols.definitions.get(parent).len() == 0 {
            continue;
        }
        for (file, definition) in symbols.named(member) {
            qualified[file] += f32::from(
                definition.parent.as_ref() == Some(parent) && seen.insert((file, member)),
            );
        }
    }
    features.add_damped("symbols.exact", exact);
    features.add_damped("mentions.qualified", qualified);
}
