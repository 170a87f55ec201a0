//! The tokens and the money that a plan will take, before any run.

use std::collections::BTreeMap;

use ctxlab_agents::{CodingAgent, Overhead};
use ctxlab_runner::{ModelSpec, Prices, Spending, ToolOutput, Usage};
use serde::Serialize;

use crate::error::Result;
use crate::findings::PREAMBLE;
use crate::ledger::has_criteria;
use crate::open::OpenStudy;
use crate::packets::{self, Packets};
use crate::ranking::Rerank;
use crate::spec::JudgeMode;

/// An agent's mean run, at the least and at the most. On SWE-bench Verified, mini-swe-agent's mean
/// is 13 to 40 requests by model (swebench.com), and a long run costs more than its share.
const AGENT_RUN: [Conversation; 2] = [
    Conversation { calls: 8, reply: 150, result: 350 },
    Conversation { calls: 45, reply: 600, result: 400 },
];

/// What a plan would take, with its rerankers and judges.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The least and the most tokens. For a model, that is from one call a run to every turn used in
    /// full. For an agent, it is the range of real agents' means.
    pub tokens: [u64; 2],
    /// The same in dollars, where all prices are known.
    pub cost: Option<[f64; 2]>,
    /// Whether some of those are an agent's list prices, because the spec gives none.
    pub uses_list_prices: bool,
    /// False for an external agent, whose turns and prompts ctxlab does not limit.
    pub is_bounded: bool,
    /// By arm, the tokens of a coding agent's own prompt and tools, which are in every request.
    pub own_prompts: BTreeMap<String, u64>,
}

/// The requests of one run, and the tokens of each reply and of each tool's result.
#[derive(Clone, Copy)]
struct Conversation {
    calls: u64,
    reply: u64,
    result: u64,
}

impl Conversation {
    fn usage(self, prompt: u64, is_cached: bool) -> Usage {
        let Self { calls, reply, result } = self;
        let last = prompt + (reply + result) * (calls - 1);
        let mut usage = Usage::new(calls * (prompt + last) / 2, calls * reply, 0);
        if is_cached {
            (usage.cache_write, usage.cached) = (last, usage.input - last);
        }
        usage
    }
}

impl Estimate {
    pub(crate) fn of(study: &OpenStudy, packets: &Packets) -> Result<Self> {
        let (spec, counter) = (&study.spec, packets::counter(&study.spec, study.base())?);
        let mut all = Self {
            tokens: [0; 2],
            cost: Some([0.0; 2]),
            uses_list_prices: false,
            is_bounded: study.models.values().all(|model| model.capabilities().uses_job_tools),
            own_prompts: BTreeMap::new(),
        };
        let (tasks, replicates) = (study.plan.run_order(), u64::from(spec.replicates));
        let questions = tasks.iter().map(|task| Ok(counter.count(&task.question)? as u64));
        let questions = questions.collect::<Result<Vec<_>>>()?;
        for arm in &spec.arms {
            let (model, mut own, mut asked) = (&study.models[&arm.name], PREAMBLE, String::new());
            if let Some(agent) = CodingAgent::find(model) {
                let Overhead { model, prompt, tools, .. } = agent?.overhead()?;
                (own, asked) = ((counter.count(&prompt)? + counter.count(&tools)?) as u64, model);
                all.own_prompts.insert(arm.name.clone(), own);
            }
            let (range, is_agent) =
                (conversations(model, arm.has_tools()), !model.capabilities().uses_job_tools);
            for (task, question) in tasks.iter().zip(&questions) {
                let packet = packets.get(&task.id, &arm.name);
                let prompt =
                    own + question + (packet.tokens + packet.native_tokens.unwrap_or(0)) as u64;
                all.add(model, &asked, replicates, range.map(|run| run.usage(prompt, is_agent)));
                if let Some(reranker) = &arm.rerank {
                    let most = arm.rerank_budget.unwrap_or(Rerank::BUDGET) as u64;
                    all.add(reranker, "", 1, one_question(reranker, *question, most));
                }
            }
        }
        let arms = spec.arms.len() as u64;
        let answer = study.models.values().map(|model| model.max_output_tokens).max().unwrap_or(0);
        for judge in &spec.judges {
            // A pair is judged in both orders.
            let (asked, shown) =
                if judge.mode == JudgeMode::Rubric { (arms, 1) } else { (arms * (arms - 1), 2) };
            for (_, question) in tasks.iter().zip(&questions).filter(|(task, _)| has_criteria(task))
            {
                let range = one_question(&judge.model, *question, shown * u64::from(answer));
                all.add(&judge.model, "", asked * replicates * u64::from(judge.passes), range);
            }
        }
        Ok(all)
    }

    /// Adds `times` this range of tokens. `asked` is the model that an agent asks for.
    fn add(&mut self, spec: &ModelSpec, asked: &str, times: u64, range: [Usage; 2]) {
        let listed = ctxlab_agents::profile(spec).and_then(|agent| agent.list_prices(asked));
        for (end, usage) in range.into_iter().enumerate() {
            let mut spent = Spending::default();
            (spent.usage, spent.models) = (usage, [(asked.to_owned(), usage)].into());
            let given = spec.pricing().by_prices(&spent).map(|cost| cost.amount);
            self.uses_list_prices |= given.is_none() && listed.is_some();
            let cost = given.or(listed.map(|range: [Prices; 2]| range[end].cost(usage)));
            self.tokens[end] += times * usage.total();
            self.cost = self.cost.zip(cost).map(|(mut sums, cost)| {
                sums[end] += times as f64 * cost;
                sums
            });
        }
    }
}

/// The shortest and the longest mean run of `model`.
fn conversations(model: &ModelSpec, has_tools: bool) -> [Conversation; 2] {
    let single = Conversation { calls: 1, reply: 0, result: 0 };
    let (reply, result) = (model.max_output_tokens.into(), ToolOutput::MAX_BYTES as u64 / 4);
    match model.capabilities() {
        can if can.is_managed => AGENT_RUN.map(|run| Conversation {
            calls: model.max_turns.map_or(run.calls, |turns| run.calls.min(turns.into())),
            ..run
        }),
        can if !can.uses_job_tools => [single, AGENT_RUN[1]],
        _ => [
            single,
            Conversation {
                calls: 1 + u64::from(has_tools) * u64::from(model.turns()),
                reply,
                result,
            },
        ],
    }
}

/// One request about a question, with up to `more` tokens beside it.
fn one_question(model: &ModelSpec, question: u64, more: u64) -> [Usage; 2] {
    [(0, 0), (more, model.max_output_tokens.into())]
        .map(|(more, reply)| Usage::new(PREAMBLE + question + more, reply, 0))
}
