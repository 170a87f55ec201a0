//! The differences that a report shows, as rows of a forest plot or of a table.

use ctxlab_stats::{Comparison, Gate, Interval, Rule, RuleKind, Verdict};
use serde::Serialize;

use crate::format::{self, count};
use crate::report::Slices;
use crate::scale::Scale;

/// One difference.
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

    fn hindsight(verdict: &Verdict, default: &str) -> Option<Self> {
        let gate = verdict.gate.as_ref()?;
        let null = gate.null.get(default)?;
        Some(Self {
            label: "oracle, in hindsight".to_owned(),
            context: format!("against {default}"),
            estimate: *gate.lead.get(default)?,
            remark: format!(
                "luck alone gives {} ({})",
                Scale::of(verdict).signed(null.median),
                format::p_value(null.p)
            ),
            ..Self::default()
        })
    }

    fn held_out(verdict: &Verdict, default: &str) -> Option<Self> {
        let gate = verdict.gate.as_ref()?;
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
            effects.extend(Effect::hindsight(verdict, default).map(|lead| Effect { band, ..lead }));
            effects.extend(Effect::held_out(verdict, default));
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
            return measure(part, hardest_default(gate)?);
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
