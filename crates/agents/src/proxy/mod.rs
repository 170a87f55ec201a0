//! The recording proxy, which stands between one run and its provider.

mod forward;
mod record;
mod tunnel;

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use base64::Engine as _;
use bytes::Bytes;
use ctxlab_models::wire::Sent;
use ctxlab_models::{Throttle, Upstream};
use ctxlab_runner::{ToolCall, Usage};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::oneshot;

pub(crate) use self::record::{Opening, Shown};
pub use self::record::{Record, Stop};

/// How long an agent may go on once the spending limit is reached. It gets no further reply, but
/// can still print an answer that has been paid for.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

type Body = UnsyncBoxBody<Bytes, io::Error>;
type Script = Box<dyn Fn(&Sent<'_>) -> ToolCall + Send + Sync>;
type OnSpending = Box<dyn Fn(&str, Usage) + Send + Sync>;

/// A running proxy. It serves until it is finished or dropped.
#[must_use = "the proxy stops when it is dropped"]
pub struct Proxy {
    shared: Arc<Shared>,
    port: u16,
    /// Dropping the sender ends the thread.
    server: Option<(oneshot::Sender<Infallible>, JoinHandle<()>)>,
}

/// Options for a [`Proxy`].
#[must_use = "nothing listens until `start`"]
pub struct ProxyBuilder {
    upstream: Option<Upstream>,
    allow_hosts: Vec<String>,
    on_spending: OnSpending,
    on_turn: Box<dyn Fn() + Send + Sync>,
    should_stop: Box<dyn Fn() -> bool + Send + Sync>,
    max_turns: u32,
    retries: u32,
    patience: Duration,
    throttle: Throttle,
    script: Option<Script>,
}

struct Shared {
    options: ProxyBuilder,
    client: Option<reqwest::Client>,
    token: String,
    stopped: Arc<AtomicBool>,
    record: Mutex<Record>,
}

impl ProxyBuilder {
    /// Forwards inference requests to `upstream`. Without one, they are recorded and refused.
    pub fn upstream(mut self, upstream: Upstream) -> Self {
        self.upstream = Some(upstream);
        self
    }

    /// Opens tunnels to these hosts: `HOST`, `*.DOMAIN`, or either with a `:PORT` in place of 80
    /// and 443.
    pub fn allow_hosts(mut self, hosts: impl IntoIterator<Item = String>) -> Self {
        self.allow_hosts.extend(hosts);
        self
    }

    /// Reports each reply's model and tokens as soon as they are known.
    pub fn on_spending(mut self, report: impl Fn(&str, Usage) + Send + Sync + 'static) -> Self {
        self.on_spending = Box::new(report);
        self
    }

    /// Calls `look` before it forwards a request that offers tools.
    pub(crate) fn on_turn(self, look: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_turn: Box::new(look), ..self }
    }

    /// Forwards nothing more, and stops the run, once `is_over` returns true.
    pub fn stop_when(mut self, is_over: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.should_stop = Box::new(is_over);
        self
    }

    /// Stops the run when it asks for more than this many replies that may call tools.
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.max_turns = turns;
        self
    }

    /// Stops the run when the upstream has failed more than `retries` times in a row. A run that
    /// has had a reply has something to lose, so its outage must also have lasted for `patience`.
    /// The proxy waits a rate limit out for as long, since some agents do not.
    pub fn give_up_after(mut self, retries: u32, patience: Duration) -> Self {
        (self.retries, self.patience) = (retries, patience);
        self
    }

    /// Shares a limit on the requests in flight with the proxies of other runs.
    pub(crate) fn throttle(self, throttle: Throttle) -> Self {
        Self { throttle, ..self }
    }

    /// Answers the agent's first turn itself, with this call.
    pub(crate) fn script(
        self,
        call: impl Fn(&Sent<'_>) -> ToolCall + Send + Sync + 'static,
    ) -> Self {
        Self { script: Some(Box::new(call)), ..self }
    }

    /// Serves `listener` on a thread of its own.
    pub fn start(self, listener: TcpListener) -> io::Result<Proxy> {
        let port = listener.local_addr()?.port();
        listener.set_nonblocking(true)?;
        let shared = Arc::new(Shared {
            client: self
                .upstream
                .as_ref()
                .map(Upstream::client)
                .transpose()
                .map_err(io::Error::other)?,
            options: self,
            token: format!("ctxlab-{:032x}", rand::random::<u128>()),
            stopped: Arc::default(),
            record: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        runtime.spawn(accept(listener, Arc::clone(&shared)));
        runtime.spawn(watch_spending(Arc::clone(&shared)));
        let (sender, finished) = oneshot::channel();
        let thread = std::thread::Builder::new().name("proxy".into()).spawn(move || {
            let _ = runtime.block_on(finished);
            // This drops the replies in flight, which records them, and waits for no name lookup.
            runtime.shutdown_background();
        })?;
        Ok(Proxy { shared, port, server: Some((sender, thread)) })
    }
}

impl Proxy {
    /// Options for a proxy that forwards nothing and has no limits.
    pub fn builder() -> ProxyBuilder {
        ProxyBuilder {
            upstream: None,
            allow_hosts: Vec::new(),
            on_spending: Box::new(|_, _| ()),
            on_turn: Box::new(|| ()),
            should_stop: Box::new(|| false),
            max_turns: u32::MAX,
            retries: u32::MAX,
            patience: Duration::ZERO,
            throttle: Throttle::default(),
            script: None,
        }
    }

    /// Its address, without the `/v1`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The dummy key that a request must carry. It is random, and worthless after the run.
    pub fn token(&self) -> &str {
        &self.shared.token
    }

    /// The value of `HTTPS_PROXY` that reaches the allowed hosts.
    pub fn tunnel_url(&self) -> String {
        format!("http://run:{}@127.0.0.1:{}", self.token(), self.port)
    }

    /// The flag that the proxy sets when the run should be killed.
    pub fn stopped(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.shared.stopped)
    }

    /// Closes every connection, and returns what passed, replies that were cut short included.
    pub fn finish(mut self) -> Record {
        self.close();
        std::mem::take(&mut *self.shared.record())
    }

    fn close(&mut self) {
        if let Some((sender, thread)) = self.server.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn record(&self) -> MutexGuard<'_, Record> {
        ctxlab_io::lock(&self.record)
    }

    fn stop(&self, reason: Stop) {
        tracing::debug!(?reason, "the proxy stops its run");
        self.record().stop.get_or_insert(reason);
        self.stopped.store(true, Ordering::SeqCst);
    }

    /// Answers with an error, and notes what was asked for.
    fn forbid(&self, what: &str, status: StatusCode) -> Response<Body> {
        tracing::info!(what, "the proxy refused a request");
        let mut record = self.record();
        if record.refused.len() < 100 {
            record.refused.insert(what.chars().take(200).collect());
        }
        refusal(status, &format!("{what} is not allowed in this experiment"))
    }

    fn is_own_run(&self, request: &Request<Incoming>) -> bool {
        let login = base64::prelude::BASE64_STANDARD.encode(format!("run:{}", self.token));
        let secret = |name| request.headers().get(name)?.to_str().ok()?.rsplit(' ').next();
        secret("x-api-key") == Some(&self.token)
            || secret("authorization") == Some(&self.token)
            || secret("proxy-authorization") == Some(&login)
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let is_tunnel = request.uri().authority().is_some();
        match (is_tunnel, self.is_own_run(&request)) {
            (true, true) => tunnel::open(&self, request).await,
            (false, true) => forward::serve(self, request).await,
            (true, false) => tunnel::challenge(),
            (false, false) => refusal(StatusCode::UNAUTHORIZED, "this proxy serves another run"),
        }
    }
}

async fn accept(listener: tokio::net::TcpListener, shared: Arc<Shared>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(POLL).await;
            continue;
        };
        // Small pieces of a stream would otherwise wait for an acknowledgement, some 40 ms.
        let _ = stream.set_nodelay(true);
        let shared = Arc::clone(&shared);
        let service = hyper::service::service_fn(move |request| {
            let answer = Arc::clone(&shared).answer(request);
            async { Ok::<_, Infallible>(answer.await) }
        });
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connection.with_upgrades());
    }
}

async fn watch_spending(shared: Arc<Shared>) {
    while !(shared.options.should_stop)() {
        tokio::time::sleep(POLL).await;
    }
    tokio::time::sleep(GRACE).await;
    shared.stop(Stop::Spending);
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// An error of the proxy's own, in a shape that clients of all three APIs read.
fn refusal(status: StatusCode, message: &str) -> Response<Body> {
    let kind = if status.is_server_error() { "api_error" } else { "invalid_request_error" };
    let error = serde_json::json!({ "type": kind, "message": format!("ctxlab: {message}") });
    let body = serde_json::json!({ "type": "error", "error": error });
    let mut response = Response::new(whole(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
