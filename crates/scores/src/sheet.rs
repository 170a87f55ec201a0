//! Score tables as CSV: ours, or any other harness's.

use std::collections::BTreeMap;
use std::path::Path;

use ctxlab_io::{Error, Sheet, read_text};
use ctxlab_stats::{Row, Table};
use ctxlab_words::Setting;

use crate::{MAX_BYTES, Result};

const TASK: &[&str] = &["task_id", "task"];
const ARM: &[&str] = &["arm"];

/// Each column that is read, with the names that it usually has.
const ROLES: [&[&str]; 11] = [
    TASK,
    ARM,
    &["score"],
    &["replicate"],
    &["tokens"],
    &["cost"],
    &["seconds"],
    &["retried"],
    &["repo", "repository"],
    &["task_class"],
    &["pooled"],
];

/// How a table differs from the usual one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Layout {
    /// Some roles, each with the name of its column.
    pub(crate) columns: Vec<(String, String)>,
    /// Some columns, each with the values of the rows to read.
    pub(crate) only: BTreeMap<String, Vec<String>>,
}

/// Reads the table whose scores are in the column `score`.
pub(crate) fn parse(
    name: &str,
    text: &str,
    score: Option<&str>,
    Layout { columns, only }: &Layout,
    scale: Option<[f64; 2]>,
) -> Result<Table> {
    let wrong = |problem, hint: String| {
        crate::Error::Unsettled(Error::invalid(name, None, problem, hint), Setting::Column)
    };
    let mut names = ROLES.map(<[&str]>::to_vec);
    for (role, column) in columns {
        let lower = role.trim().to_lowercase();
        let Some(place) = ROLES.iter().position(|usual| usual.contains(&lower.as_str())) else {
            let roles = ROLES.map(|usual| usual[0]).join(", ");
            return Err(wrong(
                format!("no column has the role `{role}`"),
                format!("the roles are: {roles}"),
            ));
        };
        names[place] = vec![column];
    }
    let sheet = Sheet::parse(name, text, &[&names[0], &names[1]])?;
    let named = |column: &str| {
        sheet.column(&[column]).ok_or_else(|| {
            let hint = format!("the columns are: {}", sheet.headers().join(", "));
            wrong(format!("there is no column `{column}`"), hint)
        })
    };
    columns.iter().try_for_each(|(_, column)| named(column).map(drop))?;
    let only = only
        .iter()
        .map(|(column, values)| Ok((named(column)?, values)))
        .collect::<Result<Vec<_>>>()?;
    let score = score.unwrap_or(names[2][0]);
    let Some(score_column) = sheet.column(&[score]) else {
        let problem = format!("no `{score}` column among: {}", sheet.headers().join(", "));
        let hint = match ctxlab_io::nearest(score, sheet.headers()) {
            Some(close) => format!("name the column of scores, perhaps `{close}`"),
            None => "name the column of scores".to_owned(),
        };
        return Err(crate::Error::Unsettled(
            Error::invalid(name, sheet.header_line(), problem, hint),
            Setting::Score,
        ));
    };
    let [task, arm, _, replicate, tokens, cost, seconds, retried, repo, class, pooled] =
        names.map(|names| sheet.column(&names));
    let located = |error: ctxlab_stats::Error| match error.line() {
        Some(line) => crate::Error::of_row(name, Some(line), &error),
        None => error.into(),
    };

    let mut table = Table::builder();
    if let Some([low, high]) = scale {
        table = table.scale(low, high);
    }
    let mut spellings = Spellings::default();
    for cells in sheet.rows() {
        let cells = cells?;
        let is_wanted = |&(column, values): &(usize, &Vec<String>)| {
            values.iter().any(|value| value.eq_ignore_ascii_case(cells.get(column)))
        };
        if !only.iter().all(is_wanted) {
            continue;
        }
        let text = |column: Option<usize>| column.map_or("", |column| cells.get(column));
        spellings.check(&cells, text(arm))?;
        let score = match truth(cells.get(score_column)) {
            Some(passed) => Some(f64::from(passed)),
            None => cells.number(score_column)?,
        };
        let number = |column: Option<usize>| column.map_or(Ok(None), |column| cells.number(column));
        let row = Row::new(text(task), text(arm), replicate_number(text(replicate)), score)
            .tokens(number(tokens)?)
            .cost(number(cost)?)
            .seconds(number(seconds)?)
            .retried(is_retried(text(retried)))
            .repo(text(repo))
            .class(text(class))
            .pooled(!says_no(text(pooled)))
            .line(cells.line() as u64);
        table.push(row).map_err(located)?;
    }
    let table = table.build().map_err(located)?;
    if table.tasks().is_empty() {
        let [problem, hint] = if only.is_empty() {
            ["the table has no rows", "add a row per run"]
        } else {
            ["no row has the values asked for", "check their spelling"]
        };
        return Err(Error::invalid(name, None, problem, hint).into());
    }
    Ok(table)
}

/// The arms seen so far. `Map` beside `map` would otherwise split one arm into two.
#[derive(Default)]
struct Spellings(BTreeMap<String, (String, usize)>);

impl Spellings {
    fn check(&mut self, row: &ctxlab_io::Row<'_>, arm: &str) -> Result<(), Error> {
        let (first, line) =
            self.0.entry(arm.to_lowercase()).or_insert_with(|| (arm.to_owned(), row.line()));
        if first == arm {
            return Ok(());
        }
        let problem =
            format!("arm `{arm}` differs only in letter case from `{first}` on line {line}");
        Err(row.error(problem, "spell an arm one way, or give different arms different names"))
    }
}

fn truth(cell: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    (is(["true", "pass"]) || is(["false", "fail"])).then(|| is(["true", "pass"]))
}

fn says_no(cell: &str) -> bool {
    cell.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("no"))
        || ["n", "false", "0"].iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Whatever is not a plain no counts as a yes, since that can only make a verdict more careful.
fn is_retried(cell: &str) -> bool {
    !cell.is_empty() && !says_no(cell)
}

/// A label such as `seed-7` is numbered by its hash, which does not depend on the order of rows.
fn replicate_number(cell: &str) -> u32 {
    let whole = cell.split_once(['.', ',']).filter(|(_, rest)| rest.bytes().all(|b| b == b'0'));
    match whole.map_or(cell, |(whole, _)| whole) {
        "" => 1,
        label => label.parse().unwrap_or_else(|_| {
            let [a, b, c, d, ..] = *blake3::hash(label.as_bytes()).as_bytes();
            u32::from_le_bytes([a, b, c, d])
        }),
    }
}

/// Reads the arm that was expected to win each task of `table`, from the columns `task_id` and `arm`.
pub fn read_guess(path: &Path, table: &Table) -> Result<BTreeMap<String, String>> {
    const GUESS: &[&str] = &["arm", "guess"];
    let text = read_text(path, MAX_BYTES)?;
    let sheet = Sheet::parse(&path.display().to_string(), &text, &[TASK, GUESS])?;
    let mut guess = BTreeMap::new();
    for row in sheet.rows() {
        let row = row?;
        let [task, arm] = [TASK, GUESS].map(|names| sheet.column(names).map_or("", |c| row.get(c)));
        let (problem, hint) = if table.task(task).is_none() {
            (format!("the score table has no task `{task}`"), "correct or remove the row".into())
        } else if !table.arms().iter().any(|known| known == arm) {
            let hint = format!("the arms are: {}", table.arms().join(", "));
            (format!("the score table has no arm `{arm}`"), hint)
        } else if guess.insert(task.to_owned(), arm.to_owned()).is_some() {
            (format!("task `{task}` has a guess already"), "keep one guess per task".into())
        } else {
            continue;
        };
        return Err(row.error(problem, hint).into());
    }
    if guess.is_empty() {
        let problem = "the file has no guesses";
        return Err(Error::invalid(path.display(), None, problem, "add a row per task").into());
    }
    Ok(guess)
}
