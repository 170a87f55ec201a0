//! The verdict's figures as tables, the same for the page, for Markdown and for a terminal.

use ctxlab_stats::{Comparison, Gradings, Interval, Measure, Part, Ratio, Ratios, Verdict};

use crate::effect::{self, Effect, Record, ends};
use crate::format::{self, percent};
use crate::measure::{amount, means, name, scores_are_shares};
use crate::report::{Report, Slices};
use crate::scale::Scale;
use crate::table::TextTable;

/// The figures of `arms`, the differences, what each section does, and the checks. A table that
/// does not apply is empty.
pub fn main_tables(verdict: &Verdict, arms: &[&str]) -> [TextTable; 4] {
    [
        arm_table(verdict, arms),
        differences(verdict),
        part_table(verdict),
        crate::explain::rules::table(verdict),
    ]
}

pub(crate) fn arm_table(verdict: &Verdict, arms: &[&str]) -> TextTable {
    let Verdict { arm_means, control_means, failures, .. } = verdict;
    let (arms, scale) = (|| arms.iter().copied(), Scale::of(verdict));
    let mut table = TextTable::new("Arms", [""; 0]);
    table.push_column("Arm", arms().map(|arm| Some(arm.to_owned())));
    table.push_column("Score", arms().map(|arm| arm_means.get(arm).map(|&mean| scale.mean(mean))));
    for measure in [Measure::Tokens, Measure::Cost, Measure::Seconds] {
        let a_run = |arm| means(verdict, measure).get(arm).copied();
        let show = |value| amount(measure, value);
        table.push_column(&format!("{} a run", name(measure)), arms().map(|a| a_run(a).map(show)));
        if measure == verdict.measure() && scores_are_shares(verdict) {
            let per_solved = |arm| Some(a_run(arm)? / arm_means.get(arm).filter(|&&s| s > 0.0)?);
            let title = format!("{} per solved task", name(measure));
            table.push_column(&title, arms().map(|arm| per_solved(arm).map(show)));
        }
    }
    let controls = arms().map(|arm| control_means.get(arm).map(|&mean| scale.mean(mean)));
    table.push_column("Score outside the decision", controls);
    let failed = arms().map(|arm| failures.arms.get(arm).filter(|_| failures.failed > 0));
    let failed = failed.map(|arm| arm.map(|arm| format!("{} of {}", arm.failed, arm.runs)));
    table.push_column("Runs without a score", failed);
    table
}

fn differences(verdict: &Verdict) -> TextTable {
    let (interval, scale) = (format!("{} interval", format::level(verdict)), Scale::of(verdict));
    let mut table = TextTable::new("", ["Comparison", "Difference", &interval, "Evidence"]);
    for Effect { label, context, estimate, interval, change, record, remark, .. } in
        effect::effects(verdict)
    {
        let evidence =
            record.iter().map(Record::words).chain(Some(remark).filter(|r| !r.is_empty()));
        let evidence = evidence.collect::<Vec<_>>().join(" · ");
        table.push([
            format!("{label} {context}"),
            scale.signed(estimate) + scale.unit(),
            format::or_absent(interval, |span| scale.span(span)),
            if change.is_empty() { evidence } else { format!("{change}: {evidence}") },
        ]);
    }
    table
}

/// A ratio with the interval that decides, if that says anything.
fn ratio_cell(scale: Scale, estimate: f64, interval: Option<Interval>) -> String {
    let range = interval.map_or("uncertain".into(), |interval| scale.changes(interval));
    format!("{} ({range})", scale.change(estimate))
}

/// What each arm spends against its baseline. It has no rows if nothing was measured.
pub(crate) fn ratio_table(verdict: &Verdict) -> TextTable {
    type Pick = fn(&Ratios) -> &Option<Ratio>;
    let columns: [(&str, Pick); 4] = [
        ("Cost", |ratios| &ratios.cost),
        ("Tokens", |ratios| &ratios.tokens),
        ("Seconds", |ratios| &ratios.seconds),
        ("Cost per solved task", |ratios| &ratios.cost_per_solved),
    ];
    let note =
        format!("Each figure is paired by task, and has its {} interval.", format::level(verdict));
    let (mut table, comparisons) =
        (TextTable::new("Spending", [""; 0]).note(note), &verdict.comparisons);
    table.push_column("Spending", pair_names(comparisons));
    for (name, pick) in columns {
        let cell = |ratio: &Ratio| {
            let partial = if ratio.unmeasured > 0 { ", some runs unmeasured" } else { "" };
            ratio_cell(Scale::of(verdict), ratio.estimate, ratio.shown_interval()) + partial
        };
        table.push_column(name, comparisons.iter().map(|c| pick(&c.ratios).as_ref().map(cell)));
    }
    if table.rows[0].len() < 2 {
        table.rows.truncate(1);
    }
    table
}

pub(crate) fn slice_table(report: &Report<'_>, slices: &Slices) -> TextTable {
    let mut table = TextTable::new(format!("By {}", slices.by), [""; 0]);
    let scale = Scale::of(&report.verdict);
    let verdicts = || slices.parts.iter().map(|(_, verdict)| verdict);
    table.push_column("Mean score", slices.parts.iter().map(|(name, _)| Some(name.clone())));
    let decided = |part: &Verdict| part.advice.to_string();
    table.push_column("Advice", verdicts().map(|part| slices.with_advice.then(|| decided(part))));
    table.push_column("Tasks", verdicts().map(|part| Some(format::whole(part.tasks as f64))));
    for &arm in &report.arms {
        let means = verdicts().map(|part| part.arm_means.get(arm).map(|&mean| scale.mean(mean)));
        table.push_column(arm, means);
    }
    let oracles = verdicts().map(|part| part.gate.as_ref().map(|gate| scale.mean(gate.oracle)));
    table.push_column("Oracle", oracles);
    table
}

/// What each section does. It has no rows unless the verdict is on parts.
fn part_table(verdict: &Verdict) -> TextTable {
    let note = format!(
        "Each effect is that of having the section, on average over the others being there or not, \
         with its {} interval.",
        format::level(verdict)
    );
    let mut table = TextTable::new("Sections", [""; 0]).note(note);
    let scale = Scale::of(verdict);
    let column = |cell: &dyn Fn(&Part) -> Option<String>| {
        verdict.parts.iter().map(cell).collect::<Vec<_>>().into_iter()
    };
    table.push_column("Section", column(&|part| Some(part.name.clone())));
    table.push_column("Advice", column(&|part| Some(part.advice.to_string())));
    table.push_column("Size in tokens", column(&|part| Some(format::whole(part.tokens as f64))));
    table.push_column(
        "Score",
        column(&|part| {
            Some(format!(
                "{}{} ({})",
                scale.signed(part.diff?),
                scale.unit(),
                scale.span(ends(&part.interval?))
            ))
        }),
    );
    let spending = format!("{} a run", name(verdict.measure()));
    table.push_column(
        &spending,
        column(&|part| Some(ratio_cell(scale, part.ratio?, part.shown_ratio_interval()))),
    );
    table
}

/// How far each two gradings of the same runs agree, and the range of each figure over them all.
pub fn agreement_tables<V>(all: &Gradings<V>) -> [TextTable; 2] {
    let header = ["Gradings", "Runs", "Same score", "Mean gap", "κ", "Linear κ", "Quadratic κ"];
    let mut table = TextTable::new("Agreement between gradings", header)
        .note("Cohen's κ is 1 for full agreement and 0 for chance.");
    for pair in &all.pairs {
        table.push([
            format!("{} and {}", pair.first, pair.second),
            format::whole(pair.agreement.runs as f64),
            format!("{:.0}%", pair.agreement.exact * 100.0),
            format::score(pair.agreement.mean_absolute_difference),
            format::or_absent(pair.agreement.kappa, format::score),
            format::or_absent(pair.agreement.kappa_linear, format::score),
            format::or_absent(pair.agreement.kappa_quadratic, format::score),
        ]);
    }
    let means = all.mean_ranges.iter().map(|(arm, range)| (arm.clone(), range));
    let diffs = all.diff_ranges.iter().flat_map(|(arm, ranges)| {
        ranges.iter().map(move |(baseline, range)| (format!("{arm} against {baseline}"), range))
    });
    let leads = all.lead_ranges.iter().map(|(arm, range)| (format!("oracle against {arm}"), range));
    let mut ranges = TextTable::new("Ranges over gradings", ["Over gradings", "Lowest", "Highest"]);
    for (name, &Interval { low, high }) in means.chain(diffs).chain(leads) {
        ranges.push([name, format::score(low), format::score(high)]);
    }
    [table, ranges]
}

fn pair_names(comparisons: &[Comparison]) -> impl Iterator<Item = Option<String>> {
    comparisons.iter().map(|c| Some(format!("{} against {}", c.arm, c.baseline)))
}

/// The statistics that do not decide. The page keeps them behind a fold.
pub(crate) fn test_table(verdict: &Verdict) -> TextTable {
    let note = "None of these decides. They rest on the scored runs alone, and the interval here is \
                two-sided, and not widened for several candidates or looks.";
    let mut table = TextTable::new("Other statistics", [""; 0]).note(note);
    let column = |cell: fn(&Comparison) -> Option<String>| verdict.comparisons.iter().map(cell);
    table.push_column("Comparison", pair_names(&verdict.comparisons));
    let name = format!("Plain {} interval", percent(verdict.rule.confidence));
    let plain = |c: &Comparison| Some(Scale::of(verdict).span([c.low?, c.high?]));
    table.push_column(&name, verdict.comparisons.iter().map(plain));
    table.push_column("Test", column(|c| Some(format::p_value(c.p))));
    table.push_column(
        "After Holm's adjustment",
        column(|c| (c.p_holm > c.p).then(|| format::p_value(c.p_holm))),
    );
    table
}
