//! How an agent reaches its model: at which address, with which credential, and past which proxy.

use std::collections::BTreeMap;

use ctxlab_models::{Provider, Route, Variables};
use ctxlab_runner::{Error, ModelSpec};
use ctxlab_sandbox::Isolation;

/// The way from an agent to its model.
pub(crate) enum Access {
    /// Through the proxy, which holds the credential.
    Proxied(Route),
    /// Through a tunnel that the proxy cannot look into, with the credential inside the sandbox.
    Direct { variables: BTreeMap<String, String>, host: Option<String> },
    /// With the user's own variables and network, for a program whose model is not known.
    Open,
}

impl Access {
    /// Access with `variables`, because the variable `reason` is set.
    pub(crate) fn direct(
        spec: &ModelSpec,
        reason: &str,
        variables: Variables,
        host: Option<String>,
    ) -> Result<Self, Error> {
        if !spec.endpoints.is_empty() {
            let problem = format!("with {reason} set, the agent cannot use `endpoints`");
            return Err(Error::setting(problem, format!("unset {reason}, and export an API key")));
        }
        if host.is_none() && spec.allow_hosts.is_empty() && spec.sandbox != Some(Isolation::None) {
            let problem = format!("with {reason} set, the sandbox must reach your cloud provider");
            return Err(Error::setting(problem, "name its hosts in the model's `allow_hosts`"));
        }
        Ok(Self::Direct { variables, host })
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        if let Self::Proxied(route) = self { Some(route) } else { None }
    }

    pub(crate) fn provider(&self) -> Option<Provider> {
        self.route().map(|route| route.provider)
    }

    /// Fails if the upstream needs a key and there is none.
    pub(crate) fn check_key(&self, model: &str) -> Result<(), Error> {
        self.route().map_or(Ok(()), |route| route.check_key(model))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host and the key's variable for `model`, or what it is given if it goes direct.
    fn way(model: &str, variables: &str) -> String {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let env = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let spec = ModelSpec::named(model);
        let (agent, name) = crate::agent::named(&spec).unwrap();
        let access = agent.access(&spec, name, &env);
        match access.and_then(|access| access.check_key(model).map(|()| access)) {
            Ok(Access::Proxied(route)) => {
                format!("{} {:?}", route.upstreams[0].authority(), route.key)
            }
            Ok(Access::Direct { variables, host }) => {
                format!("{} {:?}", host.unwrap(), variables.keys())
            }
            Ok(Access::Open) => "open".into(),
            Err(error) => error.problem(),
        }
    }

    #[test]
    fn the_variables_choose_the_upstream_and_the_key() {
        let subscription = "CLAUDE_CODE_OAUTH_TOKEN=t OPENAI_API_KEY=k";
        let cases = [
            (
                "claude-code",
                "ANTHROPIC_API_KEY=k CLAUDE_CODE_OAUTH_TOKEN=t",
                r#"api.anthropic.com:443 Some("ANTHROPIC_API_KEY")"#,
            ),
            ("claude-code", subscription, r#"api.anthropic.com:443 ["CLAUDE_CODE_OAUTH_TOKEN"]"#),
            ("claude-code", "ANTHROPIC_BASE_URL=localhost:9", "localhost:9 None"),
            (
                "claude-code",
                "OPENAI_API_KEY=k",
                "cannot use `claude-code`: ANTHROPIC_API_KEY is not set",
            ),
            ("codex", "OPENAI_BASE_URL=ftp://u:secret@h", "the model's endpoint is not a URL"),
            ("opencode", subscription, r#"api.openai.com:443 Some("OPENAI_API_KEY")"#),
            ("opencode:ollama/m", "OLLAMA_HOST=box OPENAI_API_KEY=k", "box:11434 None"),
            ("opencode:other/m", "OPENAI_API_KEY=k", "`opencode:other/m` has no address"),
            ("opencode:other/m", "OPENAI_API_KEY=k OPENAI_BASE_URL=h", "h:443 None"),
            ("copilot", "OPENAI_API_KEY=k", r#"api.openai.com:443 Some("OPENAI_API_KEY")"#),
            (
                "copilot:claude-x",
                subscription,
                "cannot use `copilot:claude-x`: ANTHROPIC_API_KEY is not set",
            ),
            ("copilot:m", "COPILOT_PROVIDER_BASE_URL=h OPENAI_API_KEY=k", "h:443 None"),
            (
                "copilot:m",
                "COPILOT_PROVIDER_BASE_URL=h COPILOT_PROVIDER_API_KEY=k",
                r#"h:443 Some("COPILOT_PROVIDER_API_KEY")"#,
            ),
            ("opencode:m", "", "`opencode:m` names no provider"),
        ];
        for (model, variables, expected) in cases {
            assert_eq!(way(model, variables), expected);
        }
    }
}
