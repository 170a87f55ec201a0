//! How many tasks an effect needs, and how small an effect a plan can show.
//!
//! This is the sample size of a paired t-test (Miller 2024), with Student's quantiles in
//! place of normal ones so that it holds for small plans.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Rule, Verdict, math};

/// The largest number of tasks that is ever returned.
const MAX_TASKS: usize = 1_000_000_000;

/// What is assumed about an experiment before it runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Power {
    /// Standard deviation of a task's difference between two arms, with one replicate of each.
    pub sd: f64,
    /// The share of that variance which is rerun noise, and so shrinks with more replicates.
    pub replicate_share: f64,
    /// Replicates per task and arm.
    pub replicates: usize,
    /// The wanted probability that the interval excludes zero, when the effect is real.
    pub power: f64,
    /// The confidence of that interval.
    pub confidence: f64,
}

impl Default for Power {
    /// Pass-or-fail scores on which two arms disagree for one task in six.
    fn default() -> Self {
        Self { sd: 0.4, replicate_share: 0.0, replicates: 1, power: 0.8, confidence: 0.95 }
    }
}

impl Power {
    /// Assumes that a task's difference has this standard deviation.
    pub fn assume(sd: f64) -> Self {
        Self { sd, ..Self::default() }
    }

    /// Takes the spread and the replicates of a pilot's least certain candidate.
    ///
    /// `None` unless some comparison has two tasks or more.
    pub fn from_pilot(pilot: &Verdict) -> Option<Self> {
        let (variance, noise) = (pilot.comparisons.iter())
            .filter(|c| pilot.rule.decides(c))
            .filter_map(|c| Some((c.standard_error?.powi(2) * c.tasks as f64, &c.noise)))
            .max_by(|a, b| a.0.total_cmp(&b.0))?;
        let cells = pilot.failures.arms.len() * (pilot.tasks + pilot.left_out.tasks.len());
        let replicates = (pilot.failures.runs as f64 / cells as f64).round().max(1.0);
        let rerun = noise.as_ref().map_or(0.0, |noise| noise.replicate_variance);
        let single = (variance - rerun / replicates).max(0.0) + rerun;
        (single > 0.0).then(|| Self {
            sd: single.sqrt(),
            replicate_share: rerun / single,
            replicates: replicates as usize,
            confidence: pilot.rule.confidence,
            ..Self::default()
        })
    }

    /// Takes the confidence at which `rule` decides, once [resolved](Rule::resolve): higher than
    /// its nominal one where several candidates or looks share the error rate.
    #[must_use]
    pub fn under(self, rule: &Rule) -> Self {
        Self { confidence: (1.0 - rule.rates(None, 0).null).min(0.9999), ..self }
    }

    /// The fewest tasks that show a true `effect` with the wanted probability.
    pub fn tasks_for(&self, effect: f64) -> Result<usize, Error> {
        self.check()?;
        Error::unless(effect.is_finite() && effect > 0.0, "bar", "give an effect above 0")?;
        let (mut too_few, mut enough) = (1, 2);
        while self.detectable(enough) > effect {
            Error::unless(enough < MAX_TASKS, "bar", "no plan can show so small an effect")?;
            (too_few, enough) = (enough, enough * 2);
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            *(if self.detectable(middle) > effect { &mut too_few } else { &mut enough }) = middle;
        }
        Ok(enough)
    }

    /// The smallest true effect that `tasks` show with the wanted probability.
    pub fn smallest_effect(&self, tasks: usize) -> Result<f64, Error> {
        self.check_plan(tasks)?;
        Ok(self.detectable(tasks))
    }

    /// The true effect at which a `lift` rule passes with the wanted probability.
    ///
    /// It is above `bar` however many tasks there are, since the estimate must clear the bar too.
    pub fn funded_effect(&self, tasks: usize, bar: f64) -> Result<f64, Error> {
        self.check_plan(tasks)?;
        Ok(self.detectable(tasks).max(bar + math::normal_quantile(self.power) * self.error(tasks)))
    }

    fn error(&self, tasks: usize) -> f64 {
        let kept = 1.0 - self.replicate_share + self.replicate_share / self.replicates as f64;
        self.sd * (kept / tasks as f64).sqrt()
    }

    fn detectable(&self, tasks: usize) -> f64 {
        let quantile = |p| math::student_quantile(p, tasks as f64 - 1.0);
        (quantile(0.5 + self.confidence / 2.0) + quantile(self.power)) * self.error(tasks)
    }

    fn check_plan(&self, tasks: usize) -> Result<(), Error> {
        self.check()?;
        Error::unless(tasks > 1, "tasks", "one task gives no interval; plan two or more")
    }

    fn check(&self) -> Result<(), Error> {
        let require = Error::unless;
        require(self.sd > 0.0 && self.sd < 1e18, "sd", "give a standard deviation above 0")?;
        let share = (0.0..=1.0).contains(&self.replicate_share);
        require(share, "replicate_share", "give a share from 0 to 1")?;
        require(self.replicates > 0, "replicates", "give 1 or more")?;
        let power = (0.5..=0.9999).contains(&self.power);
        require(power, "power", "give a probability from 0.5 to 0.9999, such as 0.8")?;
        Error::check_confidence(self.confidence)
    }
}
