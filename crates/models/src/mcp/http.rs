//! MCP's streamable HTTP transport, on the HTTP client that the model servers use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ctxlab_io::without_lone_surrogates;
use ctxlab_runner::{Error, text};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt as _, TryStreamExt as _};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};

use crate::server::{LIMIT_PATIENCE, client, delay_in_headers, variable_value};

const SESSION: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T, E = StreamableHttpError<reqwest::Error>> = std::result::Result<T, E>;

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    /// What the headers took from the environment, which is removed from errors.
    secrets: Vec<String>,
}

impl Client {
    /// A client that sends `headers`, with each `${NAME}` replaced by that variable.
    pub(super) fn new(url: &str, headers: &BTreeMap<String, String>) -> Result<Self, Error> {
        let (mut sent, mut secrets) = (HeaderMap::new(), Vec::new());
        for (name, written) in headers {
            let mut pieces = written.split("${");
            let mut value = pieces.next().unwrap_or("").to_owned();
            for piece in pieces {
                let (variable, rest) = piece.split_once('}').unwrap_or((piece, ""));
                let secret = variable_value(variable).ok_or_else(|| {
                    let problem = format!("the header `{name}` needs {variable}, which is not set");
                    Error::setting(problem, "export it")
                })?;
                value.extend([&*secret, rest]);
                secrets.push(secret);
            }
            let header = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
            let (name, mut value) = header.ok_or_else(|| {
                let problem = format!("the header `{name}` holds characters that no header has");
                Error::setting(problem, "correct it in the MCP server's `headers`")
            })?;
            value.set_sensitive(true);
            sent.insert(name, value);
        }
        let http = client(&[url.to_owned()]).default_headers(sent).build();
        Ok(Self { http: http.map_err(|error| Error::Runtime(error.to_string()))?, secrets })
    }

    fn request(
        &self,
        method: Method,
        url: &str,
        session: Option<&str>,
        more: Headers,
    ) -> RequestBuilder {
        let request = self.http.request(method, url).headers(more.into_iter().collect());
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        session.into_iter().fold(request, |request, id| request.header(SESSION, id))
    }

    async fn check(&self, response: Response, had_session: bool) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        } else if status == StatusCode::NOT_FOUND && had_session {
            return Err(StreamableHttpError::SessionExpired);
        }
        let said = response.text().await.unwrap_or_default();
        let said = self.secrets.iter().fold(said, |said, secret| said.replace(secret, "[key]"));
        let problem = format!("HTTP {status}: {}", text::excerpt(&said, 300));
        Err(StreamableHttpError::UnexpectedServerResponse(problem.into()))
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(|error| {
        let problem = ctxlab_runner::text::chain(&error.without_url());
        StreamableHttpError::UnexpectedServerResponse(problem.into())
    })
}

/// Sends a request again for as long as a limit per minute may hold it back.
async fn send_patiently(request: impl Fn() -> RequestBuilder) -> Result<Response> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(250));
    loop {
        let response = send(request()).await?;
        let wait = delay_in_headers(response.headers()).unwrap_or_default().max(pause);
        if response.status() != StatusCode::TOO_MANY_REQUESTS
            || wait > LIMIT_PATIENCE.saturating_sub(started.elapsed())
        {
            return Ok(response);
        }
        tokio::time::sleep(wait).await;
        pause = (pause * 2).min(Duration::from_secs(4));
    }
}

fn events(response: Response) -> BoxStream<'static, Result<Sse, SseError>> {
    let mend = |mut event: Sse| {
        event.data = event.data.map(|data| without_lone_surrogates(&data).into_owned());
        event
    };
    SseStream::from_bytes_stream(response.bytes_stream()).map_ok(mend).boxed()
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let request =
            || self.request(Method::POST, &url, session.as_deref(), headers.clone()).json(&message);
        let response = self.check(send_patiently(request).await?, session.is_some()).await?;
        if !matches!(message, ClientJsonRpcMessage::Request(_)) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (session, kind) = (header(SESSION), header(CONTENT_TYPE.as_str()));
        if kind.as_ref().is_some_and(|kind| kind.starts_with("text/event-stream")) {
            return Ok(StreamableHttpPostResponse::Sse(events(response), session));
        }
        let body = response.text().await.map_err(StreamableHttpError::Client)?;
        let reply = serde_json::from_str(&without_lone_surrogates(&body));
        let reply = reply.map_err(|_| StreamableHttpError::UnexpectedContentType(kind))?;
        Ok(StreamableHttpPostResponse::Json(reply, session))
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>> {
        // Only a reply that broke off is fetched. No run needs what a server sends unasked.
        let last_event = last_event.ok_or(StreamableHttpError::ServerDoesNotSupportSse)?;
        let request = self.request(Method::GET, &url, session.as_deref(), headers);
        let response = send(request.header("last-event-id", last_event)).await?;
        Ok(events(self.check(response, session.is_some()).await?))
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        // A server may refuse this, and then ends the session by itself.
        send(self.request(Method::DELETE, &url, Some(&session), headers)).await.map(drop)
    }
}
