//! The rest of a fix: once the leading files are known, the files that change along with them.
//!
//! Co-change follows Zimmermann et al., "Mining Version Histories to Guide Software Changes" (2004).
//! Our change: a commit counts for more when its message is like the question.

use std::collections::BTreeSet;

use super::Features;
use crate::history::History;
use crate::index::Index;
use crate::query::Query;
use crate::role::Role;

const LEADERS: usize = 12;
/// A name that is defined more often than this ties no files together.
const MAX_DEFINITIONS: usize = 200;

/// `scores` are the other features' totals, and `likeness` says how like the question each change is.
pub(super) fn measure(
    index: &Index,
    query: &Query,
    scores: &[f32],
    past: Option<(&History, &[f32])>,
    features: &mut Features<'_>,
) {
    let is_source = |file: usize| index.symbols.roles[file] == Role::Source;
    let order = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
    let mut sources: Vec<usize> = (0..scores.len()).filter(|&file| is_source(file)).collect();
    sources.sort_unstable_by(order);
    // The weights were fitted by softmax, so this is each leader's chance against the others.
    let chance = |&file: &usize| (file, (scores[file] - scores[sources[0]]).exp());
    let leaders: Vec<(usize, f32)> = sources.iter().take(LEADERS).map(chance).collect();

    let first = (0..scores.len()).min_by(order);
    let mut add = |name, mut values: Vec<f32>| {
        for (file, value) in values.iter_mut().enumerate() {
            *value *= f32::from(is_source(file));
        }
        // The first file gets as much as any, so that no companion passes it.
        let most = values.iter().copied().fold(0.0, f32::max);
        if let Some(first) = first {
            values[first] = most;
        }
        features.add_relative(name, values);
    };
    if let Some((history, likeness)) = past {
        let closest = likeness.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let by_likeness = |change: usize| (likeness[change] / closest).powi(3);
        add("history.companion_similar", changed_with(&leaders, history, by_likeness, 0.2));
        add("history.companion_any", changed_with(&leaders, history, |_| 1.0, 1.0));
        add("history.companion_often", history.joint_churn.clone());
    }
    add("symbols.companion_namesake", namesakes(&leaders, index, query));
}

/// The cosine between each file's changes and a leader's, summed over the leaders. `smoothing` keeps
/// one shared commit from tying two files that seldom change.
fn changed_with(
    leaders: &[(usize, f32)],
    history: &History,
    weight_of: impl Fn(usize) -> f32,
    smoothing: f32,
) -> Vec<f32> {
    let changes = || {
        let weighed = history.changes.iter().enumerate();
        weighed.map(|(at, change)| (history.files_of(change), change.share * weight_of(at)))
    };
    let mut totals = vec![smoothing; history.churn.len()];
    for (files, weight) in changes() {
        for &file in files {
            totals[file as usize] += weight;
        }
    }
    let mut pull = vec![0.0; totals.len()];
    for &(leader, chance) in leaders {
        pull[leader] = chance / totals[leader].sqrt();
    }
    let mut together = vec![0.0; totals.len()];
    for (files, weight) in changes() {
        let all: f32 = files.iter().map(|&file| pull[file as usize]).sum();
        for &file in files.iter().filter(|_| all > 0.0) {
            together[file as usize] += weight * (all - pull[file as usize]);
        }
    }
    together.into_iter().zip(totals).map(|(shared, total)| shared / total.sqrt()).collect()
}

/// Files that also define a name which the question uses and a leader defines, as a header and its
/// source do, or an interface and its implementations.
fn namesakes(leaders: &[(usize, f32)], index: &Index, query: &Query) -> Vec<f32> {
    let symbols = &index.symbols;
    let is_asked = |name: &&str| {
        query.words.get(*name).is_some_and(|usage| usage.as_code || usage.in_title)
            && symbols.definitions.get(name).len() <= MAX_DEFINITIONS
    };
    let mut values = vec![0.0; index.len()];
    for &(leader, chance) in leaders {
        let names = symbols.definitions_of(leader).iter().map(|found| found.name.as_str());
        let mut shared = vec![0.0_f32; index.len()];
        for name in names.filter(is_asked).collect::<BTreeSet<_>>() {
            let mut homes: Vec<usize> = symbols.named(name).map(|(file, _)| file).collect();
            homes.retain(|&file| symbols.roles[file] == Role::Source);
            homes.dedup();
            for &file in homes.iter().filter(|&&file| file != leader) {
                shared[file] += 1.0 / homes.len() as f32;
            }
        }
        for (value, shared) in values.iter_mut().zip(shared).filter(|(_, shared)| *shared > 0.0) {
            *value += chance * shared.ln_1p();
        }
    }
    values
}
