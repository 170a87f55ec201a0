//! One module per command: its flags, and a `run` that prints the result.

mod compare;
mod completions;
mod doctor;
mod experiment;
mod facts;
mod gate;
mod grade;
mod history;
mod init;
mod merge;
mod notes;
mod pack;
mod power;
mod rank;
mod rank_eval;
mod report;
mod schema;
mod serve;
mod tasks;
mod verify;

use crate::output::{Output, Status};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Check the paths and commands in a repository's notes; needs no model
    Notes(notes::Args),
    /// Run an experiment, and say whether to adopt the context that it tests
    Experiment(experiment::Args),
    /// Write a commented spec for a repository from a preset
    Init(init::Args),
    /// Check the tasks, the sandbox and the model before spending anything
    Doctor(doctor::Args),
    /// Judge a score table by the oracle gate: is a router worth building?
    Gate(gate::Args),
    /// Compare the arms of a score table with a baseline, paired by task
    Compare(compare::Args),
    /// Tasks needed for a bar, or the smallest effect that N tasks can show
    Power(power::Args),
    /// Pack repositories into a budget, and say what was left out
    Pack(pack::Args),
    /// Rank a repository's files for a question
    Rank(rank::Args),
    /// Measure the ranker on tasks with known gold files
    RankEval(rank_eval::Args),
    /// Serve the ranker to a coding agent, by MCP on stdin and stdout
    Serve(serve::Args),
    /// Mine, import, plant and check tasks
    Tasks(tasks::Args),
    /// Join the shards of an experiment and give its verdict
    Merge(merge::Args),
    /// Grade an experiment's stored runs again, by code, judges or people
    Grade(grade::Args),
    /// Compare each task with its earlier experiments
    History(history::Args),
    /// Write an experiment's report as HTML or Markdown
    Report(report::Args),
    /// Check an experiment's chain from plan to verdict
    Verify(verify::Args),
    /// Build and check facts that carry receipts
    Facts(facts::Args),
    /// Print the spec's JSON Schema, for editors
    Schema(schema::Args),
    /// Print shell completions
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(&self, output: Output) -> anyhow::Result<Status> {
        match self {
            Self::Notes(args) => notes::run(args, output),
            Self::Experiment(args) => experiment::run(args, output),
            Self::Init(args) => init::run(args, output),
            Self::Doctor(args) => doctor::run(args, output),
            Self::Gate(args) => gate::run(args, output),
            Self::Compare(args) => compare::run(args, output),
            Self::Power(args) => power::run(args, output),
            Self::Pack(args) => pack::run(args, output),
            Self::Rank(args) => rank::run(args, output),
            Self::RankEval(args) => rank_eval::run(args, output),
            Self::Serve(args) => serve::run(args),
            Self::Tasks(args) => tasks::run(args, output),
            Self::Merge(args) => merge::run(args, output),
            Self::Grade(args) => grade::run(args, output),
            Self::History(args) => history::run(args, output),
            Self::Report(args) => report::run(args, output),
            Self::Verify(args) => verify::run(args, output),
            Self::Facts(args) => facts::run(args, output),
            Self::Schema(args) => schema::run(args, output),
            Self::Completions(args) => completions::run(args, output),
        }
    }
}
