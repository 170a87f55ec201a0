//! One JSON request: its address, its key and its limits.

use std::net::IpAddr;
use std::time::Duration;

use ctxlab_runner::{Error, ModelSpec, text::chain};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, RequestBuilder, Url};
use serde_json::Value;

use super::error::RequestError;
use super::{Api, anthropic};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For questions about a model, which need no inference.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(super) struct Http {
    client: Client,
    /// The key is kept so that it can be removed from replies, since some servers quote the key
    /// that they reject.
    key: Option<String>,
    /// The variable that holds the key, or should.
    pub(super) variable: Option<String>,
}

impl Http {
    pub(super) fn new(spec: &ModelSpec, endpoints: &[String], api: Api) -> Result<Self, Error> {
        let is_azure = endpoints.iter().all(|url| is_azure(url));
        let usual: &[&str] = match api {
            Api::Anthropic => &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
            Api::Ollama => &[],
            Api::OpenAi if is_azure => &["AZURE_OPENAI_API_KEY", "OPENAI_API_KEY"],
            Api::OpenAi => &["OPENAI_API_KEY"],
        };
        let set = usual.iter().find(|name| variable_value(name).is_some());
        let variable = spec.api_key_env.as_deref().or(set.or(usual.last()).copied());
        let key = variable.and_then(variable_value);
        let bad_key = |problem| {
            // The value is quoted only if it looks like a name, since people paste the key itself
            // here.
            let is_name = |name: &&str| {
                name.chars().all(|c| c == '_' || c.is_ascii_digit() || c.is_ascii_uppercase())
            };
            let name = variable.filter(is_name).unwrap_or("the variable that `api_key_env` names");
            Error::unavailable(&spec.name, format!("{name} {problem}"), "export the key in it")
        };
        let mut secrets = Vec::new();
        match key.clone() {
            Some(key) if api == Api::Anthropic && variable != Some("ANTHROPIC_AUTH_TOKEN") => {
                secrets.push(("x-api-key", key));
            }
            Some(key) => {
                secrets.push(("authorization", format!("Bearer {key}")));
                // Azure takes a key in a header of its own, and an Entra token as a bearer's.
                secrets.extend((is_azure && !key.starts_with("eyJ")).then_some(("api-key", key)));
            }
            None if spec.api_key_env.is_some() || endpoints == [anthropic::USUAL_ENDPOINT] => {
                return Err(bad_key("is not set"));
            }
            None => {}
        }
        let mut headers = HeaderMap::new();
        for (name, secret) in secrets {
            let header = HeaderValue::from_str(&secret);
            let mut header = header.map_err(|_| bad_key("holds characters that no key has"))?;
            header.set_sensitive(true);
            headers.insert(name, header);
        }
        if api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let timeout = Duration::from_secs_f64(spec.timeout_s);
        let client = client(endpoints).default_headers(headers).timeout(timeout).build();
        Ok(Self {
            client: client.map_err(|error| Error::Runtime(chain(&error)))?,
            // A shorter key is a placeholder such as `EMPTY`, and may be an ordinary word.
            key: key.filter(|key| key.len() >= 8),
            variable: variable.map(str::to_owned),
        })
    }

    pub(super) async fn get(&self, endpoint: &str, path: &str) -> Result<Value, RequestError> {
        self.send(self.client.get(join(endpoint, path)).timeout(INSPECT_TIMEOUT)).await
    }

    pub(super) async fn post(
        &self,
        endpoint: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, RequestError> {
        self.send(self.client.post(join(endpoint, path)).json(body)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value, RequestError> {
        let mut response = request.send().await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(RequestError::Broken("the reply is over the limit of 64 MiB".into()));
            }
        }
        let mut body = String::from_utf8_lossy(&bytes);
        if let Some(key) = self.key.as_deref().filter(|key| body.contains(key)) {
            body = body.replace(key, "[key]").into();
        }
        let parsed = serde_json::from_str::<Value>(&ctxlab_io::without_lone_surrogates(&body));
        let (status, value) = (response.status().as_u16(), parsed.as_ref().unwrap_or(&Value::Null));
        if let Some(refusal) = RequestError::in_reply(status, response.headers(), &body, value) {
            return Err(refusal);
        }
        parsed
            .map_err(|cause| RequestError::Broken(format!("the reply is not whole JSON: {cause}")))
    }
}

/// A client that contacts only `urls`, and so follows no redirect.
pub(crate) fn client(urls: &[String]) -> ClientBuilder {
    let client = Client::builder()
        .user_agent(concat!("ctxlab/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .tls_built_in_root_certs(urls.iter().any(|url| url.starts_with("https")))
        .connect_timeout(CONNECT_TIMEOUT);
    if urls.iter().all(|url| is_local(url)) { client.no_proxy() } else { client }
}

/// `endpoint` with `path` put before any query.
fn join(endpoint: &str, path: &str) -> String {
    let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
    format!("{base}{path}{query}")
}

fn is_azure(url: &str) -> bool {
    let has_its_host = |url: Url| url.host_str().is_some_and(|host| host.ends_with(".azure.com"));
    url.contains("?api-version=") || Url::parse(url).is_ok_and(has_its_host)
}

fn is_local(url: &str) -> bool {
    let url = Url::parse(url).ok();
    let host = url.as_ref().and_then(Url::host_str).unwrap_or("").trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(crate) fn variable_value(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().trim_matches(['"', '\'']).to_owned()).filter(|value| !value.is_empty())
}

/// The spec's endpoints, or else those in `variable`, separated by commas.
pub(super) fn given_endpoints(spec: &ModelSpec, variable: &str) -> Vec<String> {
    match variable_value(variable) {
        Some(list) if spec.endpoints.is_empty() => list.split(',').map(str::to_owned).collect(),
        _ => spec.endpoints.clone(),
    }
}

/// Checks a base URL. `http://` may be left out.
pub(super) fn base_url(given: &str) -> Result<Url, Error> {
    let given = given.trim();
    if given.contains(['@', '?']) {
        let hint = "give a plain base URL, and name the key's variable in `api_key_env`";
        return Err(Error::setting("an endpoint holds a password or a query", hint));
    }
    let full = if given.contains("://") { given.to_owned() } else { format!("http://{given}") };
    Url::parse(&full).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::setting(format!("`{given}` is not an HTTP address"), "write http://HOST:PORT")
    })
}
