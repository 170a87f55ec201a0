//! One JSON request to one endpoint, within its limits.

use std::fmt;
use std::time::Duration;

use ctxlab_runner::{Error, ModelSpec, text};
use reqwest::{Client, Method};
use serde_json::Value;

use super::error::RequestError;
use super::request::Api;
use crate::upstream::Upstream;

/// For questions about a model, which need no inference.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 64 << 20;

/// One of a model's servers. Paths follow its `/v1`.
pub(super) struct Endpoint {
    upstream: Upstream,
    client: Client,
    timeout: Duration,
}

impl Endpoint {
    pub(super) fn new(mut upstream: Upstream, api: Api, spec: &ModelSpec) -> Result<Self, Error> {
        if api == Api::Anthropic {
            upstream = upstream.header("anthropic-version", "2023-06-01")?;
        }
        let client = upstream.client().map_err(|error| Error::Runtime(text::chain(&error)))?;
        Ok(Self { upstream, client, timeout: Duration::from_secs_f64(spec.timeout_s) })
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, RequestError> {
        self.send(self.request(Method::GET, path).timeout(INSPECT_TIMEOUT)).await
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Result<Value, RequestError> {
        self.send(self.request(Method::POST, path).timeout(self.timeout).json(body)).await
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, self.upstream.url(path, None))
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Value, RequestError> {
        let mut response = request.send().await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(RequestError::Broken("the reply is over the limit of 64 MiB".into()));
            }
        }
        let body = String::from_utf8_lossy(&bytes);
        let parsed = serde_json::from_str::<Value>(&ctxlab_io::without_lone_surrogates(&body));
        let (status, value) = (response.status().as_u16(), parsed.as_ref().unwrap_or(&Value::Null));
        if let Some(refusal) = RequestError::in_reply(status, response.headers(), &body, value) {
            return Err(refusal);
        }
        parsed
            .map_err(|cause| RequestError::Broken(format!("the reply is not whole JSON: {cause}")))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.upstream.fmt(f)
    }
}
