//! Turns a task and the arms into the runner's jobs. A job never holds the task's answer.

use std::collections::HashMap;
use std::sync::Arc;

use ctxlab_corpus::{Corpus, Repo};
use ctxlab_runner::{Job, Tool, counterbalance};
use ctxlab_tasks::Task;

use crate::checkouts::Site;
use crate::claims::commands::network_notice;
use crate::corpora::TaskCorpus;
use crate::error::{Context as _, Result};
use crate::inputs;
use crate::open::OpenStudy;
use crate::packets::Packets;
use crate::ranking::SearchIndex;
use crate::sections::Assignment;
use crate::spec::{ArmSpec, ToolName};

type Tools = Vec<Arc<dyn Tool>>;

pub(super) struct Jobs<'a> {
    study: &'a OpenStudy,
    packets: &'a Packets,
    /// Each task's place in the order of the runs.
    positions: HashMap<&'a str, usize>,
    /// By arm: the hashes of the scripts that it runs, for its runs' keys.
    scripts: HashMap<&'a str, String>,
    assignment: Option<Assignment>,
    /// Shared by all arms, so that they share their caches too.
    builtins: HashMap<ToolName, Arc<dyn Tool>>,
}

impl<'a> Jobs<'a> {
    pub(super) fn new(study: &'a OpenStudy, packets: &'a Packets) -> Result<Self> {
        let arms = &study.spec.arms;
        let names = arms.iter().flat_map(ArmSpec::tool_names).chain([ToolName::Edit]);
        let builtins =
            names.filter_map(|name| Some((name, ctxlab_models::builtin(name.as_str())?))).collect();
        let positions = study.plan.run_order().into_iter().map(|task| &*task.id).zip(0..).collect();
        let scripts = |arm: &'a ArmSpec| {
            let mut hashes = inputs::of_agent(&study.models[&arm.name], study.base());
            hashes.extend(inputs::of_servers(arm, study.base()));
            let settings = inputs::settings_of(&study.models[&arm.name]).into_iter();
            hashes.extend(
                settings.filter(|(path, _)| study.plan.registered.inputs.contains_key(path)),
            );
            hashes.retain(|_, _| study.plan.version.hashes_inputs());
            (&*arm.name, hashes.into_values().collect())
        };
        let scripts = arms.iter().map(scripts).collect();
        let assignment =
            packets.sections.clone().map(|all| Assignment::new(all, &study.plan)).transpose()?;
        Ok(Self { study, packets, positions, scripts, assignment, builtins })
    }

    /// Every arm and replicate of `task`, in the order in which to run them.
    pub(super) fn of(&self, task: &Task) -> Result<Vec<Job>> {
        let (study, mut jobs) = (self.study, Vec::new());
        let code = study.corpora.for_task(task)?;
        let site = Arc::new(Site::of(task, &code, &study.corpora));
        let replicates = || 1..=study.spec.replicates;
        for arm in &study.spec.arms {
            let context = || format!("arm `{}`", arm.name);
            if self.assignment.is_none() {
                let job = self.job(task, arm, 1, &code, &site).with_context(context)?;
                jobs.extend(replicates().map(|number| job.clone().replicate(number)));
            }
            for number in replicates() {
                let Some(part) = self.assignment.as_ref().map(|all| all.arm(arm, task, number))
                else {
                    break;
                };
                jobs.push(
                    self.job(task, &part, number, &code, &site)
                        .with_context(context)?
                        .replicate(number),
                );
            }
        }
        Ok(counterbalance(jobs, study.spec.seed, self.positions[&*task.id]))
    }

    fn job(
        &self,
        task: &Task,
        arm: &ArmSpec,
        replicate: u32,
        code: &TaskCorpus,
        site: &Arc<Site>,
    ) -> Result<Job> {
        let (study, model) = (self.study, &self.study.models[&arm.name]);
        let repos: Vec<&str> = code.visible.repos().iter().map(Repo::name).collect();
        let hidden = repos.iter().copied().chain(task.repo.as_deref()).filter(|_| arm.hide_repo);
        let mut question = hidden.fold(task.question.clone(), |question, name| {
            ctxlab_tasks::hide_repository(&question, name)
        });
        // The baseline does not get this text, because it would search for its words.
        if let Some(text) =
            study.spec.after_question.as_ref().filter(|_| !model.capabilities().is_searcher)
        {
            question = format!("{question}\n\n{text}");
        }
        if let Some(text) = network_notice(model).filter(|_| study.plan.version.tries_commands()) {
            question = format!("{question}\n\n{text}");
        }
        let corpus = arm.view(study, &code.visible)?;
        let packet = self.packets.of_run(&task.id, &arm.name, replicate);
        let mut job = Job::new(&task.id, &arm.name, question, corpus.clone())
            .packet(packet.map(|packet| Arc::clone(&packet.text)).unwrap_or_default())
            .version(&self.scripts[&*arm.name]);

        let request = task.instruction().filter(|_| study.plan.version.asks_for_fixes());
        if let Some(instructions) = arm.instructions.as_ref().or(study.spec.instructions.as_ref()) {
            let repo = task.repo.clone().unwrap_or_else(|| repos.join(", "));
            job = job.instructions(instructions.replace("{repo}", &repo));
        } else if let Some(request) = request {
            job = job.instructions(request);
        }
        if !model.capabilities().loads_notes {
            let must_edit =
                request.is_some() && arm.tools.is_none() && model.capabilities().uses_job_tools;
            let tools = self.tools(arm, &corpus, &code.indexed, must_edit)?;
            let told = tools.iter().filter_map(|tool| tool.instructions());
            let told: String = told.filter(|_| study.plan.version.hashes_inputs()).collect();
            job = job.version(self.scripts[&*arm.name].clone() + &told).tools(tools);
        } else if model.capabilities().is_managed {
            job =
                job.native(study.context().native(arm, study.corpora.position_of(&code.visible))?);
        }
        if model.capabilities().is_searcher {
            return Ok(job);
        }
        let (checkouts, site) = (Arc::clone(&study.checkouts), Arc::clone(site));
        let (changes, isolation) = (arm.changes(study, &code.visible)?, model.isolation());
        Ok(job.checkout(move || Ok(checkouts.make(&site, &changes, &isolation)?)))
    }

    fn tools(
        &self,
        arm: &ArmSpec,
        corpus: &Corpus,
        indexed: &Corpus,
        must_edit: bool,
    ) -> Result<Tools> {
        let mut tools = Tools::new();
        for name in arm.tool_names().into_iter().chain(must_edit.then_some(ToolName::Edit)) {
            if name == ToolName::SearchIndex {
                tools
                    .push(Arc::new(SearchIndex::new(arm.view(self.study, indexed)?, &arm.signals)));
            } else {
                tools.extend(self.builtins.get(&name).cloned());
            }
        }
        let mut servers = ctxlab_io::lock(&self.study.servers);
        for server in &arm.mcp {
            tools.extend(servers.tools(&arm.name, server, corpus, self.study.base())?);
        }
        Ok(tools)
    }
}
