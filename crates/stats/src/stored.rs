//! Reads a stored verdict of any version up to the newest.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::{
    Advice, ByArm, Comparison, Decision, Failures, Finding, Gate, LeftOut, Look, Noise, Outcome,
    Part, Rule, Verdict, advice,
};

/// A verdict's fields as they are stored. Version 1 lacks those that have a default.
#[derive(Deserialize)]
#[serde(remote = "Verdict")]
struct Stored {
    #[serde(default = "undecided")]
    advice: Advice,
    #[serde(default)]
    sentence: String,
    #[serde(deserialize_with = "known_version")]
    stats_version: u32,
    outcome: Outcome,
    decision: Decision,
    reason: String,
    candidate: Option<String>,
    baseline: Option<String>,
    #[serde(default)]
    harmful: Vec<String>,
    tasks_needed: Option<usize>,
    cost_needed: Option<f64>,
    rule: Rule,
    tasks: usize,
    arm_means: ByArm,
    arm_tokens: ByArm,
    #[serde(default)]
    arm_costs: ByArm,
    #[serde(default)]
    arm_seconds: ByArm,
    class_means: BTreeMap<String, ByArm>,
    control_means: ByArm,
    comparisons: Vec<Comparison>,
    gate: Option<Gate>,
    #[serde(default)]
    parts: Vec<Part>,
    noise: Option<Noise>,
    failures: Failures,
    left_out: LeftOut,
    sequential: Option<Look>,
    findings: Vec<Finding>,
    notes: Vec<String>,
}

impl<'de> Deserialize<'de> for Verdict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut verdict = Stored::deserialize(deserializer)?;
        if verdict.sentence.is_empty() {
            advice::derive(&mut verdict);
        }
        Ok(verdict)
    }
}

fn undecided() -> Advice {
    Advice::Undecided
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version @ ..=Verdict::VERSION => Ok(version),
        version => Err(serde::de::Error::custom(format_args!(
            "verdict version {version} is newer than {}; upgrade ctxlab to read it",
            Verdict::VERSION
        ))),
    }
}
