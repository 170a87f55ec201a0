//! `facts`: join scattered records, look them up, and check that they still hold.

mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use ctxlab_provenance::{Citation, Config, Error, Fact, Facts, Found};
use serde_json::json;

use crate::error::hinted;
use crate::output::{Output, Status, note};

const DEFAULT_CONFIG: &str = "facts.toml";
const DEFAULT_FILE: &str = "facts.jsonl";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The facts file
    #[arg(long, global = true, visible_alias = "out", value_name = "FILE", default_value = DEFAULT_FILE)]
    facts: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Join catalogues, decision records, manifests and CODEOWNERS into one sorted file
    Build(Build),
    /// Show a subject's facts, and what links to it
    About {
        /// `kind:name`, or a bare name
        subject: String,
    },
    /// Show one fact's receipt
    Explain {
        /// The fact's id, or its start
        id: String,
    },
    /// Check each receipt against the repositories; exit 1 on drift
    Check(Check),
    /// Print receipts on files, as an arm's `cites` in a spec
    Cite {
        /// The files, relative to the repository
        #[arg(required = true, value_name = "FILE")]
        files: Vec<String>,
        /// The repository
        #[arg(long, value_name = "PATH", default_value = ".")]
        repo: PathBuf,
    },
}

#[derive(Debug, clap::Args)]
struct Build {
    /// The repositories [default: the config's, or the current folder]
    #[arg(value_name = "PATH")]
    repos: Vec<PathBuf>,
    /// Names sources and join keys [default: facts.toml in the one PATH or here, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Go on past sources that cannot be parsed, and name them
    #[arg(long)]
    skip_unreadable: bool,
}

#[derive(Debug, clap::Args)]
struct Check {
    /// The facts file, as with --facts
    file: Option<PathBuf>,
    /// What to judge and count
    #[arg(long, value_enum, default_value_t = By::Field)]
    by: By,
    /// Also exit 1 if something new is not covered
    #[arg(long)]
    strict: bool,
    /// Where the repositories are now, in the order of the build [default: where they were]
    #[arg(long, value_name = "PATH")]
    repo: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Field,
    Record,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    match &args.action {
        Action::Build(options) => build(options, &args.facts, output)?,
        Action::About { subject } => {
            let facts = load(&args.facts)?;
            let about = facts.about(subject)?;
            output.result(&about, || text::about(&about))?;
        }
        Action::Explain { id } => {
            let facts = load(&args.facts)?;
            let receipt = facts.explain(id)?;
            output.result(&receipt, || text::receipt(&receipt))?;
        }
        Action::Cite { files, repo } => cite(files, repo, output)?,
        Action::Check(options) => return check(options, &args.facts, output),
    }
    Ok(Status::Done)
}

fn load(file: &Path) -> anyhow::Result<Facts> {
    ensure!(
        file.is_file(),
        hinted(
            format!("there is no facts file at `{}`", file.display()),
            "make one with `ctxlab facts build`, or name it with --facts"
        )
    );
    Ok(Facts::load(file)?)
}

impl Build {
    fn config(&self) -> anyhow::Result<Config> {
        let inside = match self.repos.as_slice() {
            [only] => Some(only.join(DEFAULT_CONFIG)).filter(|file| file.is_file()),
            _ => None,
        };
        // If the named folder holds a config, that config says which repositories to read.
        let names_repos = self.config.is_none() && inside.is_some();
        let here = Some(PathBuf::from(DEFAULT_CONFIG)).filter(|file| file.is_file());
        let file = self.config.clone().or(inside).or(here);
        let mut config = file.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        if !self.repos.is_empty() && !names_repos {
            config.repos.clone_from(&self.repos);
        }
        config.exclude.extend(self.exclude.iter().cloned());
        config.skip_unreadable |= self.skip_unreadable;
        Ok(config)
    }
}

fn build(options: &Build, file: &Path, output: Output) -> anyhow::Result<()> {
    let facts = Facts::build(&options.config()?)?;
    let skipped: Vec<String> = facts.skipped().iter().map(Error::problem).collect();
    for reason in &skipped {
        note(format_args!("skipped {reason}"));
    }
    facts.all().first().context(hinted(
        "no source gave a fact",
        "name your catalogue in facts.toml, as `[[source]]` with `path = \"…\"`",
    ))?;
    facts.save(file)?;

    let (mut unresolved, mut broken) = (Vec::new(), Vec::new());
    for fact in facts.all() {
        let links = fact.links.iter().filter(|link| link.unresolved);
        unresolved.extend(links.map(|link| (fact, &*link.to)));
        let cites = fact.cites.iter().filter(|cited| cited.found == Found::Absent);
        broken.extend(cites.map(|cited| (fact, &*cited.target)));
    }
    let place = |(Fact { id, subject, source, line, .. }, to): &(&Fact, &str)| json!({ "id": id, "subject": subject, "source": source, "line": line, "to": to });
    let document = json!({
        "file": file.to_string_lossy(),
        "facts": facts.all().len(),
        "subjects": facts.subjects().count(),
        "sources": facts.sources().len(),
        "unresolved": unresolved.iter().map(place).collect::<Vec<_>>(),
        "broken_citations": broken.iter().map(place).collect::<Vec<_>>(),
        "disagreements": facts.disagreements().collect::<Vec<_>>(),
        "skipped": skipped,
    });
    output.result(&document, || text::built(&facts, file, &unresolved, &broken))
}

fn check(options: &Check, file: &Path, output: Output) -> anyhow::Result<Status> {
    let mut facts = load(options.file.as_deref().unwrap_or(file))?;
    if !options.repo.is_empty() {
        facts.relocate(&options.repo)?;
    }
    let report = facts.check()?;
    let report = if options.by == By::Record { report.by_record() } else { report };
    output.result(&report, || text::report(&report, options.by))?;
    let is_incomplete = !report.not_covered.is_empty() || !report.unreadable.is_empty();
    Ok(if report.drift || (options.strict && is_incomplete) {
        Status::CheckFailed
    } else {
        Status::Done
    })
}

fn cite(files: &[String], repo: &Path, output: Output) -> anyhow::Result<()> {
    let mut cites = Vec::new();
    for file in files {
        let path = file.replace('\\', "/");
        let text = ctxlab_io::read_text(&repo.join(&path), 256 << 20)?;
        cites.push(Citation::new(path.trim_start_matches("./"), text));
    }
    let entry = |Citation { path, hash, .. }: &Citation| {
        format!("    {{ path = {}, hash = \"{hash}\" }},\n", toml::Value::from(&**path))
    };
    output.result(&json!({ "cites": cites }), || {
        format!("cites = [\n{}]\n", cites.iter().map(entry).collect::<String>())
    })
}
