//! What earlier releases stored. No other module compares versions.
//!
//! A plan keeps the [`Format`] that it began with, so that its runs keep their keys and are not paid
//! for again. A verdict is always reached under today's rules. One that [earlier rules](StoredVerdict)
//! reached is kept beside it, and is checked only in the figures that no rule changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ctxlab_io::Sheet;
use ctxlab_stats::{Guards, Rule, Table};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::folder::{Folder, read_document};
use crate::spec::{Models, Spec, Strings};

/// The version of today's rules.
pub(crate) const RULES: u32 = ctxlab_stats::Verdict::VERSION;

/// The version of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Format(pub(crate) u32);

impl Format {
    const V1: Self = Self(1);
    const V3: Self = Self(3);
    pub(crate) const NEWEST: Self = Self::V3;

    /// Whether the plan and the runs' keys cover the files beside the spec, an export of issues and
    /// the instructions of MCP servers.
    pub(crate) fn hashes_inputs(self) -> bool {
        self > Self::V1
    }

    /// Whether notes, checkouts and environments were searched for each task's fix.
    pub(crate) fn searches_for_fixes(self) -> bool {
        self.0 > 2
    }

    /// Whether the prompt of a task with tests asks for the fix.
    pub(crate) fn asks_for_fixes(self) -> bool {
        self > Self::V1
    }

    /// Whether a file's content alone puts it in the corpus, even if ctxlab wrote it.
    pub(crate) fn chooses_files_by_content(self) -> bool {
        self == Self::V1
    }

    /// Whether an agent gets only the notes that it would load by itself, with the pages in which the
    /// arms differ, on the tasks that those notes fit.
    pub(crate) fn places_notes_exactly(self) -> bool {
        self >= Self::V3
    }

    /// Whether the notes' commands are tried beforehand, and the prompt says that there is no network.
    pub(crate) fn tries_commands(self) -> bool {
        self >= Self::V3
    }

    /// A spec's list of globs as it is written today, when a comma separates them.
    pub(crate) fn glob_list(self, list: &str) -> String {
        let globs = ctxlab_corpus::Globs::split(&[list.to_owned()]);
        match &globs[..] {
            [pieces @ .., _] if self == Self::V1 && !pieces.is_empty() => pieces.join("[,]"),
            _ => list.to_owned(),
        }
    }

    /// Gives `spec` the defaults that a plan of this format was hashed with, and returns each arm's
    /// model as its runs had it.
    pub(crate) fn restore_defaults(self, spec: &mut Spec) -> Result<Models> {
        let mut models = spec.models()?;
        for model in models.values_mut().chain([&mut spec.model]) {
            // For a coding agent, 8 stood for no limit.
            let is_managed = model.capabilities().is_managed;
            if self < Self::V3 && model.capabilities().runs_program {
                (model.timeout_s, model.ignores_exported) = (model.timeout_s.or(Some(600.0)), true);
            }
            model.max_turns.take_if(|turns| self < Self::V3 && is_managed && *turns == 8);
        }
        if self < Self::V3 {
            // Repair tasks had the same filters.
            spec.tasks.filters = spec.tasks.filters.clone().for_localisation();
        }
        for arm in spec
            .arms
            .iter_mut()
            .filter(|arm| self < Self::V3 && spec.preset.is_some() && arm.is_config())
        {
            arm.kind = Some(Strings::One("notes".into()));
        }
        if self < Self::V3 && spec.preset.is_some() {
            (spec.rule.sequential, spec.check_commands) = (false, false);
        }
        if self == Self::V1 && !spec.names_candidates {
            // Every arm but the defaults and the second of an A/A pair was a candidate, even `none`.
            let mut rule = spec.rule.clone();
            rule.candidates.clear();
            rule.kind = ctxlab_stats::RuleKind::Oracle;
            spec.rule.candidates = rule.resolve(&spec.arm_names())?.candidates;
        }
        Ok(models)
    }

    /// The rule that the spec of a plan stands for today, which undoes [`Self::restore_defaults`].
    pub(crate) fn rule(self, spec: &Spec) -> Result<Rule> {
        let mut rule = spec.rule.clone();
        if self == Self::V1 && rule.candidates.len() + rule.defaults.len() == spec.arms.len() {
            rule.candidates.clear();
            rule = rule.resolve(&spec.arm_names())?;
        }
        Ok(rule)
    }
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

/// What is read of a verdict of any version.
#[derive(Debug, Deserialize)]
pub(crate) struct StoredVerdict {
    pub(crate) version: u32,
    #[serde(flatten)]
    pub(crate) past: PastVerdict,
    pub(crate) runs: usize,
    pub(crate) answered: Option<usize>,
    planned_runs: usize,
    pub(crate) complete: bool,
    #[serde(default)]
    pub(crate) outages: usize,
    pub(crate) sequential: Option<ctxlab_stats::Look>,
    arm_means: BTreeMap<String, f64>,
    pub(crate) guards: Guards,
}

/// A score, by task, arm and replicate.
type Scores = BTreeMap<(String, String, u32), Option<f64>>;

impl StoredVerdict {
    pub(crate) fn of(folder: &Folder) -> Option<Self> {
        read_document(&folder.verdict(), RULES).ok()
    }

    /// The folder's verdict, if earlier rules reached it.
    pub(crate) fn old(folder: &Folder) -> Option<Self> {
        Self::of(folder).filter(|verdict| verdict.version < RULES)
    }

    /// The verdict that today's replaced, if there was one.
    fn kept(folder: &Folder) -> Option<Self> {
        (1..RULES)
            .rev()
            .find_map(|version| read_document(&kept_path(folder, version), version).ok())
    }

    /// The keys and files that do not follow from a plan and from its runs' `scores`, under any rules.
    pub(crate) fn differences(
        &self,
        folder: &Folder,
        (format, plan_hash, planned_runs): (Format, &str, usize),
        scores: &Table,
    ) -> Result<BTreeSet<String>> {
        let (stored, pooled) = read_scores(&folder.scores())?;
        let graded: Scores = (scores.rows())
            .map(|row| ((row.task.into(), row.arm.into(), row.replicate), row.score))
            .collect();
        // Rules differ in how they allow for missing scores, and agree on the means where none is.
        let is_whole = stored.len() == planned_runs && stored.values().all(Option::is_some);
        let is_mean = |(arm, mean): (&String, &f64)| {
            let own = stored.iter().filter(|((task, of, _), _)| of == arm && pooled.contains(task));
            let own: Vec<f64> = own.filter_map(|(_, score)| *score).collect();
            (own.iter().sum::<f64>() / own.len() as f64 - mean).abs() < 1e-9
        };
        // No release judged a plan of a later format, or replaced a verdict with one of earlier rules.
        let was_possible = self.version >= format.0
            && Self::kept(folder).is_none_or(|kept| kept.version <= self.version);
        let is_adopted = self.past.advice.as_ref().map(|advice| advice == "adopt");
        let checks = [
            ("version", was_possible),
            ("plan_hash", self.past.plan_hash == plan_hash),
            ("planned_runs", self.planned_runs == planned_runs),
            ("runs", self.runs == graded.len()),
            ("scores.csv", stored == graded),
            ("arm_means", !is_whole || self.arm_means.iter().all(is_mean)),
            (
                "decision",
                if self.past.decision == "fund" {
                    self.past.outcome == "pass" && is_adopted != Some(false)
                } else {
                    is_adopted != Some(true)
                },
            ),
        ];
        Ok(checks.into_iter().filter(|(_, holds)| !holds).map(|(key, _)| key.to_owned()).collect())
    }
}

/// The scores in a `scores.csv`, and the tasks that count toward its means.
fn read_scores(path: &Path) -> Result<(Scores, BTreeSet<String>)> {
    const COLUMNS: [&[&str]; 5] = [&["task_id"], &["arm"], &["replicate"], &["score"], &["pooled"]];
    let text = ctxlab_io::read_text(path, u64::MAX >> 1)?;
    let sheet = Sheet::parse(&path.display().to_string(), &text, &COLUMNS)?;
    let [task, arm, replicate, score, pooled] =
        COLUMNS.map(|name| sheet.column(name).unwrap_or_default());
    let (mut scores, mut counted) = (Scores::new(), BTreeSet::new());
    for row in sheet.rows() {
        let row = row?;
        let cell =
            (row.get(task).into(), row.get(arm).into(), row.get(replicate).parse().unwrap_or(0));
        scores.insert(cell, row.number(score)?);
        counted.extend((row.get(pooled) == "yes").then(|| row.get(task).to_owned()));
    }
    Ok((scores, counted))
}

fn kept_path(folder: &Folder, version: u32) -> PathBuf {
    folder.path().join(format!("verdict-v{version}.json"))
}

/// Keeps a verdict of earlier rules beside the one that is about to replace it.
pub(crate) fn keep_verdict(folder: &Folder) -> Result<()> {
    let (Some(old), path) = (StoredVerdict::old(folder), folder.verdict()) else { return Ok(()) };
    let bytes = fs::read(&path).map_err(Error::file("read", &path))?;
    Ok(ctxlab_io::write_atomic(&kept_path(folder, old.version), &bytes)?)
}

/// A sentence for the reader, if earlier rules concluded otherwise on this plan than `today`.
pub(crate) fn correction(
    folder: &Folder,
    plan_hash: &str,
    today: &ctxlab_stats::Verdict,
) -> Option<String> {
    let old = StoredVerdict::old(folder).or_else(|| StoredVerdict::kept(folder))?;
    let today = serde_json::to_value(today).ok()?;
    let (said, has_changed) = match &old.past.advice {
        Some(advice) => (advice.clone(), today["advice"] != **advice),
        None => (
            format!("{} ({})", old.past.decision, old.past.outcome),
            today["decision"] != *old.past.decision || today["outcome"] != *old.past.outcome,
        ),
    };
    (has_changed && old.complete && old.past.plan_hash == plan_hash).then(|| {
        format!("The verdict has changed, because this release corrects the rules. An earlier release said {said}: {}", old.past.reason)
    })
}

/// A sentence for the reader, if the tool loop's runs, counted by their lines' version, are not alike.
pub(crate) fn mixed_runs(counts: &BTreeMap<u32, usize>) -> Option<String> {
    let (older, all) =
        (counts.get(&1).filter(|_| counts.len() > 1)?, counts.values().sum::<usize>());
    Some(format!(
        "An earlier release of ctxlab made {older} of the {all} runs. It left out MCP servers' \
         instructions, links and structured results, and asked for a last answer in another \
         form. To compare like with like, run the experiment into a new folder."
    ))
}
