//! The first screen: what was found, what was compared, and what weakens the result.

use ctxlab_stats::{
    Advice, Comparison, Gate, Guard, GuardStatus, Interval, Measure, Part, RuleKind, Verdict,
};
use serde::Serialize;
use serde_json::Value;

use crate::effect::{self, Record, ends};
use crate::format::{self, count, percent, signed};
use crate::measure::{TOO_UNCERTAIN, amount, means, name};
use crate::plot::{self, Axis};
use crate::report::Report;

/// After this many characters of caveats the rest are folded, so that a phone's screen holds them.
const CAVEAT_CHARS: usize = 420;
/// A limit on spending beyond this multiple would squash the plot that it is drawn in.
const FURTHEST_LIMIT: f64 = 3.0;

/// The effect on success and the effect on cost, of the comparison that decides.
#[derive(Serialize)]
pub(crate) struct Effects {
    /// What is compared with what.
    pub(crate) subject: String,
    pub(crate) figures: [Figure; 2],
}

/// One effect, with the one interval that decides.
#[derive(Default, Serialize)]
pub(crate) struct Figure {
    pub(crate) label: String,
    pub(crate) value: String,
    /// The two sides' own figures.
    pub(crate) sides: String,
    /// The interval, or why there is none.
    pub(crate) interval: String,
    pub(crate) record: Option<Record>,
    /// `better` or `worse`, if the interval shows that.
    tone: &'static str,
    gauge: Option<Value>,
    /// What the rule asks for, which the gauge's dashed line marks.
    line: String,
}

/// `None` if nothing could be compared.
pub(crate) fn effects(report: &Report<'_>) -> Option<Effects> {
    let verdict = &report.verdict;
    let mut effects = if let Some(gate) = &verdict.gate {
        of_oracle(report, gate)?
    } else if verdict.parts.is_empty() {
        of_comparison(report, verdict.deciding().or(verdict.comparisons.first())?)
    } else {
        of_part(report)?
    };
    if verdict.advice == Advice::Invalid {
        effects.subject += ", as measured. Do not act on these figures";
        effects.figures.iter_mut().for_each(|figure| figure.tone = "unchanged");
    }
    Some(effects)
}

fn of_comparison(report: &Report<'_>, c: &Comparison) -> Effects {
    let verdict = &report.verdict;
    let measure = verdict.deciding_measure();
    let mut success = success(report, c.diff, c.deciding);
    let mean = |mean: f64| match report.pass_rate {
        Some(_) => format!("{:.0}%", 100.0 * mean),
        None => format::score(mean),
    };
    success.sides = format!("{} against {}", mean(c.baseline_mean + c.diff), mean(c.baseline_mean));
    success.record = Some(Record::of(verdict, c));
    if c.is_inside_noise() {
        success.tone = "";
    }

    let ratio = c.ratios.of(measure);
    let estimate = ratio.map(|r| r.estimate);
    let unmeasured = ratio.map_or(0, |ratio| ratio.unmeasured);
    let interval = ratio.filter(|_| unmeasured == 0).and_then(ctxlab_stats::Ratio::shown_interval);
    let mut spending = spending(verdict, measure, estimate, interval);
    if unmeasured > 0 {
        spending.interval = format!("Unreliable: {} had no figure", count(unmeasured, "run"));
    }
    let a_run = |arm| Some(amount(measure, *means(verdict, measure).get(arm)?));
    if let (Some(ours), Some(theirs)) = (a_run(&c.arm), a_run(&c.baseline)) {
        spending.sides = format!("{ours} against {theirs}");
        if let Some(money) = c.ratios.cost.as_ref().filter(|_| verdict.is_stopped_by_tokens()) {
            spending.sides += &["; in money, ", &format::change(money.estimate)].concat();
        }
    }
    let subject = format!("`{}` against `{}`", c.arm, c.baseline);
    Effects { subject, figures: [success, spending] }
}

fn of_oracle(report: &Report<'_>, gate: &Gate) -> Option<Effects> {
    let default = effect::hardest_default(gate)?;
    let (lead, held_out) = (gate.lead[default], gate.held_out.get(default).copied());
    let interval = gate.held_out_interval.get(default).copied();
    let mut success = success(report, held_out.unwrap_or(lead), interval);
    success.sides = match held_out {
        Some(_) => format!("on runs that it did not choose by; {} in hindsight", signed(lead)),
        None => "in hindsight, which flatters it".into(),
    };
    let interval = gate.tokens.as_ref().and_then(ctxlab_stats::Ratio::shown_interval);
    let mut spending = spending(&report.verdict, Measure::Tokens, gate.cost_ratio, interval);
    spending.sides.extend(gate.cost_ratio.map(|_| "against the cheaper default"));
    Some(Effects {
        subject: format!("The oracle against `{default}`"),
        figures: [success, spending],
    })
}

/// Of the sections that share the verdict's advice, the one that moves the score most.
fn of_part(report: &Report<'_>) -> Option<Effects> {
    let verdict = &report.verdict;
    let size = |part: &&Part| part.diff.unwrap_or(0.0).abs();
    let own = verdict.parts.iter().filter(|part| part.advice == verdict.advice);
    let part = own.max_by(|a, b| size(a).total_cmp(&size(b)))?;
    let interval = part.shown_ratio_interval();
    let spending = spending(verdict, verdict.measure(), part.ratio, interval);
    let subject = format!("With the section `{}` against without it", part.name);
    Some(Effects { subject, figures: [success(report, part.diff?, part.interval), spending] })
}

fn success(report: &Report<'_>, diff: f64, interval: Option<Interval>) -> Figure {
    let (bar, _) = effect::threshold(&report.verdict.rule);
    let (show, unit): (fn(f64) -> String, _) =
        if report.pass_rate.is_some() { (format::points, " points") } else { (signed, "") };
    let axis = Axis::holding(interval.iter().flat_map(ends).chain([diff, bar]));
    Figure {
        label: report.pass_rate.clone().unwrap_or_else(|| "Mean score".into()),
        value: show(diff) + unit,
        interval: interval_words(&report.verdict, interval, show).unwrap_or("No interval".into()),
        tone: tone(interval.map(|Interval { low, high }| (low > 0.0, high < 0.0))),
        gauge: Some(plot::gauge(axis, diff, interval.as_ref().map(ends), Some(bar))),
        line: format!("{} {}", if bar < 0.0 { "allowed:" } else { "wanted:" }, show(bar)),
        ..Figure::default()
    }
}

fn spending(
    verdict: &Verdict,
    measure: Measure,
    ratio: Option<f64>,
    interval: Option<Interval>,
) -> Figure {
    let label = format!("{} a run", name(measure));
    let Some(ratio) = ratio else {
        let interval = "The runs gave no figure to compare".into();
        return Figure { label, value: "Unknown".into(), interval, ..Figure::default() };
    };
    let rule = &verdict.rule;
    let (limit, line) = if rule.kind.weighs_saving() && !verdict.is_stopped_by_tokens() {
        // Except under `saving`, a saving is only the second way to pass.
        let line = if rule.kind == RuleKind::Saving { "wanted" } else { "or else" };
        (Some(1.0 - rule.least_saving()), line)
    } else {
        let is_shown = measure == Measure::Tokens && rule.cost_limit <= FURTHEST_LIMIT.max(ratio);
        (is_shown.then_some(rule.cost_limit), "allowed")
    };
    let span = interval.map(|interval| ends(&interval).map(|end| end - 1.0));
    let line = limit.map(|limit| format!("{line}: {}", format::change(limit))).unwrap_or_default();
    let limit = limit.map(|limit| limit - 1.0);
    let axis = Axis::holding(span.into_iter().flatten().chain(limit).chain([ratio - 1.0]));
    Figure {
        label,
        value: format::change(ratio),
        interval: interval_words(verdict, interval, format::change).unwrap_or(TOO_UNCERTAIN.into()),
        tone: tone(interval.map(|Interval { low, high }| (high < 1.0, low > 1.0))),
        gauge: Some(plot::gauge(axis, ratio - 1.0, span, limit)),
        line,
        ..Figure::default()
    }
}

fn interval_words(
    verdict: &Verdict,
    interval: Option<Interval>,
    show: fn(f64) -> String,
) -> Option<String> {
    interval.map(|Interval { low, high }| {
        format!("{} interval: {} to {}", percent(verdict.level()), show(low), show(high))
    })
}

/// `shown` says whether the interval shows a gain, and whether it shows a loss.
fn tone(shown: Option<(bool, bool)>) -> &'static str {
    match shown {
        Some((true, _)) => "better",
        Some((_, true)) => "worse",
        _ => "",
    }
}

/// An arm, its part in the rule, and what it is in plain words.
#[derive(Serialize)]
pub(crate) struct Arm {
    pub(crate) name: String,
    pub(crate) role: &'static str,
    pub(crate) words: String,
}

/// The candidates, then the defaults, then the arms that decide nothing.
pub(crate) fn arms(report: &Report<'_>) -> Vec<Arm> {
    let Verdict { rule, parts, gate, .. } = &*report.verdict;
    let arm = |&name: &&str| {
        let is_in = |arms: &[String]| arms.iter().any(|arm| arm == name);
        let (place, role) = match (is_in(&rule.candidates), is_in(&rule.defaults)) {
            _ if !parts.is_empty() => (0, "tested"),
            (_, true) => (1, "default"),
            (true, _) if rule.kind == RuleKind::Oracle => (0, "option"),
            (true, _) => (0, "tested"),
            _ => (2, "for reference"),
        };
        let words = report.arm_words.get(name).cloned().unwrap_or_default();
        (place, Arm { name: name.to_owned(), role, words })
    };
    let mut arms: Vec<_> = report.arms.iter().map(arm).collect();
    arms.sort_by_key(|(place, _)| *place);
    let oracle = gate.as_ref().map(|_| Arm {
        name: "oracle".into(),
        role: "tested",
        words: "The best of these arms for each task, picked after the runs. No router could do better."
            .into(),
    });
    oracle.into_iter().chain(arms.into_iter().map(|(_, arm)| arm)).collect()
}

/// Something that weakens or voids the result.
#[derive(Serialize)]
pub(crate) struct Caveat {
    pub(crate) guard: Option<Guard>,
    pub(crate) text: String,
    /// Whether it stands behind the fold.
    is_folded: bool,
}

/// Notices, the verdict's own caveats, fired guards and the caller's limits, less what the verdict's
/// sentence already says.
pub(crate) fn caveats(report: &Report<'_>) -> Vec<Caveat> {
    let unregistered = report.plan_hash.is_none().then_some(
        "The rule came with the scores and not from a plan fixed before the runs, so nothing shows \
         that it was chosen first.",
    );
    let fired = report.guards.with_status(GuardStatus::Fired).map(|finding| {
        let text = if finding.detail.is_empty() { finding.name.catches() } else { &finding.detail };
        (Some(finding.name), text)
    });
    let own = report.verdict.caveats();
    let limits = report.limits.iter().map(String::as_str).chain(unregistered);
    let notices = report.notices.iter().chain(own).map(|notice| (None, notice.as_str()));
    let (mut caveats, mut length) = (Vec::<Caveat>::new(), 0);
    for (guard, text) in notices.chain(fired).chain(limits.map(|limit| (None, limit))) {
        let is_said =
            text == report.verdict.reason || caveats.iter().any(|caveat| caveat.text == text);
        if !is_said {
            length += text.chars().count();
            let is_folded = length > CAVEAT_CHARS && caveats.len() >= report.notices.len().max(1);
            caveats.push(Caveat { guard, text: text.to_owned(), is_folded });
        }
    }
    caveats
}
