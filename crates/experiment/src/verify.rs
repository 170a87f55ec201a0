//! Checking a folder against its receipts, its own evidence and its sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use ctxlab_io::secrets;
use ctxlab_stats::{Advice, Decision, RuleOutcome};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::earlier::{RULES, StoredVerdict};
use crate::error::{Error, Result, ensure};
use crate::folder::{Folder, read_document};
use crate::ledger::Ledger;
use crate::plan::Plan;
use crate::receipts::{Link, LinkState, Receipts, STAGES, sealed, sources};
use crate::verdict::{self, Verdict};

/// The keys of a verdict, at any depth, that hold only sentences. All others are compared.
const WORDS: [&str; 9] = [
    "correction",
    "detail",
    "limits",
    "next_step",
    "notes",
    "reason",
    "score_name",
    "sections",
    "sentence",
];
/// The keys that list guards. Only those that fired are compared, since a release may add guards.
const GUARDS: [&str; 2] = ["findings", "guards"];
/// The tolerance for comparing figures, since maths libraries differ in the last digits.
const TOLERANCE: f64 = 1e-9;

/// The options for verifying a folder.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Do not ask whether the repositories and the spec's files have moved on.
    pub folder_only: bool,
    /// Where the repository is now; for an experiment from a spec, the spec's folder.
    pub repo: Option<PathBuf>,
    /// The head that was published with the result. It catches a folder that was sealed again.
    pub head: Option<String>,
}

/// Whether a folder is as it was sealed, and its verdict follows from it.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// Whether every link is intact.
    pub ok: bool,
    /// The chain's last seal.
    pub head: Option<String>,
    /// The hash of the plan.
    pub plan_hash: Option<String>,
    /// The advice, as recomputed under today's rules.
    pub advice: Option<Advice>,
    /// The outcome, as recomputed under today's rules.
    pub outcome: Option<RuleOutcome>,
    /// The decision, as recomputed under today's rules.
    pub decision: Option<Decision>,
    /// The version of the rules that reached the stored verdict, if those are not today's. Only the
    /// chain and the figures that no rule changes were then checked.
    pub earlier_rules: Option<u32>,
    /// What earlier rules said, if today's conclude otherwise.
    pub correction: Option<String>,
    /// Each thing that was checked, in the order of the stages.
    pub links: Vec<Link>,
}

impl Audit {
    /// Verifies a folder. This writes nothing there, calls no model, and runs none of the plan's
    /// commands.
    pub(crate) fn of(folder: &Folder, options: &VerifyOptions) -> Result<Self> {
        ensure!(
            folder.plan().exists() || folder.receipts().exists(),
            format!("`{}` holds no experiment", folder.path().display()),
            "give a folder that `ctxlab experiment` wrote"
        );
        let receipts = Receipts::load(folder)?;
        let mut links = sealed(folder, receipts.as_ref())?;
        let found = receipts.as_ref().map(|receipts| receipts.chain.head().to_owned());
        if let Some(head) = &options.head {
            let is_same =
                found.as_deref().is_some_and(|found| found.eq_ignore_ascii_case(head.trim()));
            let link =
                Link::new("receipts", "head", LinkState::Edited, "not the head that was given");
            links.push(link.unless(is_same));
        }
        let (mut verdict, old) = (None, StoredVerdict::old(folder));
        let plan = Plan::load(folder);
        let unverifiable = |error: &Error| {
            Link::new("verdict", "recomputation", LinkState::Unverifiable, error.problem())
        };
        links.push(plan.as_ref().map_or_else(unverifiable, |plan| {
            recompute(plan, folder, old.as_ref(), &mut verdict)
                .unwrap_or_else(|error| unverifiable(&error))
        }));
        let plan_hash = plan.as_ref().ok().map(|plan| plan.hash.clone());
        if let Some(mut plan) = plan.ok().filter(|_| !options.folder_only) {
            sources::relocate(&mut plan, options.repo.as_deref())?;
            let inputs = receipts.as_ref().map_or(&[][..], |receipts| &receipts.inputs);
            links.extend(sources::check(&plan, folder, inputs));
        }
        links.sort_by_key(|link| STAGES.iter().position(|stage| *stage == link.stage));
        let ok = links.iter().all(|link| link.state == LinkState::Intact);
        let advice = verdict.as_ref().map(|verdict| verdict.stats.advice);
        let correction = verdict.as_ref().and_then(|verdict| verdict.correction.clone());
        let earlier_rules = old.map(|old| old.version);
        let (outcome, decision) = verdict.map(|v| (v.stats.outcome, v.stats.decision)).unzip();
        Ok(Self {
            ok,
            head: found,
            plan_hash,
            advice,
            outcome,
            decision,
            earlier_rules,
            correction,
            links,
        })
    }
}

/// Reaches the verdict again, into `recomputed`, and compares it with the stored one.
fn recompute(
    plan: &Plan,
    folder: &Folder,
    old: Option<&StoredVerdict>,
    recomputed: &mut Option<Verdict>,
) -> Result<Link> {
    let mut ledger = Ledger::read(plan, folder)?;
    let verdict = recomputed.insert(verdict::reach(&mut ledger)?);
    let differing = if let Some(old) = old {
        let plan = (plan.version, &*plan.hash, plan.planned_runs());
        old.differences(folder, plan, &ledger.table(&ledger.gradings[0])?)?
    } else {
        let stored: Value = read_document(&folder.verdict(), RULES)?;
        let mut keys = differing_keys(
            &secrets::unmasked(stored)?,
            &secrets::unmasked(serde_json::to_value(&*verdict)?)?,
        );
        let scores = verdict.scores_csv(&ledger)?;
        if fs::read(folder.scores()).is_ok_and(|stored| secrets::unmask(&stored) != scores) {
            keys.insert("scores.csv".into());
        }
        keys
    };
    let keys = Vec::from_iter(differing).join(", ");
    let detail = format!("the runs and grades give another result, in: {keys}");
    Ok(Link::new("verdict", "recomputation", LinkState::Edited, detail).unless(keys.is_empty()))
}

/// The keys under which two objects differ in more than their wording.
fn differing_keys(a: &Value, b: &Value) -> BTreeSet<String> {
    let fired = |guards: &Value| -> Vec<Value> {
        let fired =
            guards.as_array().into_iter().flatten().filter(|guard| guard["status"] == "fired");
        fired.map(|guard| guard["name"].clone()).collect()
    };
    let differs = |key: &&String| match (&a[key], &b[key]) {
        // An arm may have any name, and its figures are neither text nor lists.
        (Value::String(_), Value::String(_)) | (Value::Array(_), Value::Array(_))
            if WORDS.contains(&&***key) =>
        {
            false
        }
        (a @ Value::Array(_), b) if GUARDS.contains(&&***key) => fired(a) != fired(b),
        // The advice on noise is a sentence too.
        (a, b) if *key == "noise" && a.is_object() => {
            differing_keys(a, b).iter().any(|key| key != "advice")
        }
        (a, b) => !agree(a, b),
    };
    [a, b]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys)
        .filter(differs)
        .cloned()
        .collect()
}

fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() => a
            .as_f64()
            .zip(b.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= TOLERANCE * a.abs().max(1.0)),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Object(_), Value::Object(_)) => differing_keys(a, b).is_empty(),
        _ => a == b,
    }
}
