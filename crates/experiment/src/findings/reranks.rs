//! Whether the arms that have a reranker really got reranked maps.

use std::collections::BTreeSet;

use crate::evidence::{Evidence, Void};
use crate::packets::{Packets, Reranking};
use crate::plan::Plan;
use crate::spec::ArmSpec;

pub(super) fn add(plan: &Plan, index: &Packets, evidence: &mut Evidence) {
    let spec = plan.spec();
    for arm in &spec.arms {
        let Some(model) = &arm.rerank else { continue };
        let packets = plan.tasks().iter().filter_map(|task| index.find(&task.id, &arm.name));
        let all: Vec<Option<&Reranking>> = packets.map(|packet| packet.rerank.as_ref()).collect();
        let (name, reranker, tasks) = (&arm.name, &model.name, all.len());
        let tokens: u64 = all.iter().flatten().map(|own| own.tokens.total()).sum();
        evidence.design_limits.push(format!(
            "Under `{name}`, `{reranker}` reranked the maps with {} tokens a task, which count \
             toward each run of that arm.",
            tokens / tasks.max(1) as u64
        ));
        let dropped: BTreeSet<_> = all.iter().flatten().flat_map(|own| &own.dropped).collect();
        evidence.limits.extend(dropped.into_iter().map(|field| {
            format!(
                "The server of `{reranker}` refused `{field}`, so its requests went without it."
            )
        }));
        let unread = all.iter().flatten().filter(|own| own.warning.is_some() && !own.unanswered);
        if let unread @ 1.. = unread.count() {
            evidence.limits.push(format!(
                "On {unread} of {tasks} tasks the reply of `{reranker}` named no file, so `{name}` \
                 kept the ranker's own order."
            ));
        }
        let unanswered = all.iter().filter(|own| own.is_none_or(|own| own.unanswered)).count();
        if unanswered == 0 {
            continue;
        }
        let cause = format!(
            "On {unanswered} of {tasks} tasks `{reranker}` gave no reply, so `{name}` got a map that \
             was not reranked"
        );
        evidence.limits.push(format!("{cause}."));
        if unanswered as f64 > spec.rule.failure_limit * tasks as f64 {
            let remedy = "mend the reranker or raise `rerank_budget`, and run the experiment again";
            let pairs = spec.deciding_pairs().filter(|(a, b)| a.name == *name || b.name == *name);
            let void =
                |(candidate, _): (&ArmSpec, _)| Void::new(&cause, remedy).of(&candidate.name);
            evidence.voids.extend(pairs.map(void));
        }
    }
}
