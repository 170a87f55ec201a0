//! Makes every packet, and stops the experiment before anything is spent if one is unsound.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use ctxlab_corpus::Corpus;
use ctxlab_packer::{Checks, Counter, MapEntry, Packer, Part, Unit};
use ctxlab_provenance::State;
use ctxlab_ranker::Overlap;
use ctxlab_runner::Model;
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;

use super::pairs::{are_alike, pairs};
use super::program;
use super::store::{ArmPacket, Packets, TaskPackets, hash_of, run_name};
use crate::error::{Context as _, Error, ErrorKind, Result, ensure};
use crate::observer::{Progress, Stage, Watch};
use crate::open::OpenStudy;
use crate::plan::Plan;
use crate::ranking::{Rerank, ranked_entries, reranked_entries};
use crate::sections::{Assignment, Sections};
use crate::spec::{ArmSpec, Kind, LARGEST_TEXT, Spec};

/// Counts tokens as the spec's budgets do, or in o200k if they count characters.
pub(crate) fn counter(spec: &Spec, base: &Path) -> Result<Counter> {
    Ok(Counter::new(&match &spec.packet.unit {
        Unit::Chars => Unit::Tokens,
        Unit::Tokenizer(path) => Unit::Tokenizer(base.join(path)),
        unit => unit.clone(),
    })?)
}

/// The packets of the tasks that this process runs.
pub(crate) fn build(study: &OpenStudy, watch: &Watch) -> Result<Packets> {
    let arms = &study.spec.arms;
    for arm in arms {
        let partner = arm.same_as.as_ref().unwrap_or(&arm.name);
        ensure!(
            arms.iter().any(|other| other.name == *partner),
            format!("arm `{}`: there is no arm `{partner}`", arm.name),
            "`same_as` names the other of an A/A pair"
        );
    }
    let mut builder = Builder::new(study)?;
    let own: HashSet<&str> = study.plan.run_order().iter().map(|task| task.id.as_str()).collect();
    // The plan's order keeps neighbouring commits together, so the caches are hit more often.
    let (own, others): (Vec<&Task>, Vec<&Task>) =
        study.plan.tasks().iter().partition(|task| own.contains(task.id.as_str()));
    let mut packets = builder.packets(&own, watch)?;
    packets.sections = builder.assignment.as_ref().map(|assignment| assignment.sections.clone());
    packets.untested = study.context().untested(study.corpora.sole())?;
    if untreated(arms, &[&packets]).is_some() {
        // Arms that are equal on one shard's tasks may still differ on the other shards.
        if let Some(abort) = untreated(arms, &[&packets, &builder.packets(&others, watch)?]) {
            return Err(abort);
        }
    }
    Ok(packets)
}

/// Refuses an arm that has no treatment: its packet is empty, or it equals another arm's.
fn untreated(arms: &[ArmSpec], packets: &[&Packets]) -> Option<Error> {
    let tasks = || packets.iter().flat_map(|packets| packets.tasks.values());
    // If every task was left out, the verdict says why.
    tasks().next()?;
    let is_blank = |arm: &&ArmSpec| {
        // A revision may be from before there were any notes.
        arm.kinds().is_ok_and(|kinds| !kinds.is_empty())
            && arm.rev.is_none()
            && tasks()
                .map(|task| &task.arms[&arm.name])
                .all(|own| own.hash.is_empty() && own.native_tokens.is_none())
    };
    if let Some(arm) = arms.iter().find(is_blank) {
        let problem = format!("arm `{}` has an empty packet for every task", arm.name);
        let hint = "give the tasks a `curated` text or their repositories notes, or drop the arm";
        return Some(Error::guard(Guard::PacketEmpty, problem, hint));
    }
    let (a, b) = pairs(arms).find(|(a, b)| tasks().all(|task| are_alike(a, b, task)))?;
    let problem =
        format!("arms `{}` and `{}` get the same packet and tools on every task", a.name, b.name);
    let hint = format!("change one, or declare an A/A pair with `same_as = \"{}\"`", a.name);
    Some(Error::guard(Guard::SameTreatment, problem, hint))
}

/// Titles and texts.
type Written = Vec<(String, String)>;

pub(crate) struct Builder<'a> {
    study: &'a OpenStudy,
    tokens: Counter,
    sizes: Counter,
    /// A cache of the packets that do not depend on the question, keyed by arm, view and written
    /// texts.
    made: HashMap<(String, String, Written), ArmPacket>,
    texts: HashSet<Arc<str>>,
    assignment: Option<Assignment>,
    /// What the folder holds, if it has runs.
    stored: Option<(&'a Plan, Packets)>,
    /// The tasks that are as they were in the plan of those runs.
    unchanged: HashSet<&'a str>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(study: &'a OpenStudy) -> Result<Self> {
        let tokens = counter(&study.spec, study.base())?;
        let in_chars = study.spec.packet.unit == Unit::Chars;
        let sizes = if in_chars { Counter::new(&Unit::Chars)? } else { tokens.clone() };
        let stored = study
            .earlier
            .as_ref()
            .and_then(|plan| Some((plan, Packets::load(&study.folder).ok()?)));
        let divided = stored.as_ref().and_then(|(_, packets)| packets.sections.as_ref());
        let sections = Sections::of(study, &tokens, divided)?;
        let assignment =
            sections.map(|sections| Assignment::new(sections, &study.plan)).transpose()?;
        let before = study.earlier.iter().flat_map(Plan::tasks);
        let before: HashMap<&str, &Task> = before.map(|task| (&*task.id, task)).collect();
        let unchanged =
            study.plan.tasks().iter().filter(|task| before.get(&*task.id) == Some(task));
        let unchanged = unchanged.map(|task| &*task.id).collect();
        Ok(Self {
            study,
            tokens,
            sizes,
            made: HashMap::new(),
            texts: HashSet::new(),
            assignment,
            stored,
            unchanged,
        })
    }

    fn packets(&mut self, tasks: &[&Task], watch: &Watch) -> Result<Packets> {
        let mut built = BTreeMap::new();
        for task in tasks {
            watch.proceed(self.study.folder.path())?;
            tracing::debug!(task = task.id, "building packets");
            built.insert(task.id.clone(), self.task(task)?);
            watch.progress(Progress::of(Stage::Packets, built.len(), tasks.len()));
        }
        Ok(Packets::new(built))
    }

    fn task(&mut self, task: &Task) -> Result<TaskPackets> {
        let corpus = self.study.corpora.for_task(task)?.indexed;
        let gold = gold_files(task, &corpus);
        let mut packets = TaskPackets {
            corpus: corpus.hash(),
            gold_files: gold.len(),
            rare_words: BTreeSet::new(),
            common_words: BTreeSet::new(),
            arms: BTreeMap::new(),
            replaced: Vec::new(),
        };
        for file in task.gold_files.iter().filter_map(|path| task.file(&corpus, path)) {
            // A question that names its repository shares nothing with a path by doing so.
            let overlap = Overlap::between(&corpus, &task.question, file.repo_path());
            packets.rare_words.extend(overlap.rare);
            packets.common_words.extend(overlap.common);
        }
        for arm in &self.study.spec.arms {
            let packet = match self.packet(arm, task, &corpus, &gold, None) {
                // A guard's message names the arm and the task already.
                Err(error) if matches!(error.kind(), ErrorKind::Guard(_)) => return Err(error),
                packet => packet.with_context(|| cell(arm, task))?,
            };
            packets.arms.insert(arm.name.clone(), packet);
            for replicate in 1..=self.study.spec.replicates {
                let Some(assignment) = &self.assignment else { break };
                let part = assignment.arm(arm, task, replicate);
                let packet = self
                    .packet(&part, task, &corpus, &gold, None)
                    .with_context(|| cell(arm, task))?;
                packets.arms.insert(run_name(&arm.name, replicate), packet);
            }
        }
        Ok(packets)
    }

    /// The packet of `arm`, with a map whose leading files `model` has ordered.
    pub(crate) fn reranked(
        &mut self,
        arm: &ArmSpec,
        task: &Task,
        model: &Model,
    ) -> Result<(ArmPacket, Rerank)> {
        let corpus = self.study.corpora.for_task(task)?.indexed;
        let (view, budget) =
            (arm.view(self.study, &corpus)?, arm.rerank_budget.unwrap_or(Rerank::BUDGET));
        let (map, outcome) = reranked_entries(&view, &task.question, &arm.signals, model, budget)?;
        Ok((self.packet(arm, task, &corpus, &gold_files(task, &corpus), Some(&map))?, outcome))
    }

    /// `map` takes the place of the ranker's own.
    fn packet(
        &mut self,
        arm: &ArmSpec,
        task: &Task,
        corpus: &Corpus,
        gold: &BTreeSet<String>,
        map: Option<&[MapEntry]>,
    ) -> Result<ArmPacket> {
        check_pin(arm, task, corpus)?;
        let view = arm.view(self.study, corpus)?;
        let kinds = arm.kinds()?;
        let mut written = Vec::new();
        for &kind in &kinds {
            written.extend(self.written(arm, kind, task, &view)?);
        }
        let reads_question = kinds.iter().any(|kind| matches!(kind, Kind::Search | Kind::Map))
            || arm.argv().is_ok_and(|argv| argv.iter().any(|word| word == program::QUESTION));
        let key = (arm.name.clone(), view.hash(), written.clone());
        let known = self.made.get(&key).cloned().or_else(|| self.stored_map(arm, task, &view));
        let mut packet = match known.filter(|_| map.is_none()) {
            Some(packet) => packet,
            None => self.pack(arm, task, &view, map)?,
        };
        if !reads_question {
            self.made.insert(key, packet.clone());
        }

        if self.study.models[&arm.name].capabilities().loads_notes {
            let notes = self.study.context().notes(arm, self.study.corpora.position_of(corpus))?;
            packet.native_tokens =
                (!notes.is_empty()).then(|| self.tokens.count(&notes.text())).transpose()?;
        }
        let gold_in = |text: &str| -> Vec<&str> {
            let named = corpus.named_in(text).into_iter().map(ctxlab_corpus::File::path);
            named.filter(|path| gold.contains(*path)).collect()
        };
        packet.gold_named = gold_in(&packet.text).len();
        for (_, text) in &written {
            let facts = ctxlab_grader::stated_facts(&task.rubric, text);
            packet.gives_away.extend(facts.into_iter().map(|fact| fact.text.clone()));
        }
        // Where files are the whole answer, a hint written for the task must not name them.
        if kinds.contains(&Kind::Curated) && task.rubric.is_empty() && !task.gold_files.is_empty() {
            let named = gold_in(task.curated.as_deref().unwrap_or_default());
            packet.gives_away.extend(named.into_iter().map(str::to_owned));
        }
        for citation in &arm.cites {
            let text =
                task.file(corpus, &citation.path).map(|file| corpus.read(file)).transpose()?;
            if citation.check(text.as_deref()) != State::Fresh {
                packet.stale.push(citation.path.clone());
            }
        }
        Ok(packet)
    }

    /// The map that the folder's runs were made with. The ranker improves from release to release,
    /// and a better map must neither withdraw those runs nor be mixed with them.
    fn stored_map(&self, arm: &ArmSpec, task: &Task, view: &Corpus) -> Option<ArmPacket> {
        let (earlier, packets) = self.stored.as_ref()?;
        let (then, now) = (&earlier.registered, &self.study.plan.registered);
        let is_same = arm.kinds().ok()?.contains(&Kind::Map)
            && (arm.command.is_none() && (arm.file.is_none() || arm.notes_file().is_some()))
            && (&then.spec.packet, &then.repos, &then.inputs)
                == (&now.spec.packet, &now.repos, &now.inputs)
            && now.spec.arms.iter().any(|own| own.name == arm.name && then.spec.arms.contains(own))
            && self.unchanged.contains(task.id.as_str());
        let packet = packets.find(&task.id, &arm.name).filter(|_| is_same)?;
        (packet.view == view.hash()).then(|| ArmPacket {
            gives_away: Vec::new(),
            stale: Vec::new(),
            ..packet.clone()
        })
    }

    /// The titles and texts that somebody wrote for this `kind` of part.
    fn written(&self, arm: &ArmSpec, kind: Kind, task: &Task, view: &Corpus) -> Result<Written> {
        let text = match (kind, &arm.text, &arm.file) {
            (Kind::Notes, ..) => return arm.notes(self.study, view),
            (Kind::Curated, ..) => task.curated.clone().filter(|text| !text.trim().is_empty()),
            (Kind::Template, Some(text), _) => Some(text.clone()),
            (Kind::Template, None, Some(file)) => {
                Some(ctxlab_io::read_text(&self.study.base().join(file), LARGEST_TEXT)?)
            }
            _ => None,
        };
        Ok(Vec::from_iter(text.map(|text| ("notes".to_owned(), text))))
    }

    fn parts(
        &self,
        arm: &ArmSpec,
        task: &Task,
        view: &Corpus,
        map: Option<&[MapEntry]>,
    ) -> Result<Vec<Part>> {
        let (question, budget) = (&task.question, self.study.spec.budget_of(arm));
        let mut parts = Vec::new();
        for kind in arm.kinds()? {
            match kind {
                Kind::Listing => parts.push(Part::listing()),
                Kind::Dump => parts.push(Part::dump()),
                Kind::Walk => parts.push(Part::walk()),
                Kind::Inventory => parts.push(Part::inventory()),
                Kind::Search => parts.push(Part::hits(question)),
                Kind::Map => parts.push(Part::map(match map {
                    Some(map) => map.to_vec(),
                    None => ranked_entries(view, question, &arm.signals, budget)?,
                })),
                Kind::Command => {
                    let base = self.study.base();
                    let text = program::output(&arm.argv()?, view, base, question, budget)?;
                    parts.push(Part::text("context", text));
                }
                // The agent loads them from its checkout, and must not get them twice.
                Kind::Notes if self.study.models[&arm.name].capabilities().loads_notes => {}
                Kind::Template | Kind::Curated | Kind::Notes => {
                    let written = self.written(arm, kind, task, view)?;
                    parts.extend(written.into_iter().map(|(title, text)| Part::text(title, text)));
                }
            }
        }
        Ok(parts)
    }

    fn pack(
        &mut self,
        arm: &ArmSpec,
        task: &Task,
        view: &Corpus,
        map: Option<&[MapEntry]>,
    ) -> Result<ArmPacket> {
        let parts = self.parts(arm, task, view, map)?;
        if parts.is_empty() {
            return Ok(ArmPacket { view: view.hash(), ..ArmPacket::default() });
        }
        let abort = |guard, problem: &str, hint: &str| {
            Error::guard(guard, format!("{}: {problem}", cell(arm, task)), hint)
        };
        let options =
            Packer::builder().budget(self.study.spec.budget_of(arm)).counter(self.sizes.clone());
        let packet =
            match options.framing(self.study.spec.packet.framing).build()?.pack(view, &parts) {
                Err(ctxlab_packer::Error::BudgetTooSmall { budget, needed, .. }) => {
                    let problem = format!("its header takes {needed}, of a budget of {budget}");
                    return Err(abort(Guard::PacketEmpty, &problem, "raise the budget"));
                }
                packet => packet?,
            };
        let files = arm.expected_files().to_vec();
        let checks = Checks { require_full: arm.require_full, files, commit: None };
        if let Some(violation) = checks.violation(&packet)? {
            let is_cut = violation.guard == Guard::PacketIncomplete.name();
            let guard = if is_cut { Guard::PacketIncomplete } else { Guard::PacketEmpty };
            return Err(abort(guard, &violation.problem, violation.hint));
        }
        let text: Arc<str> = packet.text()?.into();
        let text = self.texts.get(&text).cloned().unwrap_or(text);
        self.texts.insert(Arc::clone(&text));
        Ok(ArmPacket {
            hash: hash_of(&text),
            tokens: self.tokens.count(&text).context("cannot count its tokens")?,
            text,
            size: packet.size(),
            parts: packet.parts().to_vec(),
            view: view.hash(),
            ..ArmPacket::default()
        })
    }
}

fn gold_files(task: &Task, corpus: &Corpus) -> BTreeSet<String> {
    // The task check reports a missing gold item, so it is simply skipped here.
    let items = task.gold_items().into_iter().flat_map(|item| item.resolve(corpus));
    items.flatten().map(|span| span.path).collect()
}

pub(crate) fn cell(arm: &ArmSpec, task: &Task) -> String {
    format!("arm `{}`, task `{}`", arm.name, task.id)
}

fn check_pin(arm: &ArmSpec, task: &Task, corpus: &Corpus) -> Result<()> {
    let Some(rev) = &arm.built_at else { return Ok(()) };
    let known = corpus.repos().iter().find_map(|repo| Some((repo, repo.git()?.resolve(rev).ok()?)));
    let (repo, built) = known.unwrap_or_else(|| (&corpus.repos()[0], rev.clone()));
    let found = repo.commit().or(repo.version()).unwrap_or("no commit");
    if found == built {
        return Ok(());
    }
    let problem =
        format!("arm `{}` was built at {built}, but task `{}` is at {found}", arm.name, task.id);
    Err(Error::guard(Guard::PinMismatch, problem, "build it again at the tasks' commit"))
}
