//! What the arms spent, and what each of those figures means.

use ctxlab_stats::{Measure, Ratio, Ratios, Verdict};

use crate::format::{self, count, percent};
use crate::measure::{amount, means, name};
use crate::report::Report;
use crate::summary;
use crate::table::TextTable;

/// Whether a mean score can be read as a share of the tasks solved.
fn scores_are_shares(report: &Report<'_>) -> bool {
    let [low, high] = report.scores.scale();
    low.abs() + (high - 1.0).abs() < 1e-9
}

pub(crate) fn arm_table(report: &Report<'_>) -> TextTable {
    let verdict @ Verdict { arm_means, control_means, failures, .. } = &*report.verdict;
    let arms = || report.arms.iter().copied();
    let mut table = TextTable::new("Arms", [""; 0]);
    table.push_column("Arm", arms().map(|arm| Some(arm.to_owned())));
    table.push_column("Score", arms().map(|arm| arm_means.get(arm).copied().map(format::score)));
    for measure in [Measure::Tokens, Measure::Cost, Measure::Seconds] {
        let a_run = |arm| means(verdict, measure).get(arm).copied();
        let show = |value| amount(measure, value);
        table.push_column(&format!("{} a run", name(measure)), arms().map(|a| a_run(a).map(show)));
        if measure == verdict.measure() && scores_are_shares(report) {
            let per_solved = |arm| Some(a_run(arm)? / arm_means.get(arm).filter(|&&s| s > 0.0)?);
            let title = format!("{} per solved task", name(measure));
            table.push_column(&title, arms().map(|arm| per_solved(arm).map(show)));
        }
    }
    let controls = arms().map(|arm| control_means.get(arm).copied().map(format::score));
    table.push_column("Score outside the decision", controls);
    let failed = arms().map(|arm| failures.arms.get(arm).filter(|_| failures.failed > 0));
    let failed = failed.map(|arm| arm.map(|arm| format!("{} of {}", arm.failed, arm.runs)));
    table.push_column("Runs without a score", failed);
    table
}

/// What each arm spends as a multiple of its baseline. It has no rows if nothing was measured.
pub fn ratio_table(verdict: &Verdict) -> TextTable {
    type Pick = fn(&Ratios) -> &Option<Ratio>;
    let note = format!(
        "Each figure is a multiple of the second arm's, paired by task, with its {} interval.",
        percent(verdict.level())
    );
    let mut table = TextTable::new("Spending", [""; 0]).note(note);
    table.push_column("Spending", summary::pair_names(verdict));
    let columns: [(&str, Pick); 4] = [
        ("Cost", |ratios| &ratios.cost),
        ("Tokens", |ratios| &ratios.tokens),
        ("Seconds", |ratios| &ratios.seconds),
        ("Cost per solved task", |ratios| &ratios.cost_per_solved),
    ];
    for (name, pick) in columns {
        let cell = |ratio: &Ratio| {
            let partial = if ratio.unmeasured > 0 { ", some runs unmeasured" } else { "" };
            format::ratio(ratio.estimate, ratio.shown_interval()) + partial
        };
        table.push_column(
            name,
            verdict.comparisons.iter().map(|c| pick(&c.ratios).as_ref().map(cell)),
        );
    }
    if table.rows[0].len() < 2 {
        table.rows.truncate(1);
    }
    table
}

/// A term and its meaning for each figure of [`arm_table`]; none if nothing was measured.
pub(crate) fn definitions(report: &Report<'_>) -> Vec<(String, String)> {
    let verdict = &*report.verdict;
    let meanings = [
        (Measure::Tokens, "The input and output tokens of a run, cached ones included."),
        (Measure::Cost, "The money that a run took, in the currency of the prices or the agent."),
        (Measure::Seconds, "The time that a run took."),
    ];
    let measured = meanings.into_iter().filter(|&(measure, _)| !means(verdict, measure).is_empty());
    let mut terms: Vec<(String, String)> =
        measured.map(|(measure, text)| (format!("{} a run", name(measure)), text.into())).collect();
    if terms.is_empty() {
        return terms;
    }
    if scores_are_shares(report) {
        let noun = name(verdict.measure());
        let meaning = format!(
            "{noun} a run divided by the score, so that two half-right answers count as one solved task."
        );
        terms.push((format!("{noun} per solved task"), meaning));
    }
    let runs = format!(
        "Each of these is a mean over the same {} as the score. Tasks outside the decision, such as \
         controls, count in none of them.",
        count(verdict.tasks, "task")
    );
    terms.push(("Which runs count".into(), runs));
    terms
}
