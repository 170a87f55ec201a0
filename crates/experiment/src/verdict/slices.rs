//! The rule applied again to parts of the tasks and to other gradings. None of this decides.

use std::collections::{BTreeMap, BTreeSet};

use ctxlab_report::Explained;
use ctxlab_stats::{Gradings, Rule, Table};
use ctxlab_tasks::Task;
use serde::{Deserialize, Serialize};

use super::headline::{Headline, Judge};
use crate::error::Result;
use crate::evidence::Doubt;
use crate::plan::Plan;

/// A label with more values than this is an identifier, not a way to group tasks.
const MOST_PARTS: usize = 50;
/// A slice decides nothing, so this smaller number of draws is enough for it.
const DRAWS: usize = 2000;

/// The verdict on some of the tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Slice {
    /// `class`, `tier`, `split`, or the name of a guard that doubts some tasks.
    pub by: String,
    /// The class, tier or split; for a guard, `with` or `without` its tasks.
    pub part: String,
    /// What the rule says of those tasks.
    pub verdict: Explained,
}

fn unsequenced(plan: &Plan) -> Rule {
    let mut rule = plan.spec().rule.clone();
    rule.sequential = false;
    rule
}

pub(super) fn of(
    &Judge { plan, scope, .. }: &Judge<'_>,
    headline: &Headline,
    doubts: &[Doubt],
    table: &Table,
) -> Result<Vec<Slice>> {
    type Label = fn(&Task) -> Option<&str>;
    let mut rule = unsequenced(plan);
    rule.draws = rule.draws.min(DRAWS);
    let mut slices = Vec::new();
    let mut add = |by: &str, part: &str, keep: &dyn Fn(&str) -> bool| -> Result<()> {
        let table = table.filter(|task| task.pooled && keep(&task.id));
        if !table.tasks().is_empty() {
            slices.push(Slice {
                by: by.into(),
                part: part.into(),
                verdict: headline.beside(rule.judge(&table)?),
            });
        }
        Ok(())
    };

    let labels: [(&str, Label); 3] = [
        ("class", |task| task.class.as_deref()),
        ("tier", |task| task.tier.as_deref()),
        ("split", |task| task.split.map(ctxlab_tasks::Split::as_str)),
    ];
    for (by, label) in labels {
        let mut parts = BTreeMap::<&str, BTreeSet<&str>>::new();
        for task in plan.tasks().iter().filter(|task| scope.counts(task)) {
            parts.entry(label(task).unwrap_or("unlabelled")).or_default().insert(&task.id);
        }
        if (2..=MOST_PARTS).contains(&parts.len()) {
            parts.iter().try_for_each(|(part, ids)| add(by, part, &|id| ids.contains(id)))?;
        }
    }
    for doubt in doubts.iter().filter(|doubt| !doubt.tasks.is_empty()) {
        let name = doubt.guard.name();
        let doubted: BTreeSet<&str> = doubt.tasks.iter().map(String::as_str).collect();
        let kept = |id: &str| scope.left_out.get(id).is_none_or(|&guard| guard == name);
        add(name, "with", &kept)?;
        add(name, "without", &|id| kept(id) && !doubted.contains(id))?;
    }
    Ok(slices)
}

pub(super) fn gradings(
    &Judge { plan, scope, .. }: &Judge<'_>,
    headline: &Headline,
    tables: &[(String, Table)],
) -> Result<Option<Gradings<Explained>>> {
    if tables.len() < 2 {
        return Ok(None);
    }
    let narrowed: Vec<Table> = tables.iter().map(|(_, table)| scope.narrow(table)).collect();
    let named: Vec<(&str, &Table)> =
        tables.iter().map(|(name, _)| name.as_str()).zip(&narrowed).collect();
    let rule = unsequenced(plan);
    Ok(Some(Gradings::of(&named, |table| Ok(headline.beside(rule.judge(table)?)))?))
}
