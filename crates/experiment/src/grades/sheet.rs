//! Grades by people, through a sheet that does not show the arms.

use std::path::Path;

use ctxlab_io::Appender;

use super::judges::submissions;
use crate::error::{Result, ensure};
use crate::ledger::{Grader, Kind, Ledger, Line};
use crate::spec::check_grading_name;

const LARGEST_SHEET: u64 = 1 << 30;

/// Writes the blind sheet, and returns how many answers it has.
pub(crate) fn export_sheet(mut ledger: Ledger, path: &Path) -> Result<usize> {
    ensure!(
        !path.exists(),
        format!("`{}` exists, and may hold somebody's grades", path.display()),
        "choose another name, or remove it"
    );
    ledger.load_answers(|_, _| true)?;
    let answers: Vec<_> = submissions(&ledger).into_iter().map(|(_, answer)| answer).collect();
    let mut sheet = Vec::new();
    ctxlab_grader::write_sheet(&answers, &mut sheet)
        .map_err(|cause| ctxlab_io::Error::file("write", path, cause))?;
    ctxlab_io::write_atomic(path, &sheet)?;
    Ok(answers.len())
}

/// Stores a filled sheet's scores as the grading `name`, in place of any earlier ones for the same
/// answers.
pub(crate) fn import_sheet(ledger: &mut Ledger, path: &Path, name: &str) -> Result<()> {
    check_grading_name(name)?;
    ledger.load_answers(|_, _| true)?;
    let grader = Grader {
        kind: Kind::Sheet,
        name: name.to_owned(),
        model: None,
        fingerprint: String::new(),
    };
    ledger.check_name(&grader)?;
    let (cells, answers): (Vec<_>, Vec<_>) = submissions(ledger).into_iter().unzip();
    let text = ctxlab_io::read_text(path, LARGEST_SHEET)?;
    let scores = ctxlab_grader::read_sheet(&path.display().to_string(), &text, &answers)?;
    let log = Appender::open(&ledger.folder.grades())?;
    for (&at, &score) in cells.iter().zip(&scores).filter(|(_, score)| score.is_some()) {
        log.append(&Line::new(name, &grader, &ledger.cells[at], score))?;
    }
    log.sync()?;
    ledger.read_grades()
}
