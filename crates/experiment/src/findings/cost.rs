//! Tokens and money, as the runs spent them.

use std::collections::BTreeMap;

use ctxlab_report::TextTable;
use ctxlab_runner::{CostSource, Usage};
use ctxlab_words::dollars;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::evidence::{Evidence, SPENDING};
use crate::ledger::{Grading, Ledger, PriceList};
use crate::limits::Bill;
use crate::packets::Packets;

/// The shortest prefix that hosted providers commonly cache, in tokens.
const CACHE_MINIMUM: u64 = 1024;
/// Instructions and tool definitions, in tokens, roughly.
pub(crate) const PREAMBLE: u64 = 400;

pub(crate) const UNREPORTED: &str = "The agent reported no tokens. Only its prompts and answers \
    were counted, which cannot show what an arm costs.";

/// What an experiment spent. Every attempt counts, failed and replaced ones too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// All its tokens.
    pub tokens: Usage,
    /// All its money in dollars, if the prices of every arm and judge are known.
    pub estimated_cost: Option<f64>,
    /// Where the money figures come from: the least direct source that any arm needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<CostSource>,
    /// The same by arm.
    pub arms: BTreeMap<String, ArmCost>,
    /// The part of all its tokens and money that went to judges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judges: Option<Bill>,
    /// Sentences on how these were counted.
    pub notes: Vec<String>,
}

/// What one arm spent. Its tokens and its money are totals over every attempt. The figures per case
/// and per correct answer rest on the runs that the arm's mean score rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArmCost {
    /// Its tokens.
    #[serde(flatten)]
    pub usage: Usage,
    /// Its tokens by model, where an agent used models that it or the proxy named.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Usage>,
    /// The share of its input that the provider read from a cache.
    pub cache_hit_rate: Option<f64>,
    /// Its money.
    pub cost: Option<f64>,
    /// Its mean cost of a run.
    pub cost_per_case: Option<f64>,
    /// That cost divided by its mean score, so that a score of 0.5 counts as half a correct answer.
    pub cost_per_correct: Option<f64>,
    /// The same in tokens.
    pub tokens_per_correct: Option<f64>,
}

impl Cost {
    /// Puts the figures per case and per correct answer on the runs that `verdict` compares. They stay
    /// means over all attempts for an arm whose runs gave no counts.
    pub(crate) fn align_with(&mut self, verdict: &ctxlab_stats::Verdict) {
        for (name, arm) in &mut self.arms {
            let score = verdict.arm_means.get(name).copied().unwrap_or(0.0);
            if let Some(&tokens) = verdict.arm_tokens.get(name) {
                arm.tokens_per_correct = per(tokens, score);
            }
            if let Some(&cost) = verdict.arm_costs.get(name) {
                (arm.cost_per_case, arm.cost_per_correct) = (Some(cost), per(cost, score));
            }
        }
    }
}

fn per(total: f64, count: f64) -> Option<f64> {
    (count > 0.0).then(|| total / count)
}

pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) -> Result<Cost> {
    let (prices, mut sources) = (PriceList::new(ledger.plan, &ledger.tally.spending), Vec::new());
    let mut bought = BTreeMap::<&str, (usize, f64)>::new();
    for cell in &ledger.cells {
        let (cases, correct) = bought.entry(cell.arm).or_default();
        *cases += 1;
        *correct += cell.graded.as_ref().map_or(0.0, |(grade, _)| grade.score);
    }
    let (mut total, mut arms) = (Usage::default(), BTreeMap::new());
    for (arm, spent) in &ledger.tally.paid {
        let reranking = ledger.tally.reranking.get(arm).copied();
        let (mut usage, reranking) = reranking.unwrap_or((Usage::default(), Some(0.0)));
        usage += spent.usage;
        total += usage;
        let cost = prices.cost(arm, spent);
        sources.extend(prices.cost(arm, &ledger.tally.spending[arm]).map(|cost| cost.source));
        let cost = cost.zip(reranking).map(|(cost, more)| cost.amount + more);
        let (cases, correct) = bought.get(arm.as_str()).copied().unwrap_or_default();
        let figures = ArmCost {
            usage,
            models: spent.models.clone(),
            cache_hit_rate: per(usage.cached as f64, usage.input as f64),
            cost,
            cost_per_case: cost.and_then(|cost| per(cost, cases as f64)),
            cost_per_correct: cost.and_then(|cost| per(cost, correct)),
            tokens_per_correct: per(usage.total() as f64, correct),
        };
        arms.insert(arm.clone(), figures);
    }

    let source = sources.into_iter().max();
    let mut header = vec!["Arm", "Input tokens", "Output tokens", "Input read from a cache"];
    header.extend(source.map(|_| "Cost"));
    let mut rows = vec![header.into_iter().map(String::from).collect()];
    for (arm, cost) in &arms {
        let mut row =
            vec![arm.clone(), cost.usage.input.to_string(), cost.usage.output.to_string()];
        row.push(format!("{:.0}%", cost.cache_hit_rate.unwrap_or(0.0) * 100.0));
        row.extend(source.map(|_| cost.cost.map_or("unknown".into(), dollars)));
        rows.push(row);
    }
    let mut notes = vec![
        "These totals count every attempt: controls, replaced runs and outages too.".to_owned(),
    ];
    let has_reused = ledger.cells.iter().any(|cell| cell.reused.is_some());
    notes.extend(has_reused.then(|| "They leave out reused runs, which cost nothing here.".into()));
    notes.extend(
        total
            .estimated
            .then(|| "No server reported some of these tokens, so ctxlab counted them.".into()),
    );
    if !ledger.tally.reranking.is_empty() {
        notes.push(
            "An arm's totals include its reranker, which was asked once for each task.".into(),
        );
    }
    let judging = &ledger.tally.judging;
    let judges = (!judging.is_empty()).then(|| judging.iter().copied().sum::<Bill>());
    let judges_cost: Option<f64> = judging.iter().map(|bill| bill.cost).sum();
    let is_judge = |grading: &Grading| grading.grader.model.is_some();
    notes.extend(match judges {
        Some(Bill { tokens, .. }) => {
            let cost = judges_cost.map_or("an unknown cost".into(), dollars);
            Some(format!("The judges used {} more tokens, at {cost}.", tokens.total()))
        }
        None => ledger
            .gradings
            .iter()
            .any(is_judge)
            .then(|| "What the judges spent was not recorded.".into()),
    });
    if total.partial {
        let uncounted = ledger.cells.iter().filter(|cell| cell.partial).count();
        let limit = match ledger.cells.len() {
            runs if uncounted == runs => UNREPORTED.into(),
            _ if uncounted == 0 => "Some earlier attempts reported no tokens.".into(),
            runs => format!(
                "{uncounted} of {runs} runs reported no tokens, so the cost figures rest on the others."
            ),
        };
        evidence.limits.extend((uncounted > 0).then(|| limit.clone()));
        notes.push(limit);
    }
    notes.extend(source.map(|source| source_note(source, ledger, &arms)));
    let prices = ledger.plan.local.prices;
    if (prices.is_some() || total.cached > 0)
        && ledger.plan.models.values().all(|model| model.capabilities().uses_job_tools)
    {
        let minimum = prices.and_then(|prices| prices.cache_minimum).unwrap_or(CACHE_MINIMUM);
        notes.extend(cache_note(minimum, &Packets::load_index(ledger.folder)?));
    }
    evidence.sections.push(TextTable { title: SPENDING.into(), note: notes.join(" "), rows });
    let estimated_cost =
        source.and_then(|_| arms.values().map(|arm| arm.cost).chain([judges_cost]).sum());
    total += Usage { partial: false, ..judges.unwrap_or_default().tokens };
    Ok(Cost { tokens: total, estimated_cost, source, arms, judges, notes })
}

/// Says where the costs come from, and what was assumed or set aside.
fn source_note(source: CostSource, ledger: &Ledger, arms: &BTreeMap<String, ArmCost>) -> String {
    let mut pricings = arms.iter().map(|(arm, cost)| (ledger.plan.pricing(arm), cost.usage));
    let note = match source {
        CostSource::Prices => "Costs are estimates, from the spec's prices.",
        CostSource::Reported => "Costs are the agent's own reports.",
        _ => "Costs are the agent's own reports; a run that made none is priced at the same rate.",
    };
    let more = if source == CostSource::Prices {
        let assumes = pricings.any(|(pricing, usage)| {
            let mut all = pricing.prices.iter().chain(pricing.model_prices.values());
            usage.cached > 0 && all.any(|prices| prices.cached.is_none())
        });
        assumes.then_some(" They have no `cached`, so a cache read costs a tenth of other input.")
    } else {
        let has_prices = pricings.any(|(pricing, _)| !pricing.is_empty());
        has_prices.then_some(" The spec's prices do not cover every arm, so they were not used.")
    };
    format!("{note}{}", more.unwrap_or(""))
}

/// Names the arms whose tasks share too short a prefix for the provider's cache.
fn cache_note(minimum: u64, packets: &Packets) -> Option<String> {
    let first = packets.tasks.values().next()?;
    let short = first.arms.iter().filter(|&(arm, packet)| {
        let is_shared = packets
            .tasks
            .values()
            .all(|task| task.arms.get(arm).is_some_and(|own| own.hash == packet.hash));
        PREAMBLE + if is_shared { packet.tokens as u64 } else { 0 } < minimum
    });
    let names: Vec<String> = short.map(|(arm, _)| format!("`{arm}`")).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Under {}, tasks share a prefix shorter than the {minimum} tokens that the provider \
             caches, so only a run's own later turns can hit the cache.",
            names.join(", ")
        )
    })
}
