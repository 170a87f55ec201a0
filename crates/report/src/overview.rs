//! The first screen: what was found, what was compared, and what weakens the result.

use ctxlab_stats::{Advice, Guard, GuardStatus, RuleKind, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

use crate::explain::{Line, Lines};
use crate::plot::{self, Axis};
use crate::report::Report;

/// After this many characters of caveats the rest are folded, so that a phone's screen holds them.
const CAVEAT_CHARS: usize = 420;

/// The verdict's lines. Those of an invalid experiment come with a warning.
pub(crate) fn lines(report: &Report<'_>) -> Vec<Lines> {
    let mut all = report.verdict.lines();
    let is_void = report.verdict.advice == Advice::Invalid && !report.verdict.is_judged();
    if let Some(first) = all.first_mut().filter(|_| is_void) {
        first.subject += ", as measured. Do not act on these figures";
    }
    all
}

/// The same lines for the page, each with its plot.
pub(crate) fn effects(report: &Report<'_>) -> Vec<Value> {
    let line = |Line { label, finding, figures, is_better, marks }: Line| {
        let gauge = marks.map(|(value, span, limit)| {
            let axis = Axis::holding(span.into_iter().flatten().chain(limit).chain([value]));
            plot::gauge(axis, value, span, limit)
        });
        let tone =
            is_better.map_or("unchanged", |is_better| if is_better { "better" } else { "worse" });
        json!({ "label": label, "finding": finding, "figures": figures, "tone": tone, "gauge": gauge })
    };
    let view = |Lines { subject, lines, record }| json!({ "subject": subject, "record": record, "lines": lines.into_iter().map(line).collect::<Value>() });
    lines(report).into_iter().map(view).collect()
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
