//! A hosted MCP server, which rmcp reaches over streamable HTTP.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ctxlab_io::secrets;
use ctxlab_runner::{Error, ToolError, text};
use reqwest_rmcp::header::{HeaderMap, RETRY_AFTER};
use reqwest_rmcp::{Client, Url};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
};

use crate::route::variables;
use crate::server::{LIMIT_PATIENCE, delay_in_headers};
use crate::upstream::{CONNECT_TIMEOUT, USER_AGENT, is_loopback, secret_header};

#[derive(Clone)]
pub(super) struct Hosted {
    pub(super) url: String,
    client: Client,
}

impl Hosted {
    /// The server at `url`, which is sent `headers` with each `${NAME}` replaced by that variable.
    pub(super) fn new(url: &str, headers: &BTreeMap<String, String>) -> Result<Self, Error> {
        let parsed = Url::parse(url).ok().filter(|url| !url.authority().contains('@'));
        let Some(url) = parsed.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            let problem = "an MCP server's `url` is no HTTP address, or holds a password";
            let hint = "write https://HOST/PATH, and give a key in `headers` as ${VARIABLE}";
            return Err(Error::setting(problem, hint));
        };
        let header = |(name, value): (&String, &String)| secret_header(name, &expand(name, value)?);
        // This fails only if the program has chosen a provider already.
        #[allow(deprecated, reason = "the clients of models use ring too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder()
            .user_agent(USER_AGENT)
            .default_headers(headers.iter().map(header).collect::<Result<_, _>>()?)
            .redirect(reqwest_rmcp::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        let client = if is_loopback(&url) { client.no_proxy() } else { client }.build();
        Ok(Self { url: url.into(), client: client.map_err(|e| Error::Runtime(text::chain(&e)))? })
    }

    /// A new connection. It needs the runtime.
    pub(super) fn transport(&self) -> StreamableHttpClientTransport<Client> {
        let config = StreamableHttpClientTransportConfig::with_uri(&*self.url);
        StreamableHttpClientTransport::with_client(self.client.clone(), config)
    }
}

fn expand(header: &str, written: &str) -> Result<String, Error> {
    let (mut pieces, env) = (written.split("${"), variables());
    let mut value = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let (variable, rest) = piece.split_once('}').unwrap_or((piece, ""));
        let secret = env.get(variable).ok_or_else(|| {
            let problem = format!("the header `{header}` needs {variable}, which is not set");
            Error::setting(problem, "export it")
        })?;
        secrets::register(secret);
        value.extend([secret, rest]);
    }
    Ok(value)
}

/// Makes a request again for as long as a limit per minute may hold it back. `transport` finds the
/// transport's part in its error.
pub(super) async fn patiently<T, E, F: Future<Output = Result<T, E>>>(
    request: impl Fn() -> F,
    transport: fn(&E) -> Option<&DynamicTransportError>,
) -> Result<T, E> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(250));
    loop {
        let result = request().await;
        let wait = result.as_ref().err().and_then(transport).and_then(delay);
        match wait.map(|wait| wait.max(pause)) {
            Some(wait) if wait <= LIMIT_PATIENCE.saturating_sub(started.elapsed()) => {
                tokio::time::sleep(wait).await;
            }
            _ => return result,
        }
        pause = (pause * 2).min(Duration::from_secs(4));
    }
}

/// A transport's error with the causes that rmcp leaves out, such as a refused certificate.
pub(super) fn explained(failed: &DynamicTransportError) -> ToolError {
    match failed.error.downcast_ref::<StreamableHttpError<reqwest_rmcp::Error>>() {
        Some(StreamableHttpError::Client(error)) => ToolError::broken(error),
        _ => ToolError::broken(&*failed.error),
    }
}

/// The wait that the server asks for, if `failed` is a rate limit.
fn delay(failed: &DynamicTransportError) -> Option<Duration> {
    let error: &StreamableHttpError<reqwest_rmcp::Error> = failed.error.downcast_ref()?;
    let StreamableHttpError::HttpStatus(refusal) = error else { return None };
    let after =
        refusal.retry_after.iter().filter_map(|after| Some((RETRY_AFTER, after.parse().ok()?)));
    (refusal.status == 429)
        .then(|| delay_in_headers(&after.collect::<HeaderMap>()).unwrap_or_default())
}
