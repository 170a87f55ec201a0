//! The task × arm heat map, and the runs behind each of its rows.

use std::collections::BTreeMap;

use ctxlab_stats::{Row, TaskInfo};
use serde_json::{Value, json};

use crate::format;
use crate::report::Report;
use crate::scale::Scale;
use crate::store::Store;

/// A larger map keeps the tasks on which the arms differ most, and says so.
const MAX_CELLS: usize = 20_000;
/// Of a question, the characters that stand beside the task's id.
const GIST_CHARS: usize = 100;

struct Line<'a> {
    task: &'a TaskInfo,
    means: Vec<Option<f64>>,
    gap: f64,
}

/// The values that a task can be found by, under the name of each filter.
fn labels<'a>(report: &'a Report<'_>, task: &'a TaskInfo) -> BTreeMap<&'a str, Vec<&'a str>> {
    let given = report.tasks.get(&task.id).into_iter().flat_map(|about| &about.labels);
    let given = given.map(|(by, values)| (&**by, values.iter().map(String::as_str).collect()));
    let own = [("Class", &*task.class), ("Repository", &*task.repo)].into_iter();
    own.filter(|(_, value)| !value.is_empty()).map(|(by, v)| (by, vec![v])).chain(given).collect()
}

/// Each filter that tells some tasks from others: its name, and how many tasks have each value.
pub(crate) fn filters(report: &Report<'_>) -> Vec<Value> {
    let (tasks, mut filters) = (report.scores.tasks(), BTreeMap::<_, BTreeMap<_, usize>>::new());
    for (by, values) in tasks.iter().flat_map(|task| labels(report, task)) {
        for value in values {
            *filters.entry(by).or_default().entry(value).or_default() += 1;
        }
    }
    filters.retain(|_, values| values.values().any(|&count| count < tasks.len()));
    filters.into_iter().map(|(by, values)| json!([by, Vec::from_iter(values)])).collect()
}

pub(crate) fn rows(report: &Report<'_>, store: &mut Store) -> Vec<Value> {
    let mut lines: Vec<Line<'_>> = (report.scores.tasks().iter())
        .map(|task| {
            let means: Vec<_> =
                report.arms.iter().map(|arm| report.scores.mean(&task.id, arm)).collect();
            let extreme = |pick| means.iter().flatten().copied().reduce(pick).unwrap_or(0.0);
            let gap = extreme(f64::max as fn(f64, f64) -> f64) - extreme(f64::min);
            Line { task, means, gap }
        })
        .collect();
    let room = MAX_CELLS / report.arms.len().max(1);
    if lines.len() > room {
        lines.sort_by(|a, b| b.gap.total_cmp(&a.gap));
        lines.truncate(room);
        lines.sort_by_key(|line| &line.task.id);
    }

    // Lines and runs are both in order of task id, so one pass pairs them.
    let mut runs = report.scores.rows().peekable();
    let mut rows = Vec::new();
    for (place, line) in lines.iter().enumerate() {
        let id = line.task.id.as_str();
        while runs.next_if(|run| run.task < id).is_some() {}
        let own: Vec<_> = std::iter::from_fn(|| runs.next_if(|run| run.task == id)).collect();
        let number = store.add(&details(report, id, &own).to_string());
        rows.push((line, row(report, line, &own, number, place)));
    }
    // Most readers see only the first rows, so the tasks on which the arms differ come first.
    rows.sort_by(|(a, _), (b, _)| b.task.pooled.cmp(&a.task.pooled).then(b.gap.total_cmp(&a.gap)));
    rows.into_iter().map(|(_, row)| row).collect()
}

fn row(
    report: &Report<'_>,
    line: &Line<'_>,
    runs: &[Row<'_>],
    number: usize,
    place: usize,
) -> Value {
    let [low, high] = report.scores.scale();
    let heat = |score: f64| (100.0 * (score - low) / (high - low).max(1e-12)).round() as u32;
    let scale = Scale::of(&report.verdict).coarse();
    let cells = line.means.iter().zip(&report.arms).map(|(mean, &arm)| {
        let failed = runs.iter().any(|run| run.arm == arm && run.score.is_none());
        let text = match mean {
            Some(mean) => scale.mean(*mean) + if failed { "*" } else { "" },
            None => if failed { "failed" } else { format::ABSENT }.to_owned(),
        };
        (text, mean.map_or(0, heat))
    });
    let cells: Vec<_> = cells.collect();
    let TaskInfo { id, class, pooled, .. } = line.task;
    let question = report.tasks.get(id).and_then(|about| about.question.lines().next());
    let gist: String = question.unwrap_or_default().chars().take(GIST_CHARS).collect();
    let outside = if *pooled || class == "control" { "" } else { "outside the decision" };
    let about: Vec<&str> = [class, outside, &gist].into_iter().filter(|s| !s.is_empty()).collect();
    let best = line.means.iter().flatten().map(|&mean| heat(mean)).max();
    let has_failure = runs.iter().any(|run| run.score.is_none())
        || report.tasks.get(id).is_some_and(|about| about.has_failure);
    let data = json!({
        "id": id,
        "number": number,
        "place": place,
        "best": best.unwrap_or(0),
        "means": line.means,
        "decides": pooled,
        "failed": has_failure,
        "unsolved": line.means.iter().flatten().all(|&mean| mean <= low),
        "labels": labels(report, line.task),
    });
    json!({
        "id": id,
        "about": about.join(" · "),
        "data": data.to_string(),
        "has_mark": cells.iter().any(|(text, _)| text.ends_with('*')),
        "cells": cells,
    })
}

/// What the page's script reads when a row is opened.
fn details(report: &Report<'_>, id: &str, runs: &[Row<'_>]) -> Value {
    let scale = Scale::of(&report.verdict);
    let run = |row: &Row<'_>| {
        let spent = [
            row.tokens.map(|tokens| format!("{} tokens", format::whole(tokens))),
            row.cost.map(ctxlab_words::dollars),
            row.seconds.map(|seconds| format!("{} s", format::seconds(seconds))),
            row.retried.then(|| "a second attempt".into()),
        ];
        json!({
            "replicate": row.replicate,
            "value": row.score,
            "score": row.score.map_or_else(|| "no score".into(), |score| scale.coarse().mean(score)),
            "spent": spent.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            "story": report.runs.get(&(id.to_owned(), row.arm.to_owned(), row.replicate)),
        })
    };
    let of_arm = |&arm: &&str| runs.iter().filter(|row| row.arm == arm).map(run).collect();
    let about = report.tasks.get(id).cloned().unwrap_or_default();
    let arms: Vec<Value> = report.arms.iter().map(of_arm).collect();
    let mean = |arm: &&str| report.scores.mean(id, arm).map(|mean| scale.mean(mean));
    let means: Vec<_> = report.arms.iter().map(mean).collect();
    json!({ "question": about.question, "truth": about.truth, "fix": about.fix, "arms": arms, "means": means })
}
