//! Tasks from a spreadsheet: a column to a key, and lists inside cells.

use ctxlab_io::Sheet;
use serde_json::{Map, Value, json};

use super::record::{self, ID, QUESTION};
use super::{Instances, Problem, problem, swebench};
use crate::error::Result;
use crate::task::Task;

pub(super) fn read(name: &str, text: &str, instances: Instances) -> Result<Vec<(usize, Task)>> {
    let sheet = Sheet::parse(name, text, &[ID, QUESTION])?;
    let headers = sheet.headers().iter();
    let keys: Vec<String> = headers
        .map(|header| record::known(header).map_or_else(|| record::squash(header), Into::into))
        .collect();
    let mut tasks = Vec::new();
    for row in sheet.rows() {
        let row = row?;
        let task = || {
            let mut fields = Map::new();
            for (column, (key, header)) in keys.iter().zip(sheet.headers()).enumerate() {
                match (key.as_str(), row.get(column)) {
                    (_, "") => {}
                    ("expected" | "universe", cell) => {
                        let set = fields.entry("set").or_insert_with(|| json!({}));
                        if let Some(set) = set.as_object_mut() {
                            set.insert(key.clone(), list(cell).into());
                        }
                    }
                    (_, cell) => drop(fields.insert(header.clone(), value(key, cell)?)),
                }
            }
            record::task(fields, instances)
        };
        tasks.push((row.line(), task().map_err(|(problem, hint)| row.error(problem, hint))?));
    }
    Ok(tasks)
}

fn value(key: &str, cell: &str) -> Result<Value, Problem> {
    let nested =
        || serde_json::from_str::<Value>(cell).ok().filter(|_| cell.starts_with(['[', '{']));
    Ok(match key {
        "gold_files" | "gold" | "confusables" | "fail_to_pass" | "pass_to_pass" => nested()
            .unwrap_or_else(
                || if swebench::is_list(cell) { cell.into() } else { list(cell).into() },
            ),
        "rubric" | "wrong" => nested().unwrap_or_else(|| {
            list(cell).iter().map(|phrase| json!({ "text": phrase, "all": phrase })).collect()
        }),
        "negative_pairs" => nested().unwrap_or_else(|| {
            let sides = |pair: &String| pair.split(" vs ").map(Value::from).collect::<Value>();
            list(cell).iter().map(sides).collect()
        }),
        "test" => nested().or_else(|| shlex::split(cell).map(Value::from)).ok_or_else(|| {
            problem("the `test` command has a quote that is not closed", "close it")
        })?,
        // A cell is trimmed, and a patch must end its last line.
        "test_patch" | "fix_patch" | "patch" => (cell.replace("\r\n", "\n") + "\n").into(),
        "set" | "mutation" | "setup" => nested().unwrap_or_else(|| cell.into()),
        "format" => cell.parse::<u64>().map_or(Value::Null, Value::from),
        _ => cell.replace("\r\n", "\n").into(),
    })
}

/// Splits at semicolons, bars or line ends, or else at commas outside a glob's braces. It also
/// reads `['a', 'b']`, which is how data frames export a list.
fn list(cell: &str) -> Vec<String> {
    let marks: &[char] = if cell.contains([';', '|', '\n']) { &[';', '|', '\n'] } else { &[','] };
    let mut in_braces = false;
    let items = cell.split(|c| {
        in_braces = c == '{' || in_braces && c != '}';
        !in_braces && marks.contains(&c)
    });
    let items = items.map(str::trim).filter(|item| !item.is_empty());
    swebench::list(cell).unwrap_or_else(|| items.map(String::from).collect())
}
