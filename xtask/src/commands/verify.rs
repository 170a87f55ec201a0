//! `verify`: is an experiment's folder as it was sealed, and does its verdict follow from it?

use std::path::PathBuf;

use ctxlab_experiment::{Audit, LinkState, Results, VerifyOptions};

use crate::output::{Output, Status};

/// The text names at most this many broken links for each stage.
const SHOWN: usize = 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The experiment's folder
    dir: PathBuf,
    /// The head that was published with the result; catches a folder that was sealed again
    #[arg(long, value_name = "HASH")]
    head: Option<String>,
    /// Do not ask whether the repositories and the spec's files have moved on
    #[arg(long)]
    folder_only: bool,
    /// Where the repository is now; for an experiment from a spec, the spec's folder
    #[arg(long, value_name = "PATH", conflicts_with = "folder_only")]
    repo: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let mut options = VerifyOptions::default();
    options.folder_only = args.folder_only;
    options.repo.clone_from(&args.repo);
    options.head.clone_from(&args.head);
    let audit = Results::at(&args.dir).verify(&options)?;
    output.result(&audit, || text(&audit))?;
    Ok(if audit.ok { Status::Done } else { Status::CheckFailed })
}

fn text(audit: &Audit) -> String {
    let mut lines = Vec::new();
    for links in audit.links.chunk_by(|a, b| a.stage == b.stage) {
        let stage = links[0].stage;
        let broken: Vec<_> = links.iter().filter(|link| link.state != LinkState::Intact).collect();
        if broken.is_empty() {
            lines.push(format!("{stage:9} intact"));
        }
        for link in broken.iter().take(SHOWN) {
            let state = serde_json::to_value(link.state).unwrap_or_default();
            lines.push(format!(
                "{stage:9} {:13} {}: {}",
                state.as_str().unwrap_or_default(),
                link.name,
                link.detail
            ));
        }
        if broken.len() > SHOWN {
            lines.push(format!("{stage:9} … and {} more; --json lists all", broken.len() - SHOWN));
        }
    }
    lines.push(String::new());
    lines.extend(
        audit.advice.map(|advice| format!("Advice recomputed from the runs and grades: {advice}")),
    );
    lines.extend(audit.earlier_rules.map(|version| {
        format!(
            "The stored verdict was reached under earlier rules (version {version}). Its chain, scores and \
             counts were checked, but its own advice and intervals were not."
        )
    }));
    lines.extend(audit.correction.clone());
    lines.extend(audit.head.iter().map(|head| format!("Head: {head}")));
    let is_folder_sound =
        audit.links.iter().all(|link| link.state == LinkState::Intact || link.is_source);
    lines.push(String::from(match (audit.ok, is_folder_sound) {
        (true, _) => "Verified: nothing changed since the seal. That does not show who made the runs, or when.",
        (false, true) => "The folder is intact, but its sources are not what they were. --folder-only leaves them out.",
        (false, false) => "Not verified.",
    }));
    lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}
