//! One JSON request to one endpoint, within its limits.

use std::time::Duration;

use ctxlab_runner::{Error, Usage, text, wait};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::error::RequestError;
use crate::upstream::Upstream;
use crate::wire::{Counts, Format, error_object, parse};

/// For questions about a model, which need no inference.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 64 << 20;

/// One of a model's servers. Paths follow its `/v1`.
pub(super) struct Endpoint {
    pub(super) upstream: Upstream,
    client: Client,
    timeout: Duration,
}

impl Endpoint {
    pub(super) fn new(upstream: &Upstream, timeout: Duration) -> Result<Self, Error> {
        let client = upstream.client().map_err(|error| Error::Runtime(text::chain(&error)))?;
        Ok(Self { upstream: upstream.clone(), client, timeout })
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, RequestError> {
        send(self.client.get(self.upstream.url(path, None)).timeout(INSPECT_TIMEOUT)).await
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Result<Value, RequestError> {
        send(self.client.post(self.upstream.url(path, None)).timeout(self.timeout).json(body)).await
    }
}

async fn send(request: RequestBuilder) -> Result<Value, RequestError> {
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(RequestError::broken("the reply is over the limit of 64 MiB"));
        }
    }
    let (status, parsed) = (response.status(), parse(&body));
    if !status.is_success() || parsed.as_ref().and_then(error_object).is_some() {
        let body = String::from_utf8_lossy(&body);
        return Err(RequestError::of_reply(status.as_u16(), response.headers(), &body));
    }
    parsed.ok_or_else(|| RequestError::broken("the reply is not whole JSON"))
}

/// Sends `model` one request of a few tokens, and returns those or the server's error.
pub fn ping(
    to: &Upstream,
    format: Format,
    model: &str,
) -> Result<Result<Usage, RequestError>, Error> {
    let messages = json!([{ "role": "user", "content": "Reply with OK." }]);
    let chat = json!({ "model": model, "max_tokens": 16, "messages": messages });
    let (path, body) = match format {
        Format::Messages => ("/messages", chat),
        Format::Chat => ("/chat/completions", chat),
        // It takes no limit under 16.
        Format::Responses => (
            "/responses",
            json!({ "model": model, "max_output_tokens": 16, "store": false, "input": messages }),
        ),
    };
    let reply = wait(Endpoint::new(to, Duration::from_mins(2))?.post(path, &body))?;
    Ok(reply.map(|reply| Counts::of(&reply)))
}
