//! The one procedure that gives advice, to an arm and to a part of a context alike.
//!
//! A way to pass is a list of conditions that must all hold, so each is tested at the full error
//! rate: this is the intersection-union test of Berger (1982).

use super::{Figure, Ruling};
use crate::paired::Analysis;
use crate::{Advice, Condition, Ratio, Reason, RuleKind, math};

/// What a candidate does, against one default.
pub(crate) struct Effect<'a> {
    pub(crate) baseline: &'a str,
    pub(crate) baseline_mean: f64,
    pub(crate) score: Figure,
    pub(crate) is_inside_noise: bool,
    /// In the rule's measure.
    pub(crate) spending: Option<&'a Ratio>,
    pub(crate) tokens: Option<&'a Ratio>,
}

impl Analysis<'_> {
    /// `effects` has one entry for each default, in the rule's order.
    pub(crate) fn advise(&self, kind: RuleKind, effects: &[Effect<'_>]) -> Ruling {
        let gains: Vec<f64> = effects.iter().map(|effect| effect.score.estimate).collect();
        if let Some((index, distance)) = self.rule.band_holding(&gains) {
            return self.too_close(Reason::InBand, &effects[index], distance);
        }
        let losses = effects.iter().filter(|effect| effect.score.interval.high < 0.0);
        match (losses.min_by(|a, b| a.score.estimate.total_cmp(&b.score.estimate)), kind) {
            (Some(loss), _) if loss.is_inside_noise => self.inside_noise(loss),
            (Some(loss), _) => Ruling::of(Reason::Worse).against(loss.baseline),
            (None, RuleKind::Saving) => self.cheaper(effects),
            (None, RuleKind::BetterOrCheaper) => {
                either(self.better(effects), self.cheaper(effects))
            }
            (None, _) => self.better(effects),
        }
    }

    fn better(&self, effects: &[Effect<'_>]) -> Ruling {
        let mut ceilings = effects.iter().map(|e| self.ceiling(e.baseline, e.baseline_mean));
        ceilings.find_map(|ceiling| ceiling).unwrap_or_else(|| {
            let unmet = |effect: &Effect<'_>| {
                let noise = || effect.is_inside_noise.then(|| self.inside_noise(effect));
                let gain = self.test(Condition::Gain, effect.score).or_else(noise);
                gain.into_iter().chain(self.token_limit(effect.tokens)).collect()
            };
            all_met(effects, |effect| effect.score.estimate, unmet, Reason::Better)
        })
    }

    fn cheaper(&self, effects: &[Effect<'_>]) -> Ruling {
        let unmet = |effect: &Effect<'_>| {
            let Some(ratio) = effect.spending.filter(|ratio| ratio.unmeasured == 0) else {
                let runs = effect.spending.map_or(0, |ratio| ratio.unmeasured);
                return vec![Ruling::of(Reason::Unmeasured(runs))];
            };
            let (saved, solved) = (Figure::saved(ratio), effect.baseline_mean - self.table.floor());
            let per_solved = if self.table.is_bounded && solved < self.rule.loss_margin() {
                Some(Ruling::of(Reason::Floor(effect.baseline.to_owned(), effect.baseline_mean)))
            } else {
                let figure = (solved > math::TIE).then(|| saved.per_solved(effect.score, solved));
                figure.and_then(|figure| self.test(Condition::SavingPerSolved, figure))
            };
            let plain = [(Condition::Margin, effect.score), (Condition::Saving, saved)];
            let plain = plain.into_iter().filter_map(|(what, figure)| self.test(what, figure));
            let mut unmet: Vec<Ruling> = plain.collect();
            // A doubt about solved tasks is news only once the saving itself is shown.
            let is_shown = unmet.is_empty();
            unmet.extend(per_solved.filter(|ruling| is_shown || ruling.advice == Advice::Invalid));
            unmet
        };
        let saving = |effect: &Effect<'_>| effect.spending.map_or(0.0, |ratio| -ratio.estimate);
        all_met(effects, saving, unmet, Reason::Cheaper)
    }

    /// Why no arm could beat `default`, if none could.
    pub(super) fn ceiling(&self, default: &str, mean: f64) -> Option<Ruling> {
        let ruling = || Ruling::of(Reason::Ceiling(default.to_owned(), mean)).against(default);
        (!self.has_room(mean)).then(ruling)
    }

    /// Whether an arm could beat a default that has this `mean` by the bar.
    pub(crate) fn has_room(&self, mean: f64) -> bool {
        !self.table.is_bounded || self.rule.clears(self.table.scale[1] - mean)
    }

    pub(super) fn token_limit(&self, tokens: Option<&Ratio>) -> Option<Ruling> {
        self.test(Condition::TokenLimit, Figure::saved(tokens?))
    }

    fn inside_noise(&self, effect: &Effect<'_>) -> Ruling {
        self.too_close(Reason::InsideNoise, effect, effect.score.estimate.abs() / 2.0)
    }

    fn too_close(&self, reason: Reason, effect: &Effect<'_>, distance: f64) -> Ruling {
        let Figure { error, tasks, .. } = effect.score;
        let sd = error * (tasks as f64).sqrt();
        let needed = self.tasks_for_score(tasks, sd, distance, self.rule.bar);
        Ruling::of(reason).against(effect.baseline).needing(needed)
    }
}

/// The gravest of the conditions that are `unmet` against any default, or else `met`. Other things
/// being equal, the default against which the candidate has the least `merit` is named.
fn all_met(
    effects: &[Effect<'_>],
    merit: impl Fn(&Effect<'_>) -> f64,
    unmet: impl Fn(&Effect<'_>) -> Vec<Ruling>,
    met: Reason,
) -> Ruling {
    let mut hardest_first: Vec<&Effect<'_>> = effects.iter().collect();
    hardest_first.sort_by(|a, b| merit(a).total_cmp(&merit(b)));
    let rulings = hardest_first
        .iter()
        .flat_map(|effect| unmet(effect).into_iter().map(|ruling| ruling.against(effect.baseline)));
    let gravest = rulings.rev().max_by_key(|ruling| {
        (ruling.advice == Advice::NotWorthIt, ruling.advice == Advice::Invalid, ruling.tasks_needed)
    });
    gravest.unwrap_or_else(|| Ruling::of(met).against(hardest_first[0].baseline))
}

/// Better or cheaper: one pass is enough, and it takes two fails to fail.
fn either(mut better: Ruling, cheaper: Ruling) -> Ruling {
    let effort = |ruling: &Ruling| ruling.tasks_needed.unwrap_or(usize::MAX);
    match (better.advice, cheaper.advice) {
        (Advice::Adopt, _) => better,
        (_, Advice::Adopt) | (Advice::Invalid, _) | (Advice::NotWorthIt, Advice::Undecided) => {
            cheaper
        }
        (Advice::Undecided, Advice::Undecided) if effort(&cheaper) < effort(&better) => cheaper,
        // One way could be judged, so the study is valid. It cannot conclude that both fail.
        (Advice::NotWorthIt, Advice::Invalid) => {
            better.reasons.extend(cheaper.reasons);
            Ruling { advice: Advice::Undecided, ..better }
        }
        (Advice::NotWorthIt, _) if better.baseline == cheaper.baseline => {
            better.reasons.extend(cheaper.reasons);
            better
        }
        _ => better,
    }
}
