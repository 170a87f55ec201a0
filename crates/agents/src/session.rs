//! One start of an agent's program in a checkout, beside its proxy.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use ctxlab_io::Finished;
use ctxlab_runner::{Error, McpServer, ModelSpec, Native};
use ctxlab_sandbox::{Checkout, Isolation};

use crate::access::Access;
use crate::agent::{self, Agent, Setting};
use crate::witness::tool_name;
use crate::{ProxyBuilder, Record};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// What an agent is started with.
pub(crate) struct Session<'a> {
    pub(crate) agent: &'a dyn Agent,
    pub(crate) program: &'a Path,
    pub(crate) spec: &'a ModelSpec,
    pub(crate) access: &'a Access,
    pub(crate) native: &'a Native,
    pub(crate) unwanted_tools: &'a [String],
    pub(crate) checkout: &'a Checkout,
}

impl Session<'_> {
    /// Returns how the program ended, and what its proxy saw.
    pub(crate) fn run(
        &self,
        prompt: &str,
        proxy: ProxyBuilder,
    ) -> Result<(Finished, Record), Error> {
        let (spec, home) = (self.spec, self.checkout.home());
        let direct = match self.access {
            Access::Direct { variables, host } => Some((variables, host)),
            Access::Proxied(_) => None,
        };
        let provider = direct.and_then(|(_, host)| host.clone());
        let hosts: Vec<String> = spec.allow_hosts.iter().cloned().chain(provider).collect();

        let mut command = self.checkout.command([self.program]).read_only(self.program);
        let proxy = proxy.allow_hosts(hosts.clone()).start(command.listen()?);
        let proxy = proxy.map_err(|error| unstartable(spec, &error))?;
        let (url, mcp) = (proxy.url(), self.servers());
        let launch = self.agent.launch(&Setting {
            model: agent::named(spec).and_then(|(_, model)| model),
            access: self.access,
            proxy: direct.is_none().then(|| (&*url, proxy.token())),
            checkout: self.checkout.tree().inside(),
            home: home.inside(),
            mcp: &mcp,
            unwanted_tools: self.unwanted_tools,
            args: &spec.args,
        });
        launch.files.iter().try_for_each(|(path, text)| home.write(path, text))?;
        self.install_skills()?;

        let mut variables = BTreeMap::new();
        if !hosts.is_empty() && spec.sandbox != Some(Isolation::None) {
            variables = tunnel_variables(&proxy.tunnel_url(), direct.is_some(), &hosts);
        }
        let passed = direct.map(|(variables, _)| variables.clone()).unwrap_or_default();
        variables.extend(passed.clone());
        variables.extend(launch.env.into_iter().map(|(name, value)| (name.to_owned(), value)));
        variables.extend(spec.env.clone());
        for (name, value) in variables {
            command = command.env(name, value);
        }
        // Only files are shown. A folder could be the repository, with the task's fix in it.
        let words = mcp.iter().flat_map(|server| &server.args).chain(passed.values());
        let files = words.map(Path::new).chain(mcp.iter().map(|server| &*server.program));
        for file in files.filter(|path| path.is_absolute() && path.is_file()) {
            if !file.starts_with(self.checkout.tree().inside()) {
                command = command.read_only(file);
            }
        }

        tracing::debug!(program = %self.program.display(), args = ?launch.args, "starting an agent");
        let command = command.args(launch.args).stdin(prompt);
        let limit = Duration::from_secs_f64(spec.timeout_s);
        let finished = command.timeout(limit).cancel(proxy.stopped()).run()?;
        Ok((finished, proxy.finish()))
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
        let home = self.checkout.home();
        for skill in &self.native.skills {
            for (path, bytes) in &skill.files {
                let path = format!("{}/{}/{path}", self.agent.habits().skills, skill.name);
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

pub(crate) fn unstartable(spec: &ModelSpec, error: &std::io::Error) -> Error {
    let problem = format!("the proxy did not start: {error}");
    Error::unavailable(&spec.name, problem, "lower `concurrency`, or raise the limit on open files")
}
