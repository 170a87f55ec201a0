//! The verdict in words and tables, the same for the page and for Markdown.

use ctxlab_stats::{Comparison, Gate, GradingPair, Interval, Part, Rule, RuleKind, Verdict};
use serde::Serialize;

use crate::format::{self, count, names, percent, signed};
use crate::measure;
use crate::report::{Report, Slices};
use crate::table::TextTable;

/// One difference, as a row of a forest plot or of a table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Effect {
    pub(crate) label: String,
    pub(crate) context: String,
    pub(crate) estimate: f64,
    /// The interval that decides.
    pub(crate) interval: Option<[f64; 2]>,
    pub(crate) noise: Option<f64>,
    /// The registered band, on the row that it is measured against.
    pub(crate) band: Option<[f64; 2]>,
    /// The word for the change, if it has one.
    pub(crate) change: String,
    pub(crate) record: Option<Record>,
    pub(crate) remark: String,
}

/// The tasks that an arm won and lost against its baseline.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Record {
    arm: String,
    against: String,
    counts: [(&'static str, usize); 3],
    /// Whether the heat map's means give these counts, so that each can open its tasks.
    is_linked: bool,
}

impl Record {
    pub(crate) fn of(verdict: &Verdict, c: &Comparison) -> Self {
        // The oracle's rule drops a replicate that any arm lacks, and the heat map does not.
        let is_linked = verdict.rule.kind != RuleKind::Oracle || verdict.left_out.runs == 0;
        let counts = [("won", c.wins), ("lost", c.losses), ("tied", c.ties)];
        Self { arm: c.arm.clone(), against: c.baseline.clone(), counts, is_linked }
    }

    pub(crate) fn words(&self) -> String {
        self.counts.map(|(outcome, tasks)| format!("{tasks} {outcome}")).join(", ")
    }
}

pub(crate) fn ends(interval: &Interval) -> [f64; 2] {
    [interval.low, interval.high]
}

impl Effect {
    fn paired(verdict: &Verdict, comparison: &Comparison) -> Self {
        let remark = match comparison.missing {
            0 => String::new(),
            runs => format!("allows for {}", count(runs, "missing run")),
        };
        Self {
            label: comparison.arm.clone(),
            context: format!("against {}", comparison.baseline),
            estimate: comparison.diff,
            interval: comparison.deciding.as_ref().map(ends),
            noise: comparison.noise.as_ref().map(|noise| noise.band),
            band: None,
            change: comparison.change.to_string(),
            record: Some(Record::of(verdict, comparison)),
            remark,
        }
    }

    fn hindsight(gate: &Gate, default: &str) -> Option<Self> {
        Some(Self {
            label: "oracle, in hindsight".to_owned(),
            context: format!("against {default}"),
            estimate: *gate.lead.get(default)?,
            remark: "flattered by luck".to_owned(),
            ..Self::default()
        })
    }

    fn held_out(gate: &Gate, default: &str) -> Option<Self> {
        Some(Self {
            label: "oracle, held out".to_owned(),
            context: format!("against {default}"),
            estimate: *gate.held_out.get(default)?,
            interval: gate.held_out_interval.get(default).map(ends),
            remark: "scored on unseen replicates".to_owned(),
            ..Self::default()
        })
    }
}

/// The line that a difference must pass, and its name.
pub(crate) fn threshold(rule: &Rule) -> (f64, &'static str) {
    if rule.kind == RuleKind::Saving { (-rule.loss_margin(), "margin") } else { (rule.bar, "bar") }
}

pub(crate) fn hardest_default(gate: &Gate) -> Option<&String> {
    gate.lead.iter().min_by(|a, b| a.1.total_cmp(b.1)).map(|(default, _)| default)
}

/// Every difference: the oracle's first, if there is one.
pub(crate) fn effects(verdict: &Verdict) -> Vec<Effect> {
    let rule = &verdict.rule;
    let band = |default: &String, hardest: Option<&String>| {
        rule.band.filter(|_| rule.band_against.as_ref().or(hardest) == Some(default))
    };
    let mut effects = Vec::new();
    if let Some(gate) = &verdict.gate {
        for default in &rule.defaults {
            let band = band(default, hardest_default(gate));
            effects.extend(Effect::hindsight(gate, default).map(|lead| Effect { band, ..lead }));
            effects.extend(Effect::held_out(gate, default));
        }
    }
    let hardest = verdict.deciding().map(|comparison| &comparison.baseline);
    for comparison in &verdict.comparisons {
        let mut effect = Effect::paired(verdict, comparison);
        if rule.kind != RuleKind::Oracle && rule.candidates.contains(&comparison.arm) {
            effect.band = band(&comparison.baseline, hardest);
        }
        effects.push(effect);
    }
    effects
}

/// The difference that decides `whole`, measured again on each part, and its name.
pub(crate) fn slice_effects(whole: &Verdict, slices: &Slices) -> Option<(String, Vec<Effect>)> {
    let on_part = |part: &Verdict| {
        if let Some(gate) = &whole.gate {
            let measure =
                if gate.held_out.is_empty() { Effect::hindsight } else { Effect::held_out };
            return measure(part.gate.as_ref()?, hardest_default(gate)?);
        }
        let Comparison { arm, baseline, .. } = whole.deciding()?;
        let same = part.comparisons.iter().find(|c| (&c.arm, &c.baseline) == (arm, baseline));
        let mut effect = Effect::paired(part, same?);
        effect.record.iter_mut().for_each(|record| record.is_linked = false);
        Some(effect)
    };
    let name = on_part(whole).map(|effect| format!("{} {}", effect.label, effect.context))?;
    let effects = slices.parts.iter().filter_map(|(name, part)| {
        Some(Effect { label: name.clone(), context: count(part.tasks, "task"), ..on_part(part)? })
    });
    Some((name, effects.collect()))
}

pub(crate) fn slice_table(report: &Report<'_>, slices: &Slices) -> TextTable {
    let mut table = TextTable::new(format!("By {}", slices.by), [""; 0]);
    let verdicts = || slices.parts.iter().map(|(_, verdict)| verdict);
    table.push_column("Mean score", slices.parts.iter().map(|(name, _)| Some(name.clone())));
    let decided = |part: &Verdict| part.advice.to_string();
    table.push_column("Advice", verdicts().map(|part| slices.with_advice.then(|| decided(part))));
    table.push_column("Tasks", verdicts().map(|part| Some(format::whole(part.tasks as f64))));
    for &arm in &report.arms {
        let means = verdicts().map(|part| part.arm_means.get(arm).copied().map(format::score));
        table.push_column(arm, means);
    }
    let oracles = verdicts().map(|part| part.gate.as_ref().map(|gate| format::score(gate.oracle)));
    table.push_column("Oracle", oracles);
    table
}

/// What each section does. It has no rows unless the verdict is on parts.
pub fn part_table(verdict: &Verdict) -> TextTable {
    let note = format!(
        "Each effect is that of having the section, on average over the others being there or not, \
         with its {} interval.",
        percent(verdict.level())
    );
    let mut table = TextTable::new("Sections", [""; 0]).note(note);
    let column = |cell: fn(&Part) -> Option<String>| verdict.parts.iter().map(cell);
    table.push_column("Section", column(|part| Some(part.name.clone())));
    table.push_column("Advice", column(|part| Some(part.advice.to_string())));
    table.push_column("Size in tokens", column(|part| Some(format::whole(part.tokens as f64))));
    table.push_column(
        "Score",
        column(|part| {
            Some(format!("{} ({})", signed(part.diff?), format::span(ends(&part.interval?))))
        }),
    );
    let spending = format!("{} a run", measure::name(verdict.measure()));
    table.push_column(
        &spending,
        column(|part| Some(format::ratio(part.ratio?, part.shown_ratio_interval()))),
    );
    table
}

/// How far each two gradings of the same runs agree.
pub fn agreement_table(pairs: &[GradingPair]) -> TextTable {
    let header = ["Gradings", "Runs", "Same score", "Mean gap", "κ", "Linear κ", "Quadratic κ"];
    let mut table = TextTable::new("Agreement between gradings", header)
        .note("Cohen's κ is 1 for full agreement and 0 for chance.");
    for pair in pairs {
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
    table
}

pub(crate) fn pair_names(verdict: &Verdict) -> impl Iterator<Item = Option<String>> {
    verdict.comparisons.iter().map(|c| Some(format!("{} against {}", c.arm, c.baseline)))
}

/// The statistics that do not decide. The page keeps them behind a fold.
pub(crate) fn test_table(verdict: &Verdict) -> TextTable {
    let note = "None of these decides. They rest on the scored runs alone, and the interval here is \
                not widened for several candidates or looks.";
    let mut table = TextTable::new("Other statistics", [""; 0]).note(note);
    let column = |cell: fn(&Comparison) -> Option<String>| verdict.comparisons.iter().map(cell);
    table.push_column("Comparison", pair_names(verdict));
    let name = format!("Plain {} interval", percent(verdict.rule.confidence));
    table.push_column(&name, column(|c| Some(format::span([c.low?, c.high?]))));
    table.push_column("Test", column(|c| Some(format::p_value(c.p))));
    table.push_column(
        "After Holm's adjustment",
        column(|c| (c.p_holm > c.p).then(|| format::p_value(c.p_holm))),
    );
    table
}

/// The rule, with one sentence for each of its conditions.
pub(crate) fn rule_sentences(verdict: &Verdict) -> Vec<String> {
    let rule = &verdict.rule;
    let (defaults, bar) = (names(&rule.defaults, "and"), rule.bar);
    let (candidates, level) = (names(&rule.candidates, "or"), percent(verdict.level()));
    let better = format!(
        "{candidates} must beat {defaults} by {bar}, with the {level} interval above zero."
    );
    let cheaper = format!(
        "save {} of the {}. The {level} intervals must show a saving, also for each solved task, \
         and rule out a loss of {} in score.",
        percent(rule.least_saving()),
        verdict.measure(),
        rule.loss_margin()
    );
    let tokens = format!("It must be shown to use at most {} times the tokens.", rule.cost_limit);
    let mut sentences = match rule.kind {
        _ if !verdict.parts.is_empty() => vec![
            format!(
                "A section must raise the score by {bar}, with the {level} interval above zero. {tokens}"
            ),
            format!("Or else it must {cheaper}"),
        ],
        RuleKind::Oracle => vec![
            format!(
                "The best arm for each task must lead {defaults} by {bar}, on held-out replicates \
                 too, and beat shuffled labels."
            ),
            tokens,
        ],
        RuleKind::Saving => vec![format!("Against {defaults}, {candidates} must {cheaper}")],
        RuleKind::BetterOrCheaper => {
            vec![format!("{better} {tokens}"), format!("Or else it must {cheaper}")]
        }
        _ => vec![better, tokens],
    };
    sentences.push(format!("Up to {} of runs may fail.", percent(rule.failure_limit)));
    if let Some(&tasks) = rule.extends.last() {
        sentences
            .push(format!("The study was extended after a verdict on {}.", count(tasks, "task")));
    }
    if let Some([low, high]) = rule.band {
        let over =
            rule.band_against.as_ref().map_or_else(String::new, |arm| format!(" over `{arm}`"));
        sentences.push(format!("A gain of {low} to {high}{over} is too close to call."));
    }
    if rule.sequential {
        sentences.push("The experiment may end early, at looks fixed beforehand.".to_owned());
    }
    sentences
}

/// How the guess that was registered for the oracle did.
pub fn guess_sentence(verdict: &Verdict) -> Option<String> {
    let guess = verdict.gate.as_ref()?.guess.as_ref()?;
    Some(format!(
        "The guess made beforehand named the best arm on {} of {} ({} with ties); chance gives \
         {:.1} ({}).",
        guess.hits,
        count(guess.tasks, "task"),
        guess.hits_with_ties,
        guess.chance,
        format::p_value(guess.p)
    ))
}

/// What no experiment of this size and design can show.
pub(crate) fn limits(report: &Report<'_>) -> Vec<String> {
    let verdict = &report.verdict;
    let mut limits = vec![format!(
        "The result rests on {}. It says nothing of other kinds of task, other code or another \
         model.",
        count(report.deciding_tasks(), "task")
    )];
    if let Some(Comparison { arm, baseline, deciding: Some(interval), .. }) = verdict.deciding() {
        limits.push(format!(
            "Any true difference between `{arm}` and `{baseline}` from {} fits these scores.",
            format::span(ends(interval))
        ));
    }
    if verdict.gate.is_some() {
        limits.push(
            "The oracle chooses from each task's own scores. A real router has only the question, \
             and will gain less."
                .to_owned(),
        );
    }
    if !verdict.parts.is_empty() {
        limits.push(
            "Sections that repeat or need each other share their effect, so dropping several at \
             once may do more than their figures add up to."
                .to_owned(),
        );
    }
    limits
}
