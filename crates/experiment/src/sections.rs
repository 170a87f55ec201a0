//! A study of sections: each run gets half the sections of the notes.

use std::collections::HashSet;

use ctxlab_agents::Notes;
use ctxlab_packer::Counter;
use ctxlab_stats::Design;
use ctxlab_tasks::{Split, Task};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checks::{NoteLines, excerpt};
use crate::error::{Error, Result, ensure};
use crate::open::OpenStudy;
use crate::plan::Plan;
use crate::spec::{ArmSpec, Spec};

/// Notes, divided at their headings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sections {
    /// What comes before the first section. Every run gets it.
    opening: String,
    parts: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Section {
    name: String,
    text: String,
    tokens: usize,
}

impl Sections {
    /// The notes of the study's arm, if it asks for this. While their text is that of `stored`, they
    /// are divided as they were then: another division would withdraw the folder's runs.
    pub(crate) fn of(
        study: &OpenStudy,
        counter: &Counter,
        stored: Option<&Self>,
    ) -> Result<Option<Self>> {
        let Some(arm) = study.spec.sectioned_arm() else { return Ok(None) };
        let whole = study.corpora.whole()?;
        let notes = arm.notes(study, &whole)?;
        ensure!(
            notes.len() < 2,
            "several repositories have notes, and their sections differ",
            "study one repository at a time"
        );
        let mut sections = if study.models[&arm.name].capabilities().loads_notes {
            Self::of_agent(&*study.context().notes(arm, study.corpora.position_of(&whole))?)
        } else {
            Self::divide(notes.first().map_or("", |(_, text)| text))
        };
        if let Some(stored) = stored.filter(|stored| stored.whole() == sections.whole()) {
            sections.clone_from(stored);
        }
        ensure!(
            sections.parts.len() > 1,
            format!("arm `{}`: the notes have fewer than two headings of one level", arm.name),
            "divide them with Markdown headings, or test them whole with the preset `agents-md`"
        );
        for part in &mut sections.parts {
            part.tokens = counter.count(&part.text)?;
        }
        Ok(Some(sections))
    }

    /// Each file of rules is one section. If it were joined to the other notes, its effect would be
    /// credited to their last section, or its title would change the heading level at which they
    /// are divided.
    fn of_agent(notes: &Notes) -> Self {
        let (text, rules) = notes.text_and_rules();
        let mut sections = Self::divide(&text);
        sections.parts.extend(rules.into_iter().map(|(name, text)| Section {
            name,
            text,
            tokens: 0,
        }));
        sections
    }

    /// Divides the notes at the highest heading level that occurs more than once, so that a
    /// document's single title does not make one section of everything.
    fn divide(text: &str) -> Self {
        let headings = ctxlab_syntax::outline("notes.md", text).definitions;
        let level = |heading: &ctxlab_syntax::Definition| {
            heading.signature.bytes().take_while(|&b| b == b'#').count()
        };
        let chosen =
            (1..=6).find(|&wanted| headings.iter().filter(|h| level(h) == wanted).count() > 1);
        let starts = headings.iter().skip_while(|heading| Some(level(heading)) != chosen);
        let mut starts = starts.filter(|heading| Some(level(heading)) <= chosen).peekable();
        let (mut sections, mut names) =
            (Self { opening: String::new(), parts: Vec::new() }, HashSet::new());
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            if let Some(heading) = starts.next_if(|heading| heading.start_line == number) {
                let is_new = names.insert(&heading.name);
                let name = if is_new {
                    heading.name.clone()
                } else {
                    format!("{} (line {number})", heading.name)
                };
                sections.parts.push(Section { name, text: String::new(), tokens: 0 });
            }
            sections
                .parts
                .last_mut()
                .map_or(&mut sections.opening, |part| &mut part.text)
                .push_str(line);
        }
        sections
    }

    /// The opening of `text`, unless it is empty, and each section with its name.
    pub(crate) fn texts(text: &str) -> impl Iterator<Item = (Option<String>, String)> {
        let Self { opening, parts } = Self::divide(text);
        let opening = (!opening.is_empty()).then_some((None, opening));
        opening.into_iter().chain(parts.into_iter().map(|part| (Some(part.name), part.text)))
    }

    fn text(&self, present: impl IntoIterator<Item = bool>) -> String {
        let kept = self.parts.iter().zip(present).filter(|(_, is_present)| *is_present);
        kept.fold(self.opening.clone(), |text, (part, _)| text + &part.text)
    }

    fn whole(&self) -> String {
        self.text(std::iter::repeat(true))
    }

    /// The position of the section that has all the `quoted` lines.
    pub(crate) fn holding(&self, quoted: &[&str]) -> Option<usize> {
        let has =
            |part: &Section, wanted: &str| part.text.lines().any(|line| line.trim() == wanted);
        let holds = |part: &Section| quoted.iter().all(|line| has(part, line));
        self.parts.iter().position(holds).filter(|_| !quoted.is_empty())
    }

    /// The sections that the verdict keeps, and the needed rules of the others.
    fn trimmed(&self, verdict: &ctxlab_stats::Verdict, notes: &NoteLines) -> String {
        let needed: Vec<_> =
            verdict.needed().flat_map(|check| notes.quote(check.source.as_ref())).collect();
        let kept = |(section, part): (&Section, &ctxlab_stats::Part)| {
            if part.is_kept() { section.text.clone() } else { excerpt(&section.text, &needed) }
        };
        self.opening.clone() + &self.parts.iter().zip(&verdict.parts).map(kept).collect::<String>()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.name.as_str())
    }

    pub(crate) fn design(&self, plan: &Plan) -> Result<Design> {
        let parts = self.parts.iter().map(|part| (&part.name, part.tokens));
        let tasks = plan.tasks().iter().map(|task| &task.id);
        Ok(Design::new(parts, tasks, plan.spec().replicates, plan.spec().seed)?)
    }

    /// The files that follow from a verdict, by their paths in the folder: the notes whole, the
    /// notes trimmed, and the spec that compares the two on other tasks. `folder` is absolute.
    pub(crate) fn outputs(
        &self,
        verdict: &ctxlab_stats::Verdict,
        spec: &Spec,
        plan: &Plan,
        folder: &std::path::Path,
    ) -> Result<[(String, String); 3]> {
        let arm = &spec.arms[0];
        let name = crate::packets::place_of(arm.notes_file().unwrap_or_default());
        let [whole, trimmed] = ["whole", "trimmed"].map(|kind| format!("{kind}/{name}"));
        let arm_of = |name: &str, path: &str| ArmSpec {
            name: name.to_owned(),
            file: Some(folder.join(path).to_string_lossy().into_owned()),
            rev: None,
            sections: false,
            ..arm.clone()
        };
        let mut confirming = Spec {
            title: "Are the trimmed notes better or cheaper than the whole?".into(),
            replicates: 2,
            // Both arms have the needed rules, so no finding would be about them.
            checks: Vec::new(),
            check_commands: false,
            base: Some(plan.local.base.clone()),
            arms: vec![arm_of("whole", &whole), arm_of("trimmed", &trimmed)],
            ..spec.clone()
        };
        if let Some(repo) = &plan.local.repo {
            confirming.corpus.repos[0].path = Some(repo.clone());
        }
        let Spec { rule, tasks, .. } = &mut confirming;
        (rule.defaults, rule.candidates, rule.extends) =
            (vec!["whole".into()], vec!["trimmed".into()], Vec::new());
        if tasks.only == [Split::Tuning] {
            tasks.only = vec![Split::HeldOut];
        } else {
            tasks.except.extend(plan.tasks().iter().map(|task| task.id.clone()));
        }
        let heading = "# A ctxlab experiment. It tests the trimmed notes on tasks that had no part in the trimming.\n\n";
        Ok([
            (whole, self.whole()),
            (trimmed, self.trimmed(verdict, &plan.sourcing.notes)),
            ("confirm.toml".into(), heading.to_owned() + &as_toml(&confirming)?),
        ])
    }
}

/// A spec without the keys that it leaves at their defaults.
fn as_toml(spec: &Spec) -> Result<String> {
    fn prune(value: &mut Value, default: &Value) {
        match value {
            Value::Object(keys) => keys.retain(|key, value| {
                let is_set = *value != default[key];
                prune(value, &default[key]);
                is_set && !value.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(|item| prune(item, &default[0])),
            _ => {}
        }
    }
    let mut keys = json!(spec);
    prune(&mut keys, &json!(Spec { arms: vec![ArmSpec::default()], ..Spec::default() }));
    toml::to_string(&keys).map_err(|cause| {
        Error::new(format!("cannot write `confirm.toml`: {cause}"), "write that spec by hand")
    })
}

/// Which sections each run gets.
pub(crate) struct Assignment {
    pub(crate) sections: Sections,
    design: Design,
}

impl Assignment {
    pub(crate) fn new(sections: Sections, plan: &Plan) -> Result<Self> {
        Ok(Self { design: sections.design(plan)?, sections })
    }

    /// `arm` as this one run gets it.
    pub(crate) fn arm(&self, arm: &ArmSpec, task: &Task, replicate: u32) -> ArmSpec {
        let present = self.design.present(&task.id, replicate).unwrap_or_default();
        ArmSpec { notes_text: Some(self.sections.text(present)), ..arm.clone() }
    }
}

#[cfg(test)]
mod tests {
    use ctxlab_runner::ModelSpec;

    use super::{Notes, Sections};

    #[test]
    fn a_file_of_rules_is_a_section_of_its_own() {
        let read = |path: &str| {
            let is_main = path == "CLAUDE.md";
            Ok(Some(
                if is_main { "# Notes\n## A\na\n## B\nb\n" } else { "# Money\nCents.\n" }.into(),
            ))
        };
        let (model, paths) =
            (ModelSpec::named("claude-code"), ["CLAUDE.md", ".claude/rules/money.md"]);
        let sections = Sections::of_agent(&Notes::read(&model, paths, read, &[]).unwrap());
        let names: Vec<_> = sections.parts.iter().map(|part| &*part.name).collect();
        assert_eq!(names, ["A", "B", ".claude/rules/money.md"]);
        assert_eq!(sections.text([false, true, false]), "# Notes\n## B\nb\n");
        assert!(sections.text([false, false, true]).contains("Cents."));
    }

    #[test]
    fn lists_and_comments_neither_hide_nor_make_a_section() {
        let text = "## A\n1. ```sh\n   make\n   ```\n## B\n<!--\n## Old\n-->\n* b\n---\n## C\n";
        assert_eq!(Sections::divide(text).names().collect::<Vec<_>>(), ["A", "B", "C"]);
    }

    #[test]
    fn notes_divide_below_their_title_and_never_inside_code() {
        let text = "# Notes\r\nIntro.\r\n## Build\r\n```sh\r\n## no\r\n```\r\n### Deep\r\n\r\nStyle\r\n---\r\n## Build\r\nAgain.";
        let sections = Sections::divide(text);
        let names: Vec<_> = sections.parts.iter().map(|part| &*part.name).collect();
        assert_eq!(names, ["Build", "Style", "Build (line 11)"]);
        assert_eq!(sections.text([true; 3]), text);
        assert_eq!(sections.text([false, true, false]), "# Notes\r\nIntro.\r\nStyle\r\n---\r\n");
    }
}
