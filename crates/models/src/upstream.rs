//! One server of a model: its address, and the credential that it takes.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use ctxlab_io::secrets;
use ctxlab_runner::Error;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const USER_AGENT: &str = concat!("ctxlab/", env!("CARGO_PKG_VERSION"));
const OLLAMA_PORT: u16 = 11434;

/// A provider's address and key. It displays no key, password or query.
#[derive(Clone)]
pub struct Upstream {
    /// What stands for `/v1` in a request's path.
    root: Url,
    credential: HeaderMap,
}

impl Upstream {
    /// An Anthropic server. As in `ANTHROPIC_BASE_URL`, `base` usually lacks the `/v1`.
    pub fn anthropic(base: &str) -> Result<Self, Error> {
        Self::new(base, |path| {
            format!("{}/v1", path.trim_end_matches("/v1/messages").trim_end_matches("/v1"))
        })?
        .header("anthropic-version", "2023-06-01")
    }

    /// A server of OpenAI's APIs. As in `OPENAI_BASE_URL`, `base` usually ends with `/v1`.
    pub fn openai(base: &str) -> Result<Self, Error> {
        Self::new(base, |path| {
            if path.is_empty() { "/v1" } else { path.trim_end_matches("/chat/completions") }.into()
        })
    }

    /// An Ollama server. As in `OLLAMA_HOST`, the scheme, the host or the port may be left out.
    pub(crate) fn ollama(base: &str) -> Result<Self, Error> {
        let base = base.trim();
        let host = if base.is_empty() || base.starts_with(':') { "127.0.0.1" } else { "" };
        let scheme = if base.contains("://") { "" } else { "http://" };
        let root = |path: &str| format!("{}/v1", path.trim_end_matches("/v1"));
        let mut upstream = Self::new(&format!("{scheme}{host}{base}"), root)?;
        if !scheme.is_empty() && upstream.root.port().is_none() && !base.ends_with(":80") {
            let _ = upstream.root.set_port(Some(OLLAMA_PORT));
        }
        Ok(upstream)
    }

    /// An address without a scheme is `https`, unless it is on loopback or on Ollama's port.
    fn new(base: &str, root: impl Fn(&str) -> String) -> Result<Self, Error> {
        let base = base.trim();
        secrets::register_url(&format!("https://{base}"));
        let with = |scheme| Url::parse(&format!("{scheme}{base}")).ok();
        let is_plain = |url: &Url| is_loopback(url) || url.port() == Some(OLLAMA_PORT);
        let url = if base.contains("://") {
            with("").filter(|url| matches!(url.scheme(), "http" | "https"))
        } else {
            with("http://").filter(is_plain).or_else(|| with("https://"))
        };
        // The address is not quoted, because it may hold a password.
        let mut url = url.ok_or_else(|| {
            Error::setting("the model's endpoint is not a URL", "write it as https://HOST/PATH")
        })?;
        url.set_path(&root(url.path().trim_end_matches('/')));
        if url.host_str() == Some("0.0.0.0") {
            let _ = url.set_host(Some("127.0.0.1"));
        }
        Ok(Self { root: url, credential: HeaderMap::new() })
    }

    /// Sends `key` in the header `x-api-key`.
    pub fn api_key(self, key: &str) -> Result<Self, Error> {
        secrets::register(key);
        self.header("x-api-key", key)
    }

    /// Sends `key` as a bearer token.
    pub fn bearer(self, key: &str) -> Result<Self, Error> {
        secrets::register(key);
        self.header("authorization", &format!("Bearer {key}"))
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        self.credential.extend([secret_header(name, value)?]);
        Ok(self)
    }

    pub(crate) fn root(&self) -> &Url {
        &self.root
    }

    /// The address of `path`, which follows `/v1`.
    pub fn url(&self, path: &str, query: Option<&str>) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}{path}", self.root.path()));
        let queries: Vec<&str> = self.root.query().into_iter().chain(query).collect();
        url.set_query(Some(&*queries.join("&")).filter(|query| !query.is_empty()));
        url
    }

    /// A client that adds the credential, and contacts no address that a reply names.
    pub fn client(&self) -> reqwest::Result<Client> {
        let client = Client::builder()
            .user_agent(USER_AGENT)
            .default_headers(self.credential.clone())
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .tls_built_in_root_certs(self.root.scheme() == "https");
        if is_loopback(&self.root) { client.no_proxy() } else { client }.build()
    }

    /// The host and port, as `allow_hosts` would name them.
    pub fn authority(&self) -> String {
        let port = self.root.port_or_known_default().unwrap_or(443);
        format!("{}:{port}", self.root.host_str().unwrap_or(""))
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root.origin().ascii_serialization(), self.root.path())
    }
}

/// Whether `url` is on this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or("").trim_matches(['[', ']']);
    host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}

/// A header that no log shows.
pub(crate) fn secret_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Error> {
    let header = name.parse().ok().zip(HeaderValue::from_str(value).ok());
    let (name, mut value) = header.ok_or_else(|| {
        let problem = format!("the header `{name}` holds characters that no header has");
        Error::setting(problem, "export its key again, or correct the header")
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_leave_parts_out() {
        let (ollama, openai) = (Upstream::ollama, Upstream::openai);
        for (upstream, full) in [
            (ollama(""), "http://127.0.0.1:11434/v1"),
            (ollama(":9000"), "http://127.0.0.1:9000/v1"),
            (ollama("0.0.0.0"), "http://127.0.0.1:11434/v1"),
            (ollama("gpu.example:80"), "http://gpu.example/v1"),
            (ollama("https://gpu.example/ollama/"), "https://gpu.example/ollama/v1"),
            (ollama("http://[::1]:7/v1"), "http://[::1]:7/v1"),
            (openai("llm.example/api/v1"), "https://llm.example/api/v1"),
            (openai("10.0.0.2:8000"), "https://10.0.0.2:8000/v1"),
            (openai("localhost.example"), "https://localhost.example/v1"),
            (openai("localhost:8000"), "http://localhost:8000/v1"),
            (openai("[::1]:8000/v1/chat/completions"), "http://[::1]:8000/v1"),
            (openai("gpu.example:11434/v1"), "http://gpu.example:11434/v1"),
            (openai("http://me:pw@llm.example/v1?key=k"), "http://llm.example/v1"),
            (Upstream::anthropic("llm.example:80"), "https://llm.example:80/v1"),
            (Upstream::anthropic("llm.example/a/v1/messages"), "https://llm.example/a/v1"),
        ] {
            assert_eq!(upstream.unwrap().to_string(), full);
        }
    }
}
