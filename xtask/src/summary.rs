//! A verdict as text for the terminal.

use ctxlab_report::{Explained, TextTable, percent};
use ctxlab_stats::{Comparison, Gate, Gradings, GuardStatus, Interval, Verdict};

use crate::output::table;

/// The advice, the figures, and the guards that fired.
pub(crate) fn verdict(verdict: &Explained, others: Option<&Gradings<Explained>>) -> String {
    let fired = verdict.findings.iter().filter(|finding| finding.status == GuardStatus::Fired);
    let guards = fired.map(|finding| format!("guard {}: {}", finding.name, finding.detail));
    paragraphs([
        advice(verdict, others),
        figures(verdict),
        others.map(gradings).unwrap_or_default(),
        remarks(verdict, others),
        lines(guards),
    ])
}

/// The headline, any other candidate that is harmful, and what weakens the advice.
pub(crate) fn advice(verdict: &Explained, gradings: Option<&Gradings<Explained>>) -> String {
    let weakening = gradings.and_then(ctxlab_report::disagreement).into_iter();
    let weakening = weakening.chain(verdict.caveats().iter().cloned());
    lines([verdict.headline()].into_iter().chain(verdict.other_harms()).chain(weakening))
}

/// Arm means, paired differences, ratios, sections and the gate, as tables.
pub(crate) fn figures(verdict: &Verdict) -> String {
    let gate = verdict.gate.as_ref().map(|figures| gate(verdict, figures));
    let [ratios, parts] =
        [ctxlab_report::ratio_table, ctxlab_report::part_table].map(|of| noted(of(verdict)));
    paragraphs([arms(verdict), comparisons(verdict), ratios, parts, gate.unwrap_or_default()])
}

pub(crate) fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Joins the parts that hold anything. Names come from users' files, so control characters, which
/// could steer the terminal, are replaced.
pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n").replace(|c: char| c.is_control() && c != '\n', "\u{FFFD}")
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

fn interval(interval: Option<&Interval>) -> String {
    cell(interval, |Interval { low, high }| format!("{low:+.3} to {high:+.3}"))
}

fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") }
}

/// A table without the columns that hold no value; nothing if there are no rows.
fn titled<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = std::iter::once(titles.map(str::to_owned)).chain(rows).collect();
    let kept: Vec<usize> = (0..N).filter(|&c| rows[1..].iter().any(|row| row[c] != "-")).collect();
    let narrowed = |row: &[String; N]| kept.iter().map(|&column| row[column].clone()).collect();
    if kept.is_empty() {
        String::new()
    } else {
        table(&rows.iter().map(narrowed).collect::<Vec<_>>())
    }
}

/// A table of the report's with its note; nothing if it has no rows.
fn noted(mut figures: TextTable) -> String {
    if figures.is_empty() {
        return String::new();
    }
    figures.rows[0].iter_mut().for_each(|title| *title = title.to_lowercase());
    format!("{}{}\n", table(&figures.rows), figures.note)
}

fn arms(verdict: &Verdict) -> String {
    let rows = verdict.failures.arms.iter().map(|(arm, runs)| {
        [
            arm.clone(),
            cell(verdict.arm_means.get(arm), |mean| format!("{mean:.3}")),
            cell(verdict.arm_tokens.get(arm), |tokens| format!("{tokens:.0}")),
            cell(verdict.arm_costs.get(arm), |cost| format!("{cost:.4}")),
            cell(verdict.arm_seconds.get(arm), |seconds| format!("{seconds:.1}")),
            runs.runs.to_string(),
            cell((runs.failed > 0).then_some(runs.failed), |failed| failed.to_string()),
        ]
    });
    titled(["arm", "mean", "tokens", "cost", "seconds", "runs", "failed"], rows)
}

fn comparisons(verdict: &Verdict) -> String {
    let row = |c: &Comparison| {
        [
            format!("{} - {}", c.arm, c.baseline),
            format!("{:+.3}", c.diff),
            interval(c.deciding.as_ref()),
            format!("{}/{}/{}", c.wins, c.losses, c.ties),
            c.change.to_string(),
        ]
    };
    let level = format!("{} interval", percent(verdict.level()));
    let titles = ["paired by task", "diff", &level, "won/lost/tied", ""];
    titled(titles, verdict.comparisons.iter().map(row))
}

fn gate(verdict: &Verdict, gate: &Gate) -> String {
    let rows = gate.lead.iter().map(|(default, lead)| {
        [
            default.clone(),
            format!("{lead:+.3}"),
            cell(gate.held_out.get(default), |gain| format!("{gain:+.3}")),
            interval(gate.held_out_interval.get(default)),
            cell(gate.null.get(default), |null| format!("{:+.3}", null.median)),
            cell(gate.null.get(default), |null| p_value(null.p)),
        ]
    });
    let level = format!("{} interval", percent(verdict.level()));
    let titles = ["oracle over", "lead", "held out", &level, "shuffled", "p"];
    let cost = gate.cost_ratio.map(|x| format!(", at {x:.3} times the cheaper default's tokens"));
    let score = format!("The oracle scores {:.3}{}.", gate.oracle, cost.unwrap_or_default());
    titled(titles, rows) + &lines([score].into_iter().chain(ctxlab_report::guess_sentence(verdict)))
}

/// The notes that weaken nothing, and the missing runs that an interval allows for.
pub(crate) fn remarks(verdict: &Explained, gradings: Option<&Gradings<Explained>>) -> String {
    let missing = verdict.comparisons.iter().filter(|c| c.missing > 0).map(|c| {
        let (Comparison { arm, baseline, .. }, runs) =
            (c, ctxlab_words::count(c.missing, "missing run"));
        format!("The interval of {arm} - {baseline} holds whatever its {runs} would have scored.")
    });
    let agreement = (gradings.filter(|all| all.same_advice))
        .map(|all| format!("The advice is the same under all {} gradings.", all.gradings.len()));
    lines(verdict.remarks().iter().cloned().chain(missing).chain(agreement))
}

/// How far the gradings agree.
fn gradings(all: &Gradings<Explained>) -> String {
    let means = all.mean_ranges.iter().map(|(arm, range)| (arm.clone(), range));
    let diffs = all.diff_ranges.iter().flat_map(|(arm, ranges)| {
        ranges.iter().map(move |(baseline, range)| (format!("{arm} - {baseline}"), range))
    });
    let leads = all.lead_ranges.iter().map(|(arm, range)| (format!("oracle - {arm}"), range));
    let ranges = means
        .chain(diffs)
        .chain(leads)
        .map(|(name, Interval { low, high })| [name, format!("{low:.3}"), format!("{high:.3}")]);
    let agreement = noted(ctxlab_report::agreement_table(&all.pairs));
    paragraphs([agreement, titled(["over gradings", "lowest", "highest"], ranges)])
}
