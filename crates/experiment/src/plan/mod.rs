//! The plan: everything that could shape the verdict, hashed before the first run.

mod identity;
mod local;
mod sourcing;

use std::collections::BTreeMap;

use ctxlab_io::secrets;
use ctxlab_runner::{ModelSpec, Pricing, Shard};
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;
use ctxlab_words::Setting;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::local::Local;
pub(crate) use self::sourcing::{Mined, Ranks, Sourcing};
use crate::corpora::Pin;
use crate::earlier::{Format, PastVerdict};
use crate::error::{Error, Result, ensure};
use crate::folder::{Folder, read_document, write_document};
use crate::spec::{ArmSpec, Models, Spec, ToolName};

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
    /// The task counts at which a sequential rule gave a verdict because the work had stopped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stops: Vec<usize>,
    /// How the tasks were found.
    pub(crate) sourcing: Sourcing,
    pub(crate) local: Local,
    #[serde(serialize_with = "identity::serialize")]
    pub(crate) registered: Registered,
    /// Each arm's model, as far as the plan registers it.
    #[serde(skip)]
    pub(crate) models: Models,
    #[serde(skip)]
    truths: Vec<blake3::Hash>,
}

/// What the hash covers.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Registered {
    /// The spec with every default written out, less the settings that shape no answer.
    #[serde(deserialize_with = "identity::read_spec")]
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
    /// The earlier [truth](Plan::truths) of each task that it edited or dropped. Earlier releases did
    /// not record these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) truths: Option<Hashes>,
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
            hash: hash_of(secrets::masked(identity::of(&registered))?),
            truths: truths(&registered.tasks)?,
            created: now(),
            shard,
            amendments: Vec::new(),
            stops: Vec::new(),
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
        let mut stored: Value = read_document(&path, Format::NEWEST.0)?;
        let not_a_plan = |cause| {
            Error::new(
                format!("{}: not a plan: {cause}", path.display()),
                "restore it, or use a new folder",
            )
        };
        let mut plan: Self = secrets::unmasked(stored.clone())
            .and_then(serde_json::from_value)
            .map_err(not_a_plan)?;
        plan.truths =
            truths(&Vec::deserialize(&stored["registered"]["tasks"]).map_err(not_a_plan)?)?;
        if hash_of(stored["registered"].take()) != plan.hash {
            let problem = format!("`{}` was edited after it was hashed", path.display());
            let hint = "restore it; to change a plan, edit the spec and record an amendment";
            return Err(Error::guard(Guard::PlanChanged, problem, hint).about(Setting::Amend));
        }
        plan.spec().register_secrets();
        plan.models = plan.spec().models()?;
        Ok(plan)
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.registered.spec
    }

    pub(crate) fn tasks(&self) -> &[Task] {
        &self.registered.tasks
    }

    /// Each task's id with a hash of the task as the folder stores it, which ties a grade to it.
    pub(crate) fn truths(&self) -> impl Iterator<Item = (&str, blake3::Hash)> {
        self.tasks().iter().map(|task| &*task.id).zip(self.truths.iter().copied())
    }

    /// The hashes that a task had before amendments edited it.
    pub(crate) fn former_truths(&self, id: &str) -> impl Iterator<Item = blake3::Hash> {
        let recorded =
            self.amendments.iter().filter_map(move |amendment| amendment.truths.as_ref()?.get(id));
        recorded.filter_map(|hash| hash.parse().ok())
    }

    /// The model of `arm`, or the common one if an amendment has dropped that arm.
    pub(crate) fn model(&self, arm: &str) -> &ModelSpec {
        self.models.get(arm).unwrap_or(&self.spec().model)
    }

    /// The built-in tools that `arm` is offered on any task; `None` for an agent, which has its own.
    pub(crate) fn tools_of(&self, arm: &ArmSpec) -> Option<Vec<&'static str>> {
        let mut tools: Vec<_> = arm.tool_names().into_iter().map(ToolName::as_str).collect();
        let has_fixes = self.tasks().iter().any(|task| task.instruction().is_some());
        if arm.tools.is_none() && has_fixes && self.version.asks_for_fixes() {
            tools.push(ToolName::Edit.as_str());
        }
        self.model(&arm.name).capabilities().uses_job_tools.then_some(tools)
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

    /// Whether the notes are stale on so many tasks that no runs could give a verdict.
    pub(crate) fn is_too_stale(&self) -> bool {
        let fitting =
            self.tasks().iter().filter(|task| !self.sourcing.stale.contains_key(&task.id));
        let fitting = fitting.count();
        fitting < self.tasks().len().min(2)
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

    /// Writes the plan into `folder`, under the hash of what is written there.
    pub(crate) fn save(&mut self, folder: &Folder) -> Result<()> {
        self.hash = hash_of(secrets::masked(identity::of(&self.registered))?);
        write_document(&folder.plan(), self)?;
        self.truths = truths(&secrets::masked(self.registered.tasks.clone())?)?;
        Ok(())
    }

    /// Takes the place of `stored`, which registers the same. Only what lies outside the hash is written, since
    /// the stored JSON is what was hashed.
    pub(crate) fn resume(&mut self, stored: Self, folder: &Folder) -> Result<()> {
        (self.hash, self.truths) = (stored.hash, stored.truths);
        let mut document: Value = read_document(&folder.plan(), Format::NEWEST.0)?;
        let local = secrets::masked(serde_json::to_value(&self.local)?)?;
        if document["local"] != local || self.stops != stored.stops {
            document["local"] = local;
            if !self.stops.is_empty() {
                document["stops"] = self.stops.clone().into();
            }
            ctxlab_io::write_verbatim(&folder.plan(), format!("{document:#}\n").as_bytes())?;
        }
        Ok(())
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

fn truths(tasks: &[Task]) -> Result<Vec<blake3::Hash>> {
    tasks.iter().map(|task| Ok(blake3::hash(&serde_json::to_vec(task)?))).collect()
}

pub(crate) fn now() -> String {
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
