//! The comparisons that the baseline searcher cannot respond to, whatever a model would do.

use ctxlab_stats::RuleKind;

use super::Packets;
use crate::evidence::InvalidReason;
use crate::plan::Plan;
use crate::spec::{ArmSpec, Kind};

/// Gives a reason for each candidate that the searcher cannot tell from a default.
pub(crate) fn blind_spots(plan: &Plan, packets: &Packets) -> Vec<InvalidReason> {
    let is_searcher = |arm: &ArmSpec| plan.model(&arm.name).capabilities().is_searcher;
    let void = |(candidate, default): (&ArmSpec, &ArmSpec)| {
        let (name, pair) = (&candidate.name, [candidate, default]);
        let is_bare =
            |arm: &&ArmSpec| is_searcher(arm) && kinds(arm).is_empty() && !arm.has_tools();
        let cause = if let Some(ArmSpec { name: bare, .. }) = pair.into_iter().find(is_bare) {
            format!(
                "The baseline searcher can neither remember nor guess, so under `{bare}`, with no \
                 packet and no tools, it finds nothing"
            )
        } else if pair.into_iter().any(is_searcher)
            && plan.tasks().iter().all(|task| task.test.is_some())
        {
            "The baseline searcher changes no code, so it passes no test".to_owned()
        } else if plan.spec().rule.kind != RuleKind::Oracle
            && pair.into_iter().all(is_searcher)
            && differ_only_in_prose(pair, packets)
        {
            format!(
                "The baseline searcher cannot follow instructions, which are all that sets `{name}` \
                 apart from `{}`",
                default.name
            )
        } else {
            return None;
        };
        Some(InvalidReason::new(cause, "name a real model or agent with --model").of(name))
    };
    let mut voids: Vec<InvalidReason> = plan.spec().deciding_pairs().filter_map(void).collect();
    voids.dedup_by(|a, b| a.candidate == b.candidate);
    voids
}

fn kinds(arm: &ArmSpec) -> Vec<Kind> {
    arm.kinds().unwrap_or_default()
}

/// A template that names gold files is a list of files to the searcher, which it does respond to.
fn differ_only_in_prose([a, b]: [&ArmSpec; 2], packets: &Packets) -> bool {
    let facts = |arm: &ArmSpec| {
        let mut own = packets.tasks.values().filter_map(|task| task.arms.get(&arm.name));
        let names_files = own.any(|packet| packet.gold_named > 0);
        let mut kinds = kinds(arm);
        kinds.retain(|&kind| kind != Kind::Notes && (kind != Kind::Template || names_files));
        kinds
    };
    let has_prose = |arm: &ArmSpec| facts(arm) != kinds(arm);
    let is_same_otherwise = facts(a) == facts(b)
        && a.toolbox() == b.toolbox()
        && (facts(a).is_empty()
            || (a.budget, &a.signals, &a.command) == (b.budget, &b.signals, &b.command))
        && (&a.withhold, &a.add) == (&b.withhold, &b.add);
    // The searcher ignores prose, so an arm with only prose is the same to it as an arm with no
    // packet.
    (has_prose(a) && facts(a).is_empty() && a.toolbox() == b.toolbox())
        || (is_same_otherwise && (has_prose(a) || has_prose(b) || a.instructions != b.instructions))
}
