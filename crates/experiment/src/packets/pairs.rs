//! Which arms must differ, and whether they do.

use super::store::TaskPackets;
use crate::spec::ArmSpec;

/// Every two arms that are not declared an A/A pair.
pub(crate) fn pairs(arms: &[ArmSpec]) -> impl Iterator<Item = (&ArmSpec, &ArmSpec)> {
    let is_declared = |a: &ArmSpec, b: &ArmSpec| {
        a.same_as.as_ref() == Some(&b.name)
            || b.same_as.as_ref() == Some(&a.name)
            || (a.same_as.is_some() && a.same_as == b.same_as)
    };
    let all = arms.iter().enumerate().flat_map(|(n, a)| arms[n + 1..].iter().map(move |b| (a, b)));
    all.filter(move |(a, b)| !is_declared(a, b))
}

/// Whether the model would get exactly the same from both arms on this task.
pub(crate) fn are_alike(a: &ArmSpec, b: &ArmSpec, task: &TaskPackets) -> bool {
    let given = |arm: &ArmSpec| task.arms.get(&arm.name).map(|given| (&given.hash, &given.view));
    given(a) == given(b)
        && a.toolbox() == b.toolbox()
        && a.skills == b.skills
        && (&a.rerank, a.rerank_budget) == (&b.rerank, b.rerank_budget)
        && (&a.instructions, a.hide_repo, &a.model) == (&b.instructions, b.hide_repo, &b.model)
}
