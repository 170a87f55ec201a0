//! Everything that could stop an experiment, checked at once and before any run.

use std::path::{Path, PathBuf};

use ctxlab_agents::CodingAgent;
use ctxlab_corpus::Git;
use ctxlab_runner::{FailureKind, Model, ModelSpec, Prompt, Usage};
use ctxlab_words::Setting;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::grades::{self, Panel};
use crate::observer::{Warning, Watch};
use crate::open::OpenStudy;
use crate::packets::{self, Packets};
use crate::plan::Local;
use crate::runs::{self, Backends, Connected};
use crate::spec::Spec;

/// Room for the instructions, the tools' descriptions and the question.
const PROMPT_TOKENS: u64 = 500;
/// A typical turn: one call and its result.
const TURN_TOKENS: u64 = 500;

/// How a [`Check`] came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// All is well.
    Ok,
    /// The experiment can run, but may not show what is meant.
    Warning,
    /// The experiment cannot run.
    Failed,
}

/// One thing that was checked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked, in a word.
    pub name: &'static str,
    /// How it came out.
    pub status: Health,
    /// What was seen.
    pub detail: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The settings that the hint is about.
    #[serde(skip)]
    pub settings: Vec<Setting>,
}

impl Check {
    /// What can still be checked when reading the spec ended in `error`: the machine, and `model`.
    pub fn without_spec(error: &Error, model: Option<&str>) -> Vec<Self> {
        let mut checks = Checks::of_machine();
        checks.fail("spec", error);
        if let Some(name) = model {
            let model =
                runs::connect(&ModelSpec::named(name), Path::new("."), None, &Backends::new());
            checks.attempt("model", model, describe_model);
        }
        checks.0
    }
}

struct Checks(Vec<Check>);

impl Checks {
    fn of_machine() -> Self {
        let mut checks = Self(Vec::new());
        checks.attempt("git", git_version(), String::clone);
        checks.attempt("cache", writable_cache(), |folder| folder.display().to_string());
        checks
    }

    fn push(&mut self, name: &'static str, status: Health, seen: Warning) {
        self.0.push(Check {
            name,
            status,
            detail: seen.problem,
            hint: seen.hint,
            settings: seen.settings,
        });
    }

    fn fail(&mut self, name: &'static str, error: &Error) {
        let (detail, hint) = (error.problem().to_owned(), error.hint().map(str::to_owned));
        self.0.push(Check {
            name,
            status: Health::Failed,
            detail,
            hint,
            settings: error.settings().to_vec(),
        });
    }

    /// Records how a check came out, and returns its result for the later checks that need it.
    fn attempt<T>(
        &mut self,
        name: &'static str,
        result: Result<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match &result {
            Ok(found) => self.push(name, Health::Ok, Warning::new(describe(found))),
            Err(error) => self.fail(name, error),
        }
        result.ok()
    }
}

fn git_version() -> Result<String> {
    Ok(String::from_utf8_lossy(&Git::new(".").run(&["--version"])?).trim().to_owned())
}

fn writable_cache() -> Result<PathBuf> {
    let folder = ctxlab_io::cache_dir();
    let written = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    written.map_err(|cause| {
        let problem = format!("cannot write to `{}`: {cause}", folder.display());
        Error::new(problem, "set CTXLAB_CACHE to another folder")
    })?;
    Ok(folder)
}

/// Runs every check. The repository and the model are checked separately, so that a fault in one
/// does not hide a fault in the other.
pub(crate) fn all(
    given: &Spec,
    open: impl FnOnce() -> Result<OpenStudy>,
    backends: &Backends,
    watch: &Watch,
) -> Vec<Check> {
    let (spec, local) = match Local::resolve(given) {
        Ok(resolved) => resolved,
        Err(error) => {
            let model =
                Some(given.model.name.as_str()).filter(|_| !given.model.capabilities().is_searcher);
            return Check::without_spec(&error, model);
        }
    };
    let mut checks = Checks::of_machine();
    let file = local.spec.as_ref().map_or("built in".into(), |file| file.display().to_string());
    checks.push(
        "spec",
        Health::Ok,
        Warning::new(format!("{file}; arms {}", spec.arm_names().join(", "))),
    );

    let study = checks.attempt("tasks", open(), |study| {
        let repos: Vec<_> = study.corpora.repos().map(ctxlab_corpus::Repo::name).collect();
        let tasks = study.plan.tasks();
        let tested = tasks.iter().filter(|task| task.test.is_some()).count();
        let tested =
            if tested > 0 { format!(", {tested} of them graded by tests") } else { String::new() };
        format!("{} on {}{tested}", tasks.len(), repos.join(", "))
    });
    let packets = study.as_ref().and_then(|study| check_study(study, watch, &mut checks));

    let describe = |models: &Connected| {
        let rerankers = spec.arms.iter().filter_map(|arm| models.reranker(&arm.name));
        let all = models.distinct().into_iter().chain(rerankers);
        all.map(describe_model).collect::<Vec<_>>().join("; ")
    };
    let Some(models) =
        checks.attempt("model", Connected::to(&spec, &local.base, backends), describe)
    else {
        return checks.0;
    };
    if let Err(error) = models.check_prices(&spec, false) {
        checks.fail("prices", &error);
    }
    for model in models.distinct() {
        check_managed_settings(model, &mut checks);
        if let Some(answered) = ask(model) {
            checks.attempt("request", answered, |usage| {
                format!("{} answered, for {} tokens", model.name(), usage.total())
            });
        }
        if model.window().is_some() || is_served(model) {
            let (health, message) =
                window_health(model.spec(), model.window(), packets.as_ref().map(largest));
            checks.push("window", health, message);
            if health == Health::Failed {
                return checks.0;
            }
        }
    }
    if let Some(study) = &study {
        check_servers(study, &mut checks);
    }
    if let Some((study, packets)) = study
        .zip(packets)
        .filter(|_| models.answering.values().all(|model| model.capabilities().uses_job_tools))
    {
        let probed = runs::probe(&study, &packets, &models);
        checks.attempt("tools", probed, |()| "each answered its probe".to_owned());
    }
    checks.0
}

/// The checks that need the tasks and no model. Returns the packets, if they can be built.
fn check_study(study: &OpenStudy, watch: &Watch, checks: &mut Checks) -> Option<Packets> {
    check_history(study, checks);
    let packets = checks.attempt("packets", packets::build(study, watch), |packets| {
        let given = packets.tasks.values().flat_map(|task| task.arms.values());
        let loaded = given.filter_map(|packet| packet.native_tokens).max().filter(|&most| most > 0);
        let loaded = loaded.map(|most| format!(" in the prompt, and {most} in the agent's notes"));
        format!("at most {} tokens{}", largest(packets), loaded.unwrap_or_default())
    });
    for warning in packets.iter().flat_map(|packets| packets::warnings(study, packets)).flatten() {
        checks.push("arms", Health::Warning, warning);
    }
    if study.plan.tasks().iter().any(|task| task.test.is_some())
        || study.models.values().any(|model| model.capabilities().runs_program)
    {
        let describe = |_: &_| "the checkouts can be made, and any tests start".to_owned();
        let warnings =
            checks.attempt("tests", grades::check(study, &study.plan.run_order(), watch), describe);
        warnings
            .into_iter()
            .flatten()
            .for_each(|warning| checks.push("tests", Health::Warning, warning));
    }
    match (
        crate::claims::commands::check(&study.plan),
        study.plan.sourcing.working_commands().count(),
    ) {
        (Err(error), _) => checks.fail("commands", &error),
        (Ok(Some(warning)), _) => checks.push("commands", Health::Warning, warning),
        (Ok(None), 0) => {}
        (Ok(None), working) => {
            let seen = format!("{working} from the notes worked in the agent's sandbox");
            checks.push("commands", Health::Ok, Warning::new(seen));
        }
    }
    if !study.spec.judges.is_empty() {
        let judges = study.spec.judges.len();
        checks.attempt("judges", Panel::connect(&study.spec.judges, study.base()), |_| {
            format!("{judges} reached")
        });
    }
    packets
}

/// An administrator's settings outrank those that an arm is given.
fn check_managed_settings(model: &Model, checks: &mut Checks) {
    let Some(folder) = ctxlab_agents::profile(model.spec()).map(|it| it.managed_settings) else {
        return;
    };
    if std::fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some()) {
        let problem = format!("the settings in {folder} apply to every arm, and override ctxlab's");
        let hint = "if runs fail or go past the proxy, use a machine without them";
        checks.push("settings", Health::Warning, Warning::new(problem).hint(hint));
    }
}

/// A fault is only a warning, because the server is tried without a task's files.
fn check_servers(study: &OpenStudy, checks: &mut Checks) {
    for arm in study.spec.arms.iter().filter(|arm| !arm.mcp.is_empty()) {
        let Some(Ok(agent)) = CodingAgent::find(&study.models[&arm.name]) else { continue };
        let native = study.context().native(arm, Some(0));
        let (health, seen) = match native.and_then(|native| Ok(agent.check_servers(&native)?)) {
            Ok(()) => {
                (Health::Ok, Warning::new(format!("arm `{}`: offered to the model", arm.name)))
            }
            Err(error) => {
                let problem =
                    format!("arm `{}`, in an empty checkout: {}", arm.name, error.problem());
                (Health::Warning, Warning::new(problem).hint(error.hint().unwrap_or_default()))
            }
        };
        checks.push("mcp", health, seen);
    }
}

/// Sends one tiny request, since a server may list its models for a key that it will refuse. A
/// user's own program is not started: what it would do with a stray prompt is unknown.
fn ask(model: &Model) -> Option<Result<Usage>> {
    if let Some(agent) = CodingAgent::find(model.spec()) {
        return Some(agent.and_then(|agent| agent.check()).map_err(Into::into));
    }
    is_served(model).then(|| match model.complete(&Prompt::new("Reply with OK.")) {
        Err(ctxlab_runner::Error::Completion(failure))
            if failure.kind == FailureKind::NoFinalAnswer =>
        {
            Ok(Usage::default())
        }
        answered => Ok(answered?.usage),
    })
}

/// Whether it is a model behind a server, whose requests ctxlab makes itself.
fn is_served(model: &Model) -> bool {
    model.capabilities().uses_job_tools && !model.capabilities().is_searcher
}

fn describe_model(model: &Model) -> String {
    match model.digest() {
        _ if model.capabilities().is_searcher => {
            "baseline: a simple searcher, not a model".to_owned()
        }
        // An agent's digest is its name and version, and then brackets that only a run's key needs.
        Some(digest) if model.capabilities().is_managed => {
            digest.rsplit_once(" (").map_or(digest, |(version, _)| version).to_owned()
        }
        Some(digest) => format!("{}, digest {digest:.12}", model.name()),
        None => format!("{} reached", model.name()),
    }
}

/// The tokens of the largest packet.
fn largest(packets: &Packets) -> u64 {
    let given = packets.tasks.values().flat_map(|task| task.arms.values());
    given.map(|packet| packet.tokens as u64).max().unwrap_or(0)
}

fn check_history(study: &OpenStudy, checks: &mut Checks) {
    for repo in study.corpora.repos().filter(|_| study.spec.tasks.file.is_none()) {
        if repo.git().is_some_and(|git| git.is_shallow().unwrap_or(false)) {
            let problem =
                format!("`{}` is a shallow clone, so older fixes cannot become tasks", repo.name());
            checks.push(
                "history",
                Health::Warning,
                Warning::new(problem).hint("run `git fetch --unshallow` in it"),
            );
        }
    }
}

/// Whether the window holds the largest packet and a reply, and then a run of typical turns.
fn window_health(model: &ModelSpec, window: Option<u64>, packet: Option<u64>) -> (Health, Warning) {
    let Some(window) = window else {
        let hint = "set `window` under [model], so that a prompt too long is known beforehand";
        return (Health::Warning, Warning::new("the model does not state its window").hint(hint));
    };
    let Some(packet) = packet else {
        return (Health::Ok, Warning::new(format!("{window} tokens")));
    };
    let first = PROMPT_TOKENS + packet + u64::from(model.max_output_tokens);
    let whole = first + TURN_TOKENS * u64::from(model.turns());
    let turns = model.turns();
    let too_small = |problem: String, setting: &str| {
        Warning::new(format!("{window} tokens, and {problem}"))
            .hint(format!("raise `window` under [model], or lower {setting}"))
    };
    if window < first {
        let problem = format!("the largest packet and one reply need about {first}");
        (Health::Failed, too_small(problem, "`budget` under [packet]"))
    } else if window < whole {
        let problem = format!("a run of {turns} turns may need about {whole}");
        (Health::Warning, too_small(problem, "`max_turns`"))
    } else {
        let seen = format!("{window} tokens; a run of {turns} turns needs about {whole}");
        (Health::Ok, Warning::new(seen))
    }
}
