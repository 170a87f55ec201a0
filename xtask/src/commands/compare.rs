//! `compare`: each arm of a score table against a baseline, paired by task.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ctxlab_stats::{Measure, Rule, RuleKind, Scope};
use serde::de::DeserializeOwned;

use crate::output::{Output, Status};
use crate::scores::{TableArgs, share_of_scale};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The arm to beat; with several, a candidate must beat each
    #[arg(long, value_name = "ARM", value_delimiter = ',', required = true)]
    baseline: Vec<String>,
    /// What a candidate must show: a higher score, a lower cost and no worse, or either
    #[arg(long, value_name = "RULE", default_value = "lift")]
    #[arg(value_parser = one_of::<RuleKind>(&["lift", "saving", "better-or-cheaper"]))]
    rule: RuleKind,
    /// What the verdict holds for: tasks like these, or these alone, whose replicates are then the sample
    #[arg(long, value_name = "SCOPE", default_value = "similar-tasks")]
    #[arg(value_parser = one_of::<Scope>(&["similar-tasks", "these-tasks"]))]
    scope: Scope,
    /// The smallest gain that is worth paying for [default: 0.1 of the scale]
    #[arg(long, value_name = "X")]
    bar: Option<f64>,
    /// The column that a saving is measured in [default: cost, or tokens if there are no costs]
    #[arg(long, value_name = "M", value_parser = one_of::<Measure>(&["cost", "tokens", "seconds"]))]
    measure: Option<Measure>,
    /// The smallest share of it that is worth saving [default: 0.15]
    #[arg(long, value_name = "SHARE")]
    saving: Option<f64>,
    /// The loss in score that a saving must rule out [default: 0.1 of the scale]
    #[arg(long, value_name = "X")]
    margin: Option<f64>,
    #[command(flatten)]
    table: TableArgs,
}

/// Reads one of `words` as a spec would.
fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.into()))
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let read = args.table.read()?;
    let bar = args.bar.unwrap_or_else(|| share_of_scale(Rule::default().bar, read.deciding()));
    let mut rule = Rule::lift(args.baseline.iter().map(|arm| arm.trim()), bar);
    (rule.kind, rule.scope, rule.measure) = (args.rule, args.scope, args.measure);
    rule.saving = args.saving;
    let usual =
        rule.kind.weighs_saving().then(|| share_of_scale(rule.loss_margin(), read.deciding()));
    rule.margin = args.margin.or(usual);
    args.table.judge(&read, rule, |_| (), output)
}
