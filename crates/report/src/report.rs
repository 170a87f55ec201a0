//! Gathers what a report shows.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use ctxlab_stats::{Finding, Gradings, Guards, Table, Verdict};

use crate::explain::{Explained, disagreement};
use crate::format::{self, clip};
use crate::run::{PATCH_BYTES, Run, TEXT_BYTES};
use crate::scale::Scale;
use crate::store::{ROOM_FOR_TEXTS, Store};
use crate::table::TextTable;

/// A verdict with everything that a reader needs to trust it, or not.
///
/// In sentences (notices, limits, findings and notes), `backticks` mark names. No
/// other markup is read.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    pub(crate) title: String,
    pub(crate) verdict: Explained,
    pub(crate) scores: &'a Table,
    pub(crate) arms: Vec<&'a str>,
    pub(crate) plan_hash: Option<String>,
    pub(crate) facts: Vec<(String, String)>,
    pub(crate) setup: Vec<(String, String)>,
    pub(crate) arm_words: BTreeMap<String, String>,
    pub(crate) notices: Vec<String>,
    pub(crate) limits: Vec<String>,
    pub(crate) guards: Guards,
    pub(crate) slices: Vec<Slices>,
    pub(crate) tables: Vec<(Topic, TextTable)>,
    pub(crate) tasks: BTreeMap<String, About>,
    /// Each run's number in the store, by task, arm and replicate.
    pub(crate) runs: BTreeMap<(String, String, u32), usize>,
    pub(crate) store: Store,
}

/// The part of the page in which a table stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// What the arms spent.
    Cost,
    /// What each arm was given, and what it used.
    Delivery,
    /// Why the runs went as they did.
    Why,
    /// Anything else. These tables are folded.
    Other,
}

/// The verdict again on each part of one division, such as by tier.
#[derive(Clone, Debug)]
pub(crate) struct Slices {
    pub(crate) by: String,
    pub(crate) parts: Vec<(String, Verdict)>,
    /// Whether each part's advice is shown. It means something only if the part has all the tasks.
    pub(crate) with_advice: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct About {
    pub(crate) question: String,
    pub(crate) truth: String,
    /// The values that the task can be found by, under the name of each filter.
    pub(crate) labels: BTreeMap<String, Vec<String>>,
    /// The number in the store of a patch that is known to do the task.
    pub(crate) fix: Option<usize>,
    /// Whether one of its runs failed, with a score or without.
    pub(crate) has_failure: bool,
}

impl<'a> Report<'a> {
    /// A report on `verdict`, which was reached from `scores`. The title is best put as the
    /// question that the experiment asked.
    pub fn new(title: impl Into<String>, verdict: impl Into<Explained>, scores: &'a Table) -> Self {
        let verdict = verdict.into();
        let (guards, defaults) = (verdict.findings.clone().into(), verdict.rule.defaults.clone());
        let mut report = Self {
            title: title.into(),
            verdict,
            scores,
            arms: scores.arms().iter().map(String::as_str).collect(),
            plan_hash: None,
            facts: Vec::new(),
            setup: Vec::new(),
            arm_words: BTreeMap::new(),
            notices: Vec::new(),
            limits: Vec::new(),
            guards,
            slices: Vec::new(),
            tables: Vec::new(),
            tasks: BTreeMap::new(),
            runs: BTreeMap::new(),
            store: Store::default(),
        };
        report.arm_order(&defaults);
        report
    }

    /// Puts these arms first, in this order. Otherwise the defaults lead.
    pub fn arm_order(&mut self, first: &[impl AsRef<str>]) -> &mut Self {
        let position = |arm: &str| first.iter().position(|named| named.as_ref() == arm);
        self.arms.sort_by_key(|arm| position(arm).unwrap_or(usize::MAX));
        self
    }

    /// Gives the hash of the plan in which the rule was registered before the first run. Without
    /// one, the report says that it cannot vouch for when the rule was chosen.
    pub fn registered(&mut self, plan_hash: impl Into<String>) -> &mut Self {
        self.plan_hash = Some(plan_hash.into());
        self
    }

    /// Adds a fact to the line of small print, such as the date.
    pub fn fact(&mut self, label: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.facts.push((label.into(), value.into()));
        self
    }

    /// Adds a line to the first screen's account of the experiment, such as who answered, on what
    /// tasks, or what the score measures.
    pub fn setup(&mut self, label: impl Into<String>, sentence: impl Into<String>) -> &mut Self {
        self.setup.push((label.into(), sentence.into()));
        self
    }

    /// Says what an arm is, in words for a reader who has not seen the spec.
    pub fn describe_arm(&mut self, arm: impl Into<String>, words: impl Into<String>) -> &mut Self {
        self.arm_words.insert(arm.into(), words.into());
        self
    }

    /// Adds a sentence that must be read together with the decision, such as that the plan was
    /// amended.
    pub fn notice(&mut self, sentence: impl Into<String>) -> &mut Self {
        self.notices.push(sentence.into());
        self
    }

    /// Adds a sentence on what this experiment cannot show. The first screen has these after the
    /// notices and the fired guards, so add the gravest first.
    pub fn limit(&mut self, sentence: impl Into<String>) -> &mut Self {
        self.limits.push(sentence.into());
        self
    }

    /// Records what a guard found. Those of the verdict itself are there already.
    pub fn finding(&mut self, finding: Finding) -> &mut Self {
        self.guards.record(finding);
        self
    }

    /// Gives the findings of all guards at once, those of the verdict included.
    pub fn guards(&mut self, guards: Guards) -> &mut Self {
        self.guards = guards;
        self
    }

    /// Adds the verdict on some of the tasks: `by` is the division ("tier"), `part` one of its
    /// values ("hard").
    pub fn slice(&mut self, by: &str, part: impl Into<String>, verdict: Verdict) -> &mut Self {
        let part = (part.into(), verdict);
        match self.slices.iter_mut().find(|slices| slices.by == by) {
            Some(slices) => slices.parts.push(part),
            None => {
                self.slices.push(Slices { by: by.into(), parts: vec![part], with_advice: false });
            }
        }
        self
    }

    /// Adds the verdict under each grading.
    pub fn gradings(&mut self, gradings: &Gradings<impl Borrow<Verdict>>) -> &mut Self {
        let each = gradings.gradings.iter();
        let parts: Vec<_> =
            each.map(|one| (one.name.clone(), one.verdict.borrow().clone())).collect();
        if parts.len() < 2 {
            return self;
        }
        self.notices.extend(disagreement(gradings));
        self.slices.push(Slices { by: "grading".into(), parts, with_advice: true });
        self
    }

    /// Adds a table of further figures.
    pub fn table(&mut self, table: TextTable) -> &mut Self {
        self.table_on(Topic::Other, table)
    }

    /// Adds a table to the part of the page that is about `topic`.
    pub fn table_on(&mut self, topic: Topic, table: TextTable) -> &mut Self {
        self.tables.extend((!table.is_empty()).then_some((topic, table)));
        self
    }

    /// Says what a task asked, and what a right answer holds.
    pub fn task(&mut self, id: &str, question: &str, truth: &str) -> &mut Self {
        let [question, truth] = [question, truth].map(|text| clip(text, TEXT_BYTES).into_owned());
        let about = self.about(id);
        (about.question, about.truth) = (question, truth);
        self
    }

    /// Lets the reader find a task by `value` in the filter called `by`, such as "Gold file". A task
    /// may have several values in one filter.
    pub fn label_task(&mut self, id: &str, by: &str, value: impl Into<String>) -> &mut Self {
        self.about(id).labels.entry(by.to_owned()).or_default().push(value.into());
        self
    }

    /// Gives a git patch that is known to do a task, to hold the runs' patches against.
    pub fn known_fix(&mut self, id: &str, patch: &str) -> &mut Self {
        self.about(id).fix = self.store.add_within(ROOM_FOR_TEXTS, &clip(patch, PATCH_BYTES));
        self
    }

    fn about(&mut self, id: &str) -> &mut About {
        self.tasks.entry(id.to_owned()).or_default()
    }

    /// Adds what one run was given and did. It is compressed at once, so runs can be streamed from a log.
    pub fn run(&mut self, run: Run<'_>) -> &mut Self {
        let key = (run.task.to_owned(), run.arm.to_owned(), run.replicate);
        self.about(run.task).has_failure |= run.failure.is_some();
        let scale = Scale::of(&self.verdict).coarse();
        self.runs.extend(run.store(&mut self.store, scale).map(|number| (key, number)));
        self
    }

    /// How many tasks the advice rests on.
    pub(crate) fn deciding_tasks(&self) -> usize {
        self.verdict.deciding().map_or(self.verdict.tasks, |comparison| comparison.tasks)
    }

    /// The caller's facts, then the size of the experiment and its plan.
    pub(crate) fn all_facts(&self) -> Vec<(String, String)> {
        let replicates: BTreeSet<u32> = self.scores.rows().map(|row| row.replicate).collect();
        let pooled = self.scores.tasks().iter().filter(|task| task.pooled).count();
        let outside = match self.scores.tasks().len() - pooled {
            0 => String::new(),
            tasks => format!(" and {tasks} outside the decision"),
        };
        let size = format!(
            "{} ({}{outside}, {}, {})",
            format::whole(self.scores.rows().count() as f64),
            format::count(pooled, "task"),
            format::count(self.arms.len(), "arm"),
            format::count(replicates.len(), "replicate"),
        );
        let plan =
            self.plan_hash.iter().map(|hash| ("Plan".into(), hash.chars().take(12).collect()));
        self.facts.iter().cloned().chain([("Runs".into(), size)]).chain(plan).collect()
    }
}
