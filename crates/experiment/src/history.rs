//! Each task against its earlier experiments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ctxlab_grader::{TaskHistory, Trajectory};
use serde::Serialize;

use crate::error::{Result, bail, ensure};
use crate::folder::Folder;
use crate::ledger::Ledger;
use crate::observer::{Observer, Warning};
use crate::plan::Plan;

/// How each task of the latest experiment has fared over time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct History {
    /// The experiments' folders, oldest first.
    pub experiments: Vec<PathBuf>,
    /// How many of `tasks` are flagged.
    pub flagged: usize,
    /// Each task under each arm.
    pub tasks: Vec<Series>,
}

/// One task under one arm.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Series {
    /// The task's id.
    pub task: String,
    /// The arm's name.
    pub arm: String,
    /// Whether it has regressed twice running.
    pub flagged: bool,
    /// Its figures in each experiment.
    #[serde(flatten)]
    pub history: TaskHistory,
}

impl History {
    /// Reads experiments' folders, oldest first, or folders of them, which are taken by date. It
    /// follows the arms in `only`, or all if that is empty. A change of score up to `band` is noise.
    pub fn of(
        folders: &[PathBuf],
        only: &[String],
        band: f64,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let mut experiments = Vec::new();
        for path in folders {
            experiments.extend(find(path, observer)?);
        }
        let read = |at: usize| Ledger::read(&experiments[at].1, &experiments[at].0);
        let ledgers = (0..experiments.len()).map(read).collect::<Result<Vec<_>>>()?;
        let Some((latest, plan)) = experiments.last() else {
            bail!("no experiment was named", "name the folders that `ctxlab experiment` wrote")
        };
        let arms = plan.spec().arm_names();
        if let Some(arm) = only.iter().find(|arm| !arms.contains(&arm.as_str())) {
            bail!(
                format!("the latest experiment has no arm `{arm}`"),
                format!("it has {}", arms.join(", "))
            );
        }
        let tasks = follow(&ledgers, only, band);
        ensure!(
            !tasks.is_empty(),
            format!("`{}` has no graded run", latest.path().display()),
            "finish that experiment, or leave it out"
        );

        // Having nothing to compare is an error, since it could be mistaken for finding no
        // regression.
        let length = |series: &Series| series.history.trends[0].means.iter().flatten().count();
        let short = tasks.iter().filter(|series| length(series) < 3).count();
        if short > 0 {
            observer.warning(&Warning::new(format!(
                "{short} of {} tasks and arms are in fewer than three experiments, and so cannot \
             be flagged yet",
                tasks.len()
            )));
        }
        Ok(Self {
            experiments: experiments.iter().map(|(folder, _)| folder.path().to_owned()).collect(),
            flagged: tasks.iter().filter(|series| series.flagged).count(),
            tasks,
        })
    }
}

/// Finds the experiment at `path`. If `path` is a folder of experiments, finds those that used the
/// same model as the newest.
fn find(path: &Path, observer: &mut dyn Observer) -> Result<Vec<(Folder, Plan)>> {
    let load = |folder: Folder| Plan::load(&folder).map(|plan| (folder, plan));
    if Folder::at(path).plan().is_file() {
        return Ok(vec![load(Folder::at(path))?]);
    }
    let entries = path.read_dir().into_iter().flatten().flatten();
    let folders = entries.map(|entry| Folder::at(entry.path())).filter(|f| f.plan().is_file());
    let mut found = folders.map(load).collect::<Result<Vec<_>>>()?;
    found.sort_by(|a, b| (&a.1.created, a.0.path()).cmp(&(&b.1.created, b.0.path())));
    let Some(model) = found.last().map(|(_, plan)| plan.spec().model.name.clone()) else {
        bail!(
            format!("`{}` holds no experiment", path.display()),
            "name folders that `ctxlab experiment` wrote"
        );
    };
    let others = found.extract_if(.., |(_, plan)| plan.spec().model.name != model).count();
    if others > 0 {
        observer.warning(&Warning::new(format!(
            "left out {others} experiments on other models than {model}; name each folder \
             to compare across models"
        )));
    }
    Ok(found)
}

/// Follows the latest experiment's tasks back. A task whose question changed is another task.
fn follow(ledgers: &[Ledger], only: &[String], band: f64) -> Vec<Series> {
    let mut runs = BTreeMap::<_, Vec<Vec<(f64, &Trajectory)>>>::new();
    for (at, ledger) in ledgers.iter().enumerate() {
        for cell in
            ledger.cells.iter().filter(|c| only.is_empty() || only.iter().any(|arm| arm == c.arm))
        {
            if let Some((grade, path)) = &cell.graded {
                let series = runs.entry((&*cell.task.id, cell.arm, &cell.task.question));
                series.or_insert_with(|| vec![Vec::new(); ledgers.len()])[at]
                    .push((grade.score, path));
            }
        }
    }
    runs.retain(|_, experiments| experiments.last().is_some_and(|runs| !runs.is_empty()));
    let series = |((task, arm, _), experiments): ((&str, &str, _), Vec<_>)| {
        let history = TaskHistory::of(&experiments, band);
        Series { task: task.into(), arm: arm.into(), flagged: history.is_flagged(), history }
    };
    runs.into_iter().map(series).collect()
}
