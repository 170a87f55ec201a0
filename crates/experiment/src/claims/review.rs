//! A repository's notes as they stand, checked with no model.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ctxlab_packer::{Counter, Unit};
use ctxlab_provenance::{Claim, Project, Reason};
use ctxlab_sandbox::{Isolation, Sandbox, Template};
use ctxlab_suites::Tester;
use serde::Serialize;

use super::{Bench, TIME_LIMIT, claims_of, is_due, project};
use crate::error::{Error, Result, ensure};
use crate::observer::{Observer, Progress, Stage, Warning, Watch};
use crate::sections::Sections;

/// What every agent's notes in a repository claim, and what they weigh.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NotesReview {
    /// The paths and commands, by file and line.
    pub claims: Vec<Claim>,
    /// The sections, in the same order.
    pub sections: Vec<SectionSize>,
    #[serde(skip)]
    files: Template,
}

/// One section of a file of notes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SectionSize {
    /// The file.
    pub file: String,
    /// Its first line.
    pub line: usize,
    /// Its heading. What comes before the first has none.
    pub name: Option<String>,
    /// Its size in `o200k_base` tokens.
    pub tokens: usize,
}

impl NotesReview {
    /// How long a command may run in an experiment's check, and by default.
    pub const TIME_LIMIT: Duration = TIME_LIMIT;

    /// Reads the work tree `repo`, and judges what its files can show. It runs nothing, and is quick.
    pub fn of(repo: &Path) -> Result<Self> {
        let files = Template::folder(repo)?;
        let notes = ctxlab_agents::Notes::every_file(&files)?;
        ensure!(
            !notes.is_empty(),
            format!("`{}` has no notes for a coding agent", repo.display()),
            "give the folder that has an AGENTS.md or a CLAUDE.md"
        );
        let project = project(&files);
        let mut claims = claims_of(notes.iter().map(|(file, text)| (&**file, &**text)), &project);
        let mut doubtful = project.doubtful(&mut claims);
        if !doubtful.is_empty() {
            files.read_each(|path, content| Project::excuse(&mut doubtful, path, content))?;
        }
        drop(project);

        let (counter, mut sections) = (Counter::new(&Unit::Tokens)?, Vec::new());
        for (file, text) in &notes {
            let mut line = 1;
            for (name, text) in Sections::texts(text) {
                let tokens = counter.count(&text)?;
                sections.push(SectionSize { file: file.clone(), line, name, tokens });
                line += text.lines().count();
            }
        }
        Ok(Self { claims, sections, files })
    }

    /// Installs the project, and runs each command that is due on a copy of it for at most `limit`.
    /// Without a sandbox they stay untried. Setting `stop` kills those in flight.
    pub fn try_commands(
        &mut self,
        limit: Duration,
        stop: Arc<AtomicBool>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        if !self.claims.iter().any(is_due) {
            return Ok(());
        }
        let watch = Watch::new(observer, stop);
        watch.explain(&ctxlab_io::cache_dir(), run(&mut self.claims, &self.files, limit, &watch))
    }
}

fn run(claims: &mut [Claim], files: &Template, limit: Duration, watch: &Watch) -> Result<()> {
    let warn = |what: &str, error: Error| {
        let warning = Warning::new(format!("{what}: {}", error.problem()));
        watch.warn(&Warning { hint: error.hint().map(String::from), ..warning });
    };
    let tester = match Sandbox::new(Isolation::Auto) {
        Ok(sandbox) => Tester::new(sandbox).stop(Arc::clone(&watch.stop)),
        Err(error) => {
            warn("no command is run, since there is no sandbox", error.into());
            return Ok(());
        }
    };
    let mut installed = Ok(None);
    if claims.iter().any(|claim| is_due(claim) && claim.is_project_command()) {
        watch.progress(Progress::of(Stage::Installation, 0, 1));
        installed = tester.project_environment(files);
    }
    let (environment, variables) =
        (installed.as_ref().ok().and_then(Option::as_ref), &BTreeMap::new());
    Bench { tester: &tester, environment, files, variables, limit }.settle(claims, watch)?;
    if let Err(error) = installed {
        warn("the project could not be installed", error.into());
        // The failed installation may be all that is wrong with these.
        for claim in claims
            .iter_mut()
            .filter(|it| matches!(it.reason, Some(Reason::Refused | Reason::NoProgram)))
        {
            claim.settle(Some(Reason::NotInstalled), claim.detail.clone().as_deref());
        }
    }
    Ok(())
}
