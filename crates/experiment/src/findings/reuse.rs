//! The runs that came from other folders.

use ctxlab_stats::ByArm;
use ctxlab_words::count;

use crate::evidence::Evidence;
use crate::ledger::Ledger;

/// Returns how many of each arm's runs were reused.
pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) -> ByArm<usize> {
    let (mut arms, mut timed_out) = (ByArm::<usize>::new(), 0);
    for (arm, reused) in ledger.cells.iter().filter_map(|cell| Some((cell.arm, cell.reused?))) {
        *arms.entry(arm.to_owned()).or_default() += 1;
        timed_out += usize::from(reused.timed_out);
    }
    for (arm, &runs) in &arms {
        evidence.limits.push(format!(
            "`{arm}` reused {} of an earlier experiment, so time is not compared, and cost allows \
             for that day's cache.",
            count(runs, "run")
        ));
    }
    evidence.limits.extend((timed_out > 0).then(|| {
        let runs = count(timed_out, "reused run");
        format!("{runs} timed out on another day. The advice allows for any score there.")
    }));
    evidence.design_limits.extend((!arms.is_empty()).then(|| {
        "Experiments that share a control share its luck. To confirm the best of them, repeat it \
         into a new folder, which reuses nothing."
            .to_owned()
    }));
    arms
}
