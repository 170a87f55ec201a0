//! Whether each arm's context reached its model and no other's, and how much it was used.

use std::collections::BTreeSet;

use ctxlab_report::TextTable;
use ctxlab_stats::{ByArm, Guard};

use crate::evidence::{DELIVERY, Evidence, some};
use crate::ledger::{Delivered, Ledger};

pub(super) fn add(ledger: &Ledger, evidence: &mut Evidence) -> ByArm<Delivered> {
    let (plan, arms) = (ledger.plan, &ledger.tally.delivered);
    let proven: usize = arms.values().map(|arm| arm.proven).sum();
    let is_unproven = |arm: &&str| {
        plan.model(arm).capabilities().loads_notes
            && ledger.cells.iter().any(|cell| cell.arm == *arm && cell.is_result)
            && arms.get(*arm).is_none_or(|own| own.proven == 0)
    };
    let unproven: Vec<_> = plan
        .spec()
        .arm_names()
        .into_iter()
        .filter(is_unproven)
        .map(|arm| format!("`{arm}`"))
        .collect();
    let unproven = (!unproven.is_empty()).then(|| {
        format!(
            "Delivery is unproven under {}: the agent's requests passed no proxy.",
            unproven.join(", ")
        )
    });
    for (guard, clean) in [
        (Guard::NotDelivered, "held each note, skill and server of its arm"),
        (Guard::ControlContaminated, "held nothing that belongs to another arm"),
    ] {
        let faults = arms.iter().flat_map(|(name, arm)| {
            let own = arm.faults.iter().filter(|((fired, _), _)| *fired == guard);
            own.map(move |((_, fault), runs)| {
                format!("In {runs} of {} runs under `{name}`, {fault}", arm.runs)
            })
        });
        let faults: Vec<_> = faults.collect();
        evidence.findings.push(match &unproven {
            _ if !faults.is_empty() => guard.fired(some(faults.into_iter(), ". ") + "."),
            Some(unproven) => guard.not_applicable(unproven),
            None if proven == 0 => guard.not_applicable("No coding agent loaded its own context."),
            None => guard.passed(format!("The requests of all {proven} witnessed runs {clean}.")),
        });
    }
    evidence.limits.extend(unproven);

    let header = ["Arm", "Context", "Runs that got it", "Runs that used it", "Uses"];
    let mut table = TextTable::new(DELIVERY, header).note(
        "A run got its context if the context was in the agent's requests to its model. A skill \
         or a server is used when the agent calls it; whether notes were heeded cannot be seen.",
    );
    for (name, arm) in arms {
        evidence.limits.extend(arm.unavailable.iter().map(|(server, runs)| {
            format!("The MCP server `{server}` is not tested: it did not start in {runs} of {} runs under `{name}`.", arm.runs)
        }));
        let items: BTreeSet<&String> = arm.seen.keys().chain(arm.uses.keys()).collect();
        for item in items {
            let is_usable = item.contains(':') || arm.uses.contains_key(item);
            let uses = arm.uses.get(item).unwrap_or(&0).to_string();
            let users = format!("{} of {}", arm.runs_using.get(item).unwrap_or(&0), arm.runs);
            let [uses, users] =
                if is_usable { [uses, users] } else { ["-", "-"].map(String::from) };
            let got =
                arm.seen.get(item).map_or("-".into(), |runs| format!("{runs} of {}", arm.runs));
            table.push([name.clone(), item.clone(), got, users, uses]);
            if is_usable && !arm.uses.keys().any(|used| used.starts_with(&**item)) {
                evidence.limits.push(format!(
                    "Under `{name}` the agent never used `{item}`, so only offering it was tested."
                ));
            }
        }
    }
    evidence.show(table);
    let without_faults = |(name, arm): (&String, &Delivered)| {
        (name.clone(), Delivered { faults: [].into(), ..arm.clone() })
    };
    arms.iter().map(without_faults).collect()
}
