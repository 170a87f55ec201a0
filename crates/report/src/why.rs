//! Why runs went as they did: the commands that failed, what worked in their place, and how long the
//! first edit took.

use ctxlab_stats::ByArm;
use serde::{Deserialize, Serialize};

use crate::{Report, TextTable, Topic};

/// The failed commands that a table shows for each arm.
const SHOWN: usize = 5;

/// What one arm's runs did on the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Why {
    /// Its runs.
    pub runs: usize,
    /// The commands that they ran, but for those that only look around.
    pub commands: usize,
    /// Those of them that failed.
    pub failed: usize,
    /// The mean turn that made the first edit, over the runs that made one.
    pub turns_to_edit: Option<f64>,
    /// The mean tokens used until then.
    pub tokens_to_edit: Option<f64>,
    /// The commands that failed in the most runs, in that order.
    pub failures: Vec<FailedCommand>,
}

/// A command, without its files and options, that failed in an arm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCommand {
    /// The command.
    pub command: String,
    /// The runs in which it failed.
    pub runs: usize,
    /// The line that most often said why.
    pub said: String,
    /// What most often worked in its place.
    pub instead: Option<Replacement>,
}

/// A command that worked where another had failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    /// The command.
    pub command: String,
    /// The tasks on which it did.
    pub tasks: usize,
}

impl FailedCommand {
    /// Its replacement, if that was found on several tasks and so is no accident of one.
    pub fn lesson(&self) -> Option<&Replacement> {
        self.instead.as_ref().filter(|instead| instead.tasks > 1)
    }
}

impl Report<'_> {
    /// Shows what each arm's runs did on the way. What the default arms had to find out is shown as
    /// what the notes should say.
    pub fn why(&mut self, arms: &ByArm<Why>) -> &mut Self {
        let header = ["Line for the notes", "The failure that it spares", "Tasks"];
        let mut lessons = TextTable::new("What the notes should say", header).note(
            "The agent found these out by trial under the default, on several tasks. They held in \
             the sandbox, which has no network. Whether adding them helps has not been tested.",
        );
        let header = ["Arm", "Command", "Runs in which it failed", "It said", "What worked next"];
        let mut failures = TextTable::new("The commands that failed most often", header).note(
            "Commands are grouped without their files and options. Tests that fail before a fix \
             are among them, and have nothing in the last column.",
        );
        let header = "Arm|Turns to first edit|Tokens to first edit|Commands|Failed commands";
        let mut effort = TextTable::new("The way to the first edit", header.split('|')).note(
            "Means per run. The first two are over the runs that made an edit, with a tool or in \
             the shell. Commands that only look around, such as `ls` and `grep`, are not counted.",
        );
        for (arm, why) in self.arms.iter().filter_map(|&arm| Some((arm, arms.get(arm)?))) {
            let is_default = self.verdict.rule.defaults.iter().any(|default| default == arm);
            for failure in why.failures.iter().filter(|_| is_default) {
                let Some(Replacement { command, tasks }) = failure.lesson() else { continue };
                let line = format!("Run {}, not {}.", code(command), code(&failure.command));
                if lessons.rows.iter().all(|row| row[0] != line) {
                    lessons.push([line, code(&failure.said), tasks.to_string()]);
                }
            }
            for FailedCommand { command, runs, said, instead } in why.failures.iter().take(SHOWN) {
                let instead = code(instead.as_ref().map_or("", |it| &it.command));
                let runs = format!("{runs} of {}", why.runs);
                failures.push([arm.into(), code(command), runs, code(said), instead]);
            }
            let mean = |count| (why.commands > 0).then(|| count as f64 / why.runs as f64);
            let cells = [
                (why.turns_to_edit, 1),
                (why.tokens_to_edit, 0),
                (mean(why.commands), 1),
                (mean(why.failed), 1),
            ];
            let cell = |(value, decimals): (Option<f64>, usize)| {
                value.map_or("-".into(), |value| format!("{value:.decimals$}"))
            };
            effort.push(std::iter::once(arm.to_owned()).chain(cells.map(cell)));
        }
        for table in [lessons, failures, effort].into_iter().filter(|table| !table.is_empty()) {
            self.table_on(Topic::Why, table);
        }
        self
    }
}

/// An agent's text as a name, which it cannot end early.
fn code(text: &str) -> String {
    if text.is_empty() { "-".into() } else { format!("`{}`", text.replace('`', "'")) }
}
