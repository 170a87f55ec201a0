//! What stderr shows while a command works: progress, warnings and, with `-v`, the log.

use std::io::{self, IsTerminal as _};
use std::time::{Duration, Instant};

use ctxlab_experiment::{Observer, Progress, Stage, Warning};
use indicatif::{ProgressBar, ProgressStyle};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::error::with_flags;
use crate::output::note;

/// When stderr is not a terminal, a stage prints a line at its start, at its end, and at this
/// interval in between.
const LINE_EVERY: Duration = Duration::from_secs(10);

/// A search for tasks that has this long to go says how to shorten it.
const LONG: Duration = Duration::from_mins(5);

/// Shows the libraries' events. Those of other crates are left out, since they may quote keys.
pub(crate) fn log(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(|| crate::output::Log);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("ctxlab", level))
        .init();
}

/// A bar on a terminal, and plain lines anywhere else.
#[derive(Default)]
pub(crate) struct Stderr(Option<Shown>);

struct Shown {
    stage: Stage,
    bar: ProgressBar,
    last_line: Instant,
    has_projected: bool,
}

impl Drop for Shown {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Observer for Stderr {
    fn progress(&mut self, progress: &Progress) {
        let &Progress { stage, done, total, failed, tokens, cost, projected_cost, .. } = progress;
        let what = match stage {
            Stage::Mining => format!(
                "repair tasks found among {}{}",
                ctxlab_words::count(progress.candidates, "candidate"),
                if progress.is_installing { ", installing dependencies" } else { "" }
            ),
            Stage::Checks => "tasks whose tests were tried".to_owned(),
            Stage::Installation => "projects installed, to try the notes' commands".to_owned(),
            Stage::Commands => "commands of the notes tried".to_owned(),
            Stage::Tests => "runs tested".to_owned(),
            Stage::Packets => "tasks packed".to_owned(),
            Stage::Runs => {
                let cost = cost
                    .map(|cost| format!(", {}", ctxlab_words::dollars(cost)))
                    .unwrap_or_default();
                format!("runs, {failed} failed, {tokens} tokens{cost}")
            }
            Stage::Judgements => "judgements".to_owned(),
            _ => "steps".to_owned(),
        };
        self.0.take_if(|shown| shown.stage != stage);
        let is_new = self.0.is_none();
        let shown = self.0.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            Shown {
                stage,
                bar: ProgressBar::no_length().with_style(style),
                last_line: Instant::now(),
                has_projected: false,
            }
        });
        if io::stderr().is_terminal() {
            shown.bar.set_length(total as u64);
            shown.bar.set_message(what);
            shown.bar.set_position(done as u64);
        } else if is_new || done == total || shown.last_line.elapsed() >= LINE_EVERY {
            note(format_args!("{done}/{total} {what}"));
            shown.last_line = Instant::now();
        }
        let is_slow = done > 0 && progress.left > LONG && shown.bar.elapsed() > LONG / 5;
        let projection = match projected_cost.map(ctxlab_words::dollars) {
            Some(cost) => Some(format!("the whole plan will cost about {cost}")),
            None => is_slow.then(|| {
                format!(
                    "the rest will take about {} minutes. For fewer tasks, interrupt and add \
                     `--limit N`, which keeps those found",
                    progress.left.as_secs().div_ceil(60)
                )
            }),
        };
        if let Some(projection) = projection.filter(|_| !shown.has_projected) {
            shown.bar.suspend(|| note(format_args!("At this rate, {projection}.")));
            shown.has_projected = true;
        }
        self.0.take_if(|_| done == total);
    }

    fn warning(&mut self, warning: &Warning) {
        let show = || {
            note(format_args!("warning: {}", with_flags(&warning.to_string(), &warning.settings)));
        };
        match &self.0 {
            Some(shown) => shown.bar.suspend(show),
            None => show(),
        }
    }
}
