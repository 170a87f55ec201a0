//! `history`: each task against its earlier experiments.

use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::ensure;
use ctxlab_experiment::{DEFAULT_ROOT, History, Series};
use ctxlab_grader::{Signal, Trend};

use crate::error::hinted;
use crate::output::{Output, Status, figure, table};
use crate::progress::Stderr;

/// The table shows this many of the latest experiments, and all tasks only up to this many rows.
const MOST_COLUMNS: usize = 6;
const MOST_ROWS: usize = 30;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Experiments' folders, oldest first; or a folder of them, which are taken by date
    #[arg(value_name = "DIR", default_value = DEFAULT_ROOT)]
    folders: Vec<PathBuf>,
    /// Follow only this arm; may be repeated
    #[arg(long, value_name = "NAME")]
    arm: Vec<String>,
    /// A change of score up to this is noise, even where replicates show less
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    band: f64,
    /// Exit 1 if a task has regressed twice running
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    ensure!(
        (0.0..=1.0).contains(&args.band),
        hinted(format!("--band is {}", args.band), "give 0 to 1")
    );
    let report = History::of(&args.folders, &args.arm, args.band, &mut Stderr::default())?;
    output.result(&report, || text(&report))?;
    Ok(if args.check && report.flagged > 0 { Status::CheckFailed } else { Status::Done })
}

fn text(report: &History) -> String {
    let first = report.experiments.len().saturating_sub(MOST_COLUMNS);
    let name = |path: &PathBuf| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
    let header = ["task", "arm"].map(String::from).into_iter();
    let mut rows = vec![header.chain(report.experiments[first..].iter().map(name)).collect()];
    let is_worse = |series: &Series| series.history.trends.iter().any(|t| t.regressions > 0);
    let shown = report.tasks.iter().filter(|s| report.tasks.len() <= MOST_ROWS || is_worse(s));
    for series in shown {
        let mut row = vec![series.task.clone(), series.arm.clone()];
        row.extend(series.history.trends[0].means[first..].iter().map(|&mean| figure(mean)));
        row.extend(
            is_worse(series)
                .then(|| if series.flagged { "REGRESSED" } else { "worse once" }.into()),
        );
        rows.push(row);
    }
    let mut text = if rows.len() > 1 { table(&rows) + "\n" } else { String::new() };
    for Series { task, arm, history, .. } in report.tasks.iter().filter(|series| series.flagged) {
        let _ = writeln!(text, "`{task}` under `{arm}` has regressed twice running or more:");
        for trend in history.trends.iter().filter(|trend| trend.is_flagged()) {
            let _ = writeln!(text, "  {}", course(trend));
        }
        if !history.wrongly_opened.is_empty() {
            let _ = writeln!(text, "  wrongly opened: {}", history.wrongly_opened.join(", "));
        }
    }
    let (flagged, all, experiments) =
        (report.flagged, report.tasks.len(), report.experiments.len());
    let _ = writeln!(text, "{flagged} of {all} flagged, over {experiments} experiments.");
    text
}

/// As in `score: 1.00 → 0.50 → 0.50 (noise band ±0.12)`.
fn course(trend: &Trend) -> String {
    let decimals = if trend.signal == Signal::Calls { 1 } else { 2 };
    let means: Vec<_> = trend.means[trend.reference..]
        .iter()
        .map(|mean| mean.map_or("-".into(), |mean| format!("{mean:.decimals$}")))
        .collect();
    let band = trend.band.map_or("noise unmeasured: one replicate".to_owned(), |band| {
        format!("noise band ±{band:.2}")
    });
    format!("{}: {} ({band})", trend.signal.label(), means.join(" → "))
}
