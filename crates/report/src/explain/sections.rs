//! What a study of sections found, and its next step.

use ctxlab_stats::{Advice, Part, Verdict};
use ctxlab_words::count;

use super::lines::shows;
use super::sentence::{cause, spends};
use crate::format;
use crate::scale::Scale;

/// Of the sections that share a finding, the sentence names this many.
const NAMED: usize = 3;

/// The settled sections, the clearest cost, and why the others are open.
pub(super) fn finding(verdict: &Verdict) -> String {
    let with = |advice| verdict.parts.iter().filter(move |part| part.advice == advice);
    let clauses = [
        (Advice::Harmful, "lowers the score", "lower the score"),
        (Advice::Adopt, "earns its tokens", "earn their tokens"),
        (Advice::NotWorthIt, "is not worth its tokens", "are not worth their tokens"),
        (Advice::Invalid, "cannot be judged", "cannot be judged"),
        (Advice::Undecided, "is undecided", "are undecided"),
    ];
    let clauses = clauses.into_iter().filter_map(|(advice, one, several)| {
        let names: Vec<String> = with(advice).map(|part| part.name.clone()).collect();
        match names.len() {
            0 => None,
            1 => Some(format!("`{}` {one}", names[0])),
            all if all == verdict.parts.len() => Some(format!("all {several}")),
            2..=NAMED => Some(format!("{} {several}", format::names(&names, "and"))),
            more => Some(format!("{more} {several}")),
        }
    });
    let mut finding = format!(
        "of {}, {}",
        count(verdict.parts.len(), "section"),
        clauses.collect::<Vec<_>>().join(", ")
    );
    if verdict.advice == Advice::Undecided {
        finding.extend(why_open(verdict).map(|why| format!(", because {why}")));
    }
    finding.extend(dearest(verdict).map(|(part, ratio)| {
        format!(". With `{}`, the agent {}", part.name, spends(verdict, ratio))
    }));
    finding
}

fn why_open(verdict: &Verdict) -> Option<String> {
    let open = || verdict.parts.iter().filter(|part| part.advice == Advice::Undecided);
    let first = open().next()?.reasons.last()?;
    let shared = Some(first).filter(|&first| open().all(|part| part.reasons.last() == Some(first)));
    shared.and_then(|reason| cause(verdict, reason)).or_else(|| {
        let reaches =
            open().filter_map(|part| part.interval).map(|ends| (ends.high - ends.low) / 2.0);
        let reach = Scale::of(verdict).coarse().amount(reaches.reduce(f64::min)?);
        Some(format!("{} leave success uncertain by {reach} or more", count(verdict.tasks, "task")))
    })
}

/// The section that is shown to spend most and not to help, with its ratio.
pub(super) fn dearest(verdict: &Verdict) -> Option<(&Part, f64)> {
    let dear = verdict.parts.iter().filter(|part| {
        let helps = shows(part.interval, 0.0) && part.diff > Some(0.0);
        !helps && part.shown_ratio_interval().is_some_and(|ends| ends.low > 1.0)
    });
    dear.filter_map(|part| Some((part, part.ratio?))).max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The step that follows from the settled sections, if one does.
pub(super) fn step(verdict: &Verdict) -> Option<String> {
    let dropped = || verdict.parts.iter().filter(|part| !part.is_kept());
    if dropped().next().is_none() {
        return (verdict.advice == Advice::Adopt).then(|| "keep the notes as they are".into());
    }
    let sections = count(dropped().count(), "section");
    let tokens = count(dropped().map(|part| part.tokens).sum(), "token");
    Some(format!("drop {sections} ({tokens}) and confirm the trimmed notes on held-out tasks"))
}
