//! Fills the page's template, which escapes every value that it is given.

use std::cmp::Reverse;

use ctxlab_stats::{Finding, GuardStatus};
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::report::{Report, Topic};
use crate::table::TextTable;
use crate::{effect, format, heat, overview, plot, tables, terms};

/// Rows of the heat map that show before the reader asks for more.
const FIRST_ROWS: usize = 30;

/// The page's own template could not be filled: a defect in this crate, whatever the input.
#[derive(Debug, thiserror::Error)]
#[error("cannot render the report: {0}")]
pub struct Error(String);

impl Report<'_> {
    /// The page: one file that makes no requests. The same input gives the same bytes.
    pub fn html(&self) -> Result<String, Error> {
        fill(view(self)).map_err(|error| Error(error.to_string()))
    }
}

fn fill(view: Value) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("spans", |sentence: &str| to_template(json!(format::spans(sentence))));
    for (name, source) in [
        ("style", include_str!("../assets/page.css")),
        ("task_script", include_str!("../assets/task.js")),
        ("list_script", include_str!("../assets/list.js")),
    ] {
        templates.add_global(name, minijinja::Value::from_safe_string(source.to_owned()));
    }
    templates.add_template("parts.html", include_str!("../assets/parts.html"))?;
    templates.render_named_str("page.html", include_str!("../assets/page.html"), to_template(view))
}

fn to_template(value: Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => flag.into(),
        Value::Number(n) => n.as_i64().map_or_else(|| n.as_f64().into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(to_template).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, to_template(value)))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into(),
    }
}

fn view(report: &Report<'_>) -> Value {
    let verdict = &report.verdict;
    let (_, bar_name) = effect::threshold(&verdict.rule);
    let effects = effect::effects(verdict);
    let mut store = report.store.clone();
    let heat = heat::rows(report, &mut store);
    let mut findings: Vec<_> = report.guards.all().iter().collect();
    findings.sort_by_key(|finding| Reverse(finding.status));
    let tally = |status| report.guards.with_status(status).count();
    let tables_on = |topic| {
        let own = report.tables.iter().filter(|(own, _)| *own == topic);
        own.map(|(_, figures)| table(figures)).collect::<Vec<_>>()
    };
    let overview = json!({
        "effects": overview::effects(report),
        "arms": overview::arms(report),
        "setup": report.setup,
        "harms": verdict.other_harms(),
        "caveats": overview::caveats(report),
    });
    let costs = json!({
        "scatter": plot::scatter(verdict),
        "arms": table(&tables::arm_table(verdict, &report.arms)),
        "ratios": table(&tables::ratio_table(verdict)),
        "definitions": terms::definitions(verdict),
        "tables": tables_on(Topic::Cost),
    });
    let pair = verdict.deciding().or(verdict.comparisons.first());
    let words = |&arm: &&str| report.arm_words.get(arm);
    let list = json!({
        "arms": report.arms.iter().map(|arm| (arm, words(arm))).collect::<Vec<_>>(),
        "pair": pair.map(|comparison| [&comparison.arm, &comparison.baseline]),
        "filters": heat::filters(report),
        "tasks": report.scores.tasks().len(),
        "rows": heat,
        "first_rows": FIRST_ROWS,
        "has_outsiders": report.scores.tasks().iter().any(|task| !task.pooled),
        "left_out": store.left_out(),
    });
    json!({
        "title": report.title,
        "version": env!("CARGO_PKG_VERSION"),
        "facts": report.all_facts(),
        "plan_hash": report.plan_hash,
        "advice": verdict.advice,
        "advice_words": format::advice(verdict.advice),
        "finding": verdict.reason,
        "next_step": verdict.next_step,
        "rule": terms::rule_sentences(verdict),
        "overview": overview,
        "confidence": format::level(verdict),
        "bar_name": bar_name,
        "sections": plot::sections(verdict),
        "checks": table(&crate::explain::rules::table(verdict)),
        "test_table": table(&tables::test_table(verdict)),
        "forest": plot::forest(&effects, verdict),
        "notes": verdict.remarks(),
        "cost": costs,
        "delivery": tables_on(Topic::Delivery),
        "why": tables_on(Topic::Why),
        "nulls": plot::nulls(verdict),
        "list": list,
        "slices": slices(report),
        "tables": tables_on(Topic::Other),
        "guards": findings.into_iter().map(guard).collect::<Vec<_>>(),
        "tally": ([GuardStatus::Fired, GuardStatus::Passed, GuardStatus::NotApplicable].map(tally)),
        "limits": terms::limits(report),
        "chunks": store.into_chunks(),
    })
}

fn slices(report: &Report<'_>) -> Vec<Value> {
    let view = |slices| {
        let (name, effects) = effect::slice_effects(&report.verdict, slices).unwrap_or_default();
        json!({
            "effect": name,
            "forest": plot::forest(&effects, &report.verdict),
            "table": table(&tables::slice_table(report, slices)),
        })
    };
    report.slices.iter().map(view).collect()
}

fn table(table: &TextTable) -> Value {
    let wordy = table.wordy_columns();
    let aligned = |cells: &Vec<String>| -> Value {
        let cells = cells.iter().enumerate();
        cells.map(|(column, cell)| json!([cell, wordy.get(column), share(cell)])).collect()
    };
    json!({
        "title": table.title,
        "note": table.note,
        "header": table.rows.first().map(aligned),
        "rows": table.rows.iter().skip(1).map(aligned).collect::<Value>(),
    })
}

/// The percentage that a cell such as "3 of 4" stands for, which the page draws as a bar.
fn share(cell: &str) -> Option<u64> {
    let (part, rest) = cell.split_once(" of ")?;
    let [part, whole] = [part, rest.split(' ').next()?].map(|number| number.parse::<u32>().ok());
    (100 * u64::from(part?)).checked_div(whole?.into()).filter(|&percent| percent <= 100)
}

fn guard(finding: &Finding) -> Value {
    json!({
        "name": finding.name,
        "status": finding.status,
        "word": finding.status.to_string(),
        "detail": finding.detail,
        "catches": finding.name.catches(),
    })
}
