//! `scores.csv`.

use std::collections::BTreeMap;

use ctxlab_io::SheetWriter;
use ctxlab_stats::Table;

/// Gradings as CSV that `compare` turns back into tables: the first in `score`, each other in
/// `score_NAME`. A run without a result has an empty score. A task in `left_out` is not pooled, and says why.
pub(super) fn to_csv(
    gradings: &[(String, Table)],
    left_out: &BTreeMap<&str, &str>,
) -> std::io::Result<Vec<u8>> {
    const COLUMNS: [&str; 8] =
        ["task_id", "arm", "replicate", "score", "tokens", "repo", "task_class", "pooled"];
    const SPENT: [&str; 3] = ["cost", "seconds", "retried"];
    let others = || gradings.iter().skip(1);
    let mut sheet = SheetWriter::new(Vec::new());
    let more = others().map(|(name, _)| format!("score_{name}"));
    sheet.row(COLUMNS.map(String::from).into_iter().chain(more).chain(SPENT.map(String::from)))?;
    let scores: Vec<BTreeMap<_, _>> = others()
        .map(|(_, table)| table.rows().map(|r| ((r.task, r.arm, r.replicate), r.score)).collect())
        .collect();
    let text = |number: Option<f64>| number.map_or(String::new(), |number| number.to_string());
    for row in gradings.iter().take(1).flat_map(|(_, table)| table.rows()) {
        let [replicate, score, tokens] =
            [Some(row.replicate.into()), row.score, row.tokens].map(text);
        let why = if row.pooled { left_out.get(row.task) } else { Some(&"control") };
        let pooled = why.map_or("yes".to_owned(), |why| format!("no ({why})"));
        let key = (row.task, row.arm, row.replicate);
        let more: Vec<String> =
            scores.iter().map(|of| text(of.get(&key).copied().flatten())).collect();
        let cells = [row.task, row.arm, &replicate, &score, &tokens, row.repo, row.class, &pooled];
        let spent =
            [text(row.cost), text(row.seconds), if row.retried { "yes" } else { "" }.into()];
        sheet.row(cells.into_iter().chain(more.iter().chain(&spent).map(String::as_str)))?;
    }
    sheet.finish()
}
