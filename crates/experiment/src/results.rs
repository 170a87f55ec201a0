//! An experiment's folder, after its runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ctxlab_grader::FileMeasure;
use ctxlab_io::Appender;

use crate::conclude::conclude;
use crate::earlier::StoredVerdict;
use crate::error::{Result, bail, ensure};
use crate::folder::Folder;
use crate::grades::{self, Panel};
use crate::ledger::{Cell, Ledger};
use crate::limits::Limits;
use crate::observer::{Observer, Watch};
use crate::open::OpenStudy;
use crate::page::{self, ReportFormat};
use crate::plan::Plan;
use crate::receipts::{self, LinkState};
use crate::spec::{JudgeSpec, MECHANICAL};
use crate::verdict::{self, Verdict};
use crate::verify::{Audit, VerifyOptions};

/// The folder that a [`Study`](crate::Study) or [`merge`](crate::merge) wrote.
#[derive(Clone, Debug)]
pub struct Results(Folder);

/// Further gradings of the stored runs. They stand beside the registered one, which alone decides.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Regrade {
    /// Models that judge the answers.
    pub judges: Vec<JudgeSpec>,
    /// A sheet that people have filled in, and the name of its grading.
    pub sheet: Option<(PathBuf, String)>,
    /// A file of `[[check]]` tables, which are marked as added afterwards.
    pub checks: Option<PathBuf>,
    /// Also grade by code with this measure of the files named.
    pub measure: Option<FileMeasure>,
    /// Also grade by code with this cap on the paths that count.
    pub max_paths: Option<usize>,
    /// Setting this stops the work. What was graded is kept.
    pub stop: Arc<AtomicBool>,
}

impl Results {
    /// The results in `folder`. Nothing is read yet.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(Folder::at(folder))
    }

    /// The stored verdict. If earlier rules reached it, it is reached again under today's.
    pub fn verdict(&self) -> Result<Verdict> {
        match StoredVerdict::old(&self.0) {
            Some(_) => verdict::reach(&mut Ledger::read(&Plan::load(&self.0)?, &self.0)?),
            None => Verdict::load(&self.0),
        }
    }

    /// Whether its plan [checks a pull request](crate::Spec::is_for_pull_request).
    pub fn is_for_pull_request(&self) -> Result<bool> {
        Ok(Plan::load(&self.0)?.spec().is_for_pull_request())
    }

    /// Checks the receipts, and that the verdict follows from the runs and grades.
    pub fn verify(&self, options: &VerifyOptions) -> Result<Audit> {
        Audit::of(&self.0, options)
    }

    /// The report, made again from the folder. A folder that was altered is refused.
    pub fn report(&self, format: ReportFormat) -> Result<String> {
        let plan = Plan::load(&self.0)?;
        self.0.require_verdict()?;
        self.refuse_if_altered()?;
        // The stored verdict's sentences are not verified, so they are written again.
        let mut ledger = Ledger::read(&plan, &self.0)?;
        let verdict = verdict::reach(&mut ledger)?;
        page::of_experiment(&ledger, &verdict, format)
    }

    /// Where in the folder `page` can be written. A later release may draw a different page, which
    /// must not overwrite the sealed one.
    pub fn place_for(&self, page: &str) -> Result<PathBuf> {
        if receipts::admits_report(&self.0, page)? {
            return Ok(self.0.report());
        }
        Ok(self.0.path().join(concat!("report-", env!("CARGO_PKG_VERSION"), ".html")))
    }

    /// Writes a sheet of the answers, without their arms, for people to grade. Returns how many
    /// answers it has. Runs may be going on meanwhile.
    pub fn export_sheet(&self, path: &Path) -> Result<usize> {
        grades::export_sheet(self.answers(&Plan::load(&self.0)?)?, path)
    }

    /// Grades what has no grade, adds the gradings that `options` asks for, and reaches the
    /// verdict again. No run is made.
    pub fn regrade(&self, options: &Regrade, observer: &mut dyn Observer) -> Result<Verdict> {
        let watch = Watch::new(observer, Arc::clone(&options.stop));
        let plan = Plan::load(&self.0)?;
        // The run log holds the folder's lock.
        let _lock = Appender::open(&self.0.runs())?;
        receipts::set_aside_unsealed_grades(&self.0)?.inspect(|warning| watch.warn(warning));
        let mut ledger = self.answers(&plan)?;
        let panel = Panel::connect(&options.judges, Path::new("."))?;
        if let Some(file) = &options.checks {
            grades::add_checks(&mut ledger, file)?;
        }
        // Only grading by code needs the repositories, which may be on another machine.
        let is_behind = ledger.cells.iter().any(Cell::is_ungraded)
            || !grades::due_commands(&ledger)?.is_empty();
        let has_other_rules = options.measure.is_some() || options.max_paths.is_some();
        if is_behind || has_other_rules {
            let study = OpenStudy::reopen(self.0.clone(), &watch)?;
            grades::grade(&study, &mut ledger, &watch)?;
            if has_other_rules {
                grade_otherwise(&study, &mut ledger, options, &watch)?;
            }
        }
        if let Some((path, name)) = &options.sheet {
            grades::import_sheet(&mut ledger, path, name)?;
        }
        let judged = panel.judge(&mut ledger, Limits::default(), &watch);
        // What a judge gave before it failed is in the log, and the receipts must cover it.
        judged.and(conclude(ledger, None))
    }

    fn answers<'a>(&'a self, plan: &'a Plan) -> Result<Ledger<'a>> {
        let ledger = Ledger::read(plan, &self.0)?;
        ensure!(
            ledger.cells.iter().any(|cell| cell.is_result),
            format!("`{}` holds no answer to grade", self.0.path().display()),
            "run the experiment first"
        );
        Ok(ledger)
    }

    /// A report is forwarded without its folder, so it must show only what the receipts vouch for.
    fn refuse_if_altered(&self) -> Result<()> {
        let audit = self.verify(&VerifyOptions { folder_only: true, ..Default::default() })?;
        let is_altered = |state| matches!(state, LinkState::Edited | LinkState::Unsealed);
        let altered =
            audit.links.iter().filter(|link| is_altered(link.state) && link.name != "report.html");
        let Some(link) = altered.min_by_key(|link| link.state != LinkState::Edited) else {
            return Ok(());
        };
        let step = match link.state {
            LinkState::Unsealed => "running the experiment again renews the verdict",
            _ => "restore the file, or run the experiment into a new folder",
        };
        let dir = self.0.path().display();
        bail!(
            format!("`{dir}` has changed since its verdict was reached ({})", link.name),
            format!("`ctxlab verify {dir}` says how; {step}")
        )
    }
}

/// Grades under rules that were not registered, beside those that were.
fn grade_otherwise(
    study: &OpenStudy,
    ledger: &mut Ledger,
    asked: &Regrade,
    watch: &Watch,
) -> Result<()> {
    let mut options = study.plan.spec().grading.clone();
    options.measure = asked.measure.unwrap_or(options.measure);
    options.max_paths = asked.max_paths.unwrap_or(options.max_paths);
    let measure = serde_json::to_value(options.measure)?;
    let name = format!("{MECHANICAL} {}@{}", measure.as_str().unwrap_or(""), options.max_paths);
    grades::grade_as(study, ledger, &name, &options, watch)
}
