//! One start of an agent's program in a checkout.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ctxlab_io::Finished;
use ctxlab_runner::{Error, McpServer, Meter, ModelSpec, Native, Program};
use ctxlab_sandbox::{Checkout, Isolation};

use crate::access::Access;
use crate::agent::{self, Agent, Setting};
use crate::report::{Printed, State};
use crate::timeline::Sightings;
use crate::witness::tool_name;
use crate::{Proxy, ProxyBuilder, Record};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// What an agent is started with.
pub(crate) struct Session<'a> {
    pub(crate) agent: &'static dyn Agent,
    pub(crate) program: &'a Program,
    pub(crate) spec: &'a ModelSpec,
    pub(crate) access: &'a Access,
    pub(crate) native: &'a Native,
    pub(crate) unwanted_tools: &'a [String],
    pub(crate) checkout: &'a Checkout,
    pub(crate) seed: u32,
    pub(crate) meter: &'a Meter,
}

/// How an agent's program ended.
pub(crate) struct Ended {
    pub(crate) finished: Finished,
    /// What the proxy saw of its requests, if they passed through it.
    pub(crate) record: Option<Record>,
    /// For how long it had printed nothing, where there is no record.
    pub(crate) silence: Duration,
    /// The file in its temporary folder that should hold its answer.
    pub(crate) answer_file: Option<&'static str>,
    pub(crate) sightings: Arc<Mutex<Sightings>>,
}

impl Session<'_> {
    pub(crate) fn run(&self, prompt: &str, proxy: ProxyBuilder) -> Result<Ended, Error> {
        let (spec, home, tmp) = (self.spec, self.checkout.home(), self.checkout.tmp());
        let Program { path: program, arguments, files, .. } = self.program;
        let mut command = self.checkout.command([program]);
        let (is_proxied, mut variables) = (self.access.provider().is_some(), BTreeMap::new());
        let mut hosts = spec.allow_hosts.clone();
        if let Access::Direct { variables: passed, host } = self.access {
            variables.clone_from(passed);
            hosts.extend(host.clone());
        }
        let sightings = Arc::new(Mutex::new(Sightings::new(self.checkout)));
        let look = {
            let sightings = Arc::clone(&sightings);
            move || ctxlab_io::lock(&sightings).look()
        };
        let proxy = if matches!(self.access, Access::Open) {
            command = command.inherit_env().online();
            None
        } else {
            let proxy =
                proxy.allow_hosts(hosts.clone()).on_turn(look.clone()).start(command.listen()?);
            Some(proxy.map_err(|error| unstartable(spec, &error))?)
        };
        let (url, mcp) = (proxy.as_ref().map(Proxy::url), self.servers());
        let launch = self.agent.launch(&Setting {
            model: agent::named(spec).and_then(|(_, model)| model),
            access: self.access,
            proxy: url.as_deref().zip(proxy.as_ref().map(Proxy::token)).filter(|_| is_proxied),
            checkout: self.checkout.tree().inside(),
            home: home.inside(),
            tmp: tmp.inside(),
            seed: self.seed,
            max_turns: spec.max_turns,
            mcp: &mcp,
            trusts_project: self.native.project_servers.is_some(),
            unwanted_tools: self.unwanted_tools,
            args: arguments,
            env: &spec.env,
        });
        launch.files.iter().try_for_each(|(path, text)| home.write(path, text))?;
        self.install_skills()?;

        // A named folder is not shown. It could be the repository, with the task's fix in it.
        let words = mcp.iter().flat_map(|server| &server.args).chain(variables.values());
        let programs = mcp.iter().map(|server| server.program.as_ref());
        let named = words.map(Path::new).chain(programs).filter(|path| path.is_file());
        for file in named.chain(files.iter().map(AsRef::as_ref)) {
            let is_inside = file.starts_with(self.checkout.tree().inside());
            if file.is_absolute() && !is_inside {
                command = command.read_only(file);
            }
        }
        let has_tunnel = !hosts.is_empty() && spec.sandbox != Some(Isolation::None);
        if let Some(proxy) = proxy.as_ref().filter(|_| has_tunnel) {
            variables.extend(tunnel_variables(&proxy.tunnel_url(), !is_proxied, &hosts));
        }
        if proxy.is_some() && spec.allow_hosts.is_empty() && spec.isolation() != Isolation::None {
            command = command.without_retries();
        }
        variables.extend(launch.env.into_iter().map(|(name, value)| (name.to_owned(), value)));
        variables.extend(spec.env.clone());
        for (name, value) in variables {
            command = command.env(name, value);
        }
        match launch.prompt_file {
            Some(file) => tmp.write(file, prompt)?,
            None => command = command.stdin(prompt),
        }

        tracing::debug!(program = %program.display(), args = ?launch.args, "starting an agent");
        let printed_at = Arc::new(Mutex::new(Instant::now()));
        command = match proxy.as_ref().filter(|_| is_proxied) {
            Some(proxy) => command.cancel(proxy.stopped()),
            None => command.stop_when(self.watch(Arc::clone(&printed_at), look.clone())),
        };
        let limit = Duration::from_secs_f64(spec.timeout());
        let finished = command.args(launch.args).timeout(limit).run()?;
        let silence = ctxlab_io::lock(&printed_at).elapsed();
        let record = proxy.map(Proxy::finish).filter(|_| is_proxied);
        look();
        Ok(Ended { finished, record, silence, answer_file: launch.answer_file, sightings })
    }

    /// Tells the meter of the tokens in the output so far, and says whether to kill the agent. It has
    /// a `look` at the files whenever the agent waits for its model.
    fn watch<F: Fn() + Send>(
        &self,
        printed_at: Arc<Mutex<Instant>>,
        look: F,
    ) -> impl FnMut(&[u8]) -> bool + Send + use<F> {
        let (agent, spec, meter) = (self.agent, self.spec.clone(), self.meter.clone());
        let (mut seen, mut read, mut next) = (0, 0, Instant::now());
        move |stdout| {
            let now = Instant::now();
            if std::mem::replace(&mut seen, stdout.len()) < stdout.len() {
                *ctxlab_io::lock(&printed_at) = now;
            }
            if stdout.len() > read && now >= next {
                let report = agent.read(&Printed::new(&String::from_utf8_lossy(stdout)), &spec);
                if matches!(report.state, State::AwaitingReply) {
                    look();
                }
                // Its last word must not get an agent killed as it exits.
                if matches!(report.state, State::Working | State::AwaitingReply) {
                    meter.set(report.outcome.usage.unwrap_or_default(), report.outcome.models);
                }
                // However long the output grows, reading it again takes little of the time.
                (read, next) = (stdout.len(), now + now.elapsed() * 50);
            }
            meter.should_stop()
        }
    }

    fn servers(&self) -> Vec<McpServer> {
        let root = self.checkout.tree().inside().to_string_lossy();
        let mut servers = self.native.mcp.clone();
        for server in &mut servers {
            server.name = tool_name(&server.name);
            for word in server.args.iter_mut().chain(server.env.values_mut()) {
                *word = word.replace("{checkout}", &root);
            }
        }
        servers
    }

    fn install_skills(&self) -> Result<(), Error> {
        let Some(profile) = self.agent.profile() else { return Ok(()) };
        let home = self.checkout.home();
        for skill in &self.native.skills {
            for (path, bytes) in &skill.files {
                let path = format!("{}/{}/{path}", profile.skills, skill.name);
                home.write(&path, bytes)?;
                #[cfg(unix)]
                if bytes.starts_with(b"#!") {
                    use std::os::unix::fs::PermissionsExt as _;
                    let script = home.path().join(path);
                    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755))
                        .map_err(|cause| ctxlab_io::Error::file("write", &script, cause))?;
                }
            }
        }
        Ok(())
    }
}

/// The variables that lead programs through the proxy to the allowed hosts.
fn tunnel_variables(url: &str, is_direct: bool, hosts: &[String]) -> BTreeMap<String, String> {
    // Loopback is the sandbox's own, unless an agent that goes direct has its provider there.
    let is_provider = |name: &str| is_direct && hosts.iter().any(|host| host.starts_with(name));
    let local =
        if LOOPBACK.into_iter().any(is_provider) { String::new() } else { LOOPBACK.join(",") };
    let values = [("HTTPS_PROXY", url), ("HTTP_PROXY", url), ("NO_PROXY", &*local)];
    let both_cases = |(name, value): (&str, &str)| {
        [name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned()))
    };
    values.into_iter().flat_map(both_cases).collect()
}

fn unstartable(spec: &ModelSpec, error: &std::io::Error) -> Error {
    let problem = format!("the proxy did not start: {error}");
    Error::unavailable(&spec.name, problem, "lower `concurrency`, or raise the limit on open files")
}
