//! `merge`: join the shards of one plan, and reach its verdict.

use std::path::PathBuf;

use crate::output::{Output, Status};
use crate::progress::Stderr;
use crate::verdict::{self, Required};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The shards' folders, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The folder of the whole experiment; merging into it again adds what is new
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Go on when shards are missing or unfinished; the verdict is then inconclusive
    #[arg(long)]
    partial: bool,
    /// Exit 1 unless this is the decision
    #[arg(long, value_name = "DECISION")]
    require: Option<Required>,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let verdict =
        ctxlab_experiment::merge(&args.shards, &args.out, args.partial, &mut Stderr::default())?;
    let is_check = ctxlab_experiment::Results::at(&args.out).is_for_pull_request()?;
    verdict::print(&verdict, args.require.or(is_check.then_some(Required::NotHarmful)), output)
}
