//! A verdict as text for the terminal.

use std::fmt::Write as _;

use ctxlab_report::TextTable;
use ctxlab_stats::{Comparison, Gate, Gradings, GuardStatus, Interval, Verdict};

use crate::output::table;

/// The advice, the figures, the guards that fired, and last the rule's decision with its reason.
pub(crate) fn verdict(verdict: &Verdict, others: Option<&Gradings>) -> String {
    let fired = verdict.findings.iter().filter(|finding| finding.status == GuardStatus::Fired);
    let guards = fired.map(|finding| format!("guard {}: {}", finding.name, finding.detail));
    paragraphs([
        advice(verdict),
        figures(verdict),
        others.map(gradings).unwrap_or_default(),
        remarks(verdict),
        lines(guards),
        decision(verdict),
    ])
}

/// The headline, any other candidate that is harmful, and the notes that weaken the advice.
pub(crate) fn advice(verdict: &Verdict) -> String {
    lines([vec![verdict.headline()], verdict.other_harms(), verdict.caveats()].concat())
}

/// Arm means, paired differences, ratios, sections and the gate, as tables.
pub(crate) fn figures(verdict: &Verdict) -> String {
    let gate = verdict.gate.as_ref().map(|figures| gate(verdict, figures));
    let [ratios, parts] = [TextTable::ratios, TextTable::parts].map(|of| noted(of(verdict)));
    paragraphs([arms(verdict), comparisons(verdict), ratios, parts, gate.unwrap_or_default()])
}

/// The line that scripts look for. Its label keeps a reader from taking `STOP` for further advice.
pub(crate) fn decision(verdict: &Verdict) -> String {
    let label = "For scripts, where FUND stands for ADOPT and STOP for any other advice:";
    let decision = verdict.decision.to_string().to_uppercase();
    format!("{label}\n{decision} ({}): {}\n", verdict.outcome, verdict.reason)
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

/// A share as a percentage with at most two decimals.
pub(crate) fn percent(share: f64) -> String {
    format!("{}%", (share * 1e4).round() / 100.0)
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
fn noted(TextTable { header, rows, note, .. }: TextTable) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let header = header.iter().map(|title| title.to_lowercase()).collect();
    format!("{}{note}\n", table(&[vec![header], rows].concat()))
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
            c.word().to_string(),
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
    let mut text = titled(titles, rows);
    let cost = gate.cost_ratio.map(|x| format!(", at {x:.3} times the cheaper default's tokens"));
    let _ = writeln!(text, "The oracle scores {:.3}{}.", gate.oracle, cost.unwrap_or_default());
    if let Some(guess) = &gate.guess {
        let _ = writeln!(
            text,
            "The guess named the winner on {} of {} tasks ({} counting ties); chance gives {:.1} \
             (p = {:.2}).",
            guess.hits, guess.tasks, guess.hits_with_ties, guess.chance, guess.p
        );
    }
    text
}

/// What was left out, the noise, and the missing runs that an interval allows for.
pub(crate) fn remarks(verdict: &Verdict) -> String {
    let (mut lines, caveats) = (verdict.notes.clone(), verdict.caveats());
    lines.retain(|note| !caveats.contains(note));
    match &verdict.noise {
        Some(noise) => lines.push(format!(
            "Noise band ±{:.3}, from {}. {}",
            noise.band, noise.source, noise.advice
        )),
        None if verdict.comparisons.is_empty() => {}
        None => lines.push("Noise is unmeasured: it takes two replicates or an A/A pair.".into()),
    }
    for c in verdict.comparisons.iter().filter(|c| c.missing > 0) {
        lines.push(format!(
            "The interval of {} - {} holds whatever its {} would have scored.",
            c.arm,
            c.baseline,
            ctxlab_words::count(c.missing, "missing run")
        ));
    }
    self::lines(lines)
}

/// The verdict under each grading, and how far the gradings agree.
fn gradings(all: &Gradings) -> String {
    let endings = all.gradings.iter().map(|grading| {
        let Verdict { advice, outcome, decision, .. } = &grading.verdict;
        [grading.name.clone(), advice.to_string(), outcome.to_string(), decision.to_string()]
    });
    let pairs = all.pairs.iter().map(|pair| {
        let (name, agreement) = (format!("{} and {}", pair.first, pair.second), pair.agreement);
        let [plain, linear, quadratic] =
            [agreement.kappa, agreement.kappa_linear, agreement.kappa_quadratic]
                .map(|kappa| cell(kappa, |kappa| format!("{kappa:.2}")));
        [name, format!("{:.3}", agreement.mean_absolute_difference), plain, linear, quadratic]
    });
    let means = all.mean_ranges.iter().map(|(arm, range)| (arm.clone(), range));
    let diffs = all.diff_ranges.iter().flat_map(|(arm, ranges)| {
        ranges.iter().map(move |(baseline, range)| (format!("{arm} - {baseline}"), range))
    });
    let leads = all.lead_ranges.iter().map(|(arm, range)| (format!("oracle - {arm}"), range));
    let ranges = means
        .chain(diffs)
        .chain(leads)
        .map(|(name, Interval { low, high })| [name, format!("{low:.3}"), format!("{high:.3}")]);
    let sameness = if all.same_decision { "is the same under every" } else { "depends on the" };
    let parts = [
        titled(["grading", "advice", "outcome", "decision"], endings)
            + &format!("The decision {sameness} grading.\n"),
        titled(["agreement", "mean distance", "κ", "linear κ", "quadratic κ"], pairs),
        titled(["over gradings", "lowest", "highest"], ranges),
    ];
    paragraphs(parts)
}
