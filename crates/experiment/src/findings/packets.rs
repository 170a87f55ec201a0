//! What the stored packets say about the fairness of the comparison.

use std::collections::BTreeSet;

use ctxlab_packer::Kind;
use ctxlab_report::TextTable;
use ctxlab_stats::{Finding, Guard};
use ctxlab_tasks::Task;
use ctxlab_words::count;

use crate::error::Result;
use crate::evidence::{Doubt, Evidence, PACKETS};
use crate::folder::Folder;
use crate::packets::{ArmPacket, Packets, TaskPackets, are_alike, blind_spots, pairs};
use crate::plan::Plan;
use crate::spec::{ArmSpec, Spec};

/// Packets further apart in size than this are different doses.
const DOSE_RATIO: f64 = 2.0;
/// `common-token` fires when this share of the questions has only common words in a gold file's path.
const INFLATION: f64 = 0.25;

/// One arm's packets, with their tasks.
struct Served<'a> {
    arm: &'a ArmSpec,
    packets: Vec<(&'a Task, &'a TaskPackets, &'a ArmPacket)>,
}

impl Served<'_> {
    fn count(&self, holds: impl Fn(&ArmPacket) -> bool) -> usize {
        self.packets.iter().filter(|(.., packet)| holds(packet)).count()
    }

    fn is_only(&self, kind: Kind) -> bool {
        self.packets.iter().flat_map(|(.., packet)| &packet.parts).all(|part| part.kind == kind)
    }

    fn mean_tokens(&self) -> f64 {
        let total: usize = self
            .packets
            .iter()
            .map(|(.., packet)| packet.tokens + packet.native_tokens.unwrap_or(0))
            .sum();
        total as f64 / self.packets.len().max(1) as f64
    }

    /// Gold files named, and gold files in all, over the packets for which `holds` is true.
    fn gold(&self, holds: impl Fn(&ArmPacket) -> bool) -> (usize, usize) {
        let chosen = self.packets.iter().filter(|(.., packet)| holds(packet));
        chosen.fold((0, 0), |(named, all), (_, task, packet)| {
            (named + packet.gold_named, all + task.gold_files)
        })
    }
}

fn is_cut(packet: &ArmPacket) -> bool {
    packet.parts.iter().any(|part| part.truncated)
}

/// Whether the packet was cut at a place that has nothing to do with the question.
fn is_cut_blindly(packet: &ArmPacket) -> bool {
    let is_blind = |kind| matches!(kind, Kind::Dump | Kind::Listing | Kind::Walk | Kind::Inventory);
    packet.parts.iter().any(|part| part.truncated && is_blind(part.kind))
}

fn share((part, whole): (usize, usize)) -> String {
    format!("{part} of {whole} ({:.0}%)", 100.0 * part as f64 / whole.max(1) as f64)
}

pub(super) fn add(plan: &Plan, folder: &Folder, evidence: &mut Evidence) -> Result<()> {
    let index = Packets::load_index(folder)?;
    let tasks: Vec<(&Task, &TaskPackets)> =
        plan.tasks().iter().filter_map(|task| Some((task, index.tasks.get(&task.id)?))).collect();
    let arms = &plan.spec().arms;
    let served: Vec<Served> = (arms.iter())
        .map(|arm| {
            let packets = tasks.iter().filter_map(|&(t, p)| Some((t, p, p.arms.get(&arm.name)?)));
            Served { arm, packets: packets.collect() }
        })
        .collect();

    let of = |arm: &ArmSpec| served.iter().find(|served| served.arm.name == arm.name);
    let deciding: Vec<_> =
        plan.spec().deciding_pairs().filter_map(|(a, b)| of(a).zip(of(b))).collect();

    evidence.findings.extend([
        completeness(&served),
        emptiness(&served),
        pins(arms),
        treatment(arms, &tasks),
        dose(plan.spec(), &deciding),
        cutoff(plan.spec(), &deciding),
        common_words(&tasks),
    ]);
    evidence.sections.push(summary(plan, &served));
    giveaways(plan.spec(), &served, evidence);
    evidence.limits.extend(index.untested.iter().cloned());
    evidence.limits.extend(served.iter().flat_map(limits));
    evidence.design_limits.extend(served.iter().filter_map(hindsight));
    super::reranks::add(plan, &index, evidence);
    let voids = blind_spots(plan, &index);
    evidence.limits.extend(voids.iter().map(|void| format!("{}.", void.cause)));
    evidence.voids.extend(voids);
    Ok(())
}

fn summary(plan: &Plan, served: &[Served]) -> TextTable {
    let header = ["Arm", "Tools", "Mean tokens", "Packets cut", "Gold files named"];
    let mut table = TextTable::new(PACKETS, header).note(
        "A packet is the context that an arm hands over. A gold file, which a right answer needs, \
         is named when its whole path is in the packet.",
    );
    for served in served {
        let mut tools = match plan.tools_of(served.arm) {
            None => "the agent's own".into(),
            Some(tools) if tools.is_empty() => "none".into(),
            Some(tools) => tools.join(", "),
        };
        if !served.arm.mcp.is_empty() {
            tools = format!("{tools} + {} MCP", served.arm.mcp.len());
        }
        table.push([
            served.arm.name.clone(),
            tools,
            format!("{:.0}", served.mean_tokens()),
            format!("{} of {}", served.count(is_cut), served.packets.len()),
            share(served.gold(|_| true)),
        ]);
    }
    table
}

fn completeness(served: &[Served]) -> Finding {
    let cut = served.iter().filter(|served| served.count(is_cut) > 0);
    let cut: Vec<&str> = cut.map(|served| served.arm.name.as_str()).collect();
    Guard::PacketIncomplete.passed(if cut.is_empty() {
        "No packet was cut.".to_owned()
    } else {
        format!("Packets of {} were cut to their budget, and each says so.", cut.join(", "))
    })
}

fn emptiness(served: &[Served]) -> Finding {
    if served.iter().all(|served| served.count(|packet| !packet.hash.is_empty()) == 0) {
        return Guard::PacketEmpty.not_applicable("No arm has a packet.");
    }
    Guard::PacketEmpty.passed("No packet came out empty, and every expected file was there.")
}

fn pins(arms: &[ArmSpec]) -> Finding {
    let declared = arms.iter().any(|arm| arm.built_at.is_some());
    Guard::PinMismatch.passed(if declared {
        "Every task is at the commit that the arms were built at."
    } else {
        "Packets were built from each task's own files."
    })
}

fn treatment(arms: &[ArmSpec], tasks: &[(&Task, &TaskPackets)]) -> Finding {
    let mut sentences = vec!["Arms differ in what they were given.".to_owned()];
    for arm in arms {
        let pair = |other| format!("`{}` and `{other}` are a declared A/A pair.", arm.name);
        sentences.extend(arm.same_as.as_ref().map(pair));
    }
    for (a, b) in pairs(arms) {
        let alike = tasks.iter().filter(|(_, task)| are_alike(a, b, task)).count();
        if alike > 0 {
            let (a, b, all) = (&a.name, &b.name, tasks.len());
            sentences.push(format!("`{a}` and `{b}` got the same on {alike} of {all} tasks."));
        }
    }
    Guard::SameTreatment.passed(sentences.join(" "))
}

/// Packets that were given the same room may fill it unequally. That matters only where the
/// candidate's is the larger, and not where a map meets a listing that already names every file, or
/// where two versions of the notes meet.
fn dose(spec: &Spec, deciding: &[(&Served, &Served)]) -> Finding {
    let mut problems = Vec::new();
    for &(candidate, default) in deciding {
        let (a, b) = (candidate.arm, default.arm);
        let (own, other) = (candidate.mean_tokens(), default.mean_tokens());
        let is_explained = spec.budget_of(a) == spec.budget_of(b)
            && (own < other
                || (a.notes_file().is_some() && b.notes_file().is_some())
                || (candidate.is_only(Kind::Map) && default.is_only(Kind::Listing)));
        if own.min(other) > 0.0 && own.max(other) > DOSE_RATIO * own.min(other) && !is_explained {
            problems.push(format!(
                "{own:.0} tokens a task went to `{}` and {other:.0} to `{}`, so size may explain a \
                 difference between them.",
                a.name, b.name
            ));
        }
        let packets_differ =
            candidate.packets.iter().zip(&default.packets).any(|(a, b)| a.2.hash != b.2.hash);
        let is_declared = a.tools.is_some() && b.tools.is_some();
        if packets_differ && a.toolbox().0 != b.toolbox().0 && !is_declared {
            problems.push(format!(
                "`{}` and `{}` differ in tools as well as in packet, so either may explain a \
                 difference. If that is meant, write `tools` on both.",
                a.name, b.name
            ));
        }
    }
    let clean = "No candidate owes its result to more room, and tools differ only as declared.";
    Guard::UnequalDose.unless(problems.into_iter().take(3), clean)
}

/// A default that is cut in the same room as its candidate is what the user would really have.
fn cutoff(spec: &Spec, deciding: &[(&Served, &Served)]) -> Finding {
    if deciding.iter().all(|(served, _)| served.gold(|_| true).1 == 0) {
        return Guard::CutoffLuck.not_applicable("No task has gold files.");
    }
    let (mut shares, mut is_luck) = (BTreeSet::new(), false);
    for &(candidate, default) in deciding {
        let has_less_room = spec.budget_of(default.arm) < spec.budget_of(candidate.arm);
        for (served, bears) in [(candidate, true), (default, has_less_room)] {
            let (named, all) = served.gold(is_cut_blindly);
            shares.extend(
                (all > 0).then(|| format!("{} under `{}`", share((named, all)), served.arm.name)),
            );
            is_luck |= bears && named > 0;
        }
    }
    if shares.is_empty() {
        return Guard::CutoffLuck.passed("No deciding listing, walk, inventory or dump was cut.");
    }
    let shares = Vec::from_iter(shares).join(" and ");
    let detail = format!(
        "Of the gold files, {shares} happened to come before the place where the packet was cut."
    );
    Guard::CutoffLuck.check(is_luck, detail)
}

/// Mined questions are a fair sample of a history, so only questions that were written can be at fault.
fn common_words(tasks: &[(&Task, &TaskPackets)]) -> Finding {
    let tasks: Vec<_> = tasks.iter().filter(|(task, _)| !task.gold_files.is_empty()).collect();
    if tasks.is_empty() {
        return Guard::CommonToken.not_applicable("No task has gold files.");
    }
    let rare = tasks.iter().filter(|(_, task)| !task.rare_words.is_empty()).count();
    let only_common = tasks
        .iter()
        .filter(|(_, task)| task.rare_words.is_empty() && !task.common_words.is_empty());
    let written =
        only_common.clone().filter(|(task, _)| task.fix.is_none() && task.origin.is_none());
    Guard::CommonToken.check(
        written.count() as f64 >= INFLATION * tasks.len() as f64,
        format!(
            "{} questions share only common words, such as `src`, with a gold file's path, so they \
             point to it less than they seem to. Another {rare} share a rare word with it.",
            share((only_common.count(), tasks.len()))
        ),
    )
}

fn giveaways(spec: &Spec, served: &[Served], evidence: &mut Evidence) {
    let guard = Guard::AnswerInPacket;
    let mut rows = vec![["Task", "Arm", "Given away"].map(String::from).to_vec()];
    let mut tasks = BTreeSet::new();
    for Served { arm, packets } in served {
        for (task, _, packet) in packets.iter().filter(|(.., given)| !given.gives_away.is_empty()) {
            rows.push(vec![task.id.clone(), arm.name.clone(), packet.gives_away.join("; ")]);
            tasks.insert(task.id.clone());
        }
    }
    let Some([task, arm, given]) = rows.get(1).map(Vec::as_slice) else {
        let is_written = |given: &ArmPacket| given.parts.iter().any(|part| part.kind == Kind::Text);
        evidence.findings.push(if served.iter().any(|served| served.count(is_written) > 0) {
            guard.passed("No notes, template or curated text states an answer.")
        } else {
            guard.not_applicable("No arm has a written packet.")
        });
        return;
    };
    let decides =
        |arm: &String| spec.rule.candidates.contains(arm) || spec.rule.defaults.contains(arm);
    evidence.findings.push(guard.check(rows[1..].iter().any(|row| decides(&row[1])), format!(
        "On {} the context states part of the answer, so copying it scores. For example, `{arm}` \
         gives `{task}` \"{given}\".",
        count(tasks.len(), "task")
    )));
    evidence.doubts.push(Doubt { guard, tasks: tasks.into_iter().collect(), left_out: false });
    evidence.sections.push(TextTable {
        title: "Answers in packets".into(),
        note: "On these tasks an arm can score by copying. The result is also given without them."
            .into(),
        rows,
    });
}

fn hindsight(Served { arm, packets }: &Served) -> Option<String> {
    let is_past = arm.rev.is_none() && packets.iter().any(|(task, ..)| task.fix.is_some());
    let (name, file) = (&arm.name, arm.notes_file().filter(|_| is_past)?);
    Some(format!(
        "`{name}` got today's {file} on tasks from the past, so it may tell of later code."
    ))
}

fn limits(served: &Served) -> Vec<String> {
    let (name, all) = (&served.arm.name, served.packets.len());
    let mut limits = Vec::new();
    let blank = served.count(|packet| packet.hash.is_empty() && packet.native_tokens.is_none());
    if (1..all).contains(&blank) {
        limits.push(format!("`{name}` had nothing to hand over on {blank} of {all} tasks."));
    }
    let stale: BTreeSet<&str> =
        served.packets.iter().flat_map(|(.., given)| &given.stale).map(String::as_str).collect();
    if !stale.is_empty() {
        limits.push(format!(
            "`{name}` is stale on {} of {all} tasks: it cites files that have changed or gone ({}).",
            served.count(|packet| !packet.stale.is_empty()),
            stale.into_iter().collect::<Vec<_>>().join(", ")
        ));
    }
    limits
}
