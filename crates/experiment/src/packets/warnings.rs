//! Arms that will run, but may not test what their author means them to.

use std::collections::BTreeSet;

use ctxlab_corpus::Git;
use ctxlab_words::Setting;

use super::view::copies;
use super::{Packets, blind_spots};
use crate::corpora::{Kept, exactly, kept_notes};
use crate::error::Result;
use crate::evidence::InvalidReason;
use crate::native::{read_skill, skill_folder};
use crate::observer::Warning;
use crate::open::OpenStudy;
use crate::spec::{LARGEST_TEXT, NOTES_FILES};

pub(crate) fn warnings(study: &OpenStudy, packets: &Packets) -> Result<Vec<Warning>> {
    let voids = blind_spots(&study.plan, packets);
    // The verdict can still stand if the searcher does respond to another candidate.
    let is_void = voids.len() >= study.spec.rule.candidates.len();
    let ending =
        if is_void { "the verdict will be invalid" } else { "that comparison shows nothing" };
    let warning =
        |void: InvalidReason| Warning::new(format!("{}: {ending}", void.cause)).hint(void.remedy);
    let mut warnings: Vec<_> = voids.into_iter().map(warning).collect();
    warnings.extend(
        study
            .plan
            .sourcing
            .fallback
            .iter()
            .map(|why| Warning::new(why).about(Setting::RepairMining)),
    );
    for mined in &study.plan.sourcing.mined {
        let (repo, kept) = (&mined.repo, mined.funnel.kept);
        if let Some(lost) =
            mined.mostly_untestable().filter(|_| kept < study.spec.tasks.mining_limit())
        {
            let problem = format!(
                "`{repo}` gives only {}, because the tests of {lost} other fixes could not be run",
                ctxlab_words::count(kept, "repair task")
            );
            warnings.push(Warning::new(problem).hint(
                "mine them on their own to see why, with your own set-up and test commands if need be, \
                 and study the tasks that this gives",
            ).about(Setting::RepairMining).about(Setting::Tasks));
        }
    }
    if let Some((task, place)) = study.plan.sourcing.in_reach.first_key_value() {
        let tasks = ctxlab_words::count(study.plan.sourcing.in_reach.len(), "task");
        warnings.push(Warning::new(format!(
            "leaving out {tasks} whose fix an agent could read (`{task}`: {place})"
        )));
    }
    warnings.extend(unreadable_skills(study)?);
    warnings.extend(too_many_sections(study, packets)?);
    let (mut tested, mut remarks) = (Vec::new(), BTreeSet::new());
    for arm in study.spec.arms.iter().filter(|arm| arm.notes_file().is_some()) {
        if study.models[&arm.name].capabilities().loads_notes {
            for position in 0..study.corpora.repos().count() {
                remarks.extend(study.context().notes(arm, Some(position))?.remarks().to_vec());
            }
            tested.extend(
                NOTES_FILES.into_iter().take(2).filter(|_| arm.file.is_none() && arm.rev.is_none()),
            );
        }
        tested.extend(arm.notes_file().filter(|name| arm.rev.is_none() && !tested.contains(name)));
    }
    warnings.extend(remarks.union(&packets.untested).map(Warning::new));
    if tested.is_empty() {
        return Ok(warnings);
    }
    let (whole, mut hidden) = (study.corpora.whole()?, Vec::new());
    for name in &tested {
        hidden.extend(copies(&whole, name));
        for Kept { repo_path, file, .. } in kept_notes(&whole, name) {
            let repo = &whole.repos()[file.repo()];
            // A spec that names a commit means that commit's notes.
            let follows_head = study.corpora.stated_rev(file.repo()).is_none();
            let Some(dir) = repo.git().map(Git::dir).filter(|_| follows_head) else { continue };
            let Ok(today) = ctxlab_io::read_text(&dir.join(repo_path), LARGEST_TEXT) else {
                continue;
            };
            if ctxlab_io::with_lf(&today) != ctxlab_io::with_lf(&whole.read(file)?) {
                warnings.push(Warning::new(format!(
                    "`{repo_path}` in {} has uncommitted changes, and the committed text is what is \
                     tested", repo.name())).hint("commit them first"));
            }
        }
    }
    let is_withheld = |name: &str| {
        study
            .spec
            .arms
            .iter()
            .any(|arm| arm.withhold.iter().any(|glob| glob.trim_start_matches('/') == name))
    };
    for name in NOTES_FILES.into_iter().filter(|_| {
        study
            .models
            .values()
            .any(|model| !model.capabilities().uses_job_tools && !model.capabilities().loads_notes)
    }) {
        let is_visible = |kept: &Kept| !hidden.contains(&exactly(kept.file.repo_path()));
        if !is_withheld(name) && kept_notes(&whole, name).iter().any(is_visible) {
            warnings.push(
                Warning::new(format!(
                    "every arm's checkout has `{name}`, which your agent may read as notes too"
                ))
                .hint(format!("if it should not, give the arms `withhold = [\"{name}\"]`")),
            );
        }
    }
    Ok(warnings)
}

/// Skills that an agent passes over in silence, as it does in the user's daily work.
fn unreadable_skills(study: &OpenStudy) -> Result<Vec<Warning>> {
    let skills = study.spec.arms.iter().filter_map(|arm| {
        let agent = ctxlab_agents::profile(&study.models[&arm.name])?;
        (!agent.reads_byte_order_mark).then(|| arm.skills.iter().map(|dir| (dir, agent.title)))
    });
    let mut warnings = Vec::new();
    for (dir, agent) in skills.flatten().collect::<BTreeSet<_>>() {
        let skill = read_skill(&study.base().join(dir))?;
        if skill.files.get("SKILL.md").is_some_and(|page| page.starts_with("\u{feff}".as_bytes())) {
            let page = skill_folder(dir).join("SKILL.md");
            let problem = format!(
                "`{}` starts with a byte order mark, so {agent} will not load it",
                page.display()
            );
            warnings.push(Warning::new(problem).hint("save it as UTF-8 without that mark"));
        }
    }
    Ok(warnings)
}

/// Warns of a study of sections that could show nothing near its bar.
fn too_many_sections(study: &OpenStudy, packets: &Packets) -> Result<Option<Warning>> {
    let Some(sections) = &packets.sections else { return Ok(None) };
    let (rule, tasks) = (&study.spec.rule, ctxlab_words::count(study.plan.tasks().len(), "task"));
    let reach = match sections.design(&study.plan)?.smallest_effect(rule) {
        Some(effect) if effect <= 2.0 * rule.bar => return Ok(None),
        Some(effect) => {
            format!(
                "cannot be counted on to show an effect on success under {:.0} points",
                100.0 * effect
            )
        }
        None => "cannot show anything".to_owned(),
    };
    let problem = format!("with {tasks}, a study of {} sections {reach}", sections.names().count());
    Ok(Some(
        Warning::new(problem).hint("give it more tasks or fewer sections, or test the notes whole"),
    ))
}
