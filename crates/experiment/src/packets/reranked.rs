//! Maps whose leading files a model has ordered. These are the only packets that cost anything.
//!
//! Such an arm first gets the ranker's own map, which is enough for the guards and for a forecast.
//! The model is asked only once the plan is registered, and what it was paid for is kept.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use ctxlab_runner::{Model, Usage};
use serde::{Deserialize, Serialize};

use super::build::{Builder, cell};
use super::store::{ArmPacket, Packets, hash_of};
use crate::error::{Context as _, Result, ensure};
use crate::observer::{Progress, Stage, Warning, Watch};
use crate::open::OpenStudy;
use crate::ranking::Rerank;
use crate::runs::{Connected, RunOptions};

/// A process that is killed loses the replies of at most this long.
const SAVE_EVERY: Duration = Duration::from_secs(5);

/// How one map was reranked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reranking {
    /// A hash of the model's settings, the question and the map before reranking.
    key: String,
    pub(crate) tokens: Usage,
    /// By the reranker's prices, if it has any.
    pub(crate) cost: Option<f64>,
    pub(crate) seconds: f64,
    /// Why the ranker's own order was kept.
    pub(crate) warning: Option<String>,
    /// The model gave no reply at all, so the arm did not get its treatment on this task.
    pub(crate) unanswered: bool,
    /// The optional fields that its server refused, and that the request went without.
    pub(crate) dropped: Vec<String>,
}

impl ArmPacket {
    /// Whether a reranker has replied, usefully or not.
    pub(crate) fn is_reranked(&self) -> bool {
        self.rerank.as_ref().is_some_and(|own| !own.unanswered)
    }
}

impl Packets {
    /// Each reranking, with its arm.
    pub(crate) fn rerankings(&self) -> impl Iterator<Item = (&str, &Reranking)> {
        let packets = self.tasks.values().flat_map(|task| &task.arms);
        packets.filter_map(|(arm, packet)| Some((arm.as_str(), packet.rerank.as_ref()?)))
    }

    /// What is left of the spending limits for the runs.
    pub(crate) fn leave_for_runs(&self, limits: &RunOptions) -> RunOptions {
        let tokens: u64 = self.rerankings().map(|(_, own)| own.tokens.total()).sum();
        let cost: f64 = self.rerankings().filter_map(|(_, own)| own.cost).sum();
        RunOptions {
            max_tokens: limits.max_tokens.map(|limit| limit.saturating_sub(tokens)),
            max_cost: limits.max_cost.map(|limit| (limit - cost).max(0.0)),
            ..limits.clone()
        }
    }
}

/// A map that is still to be reranked.
pub(crate) struct Due<'a> {
    /// Positions among the plan's tasks and the spec's arms.
    task: usize,
    arm: usize,
    model: &'a Model,
    key: String,
}

/// Puts in place the reranked maps that the folder holds, and returns those that it lacks.
pub(crate) fn restore_reranked<'a>(
    study: &OpenStudy,
    packets: &mut Packets,
    models: &'a Connected,
) -> Vec<Due<'a>> {
    let stored = LazyCell::new(|| Packets::load(&study.folder).ok());
    let mut due = Vec::new();
    for (task_at, task) in study.plan.tasks().iter().enumerate() {
        for (arm_at, arm) in study.spec.arms.iter().enumerate() {
            let Some(model) = models.reranker(&arm.name) else { continue };
            let own = packets.tasks.get_mut(&task.id).and_then(|own| own.arms.get_mut(&arm.name));
            let Some(packet) = own.filter(|packet| !packet.is_reranked()) else { continue };
            let key = key(model, arm.rerank_budget, &task.question, packet);
            let is_paid = |known: &&ArmPacket| {
                known.is_reranked() && known.rerank.as_ref().is_some_and(|known| known.key == key)
            };
            match stored.as_ref().and_then(|all| all.find(&task.id, &arm.name)).filter(is_paid) {
                Some(known) => *packet = known.clone(),
                None => due.push(Due { task: task_at, arm: arm_at, model, key }),
            }
        }
    }
    due
}

/// Asks the models, and stores their maps even if an error or a stop cuts that short.
pub(crate) fn rerank(
    study: &OpenStudy,
    packets: &mut Packets,
    due: Vec<Due<'_>>,
    limits: &RunOptions,
    watch: &Watch,
) -> Result<()> {
    let (mut builder, mut saved, total) = (Builder::new(study)?, Instant::now(), due.len());
    let asked =
        due.into_iter().enumerate().try_for_each(|(done, Due { task, arm, model, key })| {
            let (task, arm) = (&study.plan.tasks()[task], &study.spec.arms[arm]);
            watch.proceed(study.folder.path())?;
            let left = packets.leave_for_runs(limits);
            ensure!(
                left.max_tokens != Some(0) && left.max_cost != Some(0.0),
                format!("reached the spending limit after reranking {done} of {total} maps"),
                "run again with a higher limit to resume"
            );
            let (packet, outcome) =
                builder.reranked(arm, task, model).with_context(|| cell(arm, task))?;
            let Rerank { tokens, warning, unanswered, seconds } = outcome;
            let cost = model.spec().prices.map(|prices| prices.cost(tokens));
            let dropped = model.dropped_fields();
            let rerank =
                Some(Reranking { key, tokens, cost, seconds, warning, unanswered, dropped });
            if let Some(own) = packets.tasks.get_mut(&task.id) {
                own.arms.insert(arm.name.clone(), ArmPacket { rerank, ..packet });
            }
            if saved.elapsed() > SAVE_EVERY {
                packets.save(&study.plan, &study.folder)?;
                saved = Instant::now();
            }
            watch.progress(Progress::of(Stage::Packets, done + 1, total));
            Ok(())
        });
    let mut warnings = packets.rerankings().filter_map(|(_, own)| own.warning.as_ref());
    if let Some(first) = warnings.next() {
        let count = 1 + warnings.count();
        watch.warn(&Warning::new(format!(
            "maps that were not reranked: {count}; the first: {first}"
        )));
    }
    packets.save(&study.plan, &study.folder).and(asked)
}

fn key(model: &Model, budget: Option<usize>, question: &str, plain: &ArmPacket) -> String {
    let parts = (model.spec().identity(), budget, question, &plain.hash, &plain.view);
    hash_of(&serde_json::json!(parts).to_string())
}
