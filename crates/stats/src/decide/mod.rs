//! From estimates to advice, and the reasons for it.

mod claim;
mod effect;
mod router;

pub(crate) use self::claim::Figure;
pub(crate) use self::effect::Effect;
use crate::paired::Analysis;
use crate::{Advice, Change, Comparison, Reason, RuleKind, math};

/// A conclusion.
#[derive(Clone, Debug)]
pub(crate) struct Ruling {
    pub(crate) advice: Advice,
    pub(crate) reasons: Vec<Reason>,
    pub(crate) candidate: Option<String>,
    pub(crate) baseline: Option<String>,
    pub(crate) tasks_needed: Option<usize>,
}

impl Ruling {
    pub(crate) fn of(reason: Reason) -> Self {
        let (advice, reasons) = (reason.advice(), vec![reason]);
        Self { advice, reasons, candidate: None, baseline: None, tasks_needed: None }
    }

    fn against(self, baseline: &str) -> Self {
        Self { baseline: Some(baseline.to_owned()), ..self }
    }

    pub(crate) fn needing(self, tasks_needed: Option<usize>) -> Self {
        Self { tasks_needed, ..self }
    }
}

impl Analysis<'_> {
    /// The ruling on each candidate, the one that does best first. The comparisons in `scored` are
    /// those of `comparisons` before they allowed for missing runs.
    pub(crate) fn rulings(&self, comparisons: &[Comparison], scored: &[Comparison]) -> Vec<Ruling> {
        let judged = self.rule.candidates.iter().map(|arm| {
            let [own, scored] = [comparisons, scored]
                .map(|all| all.iter().filter(|c| &c.arm == arm).collect::<Vec<_>>());
            let mut ruling = self.candidate(&own);
            if ruling.advice == Advice::Undecided && own.iter().any(|c| c.missing > 0) {
                // More tasks cannot settle what the missing runs keep open.
                ruling = match self.candidate(&scored) {
                    open if open.advice == Advice::Undecided => ruling.needing(open.tasks_needed),
                    _ => Ruling { reasons: vec![Reason::MissingRuns], ..ruling.needing(None) },
                };
            }
            (self.merit(&ruling, &own), Ruling { candidate: Some(arm.clone()), ..ruling })
        });
        let mut judged: Vec<_> = judged.collect();
        judged.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal));
        judged.into_iter().map(|(_, ruling)| ruling).collect()
    }

    /// `own` holds one candidate's comparison with each default, in the rule's order.
    fn candidate(&self, own: &[&Comparison]) -> Ruling {
        if own.len() < self.rule.defaults.len() {
            return Ruling::of(Reason::NoSharedTask);
        }
        let mut effects = Vec::new();
        for c in own {
            let Some((interval, error)) = c.deciding.zip(c.standard_error) else {
                return self.no_interval(c.tasks).against(&c.baseline);
            };
            let worst = c.failure_bounds.map_or(c.diff, |bounds| bounds.low);
            // The default's mean is over all its tasks, whichever of them the candidate has.
            let means = self.cells[c.baseline.as_str()].iter().filter_map(|cell| cell.mean);
            effects.push(Effect {
                baseline: &c.baseline,
                baseline_mean: math::mean(means).unwrap_or(c.baseline_mean),
                score: Figure { estimate: c.diff, worst, interval, error, tasks: c.tasks },
                is_inside_noise: c.is_inside_noise(),
                spending: c.ratios.of(self.measure),
                tokens: c.ratios.tokens.as_ref(),
            });
        }
        self.advise(self.rule.kind, &effects)
    }

    pub(crate) fn no_interval(&self, tasks: usize) -> Ruling {
        let bar = self.rule.bar;
        Ruling::of(Reason::NoInterval).needing(self.tasks_for_score(tasks, 0.0, bar, bar))
    }

    /// How well a candidate does: by its advice, then its score, then its cost. Where a saving is
    /// what counts, scores are level unless a gain is shown.
    fn merit(&self, ruling: &Ruling, own: &[&Comparison]) -> [f64; 4] {
        let standing = match ruling.advice {
            Advice::Adopt => 4.0,
            Advice::Undecided => 3.0,
            Advice::Invalid => 2.0,
            Advice::NotWorthIt => 1.0,
            Advice::Harmful => 0.0,
        };
        let least = |figure: &dyn Fn(&Comparison) -> Option<f64>| {
            let least = own.iter().filter_map(|c| figure(c)).reduce(f64::min);
            least.map_or(f64::MIN, |value| (value / math::TIE).round())
        };
        let is_saving = self.rule.kind == RuleKind::Saving || ruling.reasons == [Reason::Cheaper];
        let gain =
            least(&|c| Some(if is_saving && c.change != Change::Better { 0.0 } else { c.diff }));
        let saving = least(&|c| Some(-c.ratios.of(self.measure)?.estimate));
        [standing, gain, saving, least(&|c| Some(c.diff))]
    }
}
