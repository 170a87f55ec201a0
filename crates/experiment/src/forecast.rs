//! What a plan will cost, and whether it can reach a verdict.

use std::collections::BTreeMap;

use ctxlab_stats::{Power, Rule, RuleKind};
use serde::Serialize;

use crate::amend::{self, Consent};
use crate::error::Result;
use crate::estimate::Estimate;
use crate::findings;
use crate::open::OpenStudy;
use crate::packets::Packets;
use crate::verdict::{Scope, Verdict};

/// What a study will take and can show, known before any run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The question.
    pub title: String,
    /// Who will answer.
    pub model: String,
    /// The hash of the plan. Publishing it fixes the bar beforehand.
    pub plan_hash: String,
    /// Runs that this process would make, on an empty folder.
    pub runs: usize,
    /// Runs in the whole plan, over all shards.
    pub planned_runs: usize,
    /// The size of each arm's packets.
    pub packets: BTreeMap<String, PacketTokens>,
    /// What the runs would take.
    pub estimate: Estimate,
    /// What the tasks can show.
    pub power: Reach,
    /// The names of the checks, with those for the notes' commands.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// Sentences on tasks that a guard leaves out.
    pub notes: Vec<String>,
    /// Reasons why the plan may reach no verdict.
    pub warnings: Vec<String>,
}

/// The tokens of one arm's packets.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PacketTokens {
    /// The mean over tasks.
    pub mean: usize,
    /// The largest.
    pub most: usize,
}

/// What the plan's tasks can show.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reach {
    /// The tasks that the headline will rest on.
    pub tasks: usize,
    /// The rule's bar.
    pub bar: f64,
    /// The smallest true gain that they can be counted on to show.
    pub smallest_effect: Option<f64>,
    /// The tasks that it takes to show the bar.
    pub tasks_needed: Option<usize>,
    /// The task counts at which the rule looks.
    pub looks: Vec<usize>,
    /// `pilot` if the folder holds a verdict to measure the spread from, else `assumed`.
    pub source: &'static str,
    /// The spread and the power that these figures rest on.
    pub assumptions: Power,
}

impl Reach {
    fn of(study: &OpenStudy, tasks: usize) -> Self {
        let rule = &study.plan.spec().rule;
        // A folder without a readable verdict is the usual case before a first run.
        let pilot = Verdict::load(&study.folder).ok().and_then(|v| Power::from_pilot(&v.stats));
        let mut power = pilot.unwrap_or_default().under(rule);
        power.replicates = study.plan.spec().replicates as usize;
        Self {
            tasks,
            bar: rule.bar,
            smallest_effect: power.smallest_effect(tasks).ok(),
            tasks_needed: power.tasks_for(rule.bar).ok(),
            looks: rule.looks(tasks),
            source: if pilot.is_some() { "pilot" } else { "assumed" },
            assumptions: power,
        }
    }

    fn warnings(&self, rule: &Rule) -> Vec<String> {
        let Self { tasks, bar, .. } = self;
        let mut warnings = Vec::new();
        match self.smallest_effect.zip(self.tasks_needed) {
            _ if *tasks < 2 => warnings.push(format!(
                "the plan cannot reach a verdict: that takes two tasks or more, and it has {tasks}"
            )),
            Some((effect, needed)) if needed > *tasks => warnings.push(format!(
                "the plan is underpowered: {tasks} tasks cannot be counted on for a verdict unless \
                 the true gain is {:.0} points or more; a gain of {:.0} takes about {needed} tasks",
                100.0 * effect,
                100.0 * bar
            )),
            _ => {}
        }
        if rule.kind == RuleKind::Oracle && self.assumptions.replicates < 2 {
            let warning = "the oracle gate cannot fund with one replicate: none can be held out";
            warnings.push(warning.to_owned());
        }
        warnings
    }
}

/// Why the real run would be refused, if its folder holds the runs of another plan.
fn clash(study: &OpenStudy) -> Option<String> {
    let folder = &study.folder;
    let earlier = study.earlier.as_ref()?;
    let changes = earlier.changes_to(&study.plan).join("; ");
    let consent = Consent { reason: None, is_extension: false };
    if changes.is_empty() || amend::reason(earlier, &study.plan, folder, consent).is_some() {
        return None;
    }
    Some(format!(
        "`{}` holds runs of another plan ({changes}), so this one needs a new folder or an amendment",
        folder.path().display()
    ))
}

pub(crate) fn of(study: &OpenStudy, packets: &Packets) -> Result<Forecast> {
    let (plan, spec) = (&study.plan, study.plan.spec());
    let doubts = findings::doubts(plan);
    let scope = Scope::new(plan, &doubts);
    let power = Reach::of(study, scope.tasks);
    let mut warnings = power.warnings(&spec.rule);
    warnings.extend(scope.obstacle.as_ref().map(|void| void.cause.clone()));
    warnings.extend(clash(study));

    let order = plan.run_order();
    let mut sizes = BTreeMap::new();
    for arm in spec.arm_names() {
        let (mut total, mut most) = (0, 0);
        for task in &order {
            let packet = packets.get(&task.id, arm);
            let tokens = packet.tokens + packet.native_tokens.unwrap_or(0);
            (total, most) = (total + tokens, most.max(tokens));
        }
        sizes.insert(arm.to_owned(), PacketTokens { mean: total / order.len().max(1), most });
    }
    Ok(Forecast {
        title: spec.title.clone(),
        model: plan.model_names(),
        plan_hash: plan.hash.clone(),
        runs: order.len() * plan.runs_per_task(),
        planned_runs: plan.planned_runs(),
        packets: sizes,
        estimate: Estimate::of(study, packets)?,
        power,
        checks: spec.checks.iter().map(|check| check.name.clone()).collect(),
        notes: scope.notes(),
        warnings,
    })
}
