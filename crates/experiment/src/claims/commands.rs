//! Tries the notes' commands where the agent will run them, before any run is paid for.

use ctxlab_provenance::{Claim, Reason};
use ctxlab_runner::ModelSpec;
use ctxlab_sandbox::Isolation;
use ctxlab_stats::Guard;
use ctxlab_tasks::Task;

use super::{Bench, TIME_LIMIT, TOLERATED, claims_of, is_due, project};
use crate::checkouts::{Changes, Site, test_isolation};
use crate::corpora::Corpora;
use crate::error::{Error, Result};
use crate::evidence::{Evidence, some};
use crate::native::Context;
use crate::observer::{Warning, Watch};
use crate::plan::{Plan, Sourcing};

/// The hosts that the agent can reach beside its model's; `None` if it has the whole network.
fn reachable(model: &ModelSpec) -> Option<&[String]> {
    (model.capabilities().is_managed && model.isolation() != Isolation::None)
        .then_some(&model.allow_hosts)
}

/// What the agent is told of its network, so that it wastes no turns on downloads.
pub(crate) fn network_notice(model: &ModelSpec) -> Option<String> {
    Some(match reachable(model)? {
        [] => "There is no network here, so nothing can be downloaded or installed.".to_owned(),
        hosts => format!("There is no network here, except for {}.", hosts.join(", ")),
    })
}

/// The commands that the arms' agents are given as they start, each once. They are run on the first
/// of each repository's `tasks` that has tests and fits the notes. Tasks without tests need no
/// commands, and have no environment.
pub(crate) fn try_all(
    tasks: &[Task],
    sourcing: &Sourcing,
    context: &Context<'_>,
    corpora: &Corpora,
    watch: &Watch,
) -> Result<Vec<Claim>> {
    let (isolation, mut all) = (test_isolation(context.models.values(), true), Vec::<Claim>::new());
    if isolation == Isolation::None || !context.format.tries_commands() {
        return Ok(all);
    }
    let mut positions = Vec::new();
    for task in tasks.iter().filter(|it| it.test.is_some() && !sourcing.stale.contains_key(&it.id))
    {
        let position = corpora.position(task)?;
        if positions.contains(&position) {
            continue;
        }
        positions.push(position);
        let (site, first) = (Site::of(task, &corpora.for_task(task)?, corpora), all.len());
        for arm in context.spec.arms.iter().filter(|arm| arm.notes_file().is_some()) {
            let (model, notes) = (&context.models[&arm.name], context.notes(arm, position)?);
            if !model.capabilities().runs_program {
                continue;
            }
            let files = notes.configuration().iter().chain(notes.files());
            let changes = Changes {
                hides_agent_files: true,
                pages: notes.pages().clone().into_iter().collect(),
                files: files.map(|(path, bytes)| (path.clone(), bytes.clone())).collect(),
                originals: context.checkouts.tree(position, arm.rev.as_deref())?,
                ..Changes::default()
            };
            let files = &context.checkouts.of_arm(&site, &changes)?;
            let mut claims = Vec::<Claim>::new();
            for claim in claims_of(notes.written(), &project(files)) {
                let is_known = all[first..].iter().chain(&claims).any(|it| it.text == claim.text);
                let mut ignored = context.spec.ignore_commands.iter();
                let is_ignored = ignored.any(|start| claim.text.starts_with(start));
                claims.extend(
                    (claim.is_project_command() && !is_known && !is_ignored).then_some(claim),
                );
            }
            // The check of the tests tells of a sandbox or a set-up that does not work.
            if claims.iter().any(is_due)
                && let Ok((_, grader)) = context.checkouts.sandbox(&isolation)
                && let Ok((tester, environment)) =
                    grader.prepare(&context.checkouts.base(&site)?, task)
            {
                let (environment, variables) = (environment.as_ref(), &model.env);
                Bench { tester: &tester, environment, files, variables, limit: TIME_LIMIT }
                    .settle(&mut claims, watch)?;
            }
            // This agent may well reach the host.
            let is_online = |it: &&mut Claim| {
                it.reason == Some(Reason::Network) && reachable(model) != Some(&[])
            };
            claims
                .iter_mut()
                .filter(is_online)
                .for_each(|it| it.settle(Some(Reason::Remote), None));
            all.extend(claims);
        }
    }
    Ok(all)
}

/// The commands that fail because of the sandbox.
struct Broken<'a> {
    claims: Vec<&'a Claim>,
    /// These, and the commands that work.
    tried: usize,
}

impl<'a> Broken<'a> {
    fn of(plan: &'a Plan) -> Self {
        let all = &plan.sourcing.commands;
        let is_broken = |claim: &&Claim| {
            matches!(claim.reason, Some(Reason::Network | Reason::NotInstalled | Reason::NoProgram))
        };
        let claims: Vec<_> = all.iter().filter(is_broken).collect();
        Self { tried: claims.len() + plan.sourcing.working_commands().count(), claims }
    }

    fn problem(&self) -> Option<String> {
        let each = self.claims.iter().map(|claim| {
            let Claim { text, file, line, reason, detail, .. } = claim;
            let why = match (reason, lacking_program(claim)) {
                (Some(Reason::Network), _) => "needs the network".to_owned(),
                (_, Some(name)) => format!("needs `{name}`"),
                _ => format!("says \"{}\"", detail.as_deref().unwrap_or_default()),
            };
            format!("`{text}` ({file}:{line}) {why}")
        });
        (!self.claims.is_empty()).then(|| {
            let (broken, tried) = (self.claims.len(), ctxlab_words::count(self.tried, "command"));
            format!(
                "{broken} of {tried} in the notes cannot work in the agent's sandbox: {}",
                some(each, "; ")
            )
        })
    }

    fn remedy(&self) -> String {
        let has = |is_network: bool| {
            self.claims.iter().any(|claim| (claim.reason == Some(Reason::Network)) == is_network)
        };
        let remedies = [
            has(false).then_some(
                "put what is lacking on the PATH or among the project's development dependencies, \
                 or install it with `setup` under [tasks]",
            ),
            has(true).then_some("name the hosts in `allow_hosts` under [model]"),
            Some(
                "if the agent can do without a command, list it in `ignore_commands` in the spec, which `ctxlab init` writes for a preset",
            ),
        ];
        remedies.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

/// The program for want of which a command failed, unless it lacked a module or the network.
fn lacking_program(claim: &Claim) -> Option<&str> {
    claim.detail.as_deref().filter(|it| claim.reason != Some(Reason::Network) && !it.contains(' '))
}

/// Stops a study in which so many commands are broken that following the notes would be punished. A
/// few give a warning. A program that the machine lacks is missing at the user's desk too, so more of
/// those are tolerated.
pub(crate) fn check(plan: &Plan) -> Result<Option<Warning>> {
    let broken = Broken::of(plan);
    let Some(problem) = broken.problem() else { return Ok(None) };
    let by_sandbox = broken.claims.iter().filter(|claim| lacking_program(claim).is_none());
    if by_sandbox.count() * TOLERATED > broken.tried || broken.claims.len() * 2 >= broken.tried {
        return Err(Error::guard(Guard::CommandsBroken, problem, broken.remedy()));
    }
    Ok(Some(Warning::new(problem).hint(broken.remedy())))
}

/// The guard's finding in a study that it let run.
pub(crate) fn add(plan: &Plan, evidence: &mut Evidence) {
    let (guard, broken) = (Guard::CommandsBroken, Broken::of(plan));
    evidence.limits.extend(broken.problem().map(|problem| problem + "."));
    evidence.findings.push(match broken.tried {
        0 => guard.not_applicable("No command of the notes was run beforehand."),
        tried => guard.passed(format!(
            "Of {} in the notes, {} worked in the agent's sandbox.",
            ctxlab_words::count(tried, "command"),
            tried - broken.claims.len()
        )),
    });
}
