//! Runs → grades. Every grading is kept in `grades.jsonl`, beside the others.

mod checks;
mod judges;
mod mechanical;
mod repairs;
mod sheet;

pub(crate) use self::checks::{add_checks, due_commands};
pub(crate) use self::judges::Panel;
pub(crate) use self::mechanical::{grade, grade_as};
pub(crate) use self::repairs::check;
pub(crate) use self::sheet::{export_sheet, import_sheet};
