//! What a plan will cost, and whether it can reach a verdict.

use std::collections::BTreeMap;

use ctxlab_agents::{CodingAgent, Overhead};
use ctxlab_runner::{ToolOutput, Usage};
use ctxlab_stats::{Power, Rule, RuleKind};
use serde::Serialize;

use crate::error::Result;
use crate::findings::{self, PREAMBLE};
use crate::open::OpenStudy;
use crate::packets::{self, Packets};
use crate::ranking::Rerank;
use crate::verdict::{self, Scope, Verdict};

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

/// What the runs would take: from one call each, to every turn used in full.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The least and the most tokens.
    pub tokens: [u64; 2],
    /// The same in money, where prices are known.
    pub cost: Option<[f64; 2]>,
    /// False for an external agent, whose turns and prompts ctxlab does not limit.
    pub is_bounded: bool,
    /// By arm, the tokens of a coding agent's own prompt and tools, which are in every request.
    pub own_prompts: BTreeMap<String, u64>,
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
                 the true gain is {effect:.2} or more; the bar of {bar} takes about {needed} tasks"
            )),
            _ => {}
        }
        if rule.kind == RuleKind::Oracle && self.assumptions.replicates < 2 {
            let warning = "the oracle gate cannot fund with one replicate: none can be held out";
            warnings.push(warning.to_owned());
        }
        if rule.sequential && self.looks.len() == 1 {
            warnings
                .push("the plan has too few tasks for the sequential rule to stop early".into());
        }
        warnings
    }
}

/// Why the real run would be refused, if its folder holds the runs of another plan.
fn clash(study: &OpenStudy) -> Option<String> {
    let folder = &study.folder;
    let earlier = study.earlier.as_ref()?;
    let changes = earlier.changes_to(&study.plan).join("; ");
    (!changes.is_empty()).then(|| {
        let folder = folder.path().display();
        format!("`{folder}` holds runs of another plan ({changes}), so this one needs a new folder or an amendment")
})
}

pub(crate) fn of(study: &OpenStudy, packets: &Packets) -> Result<Forecast> {
    let (plan, spec) = (&study.plan, study.plan.spec());
    // The real run refuses a sequential rule on a shard, and so does this.
    verdict::early_looks(plan)?;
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
    let unforecast = spec.arms.iter().filter(|arm| arm.rerank.is_some()).map(|arm| {
        let most = arm.rerank_budget.unwrap_or(Rerank::BUDGET);
        format!(
            "These figures leave out the reranker of `{}`, which reads up to {most} tokens a task.",
            arm.name
        )
    });
    Ok(Forecast {
        title: spec.title.clone(),
        model: plan.model_names(),
        plan_hash: plan.hash.clone(),
        runs: order.len() * plan.runs_per_task(),
        planned_runs: plan.planned_runs(),
        packets: sizes,
        estimate: estimate(study, packets)?,
        power,
        notes: scope.notes().into_iter().chain(unforecast).collect(),
        warnings,
    })
}

fn estimate(study: &OpenStudy, packets: &Packets) -> Result<Estimate> {
    let (spec, counter) = (&study.spec, packets::counter(&study.spec, study.base())?);
    let (mut range, mut cost) = ([Usage::default(); 2], Some([0.0; 2]));
    let mut own_prompts = BTreeMap::new();
    for (arm, model) in &study.models {
        if let Some(agent) = CodingAgent::find(model) {
            let Overhead { prompt, tools, .. } = agent?.overhead()?;
            own_prompts
                .insert(arm.clone(), (counter.count(&prompt)? + counter.count(&tools)?) as u64);
        }
    }
    for task in study.plan.run_order() {
        let question = counter.count(&task.question)?;
        for arm in &spec.arms {
            let model = &study.models[&arm.name];
            let reply = u64::from(model.max_output_tokens);
            let turn = reply + ToolOutput::MAX_BYTES as u64 / 4;
            let (own, packet) = (own_prompts.get(&arm.name), packets.get(&task.id, &arm.name));
            let prompt = own.unwrap_or(&PREAMBLE)
                + (question + packet.tokens + packet.native_tokens.unwrap_or(0)) as u64;
            let calls = 1 + if arm.has_tools() { u64::from(model.turns()) } else { 0 };
            let times = u64::from(spec.replicates);
            let input = calls * prompt + turn * calls * (calls - 1) / 2;
            let [least, most] = [
                Usage::new(times * prompt, 0, 0),
                Usage::new(times * input, times * calls * reply, 0),
            ];
            range[0] += least;
            range[1] += most;
            cost = cost
                .zip(model.pricing().prices)
                .map(|([low, high], prices)| [low + prices.cost(least), high + prices.cost(most)]);
        }
    }
    let is_bounded = study.models.values().all(|model| model.capabilities().uses_job_tools);
    Ok(Estimate { tokens: range.map(Usage::total), cost, is_bounded, own_prompts })
}
