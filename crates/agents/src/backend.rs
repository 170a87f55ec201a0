//! An agent as a back end of the runner.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ctxlab_models::{Route, Throttle, Variables};
use ctxlab_runner::text::excerpt;
use ctxlab_runner::{
    Backend, Capabilities, Delivery, Error, McpServer, Meter, ModelBuilder, ModelSpec, Native,
    Outcome, Program, Prompt, Request, UpstreamError, UpstreamKind, Usage,
};
use ctxlab_sandbox::{Sandbox, Template};

use crate::access::Access;
use crate::agent::{self, Agent};
use crate::installation::START_TIMEOUT;
use crate::proxy::{self, Opening, Shown};
use crate::report::Printed;
use crate::session::{Ended, Session};
use crate::witness::{self, Witness};
use crate::{Proxy, Record, ending, is_agent_file, mcp_mark};

/// Part of every run's key. Raise it when a change here could change a coding agent's answers.
const SETUP_VERSION: u32 = 1;
const TINY_QUESTION: &str = "Reply with OK.";

/// The agent that `spec` names, ready to answer; `None` if it names none. Nothing is contacted.
pub fn connect(spec: &ModelSpec) -> Option<Result<CodingAgent, Error>> {
    connect_in(spec, Path::new("."))
}

/// [`Model::builder`](ctxlab_runner::Model::builder), with its back end set if `spec` names an agent
/// or a built-in model. A `command:` agent's relative paths start from `base`.
pub fn builder(spec: &ModelSpec, base: &Path) -> Result<ModelBuilder, Error> {
    agent::validate(spec)?;
    let builder = ctxlab_models::builder(spec)?;
    Ok(match connect_in(spec, base) {
        Some(agent) => builder.backend(agent?),
        None => builder,
    })
}

fn connect_in(spec: &ModelSpec, base: &Path) -> Option<Result<CodingAgent, Error>> {
    let with_key = |agent: CodingAgent| agent.0.access.check_key(&spec.name).map(|()| agent);
    Some(CodingAgent::find_in(spec, base)?.and_then(with_key))
}

/// A coding agent or the user's own program, as installed on this machine. Cheap to clone.
#[derive(Clone)]
pub struct CodingAgent(Arc<Installed>);

struct Installed {
    agent: &'static dyn Agent,
    spec: ModelSpec,
    program: Program,
    access: Access,
    sandbox: Sandbox,
    /// The exported variables that were added to the spec's `env`.
    exported: Variables,
    runs: AtomicUsize,
    throttle: Throttle,
    /// What each dry run showed, by what the agent was given.
    dry_runs: Mutex<HashMap<String, (Opening, Shown)>>,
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
    /// Finds a coding agent's program and its version, and checks the sandbox. Unlike [`connect`],
    /// it needs no key, and gives `None` for a `command:`.
    pub fn find(spec: &ModelSpec) -> Option<Result<Self, Error>> {
        agent::profile(spec).and_then(|_| Self::find_in(spec, Path::new(".")))
    }

    fn find_in(spec: &ModelSpec, base: &Path) -> Option<Result<Self, Error>> {
        let (agent, model) = agent::named(spec)?;
        let found = || {
            agent::validate(spec)?;
            let env = ctxlab_models::variables();
            let access = agent.access(spec, model, &env)?;
            let names = agent.profile().filter(|_| !spec.ignores_exported).map(|it| it.exported);
            let mut exported = crate::cloud::pick(&env, names.unwrap_or(""));
            exported.retain(|name, _| !spec.env.contains_key(name));
            let program = agent.find(spec, base)?;
            let sandbox = Sandbox::new(spec.isolation())?;
            let (mut spec, (runs, throttle, dry_runs)) = (spec.clone(), Default::default());
            spec.env.extend(exported.clone());
            Ok(Installed {
                agent,
                spec,
                program,
                access,
                sandbox,
                exported,
                runs,
                throttle,
                dry_runs,
            })
        };
        Some(found().map(|installed| Self(Arc::new(installed))))
    }

    /// The agent's name in a spec.
    pub fn name(&self) -> &'static str {
        self.0.agent.name()
    }

    /// The program's version, such as `2.1.358`.
    pub fn version(&self) -> &str {
        &self.0.program.digest
    }

    /// Starts the agent against a proxy that forwards nothing, and returns what it sent.
    pub fn overhead(&self) -> Result<Overhead, Error> {
        let (Opening { model, tools, .. }, shown) = self.dry_run(true, &Native::default())?;
        Ok(Overhead {
            model,
            prompt: shown.first.unwrap_or_default().replacen(TINY_QUESTION, "", 1),
            tools,
        })
    }

    /// Checks that the agent can run a command, and that each upstream answers one request of a
    /// few tokens to its model. Without a proxy, the agent itself is asked a question.
    pub fn check(&self) -> Result<Usage, Error> {
        let Installed { spec, access, .. } = &*self.0;
        access.check_key(&spec.name)?;
        self.check_shell()?;
        let Some(route) = access.route() else {
            let model = ctxlab_runner::Model::builder(spec).backend(self.clone()).connect()?;
            return Ok(model.complete(&Prompt::new(TINY_QUESTION))?.usage);
        };
        let (opening, _) = self.dry_run(true, &Native::default())?;
        let mut usage = Usage::default();
        for upstream in &route.upstreams {
            let pinged = ctxlab_models::ping(upstream, opening.api, &opening.model)?;
            usage += pinged.map_err(|error| self.refusal(&error.upstream))?;
        }
        Ok(usage)
    }

    /// Checks that the agent offers its model each MCP server of `native`. The agent starts in an
    /// empty checkout, and its request goes nowhere.
    pub fn check_servers(&self, native: &Native) -> Result<(), Error> {
        let (_, shown) = self.dry_run(true, native)?;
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

    /// Checks that the agent can run a command. The proxy plays its model, so this costs nothing.
    fn check_shell(&self) -> Result<(), Error> {
        let agent = self.0.agent;
        let proxy =
            Proxy::builder().script(move |sent| agent.shell_call("echo shell-$((6 * 7))", sent));
        let (_, shown) = self.start_alone(true, &Native::default(), proxy)?;
        let said = Vec::from_iter(shown.results).join(" ");
        if said.contains("shell-42") {
            return Ok(());
        }
        let problem = format!("it could not run a shell command: {}", excerpt(&said, 300));
        Err(Error::unavailable(&self.0.spec.name, problem, "check its installation and its `args`"))
    }

    fn check_installation(&self, printed: &Printed) -> Result<(), Error> {
        let hint = "install the agent again, with all the files of its release";
        let defect = self.0.agent.defect(printed);
        defect.map_or(Ok(()), |said| Err(Error::unavailable(&self.0.spec.name, said, hint)))
    }

    fn refusal(&self, error: &UpstreamError) -> Error {
        let hint = match (error.kind, error.status, self.0.access.route()) {
            (UpstreamKind::BadKey, _, Some(route)) => route.key_hint(),
            (UpstreamKind::NoCredit, ..) => {
                "add credit, then run the same command to resume".into()
            }
            (_, Some(400 | 404), _) => "check the model's name and the endpoint".into(),
            _ => "check the endpoint, or try again later".into(),
        };
        Error::unavailable(&self.0.spec.name, error.to_string(), hint)
    }

    /// Runs the agent in an empty checkout up to its first request, which goes nowhere.
    fn dry_run(&self, with_settings: bool, native: &Native) -> Result<(Opening, Shown), Error> {
        let mut dry_runs = ctxlab_io::lock(&self.0.dry_runs);
        let key = format!("{with_settings} {:?}", native.mcp);
        if let Some(known) = dry_runs.get(&key) {
            return Ok(known.clone());
        }
        let seen = self.start_alone(with_settings, native, Proxy::builder())?;
        Ok(dry_runs.entry(key).or_insert(seen).clone())
    }

    /// Runs the agent in an empty checkout, against a `proxy` that has no upstream.
    fn start_alone(
        &self,
        with_settings: bool,
        native: &Native,
        proxy: proxy::ProxyBuilder,
    ) -> Result<(Opening, Shown), Error> {
        let Installed { agent, program, access, sandbox, .. } = &*self.0;
        let (mut spec, mut program) = (self.0.spec.clone(), program.clone());
        spec.timeout_s = Some(START_TIMEOUT.as_secs_f64());
        spec.allow_hosts.clear();
        // An agent that goes direct must not reach its provider now.
        let stand_in;
        let access = if access.provider().is_some() {
            access
        } else {
            spec.env.clear();
            stand_in =
                agent.access(&spec, agent::named(&spec).and_then(|it| it.1), &BTreeMap::new())?;
            &stand_in
        };
        if !with_settings {
            (program.arguments, spec.env) = Default::default();
        }
        let session = Session {
            agent: *agent,
            program: &program,
            spec: &spec,
            access,
            native,
            unwanted_tools: &[],
            checkout: &sandbox.checkout(&Template::default(), None)?,
            seed: 0,
            meter: &Meter::default(),
        };
        let Ended { finished, record, .. } = session.run(TINY_QUESTION, proxy)?;
        self.check_installation(&Printed::new(&String::from_utf8_lossy(&finished.stdout)))?;
        let Some(Record { opening: Some(opening), shown, .. }) = record else {
            let problem = format!("the agent sent no request: {}", ending::last_words(&finished));
            return Err(Error::unavailable(
                &spec.name,
                problem,
                "check the model's `args` and `env`",
            ));
        };
        Ok((opening, shown))
    }

    /// The tools that the arm's servers have beyond those that it names.
    fn unwanted_tools(&self, native: &Native) -> Result<Vec<String>, Error> {
        let agent = self.0.agent;
        let mut limited = Native::default();
        limited.mcp.extend(native.mcp.iter().filter(|server| !server.tools.is_empty()).cloned());
        if limited.mcp.is_empty() || !agent.profile().is_some_and(|it| it.needs_unwanted_tools) {
            return Ok(Vec::new());
        }
        let (_, shown) = self.dry_run(true, &limited)?;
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
            .throttle(self.0.throttle.clone())
            .give_up_after(spec.retries, Duration::from_secs_f64(spec.reconnect_s));
        if let Some(turns) = spec.max_turns {
            proxy = proxy.max_turns(turns);
        }
        let Some(Route { upstreams, .. }) = self.0.access.route() else { return proxy };
        proxy.upstream(
            upstreams[self.0.runs.fetch_add(1, Ordering::Relaxed) % upstreams.len()].clone(),
        )
    }

    /// What is known of the arm's context in this run; nothing, if the agent sent no request.
    fn delivery(
        &self,
        request: &Request<'_>,
        ended: &Ended,
        printed: &Printed,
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
        if let Some(record) = ended.record.as_ref().filter(|record| record.opening.is_some()) {
            let own_prompt = &|| Ok(self.dry_run(false, &Native::default())?.1);
            Witness { agent, request, shown: &record.shown, own_prompt }.testify(&mut delivery)?;
            return Ok(Some(delivery));
        }
        let stderr = String::from_utf8_lossy(&ended.finished.stderr);
        let failed =
            request.native().mcp.iter().filter(|server| {
                agent.has_failed(&witness::tool_name(&server.name), printed, &stderr)
            });
        delivery.missing.extend(failed.map(|server| mcp_mark(&server.name).name));
        Ok((ended.record.is_none() || !delivery.missing.is_empty()).then_some(delivery))
    }
}

impl Backend for CodingAgent {
    fn answer(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let Installed { agent, spec, program, access, .. } = &*self.0;
        access.check_key(&spec.name)?;
        let (agent, native, is_managed) = (*agent, request.native(), agent.profile().is_some());
        let session = Session {
            agent,
            program,
            spec,
            access,
            native,
            unwanted_tools: &self.unwanted_tools(native)?,
            checkout: &request.checkout_under(spec.isolation())?,
            seed: request.seed(),
            meter: request.meter(),
        };
        let (checkout, prompt) = (session.checkout, request.prompt());
        let prompt = if is_managed { prompt.trim_start() } else { &prompt };
        let ended = session.run(prompt, self.proxy(request))?;

        let printed = Printed::new(&ending::relative(checkout, &ended.finished.stdout));
        self.check_installation(&printed)?;
        let keep = |path: &str| !(is_managed && is_agent_file(path));
        let (mut report, reading) = (agent.read(&printed, spec), Instant::now());
        report.prefer(agent.recorded_calls(checkout, &program.path, &report.uses));
        request.meter().discount(reading.elapsed());
        let mut outcome = ending::conclude(request, report, &ended, checkout, keep);
        if let Some(record) = &ended.record {
            if let Some(error) = record.lasting_error().filter(|_| outcome.failure.is_some()) {
                return Err(self.refusal(error));
            }
            // A cost that covers only some of the tokens would favour the arm that delegates.
            let is_whole = outcome.usage.is_some_and(|own| own.total() >= record.usage().total());
            let is_whole = is_whole || self.capabilities().reports_cost;
            outcome.reported_cost = outcome.reported_cost.filter(|_| is_whole);
            (outcome.usage, outcome.calls) = (Some(record.usage()), record.calls);
            outcome.models.clone_from(&record.models);
            outcome.retried.clone_from(&record.retried);
            request.meter().discount(record.lost);
        }
        if is_managed {
            outcome.delivery = self.delivery(request, &ended, &printed, &outcome)?;
        }
        Ok(outcome)
    }

    fn digest(&self) -> Option<String> {
        let (name, version) = (self.name(), self.version());
        let provider = self.0.access.provider().map_or("Direct".into(), |it| format!("{it:?}"));
        let exported = self.0.exported.iter().map(|(name, value)| format!(", {name}={value}"));
        let exported = exported.collect::<Vec<_>>().concat();
        Some(match self.0.access {
            Access::Open => version.to_owned(),
            _ => format!("{name} {version} ({provider}, set-up {SETUP_VERSION}{exported})"),
        })
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.0.spec.capabilities();
        // A `command:` may run an agent that does. The driver halts at the first run that shows otherwise.
        capabilities.reports_cost = self.0.agent.profile().is_none_or(|it| it.reports_cost);
        capabilities
    }
}

impl fmt::Debug for CodingAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodingAgent({} {})", self.0.spec.name, self.version())
    }
}
