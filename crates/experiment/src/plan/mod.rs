//! The plan: everything that could shape the verdict, hashed before the first run.

mod identity;
mod sourcing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use ctxlab_runner::{ModelSpec, Prices, Pricing, Shard};
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::sourcing::{Mined, Ranks, Sourcing};
use crate::corpora::Pin;
use crate::error::{Error, Result, ensure};
use crate::folder::{Folder, Format, read_document, write_document};
use crate::spec::{Models, Spec};

/// A refusal or an amendment lists at most this many differences.
const CHANGES_SHOWN: usize = 8;

/// `plan.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// A folder keeps the format that it began with, so that its runs keep their keys.
    pub(crate) version: Format,
    /// BLAKE3 of `registered`, as compact JSON with sorted keys.
    pub(crate) hash: String,
    /// When the plan was first written, in RFC 3339 form.
    pub(crate) created: String,
    /// The part of the plan that this folder runs.
    pub(crate) shard: Option<Shard>,
    /// Earlier plans of this folder, oldest first.
    pub(crate) amendments: Vec<Amendment>,
    /// How the tasks were found.
    pub(crate) sourcing: Sourcing,
    pub(crate) local: Local,
    #[serde(serialize_with = "identity::serialize")]
    pub(crate) registered: Registered,
    /// Each arm's model, as far as the plan registers it.
    #[serde(skip)]
    pub(crate) models: Models,
}

/// What the hash covers.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Registered {
    /// The spec with every default written out, less the settings that shape no answer.
    pub(crate) spec: Spec,
    pub(crate) repos: Vec<Pin>,
    /// The whole corpus's hash; `None` if every task has a commit of its own.
    pub(crate) corpus: Option<String>,
    pub(crate) tasks: Vec<Task>,
    /// The hash of each file that an arm takes from beside the spec, by the spec's name for it.
    #[serde(default)]
    pub(crate) inputs: Hashes,
    /// The same for the scripts of the `command:` agent, where all arms share one.
    #[serde(default)]
    pub(crate) scripts: Hashes,
    /// Each arm's prices, where the rule decides by them.
    #[serde(default)]
    pub(crate) prices: BTreeMap<String, Pricing>,
}

pub(crate) type Hashes = BTreeMap<String, String>;

/// What may differ between two machines that run one plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Local {
    /// The folder that the spec's paths are relative to.
    pub(crate) base: PathBuf,
    /// The spec's file, if there was one.
    pub(crate) spec: Option<PathBuf>,
    /// `--repo`, which the repositories' paths are then relative to.
    pub(crate) repo: Option<PathBuf>,
    pub(crate) prices: Option<Prices>,
    /// Each arm's prices. A plan of format 1 has only `prices`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) arm_prices: BTreeMap<String, Pricing>,
    /// How long a run may take. It is no part of a run's key, but shards must agree on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeout_s: Option<f64>,
}

/// A change to the plan after runs had begun.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Amendment {
    pub(crate) date: String,
    pub(crate) reason: String,
    pub(crate) changes: Vec<String>,
    /// The hash of the plan that was replaced.
    pub(crate) replaced: String,
    /// That plan's verdict, if it had reached one.
    pub(crate) verdict: Option<PastVerdict>,
}

/// The leading fields of a `verdict.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PastVerdict {
    pub(crate) plan_hash: String,
    /// A verdict of format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) advice: Option<String>,
    pub(crate) outcome: String,
    pub(crate) decision: String,
    pub(crate) reason: String,
}

impl Plan {
    pub(crate) fn new(
        version: Format,
        registered: Registered,
        sourcing: Sourcing,
        local: Local,
        shard: Option<Shard>,
    ) -> Result<Self> {
        Ok(Self {
            models: registered.spec.models()?,
            version,
            hash: hash_of(identity::of(&registered)),
            created: now(),
            shard,
            amendments: Vec::new(),
            sourcing,
            local,
            registered,
        })
    }

    /// Reads a folder's plan, and refuses one that was edited since it was hashed.
    pub(crate) fn load(folder: &Folder) -> Result<Self> {
        let path = folder.plan();
        ensure!(
            path.is_file(),
            format!("`{}` holds no plan.json", folder.path().display()),
            "give a folder that `ctxlab experiment` wrote"
        );
        // The stored JSON is hashed, not our reading of it, so that keys added later change nothing.
        let mut stored: Value = read_document(&path, Format::NEWEST.into())?;
        let mut plan = Self::deserialize(&stored).map_err(|cause| {
            Error::new(
                format!("{}: not a plan: {cause}", path.display()),
                "restore it, or use a new folder",
            )
        })?;
        if hash_of(stored["registered"].take()) != plan.hash {
            let problem = format!("`{}` was edited after it was hashed", path.display());
            let hint = "restore it; to change a plan, edit the spec and run with --amend REASON";
            return Err(Error::guard(Guard::PlanChanged, problem, hint));
        }
        plan.models = plan.spec().models()?;
        Ok(plan)
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.registered.spec
    }

    pub(crate) fn tasks(&self) -> &[Task] {
        &self.registered.tasks
    }

    /// The model of `arm`, or the common one if an amendment has dropped that arm.
    pub(crate) fn model(&self, arm: &str) -> &ModelSpec {
        self.models.get(arm).unwrap_or(&self.spec().model)
    }

    /// Who answers, for a reader: one name, or several where the arms differ.
    pub(crate) fn model_names(&self) -> String {
        let mut names = Vec::new();
        for name in self.spec().arm_names().into_iter().map(|arm| &*self.model(arm).name) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        names.join(" and ")
    }

    pub(crate) fn pricing(&self, arm: &str) -> Pricing {
        let own = self.registered.prices.get(arm).or(self.local.arm_prices.get(arm));
        own.cloned().unwrap_or_else(|| {
            let mut common = Pricing::default();
            common.prices = self.local.prices;
            common
        })
    }

    /// Runs of each task, over all arms and replicates.
    pub(crate) fn runs_per_task(&self) -> usize {
        self.spec().arms.len() * self.spec().replicates as usize
    }

    /// Runs in the whole plan, over all shards.
    pub(crate) fn planned_runs(&self) -> usize {
        self.tasks().len() * self.runs_per_task()
    }

    /// This folder's tasks, in a seeded order: any first part of them is a fair sample.
    pub(crate) fn run_order(&self) -> Vec<&Task> {
        let mut order: Vec<&Task> = self.tasks().iter().collect();
        let draw =
            |task: &&Task| blake3::hash(format!("{} {}", self.spec().seed, task.id).as_bytes());
        order.sort_by_cached_key(|task| *draw(task).as_bytes());
        let owned = |position: usize| self.shard.is_none_or(|shard| shard.owns(position));
        (0..).zip(order).filter_map(|(position, task)| owned(position).then_some(task)).collect()
    }

    /// Writes the plan into `folder`. Once runs exist there, another plan needs an `amendment`.
    pub(crate) fn register(&mut self, folder: &Folder, amendment: Option<&str>) -> Result<()> {
        if !folder.has_runs() {
            return write_document(&folder.plan(), self);
        }
        let earlier = Self::load(folder)?;
        let part =
            |shard: Option<Shard>| shard.map_or("every task".into(), |s| format!("shard {s}"));
        ensure!(
            earlier.shard == self.shard,
            format!(
                "`{}` holds the runs of {}, not of {}",
                folder.path().display(),
                part(earlier.shard),
                part(self.shard)
            ),
            "give each shard its own --out, and join them with `ctxlab merge`"
        );
        let changes = earlier.changes_to(self);
        self.created.clone_from(&earlier.created);
        self.amendments.clone_from(&earlier.amendments);
        if changes.is_empty() {
            self.hash = earlier.hash;
            let mut stored: Value = read_document(&folder.plan(), Format::NEWEST.into())?;
            let local = serde_json::to_value(&self.local)?;
            if stored["local"] == local {
                return Ok(());
            }
            stored["local"] = local;
            return write_document(&folder.plan(), &stored);
        }
        // A changed agent script replaces the runs of every arm, so no run can be kept because of
        // its result.
        let unedited =
            Registered { scripts: earlier.registered.scripts.clone(), ..self.registered.clone() };
        let is_new_agent = identity::of(&unedited) == identity::of(&earlier.registered);
        let Some(reason) = amendment.or(is_new_agent.then_some("the agent's scripts were edited"))
        else {
            let problem = format!(
                "`{}` holds runs of another plan: {}",
                folder.path().display(),
                changes.join("; ")
            );
            let hint = "undo the change, use a new --out, or record it with --amend REASON";
            return Err(Error::guard(Guard::PlanChanged, problem, hint));
        };
        let verdict = read_document::<PastVerdict>(&folder.verdict(), u32::MAX).ok();
        self.amendments.push(Amendment {
            date: now(),
            reason: reason.to_owned(),
            changes,
            verdict: verdict.filter(|verdict| verdict.plan_hash == earlier.hash),
            replaced: earlier.hash,
        });
        write_document(&folder.plan(), self)
    }

    /// What differs, as `spec.rule.bar: 0.1 → 0.05`.
    pub(crate) fn changes_to(&self, new: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        let (old, new) = (&self.registered, &new.registered);
        differences("", &identity::of(old), &identity::of(new), &mut changes);
        if changes.len() > CHANGES_SHOWN {
            let more = changes.split_off(CHANGES_SHOWN).len();
            changes.push(format!("and {more} more"));
        }
        changes
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn hash_of(mut registered: Value) -> String {
    registered.sort_all_objects();
    blake3::hash(registered.to_string().as_bytes()).to_string()
}

fn differences(at: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    let brief = |value: &Value| match value {
        Value::Null => "not set".to_owned(),
        Value::Array(items) if items.len() > 3 || items.iter().any(Value::is_object) => {
            format!("a list of {}", items.len())
        }
        _ => match value.to_string() {
            text if text.chars().count() > 40 => text.chars().take(39).chain(['…']).collect(),
            text => text,
        },
    };
    match (old, new) {
        _ if old == new => {}
        (Value::Object(_), Value::Null) => differences(at, old, &json!({}), found),
        (Value::Null, Value::Object(_)) => differences(at, &json!({}), new, found),
        (Value::Object(before), Value::Object(after)) => {
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
                let path = if at.is_empty() { key.clone() } else { format!("{at}.{key}") };
                differences(&path, &old[key], &new[key], found);
            }
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            for (index, (old, new)) in before.iter().zip(after).enumerate() {
                differences(&format!("{at}[{index}]"), old, new, found);
            }
        }
        _ => found.push(format!("{at}: {} → {}", brief(old), brief(new))),
    }
}
