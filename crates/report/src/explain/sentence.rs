//! The short sentence that follows a verdict's advice, and the next step.

use ctxlab_stats::{
    Advice, Change, Comparison, Condition, Gate, Luck, Measure, Reason, RuleKind, Shortfall,
    Verdict,
};
use ctxlab_words::count;

use super::findings::luck;
use super::lines::{reliable, shows};
use super::sections;
use super::wording::Wording;
use crate::format::{self, percent};
use crate::scale::{MULTIPLE, Scale};

/// What was found, and the next step. Neither has a full stop.
pub(super) fn of(verdict: &Verdict, wording: &Wording) -> (String, String) {
    let subject = match (verdict.deciding(), &verdict.baseline) {
        (Some(c), _) => wording.parties(c),
        (None, Some(default)) => format!("Against `{default}`, a router over the arms"),
        (None, None) => "It".into(),
    };
    let mut finding = String::new();
    for reason in &verdict.reasons {
        finding = match (cause(verdict, reason), predicate(verdict, wording, reason)) {
            (Some(cause), _) if finding.is_empty() => format::capitalised(&cause),
            (Some(cause), _) => format!("{finding}, but {cause}"),
            (None, Some(predicate)) if finding.is_empty() => format!("{subject} {predicate}"),
            (None, Some(predicate)) => format!("{finding}, and {predicate}"),
            (None, None) => finding,
        };
    }
    let settling = super::undecided::step(verdict, wording);
    let thing = verdict.candidate.as_deref().map_or("it".to_owned(), |arm| wording.label(arm));
    // The runs that a limit stopped need no mending, only more money.
    let is_stop = verdict.sequential.as_ref().is_some_and(ctxlab_stats::Look::is_stop);
    let own = step(verdict).filter(|_| !is_stop || settling.is_none());
    let step = match (own, settling, verdict.advice) {
        (Some(step), _, _) | (None, Some(step), _) => step,
        (None, None, Advice::Adopt) => format!("adopt {thing}"),
        (None, None, Advice::NotWorthIt) => format!("do without {thing}"),
        (None, None, Advice::Harmful) => format!("drop or rework {thing}"),
        (None, None, _) if verdict.sequential.as_ref().is_some_and(|look| !look.settled) => {
            "run more of the plan".to_owned()
        }
        (None, None, _) => "add tasks on which the arms can differ".to_owned(),
    };
    (finding, step)
}

/// A whole clause, for the reasons that are not about what the candidate does.
pub(super) fn cause(verdict: &Verdict, reason: &Reason) -> Option<String> {
    let scale = Scale::of(verdict).coarse();
    let (rule, failures, measure) = (&verdict.rule, &verdict.failures, verdict.measure());
    Some(match reason {
        Reason::Ceiling(arm, mean) => format!(
            "`{arm}` already scores {}, so no arm could gain the {} asked for",
            scale.mean(*mean),
            scale.amount(rule.bar)
        ),
        Reason::Floor(arm, mean) => format!(
            "`{arm}` scores only {}, so an arm that solved nothing would lose under the {} allowed",
            scale.mean(*mean),
            scale.amount(rule.loss_margin())
        ),
        Reason::MissingRuns => format!(
            "the result depends on {} without a first-attempt score",
            missing(verdict).map_or("runs".into(), |runs| count(runs, "run"))
        ),
        Reason::Unmeasured(0) => {
            format!("the runs give no {measure} to compare the arms by, so no saving can be shown")
        }
        Reason::Unmeasured(runs) => format!(
            "the {measure} column is empty or zero for {}, so no saving can be shown",
            count(*runs, "scored run")
        ),
        Reason::TooManyFailures(arm) => {
            let own = arm.as_ref().and_then(|arm| failures.arms.get(arm));
            let (failed, runs) =
                own.map_or((failures.failed, failures.runs), |own| (own.failed, own.runs));
            let whose = arm.as_ref().map(|arm| format!(" under `{arm}`")).unwrap_or_default();
            let limit = percent(rule.failure_limit);
            format!("{failed} of {runs} runs{whose} failed, over the limit of {limit}")
        }
        Reason::AllAtFloor => format!(
            "every score is {}, the lowest possible, which cannot tell the arms apart",
            scale.mean(verdict.scale[0])
        ),
        Reason::NextLook(tasks) => format!("the sequential rule looks next at {tasks} tasks"),
        Reason::Luck => {
            format!("a router's lead may be luck: {}", luck(verdict, verdict.gate.as_ref()?))
        }
        Reason::Parts(_) => sections::finding(verdict),
        Reason::NoInterval => "the runs are too few for an interval".into(),
        Reason::NoCandidate => "there is nothing to compare a default with".into(),
        Reason::NoSharedTask => "the arms have no scored task in common".into(),
        Reason::OnlyControls => "the table has no task that is not a control".into(),
        Reason::NoScores => "no run has a score".into(),
        Reason::TooFewRepos => "the tasks so far come from too few repositories".into(),
        Reason::Unfinished => "the experiment is unfinished".into(),
        Reason::Invalidated => "the experiment did not test what its plan says".into(),
        _ => return None,
    })
}

/// What the candidate does, for the reasons that are about that.
fn predicate(verdict: &Verdict, wording: &Wording, reason: &Reason) -> Option<String> {
    let (rule, c, scale) = (&verdict.rule, verdict.deciding(), Scale::of(verdict).coarse());
    let more = wording.scores(["more", "higher"]);
    let gains = c.is_some_and(|c| c.change == Change::Better);
    let spends = c.and_then(|c| spending(verdict, c));
    let saves = spends.clone().filter(|(ratio, _)| *ratio < 1.0).map(|(_, words)| words);
    // What is shown in the candidate's favour comes before what stops it.
    let but = |shown: Option<&String>, rest: String| match shown {
        Some(shown) => format!("{shown}, but {rest}"),
        None => rest,
    };
    let gain = Some(&more).filter(|_| gains);
    let bar = format!("the {} asked for", scale.amount(rule.bar));
    let saving = format!("the {} asked for", percent(rule.least_saving()));
    let margin = format!("more than the {} allowed", scale.amount(rule.loss_margin()));
    let limit = format!("more than the limit of {} times the tokens", rule.cost_limit);
    let (condition, is_ruled_out) = match reason {
        Reason::Unmet(condition, shortfall) => (condition, *shortfall == Shortfall::RuledOut),
        Reason::Better => return Some(more),
        Reason::Worse => return Some(wording.scores(["fewer", "lower"])),
        Reason::Cheaper => {
            let level =
                if gains { more } else { wording.scores(["about as many", "about the same"]) };
            return Some(format!("{} and {level}", saves.as_deref().unwrap_or("spends less")));
        }
        Reason::InBand => {
            let band = scale.span(rule.band?) + scale.unit();
            return Some(format!("is inside the registered band of {band}, too close to call"));
        }
        Reason::InsideNoise => return Some("differs no more than identical runs differ".into()),
        Reason::HeldOutRuledOut => {
            return Some(format!("leads in hindsight, but on held-out runs does not gain {bar}"));
        }
        _ => return None,
    };
    let may_lose = rule.kind.weighs_saving()
        && c.and_then(|c| c.deciding).is_some_and(|ends| ends.low <= -rule.loss_margin());
    // While nothing is shown in its favour, a lesser condition that is open is no news.
    let condition = match condition {
        Condition::TokenLimit if !is_ruled_out && !gains && c.is_some() => &Condition::Gain,
        Condition::Margin if !is_ruled_out && saves.is_none() => &Condition::Saving,
        // A saving that is shown waits on the margin, whichever way is the nearer to settling.
        Condition::Gain if !is_ruled_out && saves.is_some() && may_lose => &Condition::Margin,
        other => other,
    };
    let is_blank = rule.kind == RuleKind::BetterOrCheaper && !gains && spends.is_none();
    Some(match (condition, is_ruled_out, &saves) {
        (_, false, _) if is_blank => "is not yet shown to do better or to spend less".into(),
        (Condition::Gain, false, _) if gains => format!("{more}, but perhaps by under {bar}"),
        // A rule that asks for no gain is a check for harm.
        (Condition::Gain, false, _) if rule.bar <= 0.0 => match c?.deciding?.low {
            loss @ ..0.0 => format!("shows no harm, but may lose up to {}", scale.amount(loss)),
            _ => "shows no harm".into(),
        },
        (Condition::Gain, true, _) if gains => format!("{more}, but by under {bar}"),
        (Condition::Gain, true, _) => format!("does not gain {bar}"),
        (Condition::Gain, false, _) => match spends.filter(|_| rule.kind.weighs_saving()) {
            Some((_, spends)) => format!("{spends}, and may or may not gain {bar}"),
            None => format!("may or may not gain {bar}"),
        },
        (Condition::TokenLimit, true, _) => but(gain, format!("needs {limit}")),
        (Condition::TokenLimit, false, _) => but(gain, format!("may need {limit}")),
        (Condition::Margin, true, _) => but(saves.as_ref(), format!("loses {margin}")),
        (Condition::Margin, false, _) => but(saves.as_ref(), format!("may lose {margin}")),
        (Condition::Saving, true, Some(saves)) => format!("{saves}, which is under {saving}"),
        (Condition::Saving, false, Some(saves)) => format!("{saves}, which may be under {saving}"),
        (Condition::Saving, true, None) => {
            spends.map_or_else(|| format!("does not save {saving}"), |(_, words)| words)
        }
        (Condition::Saving, false, None) => format!("may or may not save {saving}"),
        (Condition::SavingPerSolved, ..) => but(saves.as_ref(), "may save by giving up".into()),
    })
}

/// The ratio in the verdict's measure with its words, if a change is shown.
fn spending(verdict: &Verdict, c: &Comparison) -> Option<(f64, String)> {
    let ratio = c.ratios.of(verdict.measure()).filter(|ratio| shows(reliable(ratio), 1.0))?;
    Some((ratio.estimate, spends(verdict, ratio.estimate)))
}

/// Such as "costs 21% less a task".
pub(super) fn spends(verdict: &Verdict, ratio: f64) -> String {
    let (verb, less, noun, same) = match verdict.measure() {
        Measure::Cost => ("costs", "less", "a task", "as much a task"),
        Measure::Seconds => ("takes", "less", "time", "as long"),
        _ => ("uses", "fewer", "tokens", "as many tokens"),
    };
    let change = Scale::of(verdict).change(ratio).replace("less", less).replace('×', " times");
    format!("{verb} {change} {}", if ratio >= MULTIPLE { same } else { noun })
}

/// The missing runs of the candidate that the advice is about, if it has any.
fn missing(verdict: &Verdict) -> Option<usize> {
    let own = verdict.decisive().filter(|_| verdict.candidate.is_some());
    own.map(|c| c.missing).max().filter(|&runs| runs > 0)
}

/// The next step, where the advice does not imply it.
fn step(verdict: &Verdict) -> Option<String> {
    let step = match (verdict.reasons.last()?, &verdict.gate) {
        (Reason::Ceiling(..), Some(_)) => "use harder tasks",
        (Reason::Ceiling(..), None) => {
            "use harder tasks, or ask whether it is cheaper with the `saving` rule"
        }
        (Reason::Floor(..), _) => "use easier tasks or a smaller margin",
        (Reason::Unmeasured(_), _) if verdict.measure() == Measure::Cost => {
            "give every run its cost or the model its prices, or measure tokens"
        }
        (Reason::Unmeasured(_), _) => "record the figure for every run, or choose another measure",
        (Reason::NoCandidate, _) => "add an arm to test",
        (Reason::NoSharedTask, _) => "run every arm on the same tasks",
        (Reason::OnlyControls, _) => "add runs of tasks that count toward the decision",
        (Reason::NoScores | Reason::TooManyFailures(_), _) => {
            "mend what made them fail, then rerun them"
        }
        (Reason::AllAtFloor, _) => {
            "check that a right answer would score, then use easier tasks or a stronger model"
        }
        (Reason::TooFewRepos | Reason::NextLook(_) | Reason::Unfinished, _) => {
            "run more of the plan"
        }
        (Reason::Invalidated, _) => "mend that, and run it again",
        (Reason::MissingRuns, _) => {
            "mend what made them fail or go missing, and run the study again"
        }
        (Reason::Parts(_), _) => return sections::step(verdict),
        (_, Some(gate)) => return router_step(verdict, gate),
        _ => {
            let runs = missing(verdict).filter(|_| verdict.advice == Advice::Undecided)?;
            return Some(format!(
                "mend what left {} without a first-attempt score",
                count(runs, "run")
            ));
        }
    };
    Some(step.to_owned())
}

fn router_step(verdict: &Verdict, gate: &Gate) -> Option<String> {
    let step = match (verdict.advice, &verdict.reasons[..], &gate.luck[..]) {
        (Advice::NotWorthIt, ..) => "do not build the router",
        (_, [Reason::Luck], _) if gate.held_out_interval.is_empty() => {
            "run three replicates of each task"
        }
        (_, [Reason::Luck], [.., Luck::Shuffled(_)]) => {
            "more tasks may not mend that, so run more replicates of each task, or test the best \
             single arm with the `lift` rule"
        }
        (Advice::Adopt, ..) => {
            // The rule compares a router only with the defaults, so one arm may do nearly as well.
            let default = verdict.baseline.as_ref()?;
            let rivals = verdict.decisive().filter(|c| c.baseline == *default && c.diff > 0.0);
            match rivals.max_by(|a, b| a.diff.total_cmp(&b.diff)) {
                Some(c) if gate.held_out.get(default)? - c.diff < verdict.rule.bar => {
                    return Some(format!(
                        "`{}` alone gains {}, so add it to the defaults and check that a router \
                         beats it too before you build one",
                        c.arm,
                        Scale::of(verdict).coarse().amount(c.diff)
                    ));
                }
                _ => "build it",
            }
        }
        _ => return None,
    };
    Some(step.to_owned())
}
