//! The one plain sentence that follows a verdict's advice: what was found, and the next step.

use ctxlab_stats::{Advice, Condition, Gate, Luck, Measure, Reason, Scope, Shortfall, Verdict};
use ctxlab_words::count;

use super::findings::luck;
use super::wording::Wording;
use crate::format::{self, percent};

/// Of the sections that share a word of advice, the sentence names this many.
const NAMED: usize = 3;

/// What was found, and the next step. Neither has a full stop.
pub(super) fn of(verdict: &Verdict, wording: &Wording) -> (String, String) {
    let figures = match (verdict.reasons.first(), verdict.advice) {
        (Some(Reason::TooFewRepos | Reason::NextLook(_)), _) | (_, Advice::Invalid) => None,
        _ => wording.figures(verdict),
    };
    let mut finding = figures.unwrap_or_default();
    for reason in &verdict.reasons {
        finding = match (cause(verdict, reason), comment(verdict, reason)) {
            (Some(cause), _) if finding.is_empty() => format::capitalised(&cause),
            (Some(cause), _) => format!("{finding}, but {cause}"),
            (None, Some(comment)) => format!("{finding}, {comment}"),
            (None, None) => finding,
        };
    }
    if verdict.rule.scope == Scope::TheseTasks && verdict.advice != Advice::Invalid {
        finding = format!("{finding} (this holds for these {} only)", count(verdict.tasks, "task"));
    }
    let settling = super::undecided::step(verdict, wording);
    let thing = verdict.candidate.as_deref().map_or("it".to_owned(), |arm| wording.label(arm));
    let step = match (step(verdict), settling, verdict.advice) {
        (Some(step), Some(settling), _) => format!("{step}, and {settling}"),
        (Some(step), None, _) | (None, Some(step), _) => step,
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

/// A clause that needs no figures before it, for the reasons that have one.
fn cause(verdict: &Verdict, reason: &Reason) -> Option<String> {
    let (rule, failures, measure) = (&verdict.rule, &verdict.failures, verdict.measure());
    Some(match reason {
        Reason::Ceiling(arm, mean) => format!(
            "`{arm}` already scores {mean:.3}, so no arm could beat it by the bar of {}",
            rule.bar
        ),
        Reason::Floor(arm, mean) => format!(
            "`{arm}` scores only {mean:.3}, so an arm that solved nothing would be within the \
             margin of {}",
            rule.loss_margin()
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
            verdict.scale[0]
        ),
        Reason::NextLook(tasks) => format!("the sequential rule looks next at {tasks} tasks"),
        Reason::Luck => luck(verdict, verdict.gate.as_ref()?),
        Reason::Parts(_) => sections(verdict),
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

/// A clause that follows the figures, for the reasons that have one.
fn comment(verdict: &Verdict, reason: &Reason) -> Option<String> {
    let (rule, deciding) = (&verdict.rule, verdict.deciding());
    let (bar, saving) = (format!("the bar of {}", rule.bar), percent(rule.least_saving()));
    let limit = format!("more than the limit of {} times the tokens", rule.cost_limit);
    let (condition, shortfall) = match reason {
        Reason::Unmet(condition, shortfall) => (condition, shortfall),
        Reason::InBand => {
            return rule
                .band
                .map(|[low, high]| format!("inside the registered band of {low} to {high}"));
        }
        Reason::InsideNoise => return Some("no more than identical runs differ".into()),
        Reason::HeldOutRuledOut => return Some(format!("so it falls short of {bar}")),
        Reason::MissingRuns => {
            let runs = missing(verdict).map_or("runs".into(), |runs| count(runs, "run"));
            return Some(format!("which depends on {runs} without a first-attempt score"));
        }
        _ => return None,
    };
    let wanted = if *condition == Condition::Gain { bar } else { format!("a saving of {saving}") };
    Some(match (condition, shortfall) {
        // A rule that asks for no gain is a check for harm.
        (Condition::Gain, Shortfall::EstimateShort | Shortfall::MayBeChance)
            if rule.bar <= 0.0 && deciding.is_some() =>
        {
            "so no harm is shown".into()
        }
        (Condition::TokenLimit, Shortfall::RuledOut) => format!("but it needs {limit}"),
        (Condition::TokenLimit, _) => format!("but it may need {limit}"),
        (Condition::Margin, Shortfall::RuledOut) => {
            format!("a loss of over {}", rule.loss_margin())
        }
        (Condition::Margin, _) => {
            format!("which does not rule out a loss of {}", rule.loss_margin())
        }
        (Condition::SavingPerSolved, _) => {
            "but that may not hold for each solved task, so it may save by giving up".into()
        }
        (Condition::Gain, Shortfall::RuledOut) => match deciding.and_then(|c| c.deciding) {
            Some(gain) => format!("so it gains at most {:.3}, under {wanted}", gain.high.max(0.0)),
            None => format!("under {wanted} even in hindsight"),
        },
        (Condition::Saving, Shortfall::RuledOut) => {
            let link = if verdict.reasons.len() > 1 { "and" } else { "so" };
            match 1.0 - deciding?.ratios.of(verdict.measure())?.deciding?.low {
                ..=0.0 => format!("{link} it saves nothing"),
                most => format!(
                    "{link} it saves at most {}, under the {saving} asked for",
                    percent(most)
                ),
            }
        }
        (_, Shortfall::EstimateShort) => format!("short of {wanted} without ruling it out"),
        (_, Shortfall::MayBeChance) => format!("which meets {wanted} but could be chance"),
        (_, Shortfall::TooEarly) => format!("too near {wanted} to stop early"),
    })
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
        (Reason::Parts(_), _) => return trimming(verdict),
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
                        "`{}` alone gains {:+.3}, so add it to the defaults and check that a router \
                         beats it too before you build one",
                        c.arm, c.diff
                    ));
                }
                _ => "build it",
            }
        }
        _ => return None,
    };
    Some(step.to_owned())
}

fn sections(verdict: &Verdict) -> String {
    let clauses = [
        (Advice::Harmful, "lowers the score", "lower the score"),
        (Advice::Adopt, "earns its tokens", "earn their tokens"),
        (Advice::NotWorthIt, "is not worth its tokens", "are not worth their tokens"),
        (Advice::Undecided, "is undecided", "are undecided"),
        (Advice::Invalid, "cannot be judged", "cannot be judged"),
    ];
    let clauses = clauses.into_iter().filter_map(|(advice, one, several)| {
        let own = verdict.parts.iter().filter(|part| part.advice == advice);
        let names: Vec<String> = own.map(|part| part.name.clone()).collect();
        match names.len() {
            0 => None,
            1 => Some(format!("`{}` {one}", names[0])),
            2..=NAMED => Some(format!("{} {several}", format::names(&names, "and"))),
            more => Some(format!("{more} {several}")),
        }
    });
    let clauses = clauses.collect::<Vec<_>>().join(", ");
    format!("of {}, {clauses}", count(verdict.parts.len(), "section"))
}

fn trimming(verdict: &Verdict) -> Option<String> {
    let dropped = || verdict.parts.iter().filter(|part| !part.is_kept());
    if dropped().next().is_none() {
        return (verdict.advice == Advice::Adopt).then(|| "keep the notes as they are".into());
    }
    let sections = count(dropped().count(), "section");
    let tokens = count(dropped().map(|part| part.tokens).sum(), "token");
    Some(format!("drop {sections} ({tokens}) and confirm the trimmed notes on held-out tasks"))
}
