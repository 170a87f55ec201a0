//! `doctor`: everything that could stop an experiment, checked at once and before any run.

use ctxlab_experiment::{Check, Health, Study};

use super::experiment::Subject;
use crate::error::with_flags;
use crate::output::{Output, Status};
use crate::progress::Stderr;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "A server or a coding agent is sent one tiny request. Exits 1 if a check fails; a warning is no failure."
)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let subject = &args.subject;
    let mut checks = match subject.spec() {
        Ok(spec) => Study::new(spec).check(&mut Stderr::default()),
        Err(error) => Check::without_spec(&error.downcast()?, subject.model.as_deref()),
    };
    for Check { hint, settings, .. } in &mut checks {
        *hint = hint.as_deref().map(|hint| with_flags(hint, settings));
    }
    let ready = checks.iter().all(|check| check.status != Health::Failed);
    let line = |Check { name, status, detail, hint, .. }: &Check| {
        let word = match status {
            Health::Ok => "ok",
            Health::Warning => "warning",
            Health::Failed => "FAILED",
        };
        let hint =
            hint.as_ref().map_or_else(String::new, |hint| format!("{:18}hint: {hint}\n", ""));
        format!("{word:<9}{name:<9}{detail}\n{hint}")
    };
    let document = serde_json::json!({ "ready": ready, "checks": checks });
    output.result(&document, || checks.iter().map(line).collect())?;
    Ok(if ready { Status::Done } else { Status::CheckFailed })
}
