//! The `lift` rule: does a candidate beat every default by the bar?

use super::{OVER_LIMIT, Ruling, describe, distance_inside, tasks_for_score};
use crate::paired::Analysis;
use crate::{Change, Comparison, Interval};

/// `own` holds one candidate's comparison with each default, in the rule's order.
pub(super) fn rule_on(analysis: &Analysis<'_>, own: &[(&Comparison, Interval)]) -> Ruling {
    let Analysis { table, rule, .. } = *analysis;
    let ruling = on_scores(analysis, own);
    let crowded = own.iter().find_map(|(c, _)| {
        let mean = c.baseline_mean.filter(|mean| !rule.clears(table.scale[1] - mean))?;
        table.is_bounded.then_some((c, mean))
    });
    match crowded {
        Some((c, mean)) => ruling.out_of_reach(&c.baseline, mean, rule.bar),
        None => ruling,
    }
}

fn on_scores(analysis: &Analysis<'_>, own: &[(&Comparison, Interval)]) -> Ruling {
    let (rule, bar) = (analysis.rule, analysis.rule.bar);
    let open = |c: &Comparison, doubt: String, distance| {
        let needed = tasks_for_score(analysis, c, distance);
        Ruling::open(format!("{}, {doubt}", describe(c)), needed).on(c, doubt)
    };
    let gains: Vec<f64> = own.iter().map(|(c, _)| c.diff).collect();
    if let Some((index, band @ [low, high])) = rule.band_holding(&gains) {
        let doubt = format!("inside the registered band of {low} to {high}");
        return open(own[index].0, doubt, distance_inside(band, gains[index]));
    }
    let mut hardest_first = own.to_vec();
    hardest_first.sort_by(|a, b| a.0.diff.total_cmp(&b.0.diff));
    if let Some((c, interval)) = hardest_first.iter().find(|(_, interval)| interval.high < bar) {
        let most =
            format!("so it gains at most {:.3}, under the bar of {bar}", interval.high.max(0.0));
        return Ruling::fail(format!("{}, which rules out a gain of {bar}", describe(c)))
            .on(c, most);
    }
    if let Some((c, ratio)) = own.iter().find_map(|(c, _)| Some((c, rule.too_dear(c.cost_ratio)?)))
    {
        let dear = format!("but at {ratio:.2} {OVER_LIMIT} {}", rule.cost_limit);
        let reason = format!("{}, {dear}", describe(c));
        // The cost limit applies to the estimate and has no interval, so it is not applied at an
        // early look.
        let ruling = if analysis.early.is_some() {
            Ruling::open(reason, None)
        } else {
            Ruling::fail(reason)
        };
        return ruling.on(c, dear);
    }
    let doubts = hardest_first.iter().filter_map(|&(c, interval)| {
        let cushion =
            analysis.early.zip(c.standard_error).map_or(0.0, |(look, error)| look.cushion(error));
        let worst = c.failure_bounds.filter(|_| c.missing > 0).map_or(c.diff, |bounds| bounds.low);
        let (doubt, distance) = if !rule.clears(c.diff) {
            (format!("under the bar of {bar} without ruling it out"), bar - c.diff)
        } else if interval.low <= 0.0 {
            (format!("which meets the bar of {bar} but could be chance"), c.diff)
        } else if c.change == Change::Unchanged {
            ("no more than identical runs differ".to_owned(), c.diff / 2.0)
        } else if !rule.clears(worst) {
            (format!("which its missing runs could bring under the bar of {bar}"), c.diff - bar)
        } else if !rule.clears(worst - cushion) {
            (format!("too near the bar of {bar} to stop early"), c.diff - bar)
        } else {
            return None;
        };
        Some(open(c, doubt, distance))
    });
    doubts.max_by_key(|ruling| ruling.tasks_needed).unwrap_or_else(|| {
        let others = if own.len() > 1 { ", as it does against every default" } else { "" };
        let (c, _) = hardest_first[0];
        Ruling::fund(format!("{}, which clears the bar of {bar}{others}", describe(c))).on(c, "")
    })
}
