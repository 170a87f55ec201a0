//! `[[judge]]`.

use ctxlab_runner::ModelSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

/// The grading by code under the registered rules, which alone decides.
pub(crate) const MECHANICAL: &str = "mechanical";

const MOST_PASSES: u32 = 100;

/// A model that grades the stored answers, blind to their arms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct JudgeSpec {
    /// The judge, with the keys of `[model]`, as in `model.name = "ollama:NAME"`.
    pub model: ModelSpec,
    /// What its gradings are called. Default: the model's name.
    pub name: Option<String>,
    /// Whether it grades each answer alone, or two against each other.
    pub mode: JudgeMode,
    /// How often it grades everything. Two or more measure its noise.
    pub passes: u32,
}

/// What a judge is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum JudgeMode {
    /// Each criterion of each answer is found, partial or missed.
    Rubric,
    /// Every two arms' answers are compared in both orders; the score is the share won.
    Pairwise,
}

impl Default for JudgeSpec {
    fn default() -> Self {
        Self { model: ModelSpec::default(), name: None, mode: JudgeMode::Rubric, passes: 1 }
    }
}

impl JudgeSpec {
    /// The part that the plan hashes.
    pub(crate) fn treatment(&self) -> Self {
        Self { model: self.model.treatment(), ..self.clone() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        ctxlab_agents::validate(&self.model)?;
        ensure!(
            !self.model.capabilities().is_searcher,
            "a judge needs a model, and `baseline` is none",
            "name one as `ollama:NAME`, `openai:NAME`, `anthropic:NAME` or `command:PROGRAM ARGS`"
        );
        ensure!(
            (1..=MOST_PASSES).contains(&self.passes),
            format!("a judge's `passes` is {}", self.passes),
            format!("give 1 to {MOST_PASSES}")
        );
        check_grading_name(&self.name())
    }

    pub(crate) fn name(&self) -> String {
        let suffix = if self.mode == JudgeMode::Pairwise { " pairwise" } else { "" };
        self.name.clone().unwrap_or_else(|| format!("{}{suffix}", self.model.name.trim()))
    }
}

pub(crate) fn check_grading_name(name: &str) -> Result<()> {
    let is_pass = name.rsplit_once(" #").is_some_and(|(_, pass)| pass.parse::<u32>().is_ok());
    let is_plain = !name.is_empty() && name.trim() == name && !name.contains(char::is_control);
    ensure!(
        is_plain && !is_pass && !name.starts_with(MECHANICAL),
        format!("{name:?} is no name for a grading"),
        format!("use a short word other than `{MECHANICAL}`")
    );
    Ok(())
}
