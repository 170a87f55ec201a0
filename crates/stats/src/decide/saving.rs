//! The `saving` rule: is a candidate no worse than every default, and cheaper?
//!
//! Both conditions must hold, so each is tested at the full error rate: this is the
//! intersection-union test of Berger (1982).

use ctxlab_words::count;

use super::{Ruling, describe, tasks_for, tasks_for_score};
use crate::paired::Analysis;
use crate::ratio::unmeasured;
use crate::sentence::percent;
use crate::{Advice, Comparison, Interval, Measure, Ratio, math};

/// The least distance from the threshold, on a logarithmic scale, that is used to size a plan. No
/// number of tasks can settle a saving that lies exactly on its threshold.
const LEAST_DISTANCE: f64 = 0.04;

/// `own` holds one candidate's comparison with each default. The least favourable one decides.
pub(super) fn rule_on(analysis: &Analysis<'_>, own: &[(&Comparison, Interval)]) -> Ruling {
    let mut rulings: Vec<(&Comparison, Ruling)> =
        own.iter().map(|&(c, interval)| (c, against(analysis, c, interval))).collect();
    let ratio = |c: &Comparison| c.ratios.of(measure(analysis)).map_or(0.0, |ratio| ratio.estimate);
    let gravity = |ruling: &Ruling| match ruling.advice {
        Advice::Adopt => (0, None),
        Advice::Undecided => (1, ruling.tasks_needed),
        Advice::Invalid => (2, None),
        Advice::NotWorthIt | Advice::Harmful => (3, None),
    };
    rulings
        .sort_by(|a, b| gravity(&b.1).cmp(&gravity(&a.1)).then(ratio(b.0).total_cmp(&ratio(a.0))));
    rulings.swap_remove(0).1
}

fn measure(analysis: &Analysis<'_>) -> Measure {
    analysis.rule.measure.unwrap_or(Measure::Cost)
}

fn against(analysis: &Analysis<'_>, c: &Comparison, score: Interval) -> Ruling {
    let (rule, measure) = (analysis.rule, measure(analysis));
    let (margin, wanted) = (rule.loss_margin(), percent(rule.least_saving()));
    if score.high < -margin {
        let loss = format!("which loses more than the margin of {margin}");
        return Ruling::fail(format!("{}, {loss}", describe(c))).on(c, loss);
    }
    let (ratio, interval) = match measured(analysis, c, measure) {
        Ok(measured) => measured,
        Err(invalid) => return *invalid,
    };
    let low = interval.low;
    let range =
        ratio.shown_interval().map(|Interval { low, high }| format!(" ({low:.2} to {high:.2})"));
    let figures = format!(
        "{}, at {:.2} times the {measure}{}",
        describe(c),
        ratio.estimate,
        range.unwrap_or_default()
    );
    if low > 1.0 - rule.least_saving() {
        let most = if low < 1.0 {
            format!("so it saves at most {}, under the {wanted} asked for", percent(1.0 - low))
        } else {
            "so it saves nothing".to_owned()
        };
        return Ruling::fail(format!("{figures}, which rules out a saving of {wanted}"))
            .on(c, most);
    }
    let table = analysis.table;
    if let Some(mean) =
        c.baseline_mean.filter(|mean| table.is_bounded && mean - table.scale[0] < margin)
    {
        let cause = format!(
            "`{}` scores only {mean:.3}, so an arm that solved nothing would be within the margin of {margin}",
            c.baseline
        );
        return Ruling::invalid(cause, "use easier tasks or a smaller margin");
    }
    let loss = (score.low <= -margin).then(|| {
        let needed = tasks_for_score(analysis, c, (c.diff + margin).abs());
        (format!("which does not rule out a loss of {margin}"), needed)
    });
    match loss.into_iter().chain(doubt(analysis, ratio, interval)).max_by_key(|(_, needed)| *needed)
    {
        Some((doubt, needed)) => Ruling::open(format!("{figures}, {doubt}"), needed).on(c, doubt),
        None => Ruling::fund(format!(
            "{figures}, which clears a saving of {wanted} and rules out a loss of {margin}"
        ))
        .on(c, ""),
    }
}

/// The ratio and its interval, unless some run lacks the measure.
fn measured<'a>(
    analysis: &Analysis<'_>,
    c: &'a Comparison,
    measure: Measure,
) -> Result<(&'a Ratio, Interval), Box<Ruling>> {
    let Comparison { arm, baseline, .. } = c;
    let cause = match c.ratios.of(measure) {
        Some(ratio @ Ratio { unmeasured: 0, deciding: Some(interval), .. }) => {
            return Ok((ratio, *interval));
        }
        Some(Ratio { unmeasured: 1.., .. }) => {
            let tasks = analysis.sides(&[arm, baseline]);
            let lacking = [arm, baseline].into_iter().enumerate().filter_map(|(side, name)| {
                let runs = unmeasured(&tasks, side, measure);
                (runs > 0).then(|| format!("{} of `{name}`", count(runs, "scored run")))
            });
            let runs = lacking.collect::<Vec<_>>().join(" and ");
            format!("The {measure} column is empty or zero for {runs}, so no saving can be shown")
        }
        _ => format!(
            "The runs give no {measure} to compare `{arm}` with `{baseline}` by, so no saving can be shown"
        ),
    };
    let remedy = match measure {
        Measure::Cost => "give every run its cost or the model its prices, or measure tokens",
        _ => "record the figure for every run, or choose another measure",
    };
    Err(Box::new(Ruling::invalid(cause, remedy)))
}

/// Why the saving is not shown yet, with the tasks that would settle it.
fn doubt(
    analysis: &Analysis<'_>,
    ratio: &Ratio,
    interval: Interval,
) -> Option<(String, Option<usize>)> {
    let limit = 1.0 - analysis.rule.least_saving();
    let wanted = percent(analysis.rule.least_saving());
    let error = ratio.log_error.unwrap_or(0.0);
    let cushion = analysis.early.map_or(0.0, |look| look.cushion(error));
    let worst = ratio.failure_bounds.map_or(ratio.estimate, |bounds| bounds.high);
    let (doubt, threshold) = if ratio.estimate > limit + math::TIE {
        (format!("short of a saving of {wanted} without ruling it out"), limit)
    } else if interval.high >= 1.0 {
        (format!("which meets a saving of {wanted} but could be chance"), 1.0)
    } else if worst > limit + math::TIE {
        (format!("which its missing runs could bring under a saving of {wanted}"), limit)
    } else if worst * cushion.exp() > limit + math::TIE {
        (format!("too near a saving of {wanted} to stop early"), limit)
    } else {
        return None;
    };
    let distance = (ratio.estimate / threshold).ln().abs().max(LEAST_DISTANCE);
    Some((doubt, tasks_for(analysis, ratio.tasks, error * (ratio.tasks as f64).sqrt(), distance)))
}
