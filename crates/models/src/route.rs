//! Which servers a model's requests go to, and which key goes with them.

use std::collections::BTreeMap;

use ctxlab_runner::{Error, ModelSpec};

use crate::upstream::{Upstream, is_loopback};

/// Environment variables that are not blank.
pub type Variables = BTreeMap<String, String>;

/// This process's variables, without the spaces and quotes that a pasted value brings along.
pub fn variables() -> Variables {
    let texts = std::env::vars_os().filter_map(|(name, value)| {
        let value = value.to_str()?.trim().trim_matches(['"', '\'']).to_owned();
        Some((name.into_string().ok()?, value))
    });
    texts.filter(|(_, value)| !value.is_empty()).collect()
}

/// Whose conventions name the address and the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Anthropic, or a gateway to it.
    Anthropic,
    /// OpenAI, or a server that takes its variables.
    OpenAi,
    /// Ollama.
    Ollama,
    /// Another provider of chat completions, which is never sent OpenAI's key.
    Compatible,
}

impl Provider {
    /// The variable that names its addresses, separated by commas.
    pub fn address_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi | Self::Compatible => "OPENAI_BASE_URL",
            Self::Ollama => "OLLAMA_HOST",
        }
    }

    /// The variables that may hold its key, in the order of their precedence.
    pub fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Ollama | Self::Compatible => &[],
        }
    }

    fn usual_address(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("api.anthropic.com"),
            Self::OpenAi => Some("api.openai.com"),
            Self::Ollama => Some("127.0.0.1"),
            Self::Compatible => None,
        }
    }

    fn upstream(self, base: &str) -> Result<Upstream, Error> {
        match self {
            Self::Anthropic => Upstream::anthropic(base),
            Self::OpenAi | Self::Compatible => Upstream::openai(base),
            Self::Ollama => Upstream::ollama(base),
        }
    }

    fn authorise(self, upstream: Upstream, variable: &str, key: &str) -> Result<Upstream, Error> {
        match self {
            Self::Anthropic if !variable.ends_with("_AUTH_TOKEN") => upstream.api_key(key),
            // Azure takes a key in a header of its own, and an Entra token as a bearer's.
            _ if is_azure(&upstream) && !key.starts_with("eyJ") => {
                upstream.bearer(key)?.header("api-key", key)
            }
            _ => upstream.bearer(key),
        }
    }
}

/// The servers of one model, each with its credential.
#[derive(Clone)]
pub struct Route {
    /// Whose conventions it follows.
    pub provider: Provider,
    /// The servers; at least one.
    pub upstreams: Vec<Upstream>,
    /// The variable whose key they are sent, if there is one.
    pub key: Option<String>,
    /// The variable that should hold a key, if they are sure to ask for one.
    lacks: Option<String>,
}

impl Route {
    /// The route that `spec` and `env` describe. `own_key` is a variable that comes before the
    /// provider's usual ones.
    ///
    /// A key that `api_key_env` does not name goes only where it belongs: to the address in the
    /// provider's variable if that is set, and else to the provider's own. It also goes to loopback.
    pub fn find(
        spec: &ModelSpec,
        provider: Provider,
        own_key: Option<&str>,
        env: &Variables,
    ) -> Result<Self, Error> {
        let variable = provider.address_variable();
        let listed = env.get(variable).map(String::as_str);
        let homes = || -> Result<Vec<_>, Error> {
            let bases = listed.or(provider.usual_address()).into_iter().flat_map(|l| l.split(','));
            bases.map(|base| provider.upstream(base)).collect()
        };
        let given = spec.endpoints.iter().map(|base| storable(provider.upstream(base)?));
        let mut upstreams =
            if spec.endpoints.is_empty() { homes()? } else { given.collect::<Result<_, _>>()? };
        if upstreams.is_empty() {
            let hint = format!("give it in the model's `endpoints`, or in {variable}");
            return Err(Error::setting(format!("`{}` has no address", spec.name), hint));
        }

        let homes = homes().unwrap_or_default();
        let is_home = |upstream: &Upstream| {
            let root = upstream.root();
            is_loopback(root) || homes.iter().any(|home| home.root().origin() == root.origin())
        };
        let is_at_home = match provider {
            // Its key has no home but the endpoints that the spec gives for it.
            Provider::Compatible => !spec.endpoints.is_empty(),
            _ => upstreams.iter().all(is_home),
        };
        let is_azures = |upstream: &Upstream| {
            has_azure_host(upstream) || is_azure(upstream) && is_home(upstream)
        };
        let on_azure = provider == Provider::OpenAi && upstreams.iter().all(is_azures);
        let mut names = Vec::from_iter(spec.api_key_env.as_deref());
        if names.is_empty() {
            names.extend(on_azure.then_some("AZURE_OPENAI_API_KEY"));
            let usual = own_key.into_iter().chain(provider.keys().iter().copied());
            names.extend(usual.filter(|_| is_at_home));
        }

        let key = names.iter().find_map(|name| env.get_key_value(*name));
        if let Some((name, key)) = key {
            let authorised = upstreams.into_iter().map(|to| provider.authorise(to, name, key));
            upstreams = authorised.collect::<Result<_, _>>()?;
        }
        let headers = env
            .get("ANTHROPIC_CUSTOM_HEADERS")
            .filter(|_| provider == Provider::Anthropic && is_at_home);
        for (name, value) in
            headers.iter().flat_map(|all| all.lines()).filter_map(|line| line.split_once(':'))
        {
            upstreams = upstreams
                .into_iter()
                .map(|to| to.header(name.trim(), value.trim()))
                .collect::<Result<_, _>>()?;
        }
        let needs_key = spec.api_key_env.is_some() || spec.endpoints.is_empty() && listed.is_none();
        let lacks = names.last().filter(|_| needs_key && key.is_none()).map(|name| {
            // People paste the key itself into `api_key_env`.
            let is_name = name.chars().all(|c| matches!(c, '_' | '0'..='9' | 'A'..='Z'));
            if is_name { name } else { "the variable that `api_key_env` names" }.to_owned()
        });
        Ok(Self { provider, upstreams, key: key.map(|(name, _)| name.clone()), lacks })
    }

    /// Fails if the servers need a key and there is none.
    pub fn check_key(&self, model: &str) -> Result<(), Error> {
        let Some(variable) = &self.lacks else { return Ok(()) };
        let hint = "export an API key in it; ctxlab reads no login from your home folder";
        Err(Error::unavailable(model, format!("{variable} is not set"), hint))
    }

    /// What to do about a key that a server rejects.
    pub fn key_hint(&self) -> String {
        match &self.key {
            Some(variable) => format!("put a valid key in {variable}"),
            None => {
                "no key was sent; name the variable that holds a valid key in `api_key_env`".into()
            }
        }
    }
}

/// Refuses an address that may hold a secret, for a spec is shared and stored.
fn storable(upstream: Upstream) -> Result<Upstream, Error> {
    let root = upstream.root();
    // Azure's is the one query that is known to hold no key.
    if root.authority().contains('@') || root.query_pairs().any(|(name, _)| name != "api-version") {
        let hint = "give a plain base URL, and name the key's variable in `api_key_env`";
        return Err(Error::setting("an endpoint holds a password or a query", hint));
    }
    Ok(upstream)
}

fn is_azure(upstream: &Upstream) -> bool {
    has_azure_host(upstream) || upstream.root().query_pairs().any(|(name, _)| name == "api-version")
}

fn has_azure_host(upstream: &Upstream) -> bool {
    upstream.root().host_str().is_some_and(|host| host.ends_with(".azure.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variable whose key is sent, when every usual key is set.
    fn key(provider: Provider, endpoints: &str, base: &str) -> Option<String> {
        let names = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "OWN_API_KEY"];
        let mut env = Variables::from(names.map(|name| (name.into(), "k".into())));
        env.extend((!base.is_empty()).then(|| (provider.address_variable().into(), base.into())));
        let mut spec = ModelSpec::default();
        spec.endpoints = endpoints.split_whitespace().map(Into::into).collect();
        let own_key = (provider == Provider::Compatible).then_some("OWN_API_KEY");
        Route::find(&spec, provider, own_key, &env).unwrap().key
    }

    #[test]
    fn one_provider_s_key_is_not_sent_to_another() {
        use Provider::{Anthropic, Compatible, Ollama, OpenAi};
        for (provider, endpoints, base, sent) in [
            (Anthropic, "", "", "ANTHROPIC_API_KEY"),
            (Anthropic, "", "gateway.example", "ANTHROPIC_API_KEY"),
            (Anthropic, "other.example/anthropic", "", ""),
            (Anthropic, "api.anthropic.com", "gateway.example", ""),
            (OpenAi, "https://api.openai.com/v1", "", "OPENAI_API_KEY"),
            (OpenAi, "http://api.openai.com/v1", "", ""),
            (OpenAi, "localhost:4000", "", "OPENAI_API_KEY"),
            (OpenAi, "gateway.example/b", "gateway.example/a", "OPENAI_API_KEY"),
            (OpenAi, "api.openai.com other.example", "", ""),
            (OpenAi, "me.openai.azure.com", "", "AZURE_OPENAI_API_KEY"),
            (OpenAi, "", "gateway.example?api-version=1", "AZURE_OPENAI_API_KEY"),
            (OpenAi, "other.example?api-version=1", "", ""),
            (Compatible, "other.example", "", "OWN_API_KEY"),
            (Compatible, "", "localhost:4000", ""),
            (Ollama, "", "", ""),
        ] {
            let found = key(provider, endpoints, base).unwrap_or_default();
            assert_eq!(found, sent, "{provider:?} {endpoints} {base}");
        }
    }

    #[test]
    fn a_named_key_goes_anywhere_and_a_password_has_no_place_in_a_spec() {
        let mut spec = ModelSpec::default();
        (spec.endpoints, spec.api_key_env) = (vec!["other.example".into()], Some("MINE".into()));
        let env = Variables::from([("MINE".into(), "k".into())]);
        let find = |spec: &ModelSpec| Route::find(spec, Provider::OpenAi, None, &env);
        assert_eq!(find(&spec).unwrap().key.as_deref(), Some("MINE"));
        spec.endpoints = vec!["http://me:hunter2@gpu.example".into()];
        let refused = find(&spec).err().unwrap().to_string();
        assert!(refused.contains("api_key_env") && !refused.contains("hunter2"));
    }
}
