//! Whether the arms that have a reranker really got reranked maps.

use std::collections::BTreeSet;

use crate::evidence::{Evidence, InvalidReason};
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
        let dropped: BTreeSet<_> = all.iter().flatten().flat_map(|own| &own.dropped).collect();
        evidence.limits.extend(dropped.into_iter().map(|field| {
            format!(
                "The server of `{reranker}` refused `{field}`, so its requests went without it."
            )
        }));
        let mut report = |cause: String, is_void: bool, remedy: &str| {
            evidence.limits.push(format!("{cause}."));
            let has_arm = |(a, b): &(&ArmSpec, &ArmSpec)| a.name == *name || b.name == *name;
            let pairs = spec.deciding_pairs().filter(|pair| is_void && has_arm(pair));
            evidence
                .voids
                .extend(pairs.map(|(own, _)| InvalidReason::new(&cause, remedy).of(&own.name)));
        };
        let unread = all.iter().flatten().filter(|own| own.warning.is_some() && !own.unanswered);
        if let unread @ 1.. = unread.count() {
            let cause = format!(
                "On {unread} of {tasks} tasks the reply of `{reranker}` named no file, so `{name}` \
                 kept the ranker's own order"
            );
            // A few such replies are a weakness of the reranker. Most of them leave nothing tested.
            let remedy =
                "name another reranker, or raise its `max_output_tokens`, and amend the plan";
            report(cause, 2 * unread > tasks, remedy);
        }
        let unanswered = all.iter().filter(|own| own.is_none_or(|own| own.unanswered));
        if let unanswered @ 1.. = unanswered.count() {
            let cause = format!(
                "On {unanswered} of {tasks} tasks `{reranker}` gave no reply, so the runs of \
                 `{name}` on them count as missing"
            );
            let remedy = "mend what the warning names, and run the experiment again";
            report(cause, unanswered as f64 > spec.rule.failure_limit * tasks as f64, remedy);
        }
    }
}
