//! Advice on each part, and on the whole.

use ctxlab_words::count;

use super::Part;
use crate::decide::Ruling;
use crate::paired::Analysis;
use crate::{Advice, Interval, Outcome, Power, Rule};

/// Of the parts that share a word of advice, the sentence names this many.
const NAMED: usize = 3;

/// A part earns its place as an arm does under `better-or-cheaper`. `score` and `spending` each
/// hold an estimate and its interval.
pub(super) fn part(
    rule: &Rule,
    score: Option<(f64, Interval)>,
    spending: Option<(f64, Interval)>,
) -> Advice {
    let Some((diff, score)) = score else { return Advice::Undecided };
    let limit = 1.0 - rule.least_saving();
    let is_cheaper =
        spending.is_some_and(|(ratio, interval)| ratio <= limit && interval.high < 1.0);
    let may_be_cheaper = spending.is_some_and(|(_, interval)| interval.low <= limit);
    if (score.low > 0.0 && rule.clears(diff)) || (is_cheaper && score.low > -rule.loss_margin()) {
        Advice::Adopt
    } else if score.high < 0.0 {
        Advice::Harmful
    } else if score.high < rule.bar && !may_be_cheaper {
        Advice::NotWorthIt
    } else {
        Advice::Undecided
    }
}

/// The advice on the whole is `harmful` if any part is harmful, and otherwise `adopt` if any part
/// is adopted.
pub(crate) fn overall(analysis: &Analysis<'_>, parts: &[Part]) -> Ruling {
    let with = |advice| parts.iter().filter(move |part| part.advice == advice);
    let clauses = [
        (Advice::Harmful, "lowers the score", "lower the score"),
        (Advice::Adopt, "earns its tokens", "earn their tokens"),
        (Advice::NotWorthIt, "is not worth its tokens", "are not worth their tokens"),
        (Advice::Undecided, "is undecided", "are undecided"),
    ];
    let clauses = clauses.into_iter().filter_map(|(advice, one, several)| {
        let names: Vec<String> = with(advice).map(|part| format!("`{}`", part.name)).collect();
        match names.len() {
            0 => None,
            1 => Some(format!("{} {one}", names[0])),
            2..=NAMED => Some(format!("{} {several}", names.join(" and "))),
            more => Some(format!("{more} {several}")),
        }
    });
    let found =
        format!("Of {}, {}", count(parts.len(), "section"), clauses.collect::<Vec<_>>().join(", "));
    let dropped: Vec<usize> =
        parts.iter().filter(|part| !part.is_kept()).map(|part| part.tokens).collect();
    let trim = (!dropped.is_empty()).then(|| {
        let (sections, tokens) =
            (count(dropped.len(), "section"), count(dropped.iter().sum(), "token"));
        format!("drop {sections} ({tokens}) and confirm the trimmed notes on held-out tasks")
    });
    let has = |advice| with(advice).next().is_some();
    let mut ruling = if has(Advice::Harmful) {
        Ruling::new(Outcome::Fail, Advice::Harmful, found)
    } else if has(Advice::Adopt) {
        Ruling::new(Outcome::Pass, Advice::Adopt, found).step("keep the notes as they are")
    } else if has(Advice::Undecided) {
        Ruling::open(found, tasks_needed(analysis, parts))
    } else {
        Ruling::new(Outcome::Fail, Advice::NotWorthIt, found)
    };
    ruling.step = trim.or(ruling.step);
    ruling
}

/// The tasks with which an extension would show an effect as large as the bar, in every part.
fn tasks_needed(analysis: &Analysis<'_>, parts: &[Part]) -> Option<usize> {
    let (rule, span) = (analysis.rule, analysis.swing.scale);
    let have = analysis.attempted[rule.defaults[0].as_str()].len();
    let level = |rule: &Rule| 1.0 - super::alpha(rule, parts.len());
    let quantile = crate::math::student_quantile(0.5 + level(rule) / 2.0, have.max(2) as f64 - 1.0);
    let widest =
        parts.iter().filter_map(|part| part.interval).map(|i| i.high - i.low).reduce(f64::max);
    let sd = widest
        .map_or(Power::default().sd * span, |width| width / 2.0 / quantile * (have as f64).sqrt());
    let power = Power { confidence: level(&rule.extended(have)).min(0.9999), ..Power::assume(sd) };
    Some(power.tasks_for(rule.bar.max(span / 50.0)).ok()?.max(have + 1).max(parts.len() + 1))
}
