//! `ctxlab.toml`: what the user wants to know, and what would convince them.

mod arm;
mod corpus;
mod judge;
mod model;
mod preset;
mod tasks;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ctxlab_grader::GradeOptions;
use ctxlab_runner::{ModelSpec, Prices};
use ctxlab_stats::Rule;
use ctxlab_words::Setting;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::arm::{ArmSpec, Kind, PacketSpec, Strings, ToolName};
pub(crate) use self::corpus::{CorpusSpec, RepoSpec};
pub use self::judge::{JudgeMode, JudgeSpec};
pub(crate) use self::judge::{MECHANICAL, check_grading_name};
pub(crate) use self::model::Models;
pub(crate) use self::preset::NOTES_FILES;
pub use self::preset::{Preset, PresetOptions};
pub(crate) use self::tasks::{Repair, TasksSpec};
use crate::checks::CheckSpec;
use crate::error::{Context as _, Error, Result, ensure};

const VERSION: u32 = 1;
const LARGEST_SPEC: u64 = 16 << 20;
/// The largest notes, template or added file.
pub(crate) const LARGEST_TEXT: u64 = 64 << 20;
const MOST_ARMS: usize = 100;
const MOST_REPLICATES: u32 = 1000;

/// An experiment: a corpus, tasks, arms, a model and the rule that decides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// The version of this format.
    pub(crate) version: u32,
    /// The question, as the report's heading.
    pub(crate) title: String,
    /// How often each task is run under each arm. Two or more measure the noise.
    pub(crate) replicates: u32,
    /// Orders the tasks and the arms.
    pub(crate) seed: u64,
    /// Replaces the instructions that open every prompt.
    pub(crate) instructions: Option<String>,
    /// Follows every question. Small models heed this where they forget the instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after_question: Option<String>,
    /// The folder that this spec's paths are relative to. Default: the folder that it is in.
    pub(crate) base: Option<PathBuf>,
    /// Check a pull request: end at once if all arms have the same notes, fail only on `harmful`,
    /// `invalid` or an unfinished experiment, and write `summary.md`.
    pub(crate) pull_request: bool,
    /// Commands in the notes that are not tried before the first run, each by how it starts.
    pub(crate) ignore_commands: Vec<String>,
    /// Add a check for each working command in the notes: does the agent run it?
    pub(crate) check_commands: bool,
    pub(crate) corpus: CorpusSpec,
    pub(crate) tasks: TasksSpec,
    pub(crate) model: ModelSpec,
    pub(crate) packet: PacketSpec,
    /// The treatments to compare: two or more.
    #[serde(rename = "arm")]
    pub(crate) arms: Vec<ArmSpec>,
    pub(crate) rule: Rule,
    pub(crate) grading: GradeOptions,
    /// Models that grade the answers too. The mechanical grading leads.
    #[serde(rename = "judge")]
    pub(crate) judges: Vec<JudgeSpec>,
    /// Rules of the notes, each as a test of what a run did.
    #[serde(rename = "check")]
    pub(crate) checks: Vec<CheckSpec>,
    /// The file that it was loaded from.
    #[serde(skip)]
    pub(crate) file: Option<PathBuf>,
    /// The repository that replaces its corpus.
    #[serde(skip)]
    pub(crate) repo: Option<PathBuf>,
    /// The name of the preset that it came from, if it has no file.
    #[serde(skip)]
    pub(crate) preset: Option<&'static str>,
    /// Whether its author named the rule's candidates.
    #[serde(skip)]
    pub(crate) names_candidates: bool,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            version: VERSION,
            title: "Does this context help?".into(),
            replicates: 1,
            seed: 0,
            instructions: None,
            after_question: None,
            base: None,
            pull_request: false,
            ignore_commands: Vec::new(),
            check_commands: false,
            preset: None,
            corpus: CorpusSpec::default(),
            tasks: TasksSpec::default(),
            model: ModelSpec::default(),
            packet: PacketSpec::default(),
            arms: Vec::new(),
            rule: Rule::default(),
            grading: GradeOptions::default(),
            judges: Vec::new(),
            checks: Vec::new(),
            file: None,
            repo: None,
            names_candidates: false,
        }
    }
}

impl Spec {
    /// Reads and checks a spec. Its paths are relative to the folder that it is in.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        ensure!(
            path.is_file(),
            format!("there is no spec at `{}`", path.display()),
            "write one with `ctxlab init`, or study a repository without one",
            Setting::Repo
        );
        let text = ctxlab_io::read_text(path, LARGEST_SPEC)?;
        Ok(Self { file: Some(path.to_owned()), ..Self::parse(&path.display().to_string(), &text)? })
    }

    /// The spec that asks whether a ranked map beats a listing, on tasks mined from history.
    pub fn built_in() -> Result<Self> {
        Self::parse("the built-in spec", include_str!("../../presets/repo.toml"))
    }

    /// Parses and checks a spec that errors will call `name`. Its paths are relative to the current
    /// folder.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut spec: Self = ctxlab_io::from_toml(name, text)?;
        spec.check().context(name)?;
        Ok(spec)
    }

    /// The JSON Schema of the format, in draft 7, which editors' TOML extensions agree on.
    pub fn schema() -> impl Serialize {
        let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>();
        schema.insert("title".into(), "ctxlab.toml".into());
        schema
    }

    /// Takes at most this many tasks, in place of the spec's own `tasks.limit`.
    #[must_use]
    pub fn with_limit(mut self, tasks: usize) -> Self {
        self.tasks.limit = Some(tasks);
        self
    }

    /// Names who answers, in place of the spec's own `model.name`.
    #[must_use]
    pub fn with_model(mut self, name: impl Into<String>) -> Self {
        self.model.name = name.into();
        self
    }

    /// Gives the model under `[model]` these prices, in place of the spec's own.
    #[must_use]
    pub fn with_prices(mut self, prices: Prices) -> Self {
        self.model.prices = Some(prices);
        self
    }

    /// Gives these prices to each arm that names a model of its own.
    #[must_use]
    pub fn with_arm_prices(mut self, prices: Prices) -> Self {
        for arm in self.arms.iter_mut().filter(|arm| arm.model.contains_key("name")) {
            arm.model.insert("prices".into(), serde_json::json!(prices));
        }
        self
    }

    /// Studies this git repository at its `HEAD`, in place of the spec's corpus.
    #[must_use]
    pub fn with_repo(self, path: impl Into<PathBuf>) -> Self {
        Self { repo: Some(path.into()), ..self }
    }

    /// Takes all the tasks of this file, in place of the spec's own.
    pub fn with_tasks(mut self, file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        let is_here = self.base.is_none()
            && self
                .file
                .as_deref()
                .and_then(Path::parent)
                .is_none_or(|dir| dir.as_os_str().is_empty());
        let file = if is_here {
            file.to_owned()
        } else {
            std::path::absolute(file).map_err(Error::file("find", file))?
        };
        let TasksSpec { localisation, repair, .. } = self.tasks;
        self.tasks = TasksSpec { file: Some(file), localisation, repair, ..TasksSpec::default() };
        Ok(self)
    }

    /// Whether it checks a pull request, which fails only on harm, or if it is invalid or unfinished.
    pub fn is_for_pull_request(&self) -> bool {
        self.pull_request
    }

    /// The arm whose notes are studied section by section.
    pub(crate) fn sectioned_arm(&self) -> Option<&ArmSpec> {
        self.arms.iter().find(|arm| arm.sections)
    }

    /// The question that it asks.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The names of its arms, in order.
    pub fn arm_names(&self) -> Vec<&str> {
        self.arms.iter().map(|arm| arm.name.as_str()).collect()
    }

    /// Each candidate with each default. Only these comparisons decide.
    pub(crate) fn deciding_pairs(&self) -> impl Iterator<Item = (&ArmSpec, &ArmSpec)> {
        let among = |names: &[String]| -> Vec<&ArmSpec> {
            self.arms.iter().filter(|arm| names.contains(&arm.name)).collect()
        };
        let defaults = among(&self.rule.defaults);
        let pairs = among(&self.rule.candidates).into_iter().flat_map(move |candidate| {
            defaults.clone().into_iter().map(move |default| (candidate, default))
        });
        pairs.filter(|(candidate, default)| candidate.name != default.name)
    }

    /// The room that `arm` has for its packet.
    pub(crate) fn budget_of(&self, arm: &ArmSpec) -> usize {
        arm.budget.unwrap_or(self.packet.budget)
    }

    /// The part of the spec that the plan hashes. Endpoints are left out, so moving to another
    /// server does not change the plan.
    pub(crate) fn registered(&self) -> Self {
        let judges = self.judges.iter().map(JudgeSpec::treatment).collect();
        let mut arms = self.arms.clone();
        for arm in &mut arms {
            arm.rerank = arm.rerank.as_ref().map(ModelSpec::treatment);
            if let Ok(model) = model::merged(&self.model, &arm.model) {
                arm.model = model::registered(&model, &arm.model);
            }
        }
        Self { model: self.model.treatment(), judges, arms, base: None, ..self.clone() }
    }

    /// Registers the credentials that its models, servers and commands are given.
    pub(crate) fn register_secrets(&self) {
        let arms = self.arms.iter().map(|arm| json!([arm.model, arm.rerank, arm.mcp, arm.command]));
        let common =
            json!([self.model, self.judges, self.corpus.repos, self.tasks.test, self.tasks.setup]);
        arms.chain([common]).for_each(|settings| ctxlab_io::secrets::register_settings(&settings));
    }

    /// Each arm's model, checked.
    pub(crate) fn models(&self) -> Result<Models> {
        ctxlab_agents::validate(&self.model)?;
        let of = |arm: &ArmSpec| {
            let model = model::merged(&self.model, &arm.model)
                .and_then(|model| Ok(ctxlab_agents::validate(&model).map(|()| model)?));
            Ok((arm.name.clone(), model.with_context(|| format!("arm `{}`: `model`", arm.name))?))
        };
        self.arms.iter().map(of).collect()
    }

    /// Checks the spec, and fills in the rule's candidates and defaults so that the plan states
    /// them.
    fn check(&mut self) -> Result<()> {
        ensure!(
            self.version <= VERSION,
            format!("spec version {} is newer than this ctxlab reads ({VERSION})", self.version),
            "upgrade ctxlab"
        );
        ensure!(
            (1..=MOST_REPLICATES).contains(&self.replicates),
            format!("`replicates` is {}", self.replicates),
            format!("give 1 to {MOST_REPLICATES}")
        );
        ensure!(
            (2..=MOST_ARMS).contains(&self.arms.len()) || self.sectioned_arm().is_some(),
            format!(
                "an experiment compares 2 to {MOST_ARMS} arms, and this has {}",
                self.arms.len()
            ),
            "give each an `[[arm]]` table, as in `name = \"listing\"`"
        );
        ensure!(
            self.sectioned_arm().is_none()
                || (self.arms.len() == 1
                    && self.replicates.is_multiple_of(2)
                    && !self.rule.sequential),
            "a study of `sections` has one arm, an even number of replicates and no early stopping",
            "start from `ctxlab init sections`"
        );
        let mut names = BTreeSet::new();
        for arm in &self.arms {
            let name = &arm.name;
            ensure!(
                !name.is_empty() && name.trim() == name && !name.contains(char::is_control),
                format!("{name:?} is no name for an arm"),
                "use a short word, such as `map`"
            );
            ensure!(
                names.insert(name),
                format!("two arms are named `{name}`"),
                "rename one of them"
            );
            arm.check().with_context(|| format!("arm `{name}`"))?;
        }
        if self.rule.defaults.is_empty() {
            self.rule.defaults.push(self.arms[0].name.clone());
        }
        let mut twins =
            self.arms.iter().filter_map(|arm| Some([arm.same_as.clone()?, arm.name.clone()]));
        self.rule.aa_pair = self.rule.aa_pair.take().or_else(|| twins.next());
        self.names_candidates = !self.rule.candidates.is_empty();
        self.rule = self.rule.resolve(&self.arm_names()).context("[rule]")?;
        self.judges.iter().try_for_each(JudgeSpec::check).context("[[judge]]")?;
        CheckSpec::validate(&self.checks)?;
        self.grading.check().context("[grading]")?;
        ctxlab_agents::validate(&self.model).context("[model]")?;
        self.models().map(drop)
    }
}
