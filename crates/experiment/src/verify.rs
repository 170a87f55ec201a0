//! Checking a folder against its receipts, its own evidence and its sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use ctxlab_stats::{Advice, Decision, Outcome};
use serde::{Deserialize as _, Serialize};
use serde_json::Value;

use crate::error::{Result, ensure};
use crate::folder::{Folder, Format, read_document};
use crate::ledger::Ledger;
use crate::plan::Plan;
use crate::receipts::{Link, LinkState, Receipts, STAGES, sealed, sources};
use crate::verdict::{self, Verdict};

/// The keys of a verdict that are not compared, because they hold only wording or a list that grows
/// from release to release.
const WORDS: [&str; 6] = ["guards", "findings", "sections", "limits", "notes", "title"];
/// The keys that every stored verdict must have.
const REQUIRED: [&str; 5] = ["outcome", "decision", "plan_hash", "runs", "arm_means"];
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
    /// The advice, as recomputed.
    pub advice: Option<Advice>,
    /// The outcome, as recomputed.
    pub outcome: Option<Outcome>,
    /// The decision, as recomputed.
    pub decision: Option<Decision>,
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
            let (state, detail) = if is_same {
                (LinkState::Intact, "")
            } else {
                (LinkState::Edited, "not the head that was given")
            };
            links.push(Link::new("receipts", "head", state, detail));
        }
        let (mut plan_hash, mut verdict) = (None, None);
        match Plan::load(folder) {
            Err(error) => {
                links.push(Link::failed(
                    "verdict",
                    "recomputation",
                    LinkState::Unverifiable,
                    &error,
                ));
            }
            Ok(mut plan) => {
                links.push(recompute(&plan, folder, &mut verdict).unwrap_or_else(|error| {
                    Link::failed("verdict", "recomputation", LinkState::Unverifiable, &error)
                }));
                if !options.folder_only {
                    sources::relocate(&mut plan, options.repo.as_deref())?;
                    let inputs = receipts.as_ref().map_or(&[][..], |receipts| &receipts.inputs);
                    links.extend(sources::check(&plan, folder, inputs));
                }
                plan_hash = Some(plan.hash);
            }
        }
        links.sort_by_key(|link| STAGES.iter().position(|stage| *stage == link.stage));
        let ok = links.iter().all(|link| link.state == LinkState::Intact);
        let advice = verdict.as_ref().map(|verdict| verdict.stats.advice);
        let (outcome, decision) = verdict.map(|v| (v.stats.outcome, v.stats.decision)).unzip();
        Ok(Self { ok, head: found, plan_hash, advice, outcome, decision, links })
    }
}

/// Reaches the verdict again, into `recomputed`, under the rules of the stored one, and compares
/// their figures and decisions.
fn recompute(plan: &Plan, folder: &Folder, recomputed: &mut Option<Verdict>) -> Result<Link> {
    let stored = read_document::<Value>(&folder.verdict(), Format::NEWEST.into());
    let rules =
        stored.as_ref().ok().and_then(|stored| Format::deserialize(&stored["version"]).ok());
    let mut ledger = Ledger::read_under(rules.unwrap_or(Format::NEWEST), plan, folder)?;
    let verdict = recomputed.insert(verdict::reach(&mut ledger)?);
    let (stored, reached) = (stored?, serde_json::to_value(&*verdict)?);
    let keys = stored.as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
    let mut differing: BTreeSet<&str> = keys.chain(REQUIRED).collect();
    differing.retain(|key| !WORDS.contains(key) && !agree(&stored[key], &reached[key]));
    if fs::read(folder.scores())
        .is_ok_and(|scores| verdict.scores_csv(&ledger).is_ok_and(|own| own != scores))
    {
        differing.insert("scores.csv");
    }
    let differing = Vec::from_iter(differing);
    let (state, detail) = if differing.is_empty() {
        (LinkState::Intact, String::new())
    } else {
        (
            LinkState::Edited,
            format!("the runs and grades give another result, in: {}", differing.join(", ")),
        )
    };
    Ok(Link::new("verdict", "recomputation", state, detail))
}

/// Whether `b` has every figure and decision that the stored `a` has. It may have more, and may
/// word its sentences otherwise.
fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() => a
            .as_f64()
            .zip(b.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= TOLERANCE * a.abs().max(1.0)),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Object(a), Value::Object(b)) => a
            .iter()
            .all(|(key, a)| WORDS.contains(&&**key) || b.get(key).is_some_and(|b| agree(a, b))),
        (Value::String(a), Value::String(b)) if a.contains(' ') && b.contains(' ') => true,
        _ => a == b,
    }
}
