//! Maps whose leading files a model has ordered. These are the only packets that cost anything.
//!
//! Such an arm first gets the ranker's own map, which is enough for the guards and for a forecast.
//! The model is asked only once the plan is registered, and what it was paid for is kept.

use std::time::{Duration, Instant};

use ctxlab_runner::{Model, Usage};

use crate::error::{Context as _, Result, ensure};
use crate::limits::{Bill, Limits};
use crate::observer::{Progress, Stage, Warning, Watch};
use crate::open::OpenStudy;
use crate::packets::{ArmPacket, Builder, Packets, Reranking, cell, hash_of};
use crate::ranking::Rerank;
use crate::runs::Connected;

/// The maps are stored after each reply, unless that would take over one part in this many of the time.
const SAVING_SHARE: u32 = 10;

impl Packets {
    /// Keeps count of what was paid for the `stored` rerankings that these packets no longer use.
    fn remember_replaced(&mut self, stored: &Self) {
        for (id, task) in &mut self.tasks {
            let Some(before) = stored.tasks.get(id) else { continue };
            let is_replaced = |(arm, old): &(&String, &Reranking)| {
                let kept = task.arms.get(*arm).and_then(|packet| packet.rerank.as_ref());
                !old.unanswered && kept.is_none_or(|kept| kept.key != old.key)
            };
            let replaced = before.rerankings().filter(is_replaced);
            let replaced = replaced.map(|(arm, old)| (arm.clone(), old.clone()));
            task.replaced = before.replaced.iter().cloned().chain(replaced).collect();
        }
    }

    /// What the rerankers have spent.
    pub(crate) fn reranking_bill(&self) -> Bill {
        self.rerankings().map(|(_, own)| Bill { tokens: own.tokens, cost: own.cost }).sum()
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
pub(crate) fn restore<'a>(
    study: &OpenStudy,
    packets: &mut Packets,
    models: &'a Connected,
) -> Vec<Due<'a>> {
    if study.spec.arms.iter().all(|arm| arm.rerank.is_none()) {
        return Vec::new();
    }
    let stored = Packets::load(&study.folder).ok();
    let mut due = Vec::new();
    for (task_at, task) in study.plan.tasks().iter().enumerate() {
        for (arm_at, arm) in study.spec.arms.iter().enumerate() {
            let Some(model) = models.reranker(&arm.name) else { continue };
            let own = packets.tasks.get_mut(&task.id).and_then(|own| own.arms.get_mut(&arm.name));
            let Some(packet) = own else { continue };
            if !packet.is_reranked() {
                let key = key(model, arm.rerank_budget, &task.question, packet);
                let is_paid = |known: &&ArmPacket| {
                    known.is_reranked() && known.rerank.as_ref().is_some_and(|own| own.key == key)
                };
                match stored.as_ref().and_then(|all| all.find(&task.id, &arm.name)).filter(is_paid)
                {
                    Some(known) => *packet = known.clone(),
                    None => due.push(Due { task: task_at, arm: arm_at, model, key }),
                }
            }
            // The prices may have been corrected since.
            if let Some(own) = &mut packet.rerank {
                own.cost = price(model, own.tokens);
            }
        }
    }
    if let Some(stored) = &stored {
        packets.remember_replaced(stored);
    }
    due
}

/// Asks the models, and stores their maps even if an error or a stop cuts that short.
pub(crate) fn ask(
    study: &OpenStudy,
    packets: &mut Packets,
    due: Vec<Due<'_>>,
    limits: Limits,
    watch: &Watch,
) -> Result<()> {
    let (mut builder, mut saved, total) = (Builder::new(study)?, Instant::now(), due.len());
    let (mut saving, mut warnings) = (Duration::ZERO, Vec::new());
    let asked =
        due.into_iter().enumerate().try_for_each(|(done, Due { task, arm, model, key })| {
            let (task, arm) = (&study.plan.tasks()[task], &study.spec.arms[arm]);
            watch.proceed(study.folder.path())?;
            ensure!(
                !limits.less(packets.reranking_bill()).is_used_up(),
                format!("reached the spending limit after reranking {done} of {total} maps"),
                "run again with a higher limit to resume"
            );
            let (packet, outcome) =
                builder.reranked(arm, task, model).with_context(|| cell(arm, task))?;
            let Rerank { tokens, warning, unanswered, seconds } = outcome;
            let cost = price(model, tokens);
            warnings.extend(warning.clone());
            let dropped = model.dropped_fields();
            let rerank =
                Some(Reranking { key, tokens, cost, seconds, warning, unanswered, dropped });
            if let Some(own) = packets.tasks.get_mut(&task.id) {
                own.arms.insert(arm.name.clone(), ArmPacket { rerank, ..packet });
            }
            if saved.elapsed() >= saving * SAVING_SHARE {
                let started = Instant::now();
                packets.save(&study.plan, &study.folder)?;
                (saved, saving) = (Instant::now(), started.elapsed());
            }
            watch.progress(Progress::of(Stage::Packets, done + 1, total));
            Ok(())
        });
    if let Some(first) = warnings.first() {
        let count = warnings.len();
        watch.warn(&Warning::new(format!(
            "maps that were not reranked: {count}; the first: {first}"
        )));
    }
    packets.save(&study.plan, &study.folder).and(asked)
}

fn price(model: &Model, tokens: Usage) -> Option<f64> {
    model.spec().prices.map(|prices| prices.cost(tokens))
}

fn key(model: &Model, budget: Option<usize>, question: &str, plain: &ArmPacket) -> String {
    let parts = (model.spec().identity(), budget, question, &plain.hash, &plain.view);
    hash_of(&serde_json::json!(parts).to_string())
}
