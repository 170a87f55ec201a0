//! What the checks show about the notes' rules, and what that adds to the advice.

use std::collections::BTreeSet;

use ctxlab_stats::CheckFinding::{self, FollowedAnyway, Ignored, Needed, Unclear};
use ctxlab_stats::{Advice, CheckResult, Reason, Verdict};
use ctxlab_words::count;

use super::{Line, Wording};
use crate::{TextTable, format};

fn word(finding: CheckFinding) -> &'static str {
    match finding {
        Needed => "needed",
        FollowedAnyway => "followed anyway",
        Ignored => "ignored",
        Unclear => "unclear",
    }
}

fn having(verdict: &Verdict, finding: CheckFinding) -> usize {
    verdict.checks.iter().filter(|check| check.finding == finding).count()
}

/// What was found and the next step, reworded so that every needed rule is kept.
pub(super) fn advice(
    verdict: &Verdict,
    wording: &Wording,
    (finding, step): (String, String),
) -> (String, String) {
    let mut lines = Vec::new();
    for line in verdict.needed().map(|check| check.source.as_ref().unwrap_or(&check.name)) {
        lines.extend((!lines.contains(line)).then(|| line.clone()));
    }
    if lines.is_empty() {
        let may_need_more = verdict.advice == Advice::NotWorthIt && !verdict.checks.is_empty();
        let unless =
            if may_need_more { ", unless you need a rule that no check covers" } else { "" };
        return (finding, step + unless);
    }
    let (needed, keep) =
        (having(verdict, Needed), format!("keep {}", format::names(&lines, "and")));
    let rules = || {
        let (subject, all) =
            (wording.subject.as_deref().unwrap_or("The agent"), verdict.checks.len());
        let share = if needed < all { format!("{needed} of the") } else { "the".into() };
        let anyway = Some(having(verdict, FollowedAnyway)).filter(|&others| others > 0);
        format!(
            "Keep {share} {}. {subject} breaks {} more often without the notes{}",
            count(all, "checked rule"),
            if needed == 1 { "it" } else { "those" },
            anyway
                .map(|others| format!(", and follows {} anyway", count(others, "other")))
                .unwrap_or_default()
        )
    };
    match verdict.advice {
        _ if !verdict.parts.is_empty() => (finding, format!("{keep}, and {step}")),
        Advice::Harmful => (finding, format!("rework the notes, and {keep}")),
        Advice::Undecided if verdict.reasons.contains(&Reason::NeededRule) => (
            rules(),
            format!(
                "{keep}, and try shorter notes, since these gain too little in success or cost"
            ),
        ),
        Advice::Undecided => (rules(), format!("{keep}. As for success and cost, {step}")),
        _ => (finding, format!("{step}, and {keep}")),
    }
}

/// How many checks have each finding, if there are any checks.
pub(super) fn line(verdict: &Verdict) -> Option<Line> {
    let all = Some(verdict.checks.len()).filter(|&all| all > 0)?;
    let others =
        [FollowedAnyway, Ignored, Unclear].map(|finding| (having(verdict, finding), word(finding)));
    let others = others.iter().filter(|(checks, _)| *checks > 0);
    let needed = having(verdict, Needed);
    Some(Line {
        label: "Rules".into(),
        finding: if needed > 0 {
            format!("{needed} of {all} needed")
        } else if having(verdict, Unclear) == all {
            "too uncertain to say".into()
        } else {
            "no need shown".into()
        },
        figures: others
            .map(|(checks, word)| format!("{checks} {word}"))
            .collect::<Vec<_>>()
            .join(", "),
        is_better: (needed > 0).then_some(true),
        marks: None,
    })
}

/// Says for how many lines of the notes the checks do not speak.
pub fn unchecked(unchecked: usize, lines: usize) -> String {
    format!("Lines of the notes that no check covers: {unchecked} of {lines}.")
}

/// Each check with its finding, and how often each arm followed it.
pub(crate) fn table(verdict: &Verdict) -> TextTable {
    let checks = || verdict.checks.iter();
    let mut table = TextTable::new("The notes' rules", ["Check", "Finding"]);
    for CheckResult { info, finding, .. } in checks() {
        let added = if info.added_afterwards { " (added afterwards)" } else { "" };
        table.push([format!("{}{added}", info.name), word(*finding).to_owned()]);
    }
    table.push_column("Source", checks().map(|check| check.info.source.clone()));
    for arm in checks().flat_map(|check| check.followed.keys()).collect::<BTreeSet<_>>() {
        let share = |check: &CheckResult| Some(format!("{:.0}%", 100.0 * check.followed.get(arm)?));
        table.push_column(arm, checks().map(share));
    }
    table.push_column("Tasks", checks().map(|check| Some(check.tasks.to_string())));
    let fixes =
        |check: &CheckResult| check.info.real_fixes.map(|[kept, all]| format!("{kept} of {all}"));
    table.push_column("Real fixes", checks().map(fixes));
    table.note("The figures say how often a rule was followed where it applied.")
}
