//! What the folder shows beside the scores: each guard's finding, and each stage's figures.

mod calls;
mod cost;
mod delivery;
mod judges;
mod localisation;
mod measures;
mod packets;
mod plan;
mod repairs;
mod reranks;
mod reuse;
mod runs;
mod tasks;

use ctxlab_grader::TrajectorySummary;
use ctxlab_stats::ByArm;
use serde::{Deserialize, Serialize};

use self::calls::ToolCalls;
pub use self::cost::{ArmCost, Cost};
pub(crate) use self::cost::{PREAMBLE, UNREPORTED};
pub use self::judges::GradingAudit;
use self::localisation::Localisation;
use self::measures::Claims;
pub(crate) use self::runs::NO_MODEL;
pub(crate) use self::tasks::doubts;
use crate::error::Result;
use crate::evidence::Evidence;
use crate::ledger::{Delivered, Ledger};
use crate::plan::Mined;

/// The stages' own figures, which are top-level keys of `verdict.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    #[serde(skip_serializing_if = "Option::is_none")]
    localisation: Option<Localisation>,
    /// Which evaluation of the held-out tasks this is, if the plan has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_out_evaluations: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mined: Vec<Mined>,
    tool_calls: Vec<ToolCalls>,
    #[serde(skip_serializing_if = "ByArm::is_empty")]
    delivery: ByArm<Delivered>,
    /// The digest of the model or the agent, where it has one.
    pub digest: Option<String>,
    /// By arm, the runs that were taken from earlier experiments.
    #[serde(skip_serializing_if = "ByArm::is_empty")]
    pub reused: ByArm<usize>,
    /// What was spent.
    pub cost: Cost,
    claims: ByArm<Claims>,
    /// How each arm's runs got to their answers.
    pub trajectory: ByArm<TrajectorySummary>,
    /// Each arm's failed commands, and its way to the first edit.
    #[serde(skip_serializing_if = "ByArm::is_empty")]
    pub why: ByArm<ctxlab_report::Why>,
    /// How much of the notes the checks speak for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<crate::Coverage>,
    /// How far the gradings agree.
    pub grading_audit: GradingAudit,
}

/// Asks each stage in turn. The report shows their tables in this order.
pub(crate) fn gather(ledger: &mut Ledger) -> Result<(Evidence, Figures)> {
    let (registered, mut evidence) = (ledger.plan, Evidence::default());
    plan::add(registered, &mut evidence);
    let localisation = localisation::add(ledger, &mut evidence)?;
    let held_out_evaluations = tasks::add(registered, &mut evidence);
    packets::add(registered, ledger.folder, &mut evidence)?;
    runs::add(ledger, &mut evidence);
    let reused = reuse::add(ledger, &mut evidence);
    let tool_calls = calls::add(ledger, &mut evidence);
    let delivery = delivery::add(ledger, &mut evidence);
    repairs::add(ledger, &mut evidence);
    let cost = cost::add(ledger, &mut evidence)?;
    let (claims, trajectory) = measures::add(ledger, &mut evidence);
    let grading_audit = judges::add(ledger, &mut evidence)?;
    let figures = Figures {
        localisation,
        held_out_evaluations,
        mined: registered.sourcing.mined.clone(),
        tool_calls,
        delivery,
        digest: ledger.tally.digests.values().flatten().min().cloned(),
        reused,
        cost,
        claims,
        why: ledger.tally.commands.by_arm(&trajectory),
        trajectory,
        coverage: None,
        grading_audit,
    };
    Ok((evidence, figures))
}
