//! `power`: the tasks that a bar needs, and the smallest effect that a plan can show, or the
//! best plan for a budget.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use ctxlab_report::percent;
use ctxlab_stats::{Pilot, Power, Rule, Split};
use ctxlab_words::{count, dollars};
use serde::{Deserialize, Serialize};

use crate::error::hinted;
use crate::output::{Output, Status, table};
use crate::scores::{Columns, range};

const MAX_VERDICT_BYTES: u64 = 1 << 30;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The gain that the plan should be able to show [default: the pilot folder's bar, or 0.1]
    #[arg(long, value_name = "X")]
    bar: Option<f64>,
    /// Also give the smallest effect that this many tasks can show; with --budget, the most tasks
    /// that there are
    #[arg(long, value_name = "N")]
    tasks: Option<usize>,
    /// Replicates per task and arm [default: the pilot's, or 1]
    #[arg(long, value_name = "N")]
    replicates: Option<usize>,
    /// Assumed standard deviation of a task's difference between two arms, at one replicate
    #[arg(long, value_name = "X", default_value_t = Power::default().sd, conflicts_with = "pilot")]
    sd: f64,
    /// Assumed share of that variance which is rerun noise
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, conflicts_with = "pilot")]
    replicate_share: f64,
    /// Measure both from a pilot instead: an experiment's folder, or what `compare` reads
    #[arg(long, value_name = "PATH")]
    pilot: Option<PathBuf>,
    /// Split this many dollars between tasks and replicates, at the pilot's costs
    #[arg(long, value_name = "X", requires = "pilot", conflicts_with = "replicates")]
    budget: Option<f64>,
    /// The cost of one run [default: each arm's mean in the pilot]
    #[arg(long, value_name = "X", requires = "budget")]
    run_cost: Option<f64>,
    /// What each task costs to find and prepare, however often it is run
    #[arg(long, value_name = "X", default_value_t = 0.0, requires = "budget")]
    task_cost: f64,
    /// The pilot's column, scorer, metric or reward [default: score, or the only one]
    #[arg(long, value_name = "COL", requires = "pilot")]
    score: Option<String>,
    #[command(flatten)]
    columns: Columns,
    /// The pilot's arm to beat [default: the folder's own, or the first by name]
    #[arg(long, value_name = "ARM", requires = "pilot")]
    baseline: Option<String>,
    /// The pilot's lowest and highest score possible
    #[arg(long, value_name = "LO,HI", value_parser = range, allow_hyphen_values = true)]
    scale: Option<[f64; 2]>,
    /// The wanted probability of showing a real effect
    #[arg(long, value_name = "SHARE", default_value_t = Power::default().power)]
    power: f64,
    /// The confidence of the interval [default: the one that decides in the pilot folder, or 0.95]
    #[arg(long, value_name = "SHARE")]
    confidence: Option<f64>,
}

#[derive(Serialize)]
struct Answer {
    bar: f64,
    tasks_needed: usize,
    tasks: Option<usize>,
    smallest_effect: Option<f64>,
    /// The true effect at which `lift` funds with the wanted probability, at `tasks` if given.
    funded_effect: f64,
    source: &'static str,
    assumptions: Power,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Budget>,
}

#[derive(Serialize)]
struct Budget {
    money: f64,
    #[serde(flatten)]
    best: Split,
    /// The plans that the same money would buy with other numbers of replicates.
    others: Vec<Split>,
}

impl Args {
    /// What the pilot at `path` measured, and its bar.
    fn pilot(&self, path: &Path) -> anyhow::Result<(Pilot, f64)> {
        let own = path.join("scores.csv");
        let is_folder = own.exists() || path.join("plan.json").exists();
        let reader =
            self.columns.reader().path(if is_folder { &own } else { path }).scale(self.scale);
        let table = reader.read()?.table(self.score.as_deref())?;
        let mut rule = Rule::lift(table.arms().first(), Rule::default().bar);
        if is_folder {
            rule = stored_rule(&path.join("verdict.json"))?;
        }
        if let Some(baseline) = &self.baseline {
            rule = Rule::lift([baseline], rule.bar);
        }
        // All of the pilot's runs are measured, even if it stopped early.
        let mut whole = rule.clone();
        (whole.sequential, whole.guess) = (false, std::collections::BTreeMap::new());
        let mut verdict = whole.judge(&table)?;
        verdict.rule.sequential = rule.sequential;
        let mut pilot = Pilot::of(&verdict, &table).context(hinted(
            "the pilot has no two arms that share two scored tasks",
            "run a larger pilot, or assume a spread with --sd",
        ))?;
        if !is_folder {
            pilot.scores.confidence = Power::default().confidence;
        }
        pilot.scores = self.completed(pilot.scores);
        (pilot.most_tasks, pilot.task_cost) = (self.tasks, self.task_cost);
        pilot.round_cost =
            self.run_cost.map(|cost| cost * table.arms().len() as f64).or(pilot.round_cost);
        Ok((pilot, rule.bar))
    }

    fn completed(&self, mut power: Power) -> Power {
        power.replicates = self.replicates.unwrap_or(power.replicates);
        power.power = self.power;
        power.confidence = self.confidence.unwrap_or(power.confidence);
        power
    }
}

fn stored_rule(path: &Path) -> anyhow::Result<Rule> {
    #[derive(Deserialize)]
    struct Stored {
        rule: Rule,
    }
    let text = ctxlab_io::read_text(path, MAX_VERDICT_BYTES)?;
    let verdict: Stored = serde_json::from_str(&text).with_context(|| {
        hinted(
            format!("cannot read `{}`", path.display()),
            "give a folder that `ctxlab experiment` wrote",
        )
    })?;
    Ok(verdict.rule)
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let (pilot, own_bar) = args.pilot.as_ref().map(|path| args.pilot(path)).transpose()?.unzip();
    let bar = args.bar.or(own_bar).unwrap_or(Rule::default().bar);
    let mut assumed = Power::assume(args.sd);
    assumed.replicate_share = args.replicate_share;
    let mut power = pilot.map_or_else(|| args.completed(assumed), |pilot| pilot.scores);
    let (mut tasks, mut budget) = (args.tasks, None);
    if let Some((pilot, money)) = pilot.zip(args.budget) {
        anyhow::ensure!(
            pilot.round_cost.is_some(),
            hinted(
                "some runs of the pilot have no cost",
                "give the model its prices, or state the cost of a run with --run-cost"
            )
        );
        let mut others = pilot.splits(money)?;
        let best = others.remove(0);
        (tasks, power.replicates) = (Some(best.tasks), best.replicates);
        budget = Some(Budget { money, best, others });
    }
    let tasks_needed = power.tasks_for(bar)?;
    let answer = Answer {
        bar,
        tasks_needed,
        tasks,
        smallest_effect: tasks.map(|tasks| power.smallest_effect(tasks)).transpose()?,
        funded_effect: power.funded_effect(tasks.unwrap_or(tasks_needed), bar)?,
        source: if args.pilot.is_some() { "pilot" } else { "assumed" },
        assumptions: power,
        budget,
    };
    output.result(&answer, || text(&answer))?;
    Ok(Status::Done)
}

fn budget_text(Budget { money, best, others }: &Budget) -> String {
    const SHOWN: usize = 3;
    let saving =
        |split: &Split| split.smallest_saving.map(|share| format!("{:.0}%", 100.0 * share));
    let row = |split: &Split| {
        let Split { tasks, replicates, cost, smallest_gain, .. } = split;
        let cells = [
            replicates.to_string(),
            tasks.to_string(),
            dollars(*cost),
            format!("{smallest_gain:.3}"),
        ];
        cells.into_iter().chain(saving(split)).collect()
    };
    let titles = ["replicates", "tasks", "cost", "smallest gain"].map(String::from);
    let mut rows =
        vec![titles.into_iter().chain(saving(best).map(|_| "smallest saving".into())).collect()];
    rows.extend(std::iter::once(best).chain(others.iter().take(SHOWN)).map(row));
    format!(
        "Spend {} on {} with {}: that shows a gain of {:.3}{}, or rules out a loss of that gain's size.\n\n{}\n",
        dollars(*money),
        count(best.tasks, "task"),
        count(best.replicates, "replicate"),
        best.smallest_gain,
        saving(best).map(|share| format!(" or a saving of {share}")).unwrap_or_default(),
        table(&rows)
    )
}

fn text(answer: &Answer) -> String {
    let Answer { bar, tasks_needed, funded_effect, source, assumptions, .. } = answer;
    let Power { sd, replicate_share, replicates, power, confidence, .. } = assumptions;
    let [noise, power, confidence] =
        [replicate_share, power, confidence].map(|&share| percent(share));
    let mut text = answer.budget.as_ref().map(budget_text).unwrap_or_default();
    let _ = writeln!(text, "Showing a gain of {bar} takes {tasks_needed} tasks.");
    if let Some((tasks, effect)) = answer.tasks.zip(answer.smallest_effect) {
        let _ = writeln!(text, "The smallest gain that {tasks} tasks can show is {effect:.3}.");
    }
    let _ = writeln!(
        text,
        "Funding also needs the estimate to clear the bar: with {} tasks, a true gain of \
         {funded_effect:.3} is funded {power} of the time.\n\n\
         Power {power}, confidence {confidence}, replicates {replicates}. A task's difference has \
         standard deviation {sd:.3}, with {noise} of its variance from reruns ({source}).",
        answer.tasks.unwrap_or(*tasks_needed),
    );
    text
}
