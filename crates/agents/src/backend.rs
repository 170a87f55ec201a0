//! A coding agent as a back end of the runner.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ctxlab_io::{Finished, Process, Scratch};
use ctxlab_runner::{
    Backend, Capabilities, Delivery, Error, McpServer, ModelSpec, Native, Outcome, Prompt, Request,
    Usage,
};
use ctxlab_sandbox::{Sandbox, Template};

use crate::access::Access;
use crate::agent::{self, Agent};
use crate::proxy::{self, Opening, Shown};
use crate::session::{self, Session};
use crate::witness::{self, Witness};
use crate::{Proxy, Record, ending, is_agent_file, mcp_mark};

/// Part of every run's key. Raise it when a change here could change an agent's answers.
const SETUP_VERSION: u32 = 1;
/// The time allowed for printing a version, or for getting as far as a first request.
const START_TIMEOUT: Duration = Duration::from_mins(2);
const TINY_QUESTION: &str = "Reply with OK.";

/// The agent that `spec` names, ready to answer; `None` if it names none. Nothing is contacted.
pub fn connect(spec: &ModelSpec) -> Option<Result<CodingAgent, Error>> {
    let with_key = |agent: CodingAgent| agent.0.access.check_key(&spec.name).map(|()| agent);
    Some(CodingAgent::find(spec)?.and_then(with_key))
}

/// Claude Code, Codex or OpenCode, as installed on this machine. Cheap to clone.
#[derive(Clone)]
pub struct CodingAgent(Arc<Installed>);

struct Installed {
    agent: &'static dyn Agent,
    spec: ModelSpec,
    program: PathBuf,
    version: String,
    access: Access,
    sandbox: Sandbox,
    runs: AtomicUsize,
    /// What each rehearsal showed, by what the agent was given.
    rehearsals: Mutex<HashMap<String, (Opening, Shown)>>,
}

/// What an agent adds to each request of its own accord.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overhead {
    /// The model that it asks for.
    pub model: String,
    /// Its own instructions and reminders.
    pub prompt: String,
    /// The definitions of its tools, in JSON.
    pub tools: String,
}

impl CodingAgent {
    /// Finds the program and its version, and checks the sandbox. Unlike [`connect`], it needs no key.
    pub fn find(spec: &ModelSpec) -> Option<Result<Self, Error>> {
        let (agent, model) = agent::named(spec)?;
        let found = || {
            spec.validate()?;
            let access = agent.access(spec, model, &ctxlab_models::variables())?;
            let habits = agent.habits();
            let hint = format!("install it with `npm install --global {}`", habits.package);
            let program = on_path(spec, habits.program, hint)?;
            if let Some((helper, name)) = habits.helper {
                on_path(
                    spec,
                    helper,
                    format!("install {name}, which the agent cannot download here"),
                )?;
            }
            let sandbox = Sandbox::new(spec.isolation())?;
            let version = version(spec, &program)?;
            let (spec, (runs, rehearsals)) = (spec.clone(), Default::default());
            Ok(Installed { agent, spec, program, version, access, sandbox, runs, rehearsals })
        };
        Some(found().map(|installed| Self(Arc::new(installed))))
    }

    /// The program's version, such as `2.1.358`.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// Whether its requests pass through the proxy. If not, delivery stays unproven.
    pub fn is_proxied(&self) -> bool {
        self.0.access.provider().is_some()
    }

    /// Starts the agent against a proxy that forwards nothing, and returns what it sent.
    pub fn overhead(&self) -> Result<Overhead, Error> {
        let (Opening { model, tools, .. }, shown) = self.rehearse(true, &Native::default())?;
        Ok(Overhead {
            model,
            prompt: shown.first.unwrap_or_default().replacen(TINY_QUESTION, "", 1),
            tools,
        })
    }

    /// Checks that the agent starts in its sandbox, and that each upstream answers one request of a
    /// few tokens to its model. Without a proxy, the agent itself is asked a question.
    pub fn check(&self) -> Result<Usage, Error> {
        let Installed { spec, access, .. } = &*self.0;
        access.check_key(&spec.name)?;
        let Some(route) = access.route() else {
            let model = ctxlab_runner::Model::builder(spec).backend(self.clone()).connect()?;
            return Ok(model.complete(&Prompt::new(TINY_QUESTION))?.usage);
        };
        let (opening, _) = self.rehearse(true, &Native::default())?;
        let mut usage = Usage::default();
        for upstream in &route.upstreams {
            let record = proxy::ping(upstream.clone(), opening.api, &opening.model);
            let record = record.map_err(|error| session::unstartable(spec, &error))?;
            if record.calls == 0 {
                return Err(self.refusal(&record));
            }
            usage += record.usage();
        }
        Ok(usage)
    }

    /// Checks that the agent offers its model each MCP server of `native`. The agent starts in an
    /// empty checkout, and its request goes nowhere.
    pub fn check_servers(&self, native: &Native) -> Result<(), Error> {
        let (_, shown) = self.rehearse(true, native)?;
        let is_offered = |server: &&McpServer| {
            witness::has_server(self.0.agent, &shown, &server.name, &server.tools)
        };
        let Some(absent) = native.mcp.iter().find(|server| !is_offered(server)) else {
            return Ok(());
        };
        let problem = format!("it did not offer the tools of the MCP server `{}`", absent.name);
        let hint = "start the server by hand; in the sandbox it has no network, and none of your home folder";
        Err(Error::unavailable(&self.0.spec.name, problem, hint))
    }

    fn refusal(&self, record: &Record) -> Error {
        let trouble = record.trouble.as_ref();
        let hint = match trouble.and_then(|trouble| trouble.status) {
            Some(401..=403) => self.0.access.key_hint(),
            Some(400 | 404) => "check the model's name and the endpoint".into(),
            _ => "check the endpoint, or try again later".into(),
        };
        let problem = trouble.map_or_else(|| "no reply came in time".into(), ToString::to_string);
        Error::unavailable(&self.0.spec.name, problem, hint)
    }

    /// Runs the agent in an empty checkout up to its first request, which goes nowhere.
    fn rehearse(&self, with_settings: bool, native: &Native) -> Result<(Opening, Shown), Error> {
        let Installed { agent, program, access, sandbox, rehearsals, .. } = &*self.0;
        let mut rehearsals = rehearsals.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{with_settings} {:?}", native.mcp);
        if let Some(known) = rehearsals.get(&key) {
            return Ok(known.clone());
        }
        let mut spec = self.0.spec.clone();
        spec.timeout_s = START_TIMEOUT.as_secs_f64();
        spec.allow_hosts.clear();
        // An agent that goes direct must not reach its provider now.
        let stand_in;
        let access = if self.is_proxied() {
            access
        } else {
            spec.env.clear();
            stand_in =
                agent.access(&spec, agent::named(&spec).and_then(|it| it.1), &BTreeMap::new())?;
            &stand_in
        };
        if !with_settings {
            (spec.args, spec.env) = Default::default();
        }
        let checkout = &sandbox.checkout(&Template::default(), None)?;
        let (agent, spec, unwanted_tools) = (*agent, &spec, &[][..]);
        let session = Session { agent, program, spec, access, native, unwanted_tools, checkout };
        let (finished, record) = session.run(TINY_QUESTION, Proxy::builder())?;
        let Some(opening) = record.opening else {
            let problem = format!("the agent sent no request: {}", ending::last_words(&finished));
            return Err(Error::unavailable(
                &spec.name,
                problem,
                "check the model's `args` and `env`",
            ));
        };
        Ok(rehearsals.entry(key).or_insert((opening, record.shown)).clone())
    }

    /// The tools that the arm's servers have beyond those that it names.
    fn unwanted_tools(&self, native: &Native) -> Result<Vec<String>, Error> {
        let agent = self.0.agent;
        let mut limited = Native::default();
        limited.mcp.extend(native.mcp.iter().filter(|server| !server.tools.is_empty()).cloned());
        if limited.mcp.is_empty() || !agent.habits().needs_unwanted_tools {
            return Ok(Vec::new());
        }
        let (_, shown) = self.rehearse(true, &limited)?;
        let is_unwanted = |name: &&str| {
            limited.mcp.iter().any(|server| {
                let tool = name.strip_prefix(&agent.tool_prefix(&server.name));
                tool.is_some_and(|tool| server.tools.iter().all(|t| witness::tool_name(t) != tool))
            })
        };
        Ok(witness::offered(&shown).into_iter().filter(is_unwanted).map(str::to_owned).collect())
    }

    fn proxy(&self, request: &Request<'_>) -> proxy::ProxyBuilder {
        let (spec, adds, asks) = (&self.0.spec, request.meter().clone(), request.meter().clone());
        let mut proxy = Proxy::builder()
            .on_spending(move |model, usage| adds.add(model, usage))
            .stop_when(move || asks.should_stop())
            .give_up_after(spec.retries, Duration::from_secs_f64(spec.reconnect_s));
        // The default suits the runner's own loop. An agent's work takes far more turns.
        if spec.max_turns != ModelSpec::default().max_turns {
            proxy = proxy.max_turns(spec.max_turns);
        }
        match self.0.access.upstream(self.0.runs.fetch_add(1, Ordering::Relaxed)) {
            Some(upstream) => proxy.upstream(upstream),
            None => proxy,
        }
    }

    /// What is known of the arm's context in this run; nothing, if the agent sent no request.
    fn delivery(
        &self,
        request: &Request<'_>,
        finished: &Finished,
        record: &Record,
        outcome: &Outcome,
    ) -> Result<Option<Delivery>, Error> {
        let (agent, steps) = (self.0.agent, &outcome.steps);
        let mut delivery = outcome.delivery.clone().unwrap_or_default();
        delivery.uses = witness::uses(agent, request, steps);
        // An agent may refuse one dangerous command, with a tool that is otherwise permitted.
        delivery.denied.retain(|tool| {
            let mut servers = request.native().mcp.iter();
            tool.eq_ignore_ascii_case("skill")
                || servers.any(|server| tool.starts_with(&agent.tool_prefix(&server.name)))
                || steps.iter().all(|step| step.tool != *tool || step.error)
        });
        delivery.denied.sort();
        delivery.denied.dedup();
        if record.opening.is_some() {
            let own_prompt = &|| Ok(self.rehearse(false, &Native::default())?.1);
            Witness { agent, request, shown: &record.shown, own_prompt }.testify(&mut delivery)?;
            return Ok(Some(delivery));
        }
        let [stdout, stderr] =
            [&finished.stdout, &finished.stderr].map(|it| String::from_utf8_lossy(it));
        let failed =
            request.native().mcp.iter().filter(|server| {
                agent.has_failed(&witness::tool_name(&server.name), &stdout, &stderr)
            });
        delivery.missing.extend(failed.map(|server| mcp_mark(&server.name).name));
        Ok((!self.is_proxied() || !delivery.missing.is_empty()).then_some(delivery))
    }
}

impl Backend for CodingAgent {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let Installed { agent, spec, program, access, .. } = &*self.0;
        access.check_key(&spec.name)?;
        let (agent, native) = (*agent, request.native());
        let (unwanted_tools, checkout) = (&self.unwanted_tools(native)?, &request.checkout()?);
        let session = Session { agent, program, spec, access, native, unwanted_tools, checkout };
        let (mut finished, record) =
            session.run(request.prompt().trim_start(), self.proxy(request))?;

        let outcome = agent.read(&request.tidy(checkout, &finished.stdout), request.corpus());
        // A run that the proxy stopped keeps its changes, since it may be graded on them.
        finished.cancelled &= !self.is_proxied();
        let mut outcome =
            request.conclude(outcome, &finished, checkout, |path| !is_agent_file(path))?;
        let is_lasting =
            |status| status == 401 || record.calls == 0 && (402..=404).contains(&status);
        let status = record.trouble.as_ref().and_then(|trouble| trouble.status);
        if outcome.failure.is_some() && status.is_some_and(is_lasting) {
            return Err(self.refusal(&record));
        }
        if self.is_proxied() {
            outcome.failure = ending::failure(outcome.failure.take(), &record, spec);
            // A cost that covers only some of the tokens would favour the arm that delegates.
            let is_whole = outcome.usage.is_some_and(|own| own.total() >= record.usage().total());
            let is_whole = is_whole || agent.habits().reports_cost;
            outcome.reported_cost = outcome.reported_cost.filter(|_| is_whole);
            (outcome.usage, outcome.calls) = (Some(record.usage()), record.calls);
            outcome.models.clone_from(&record.models);
        }
        outcome.delivery = self.delivery(request, &finished, &record, &outcome)?;
        Ok(outcome)
    }

    fn digest(&self) -> Option<String> {
        let provider = self.0.access.provider().map_or("Direct".into(), |it| format!("{it:?}"));
        let (name, version) = (self.0.agent.habits().name, self.version());
        Some(format!("{name} {version} ({provider}, set-up {SETUP_VERSION})"))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { reports_cost: self.0.agent.habits().reports_cost, ..Capabilities::default() }
    }
}

impl fmt::Debug for CodingAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodingAgent({} {})", self.0.spec.name, self.version())
    }
}

fn on_path(spec: &ModelSpec, program: &str, hint: String) -> Result<PathBuf, Error> {
    let found = which::which(program).ok().and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| Error::unavailable(&spec.name, format!("`{program}` is not on PATH"), hint))
}

/// Asks the program for its version, with a home folder that it may fill.
fn version(spec: &ModelSpec, program: &Path) -> Result<String, Error> {
    let home = Scratch::new()?;
    let mut command = std::process::Command::new(program);
    command.arg("--version").current_dir(home.path()).env_clear().env("HOME", home.path());
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let finished = Process::new(command).timeout(START_TIMEOUT).max_output(4096).run()?;
    let printed = String::from_utf8_lossy(&finished.stdout);
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let version = printed.split_whitespace().find(is_version).filter(|_| finished.success());
    version.map(str::to_owned).ok_or_else(|| {
        let said = ending::last_words(&finished);
        let problem = format!("`{} --version` gave no version: {said}", program.display());
        Error::unavailable(&spec.name, problem, "install the agent again, with its install script")
    })
}
