//! Sending one request until it is answered, or cannot be.

use std::time::{Duration, Instant};

use ctxlab_io::lock;
use ctxlab_runner::{Error, Evidence, Role, UpstreamError, UpstreamKind, Usage};

use super::error::RequestError;
use super::http::Endpoint;
use super::shape::Shape;
use super::{Reply, Request, Server};

const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const MAX_BACK_OFF: Duration = Duration::from_secs(15);
const MAX_RETRY_AFTER: Duration = Duration::from_mins(10);
/// A limit per minute has lifted by then.
pub(crate) const LIMIT_PATIENCE: Duration = Duration::from_secs(65);

const NO_TOOLS: [&str; 7] = [
    "not support tools",
    "support tool use",
    "not support function calling",
    "function calling is not enabled",
    "tool calling is not supported",
    "enable-auto-tool-choice",
    "--jinja",
];

/// The failure of a request that has failed for good.
fn failed(error: &RequestError, request: &Request<'_>, message: String) -> Error {
    let has_replied = request.messages.iter().any(|message| message.role == Role::Assistant);
    let mut evidence = Evidence::of_request(error.upstream.clone()).after_work(has_replied);
    evidence.message = message;
    Error::Completion(evidence.into())
}

impl Server {
    /// Sends a request until it is answered, moving to the next endpoint after each failure.
    pub(crate) async fn chat(&self, request: &Request<'_>) -> Result<Reply, Error> {
        let (mut sent, mut failures, mut gone_since) = (0, 0, None);
        let (started, mut retried) = (Instant::now(), Vec::new());
        loop {
            let endpoint = &self.endpoints[(request.lane + sent as usize) % self.endpoints.len()];
            let slot = self.throttle.enter().await;
            let waited = started.elapsed();
            let error = match self.negotiate(endpoint, request).await {
                Ok(reply) => {
                    slot.note_reply();
                    return Ok(Reply { retried, waited, ..reply });
                }
                Err(error) => error,
            };
            if let Some(fault) = self.permanent_fault(&error, endpoint, request) {
                return Err(fault);
            }
            if error.is_limit() {
                slot.note_limit();
            }
            drop(slot);
            let may_lift = error.is_limit()
                && self.throttle.limited_for() < LIMIT_PATIENCE
                && started.elapsed() < MAX_RETRY_AFTER;
            if error.kind() == UpstreamKind::Unreachable {
                let gone = gone_since.get_or_insert_with(Instant::now).elapsed().as_secs_f64();
                if gone >= self.spec.reconnect_s && sent as usize + 1 >= self.endpoints.len() {
                    let problem =
                        format!("{} has been gone for {gone:.0} s: {error}", endpoint.upstream);
                    let hint = "start the server, then run the same command to resume";
                    return Err(self.unavailable(problem, hint));
                }
            } else if failures >= self.spec.retries && !(may_lift && self.spec.retries > 0) {
                let message = format!("{error} (request {} of {0})", failures + 1);
                return Err(failed(&error, request, message));
            } else {
                (failures, gone_since) = (failures + 1, None);
            }
            sent += 1;
            retried.push(error.upstream.clone());
            tracing::debug!(%endpoint.upstream, %error, "sending a request again");
            tokio::time::sleep(self.pause(&error, sent)).await;
        }
    }

    /// Sends a request, changing its shape for as long as the server refuses a part of it.
    async fn negotiate(
        &self,
        endpoint: &Endpoint,
        request: &Request<'_>,
    ) -> Result<Reply, RequestError> {
        let mut shape = lock(&self.shape).clone();
        loop {
            let error = match self.send(endpoint, request, &shape).await {
                Ok(reply) => return Ok(self.adopt(shape, reply)),
                Err(error) if error.is_garbled_call() => {
                    // The error gives no counts, but it quotes what the model wrote.
                    let usage = Some(Usage::estimate(0, error.bytes.div_ceil(4) as u64));
                    return Ok(self.adopt(shape, Reply { usage, ..Reply::garbled() }));
                }
                Err(error) => error,
            };
            if error.kind() == UpstreamKind::Filtered
                || !shape.adapt(&error, self.route.provider, &self.spec, request)
            {
                return Err(error);
            }
            tracing::debug!(%error, ?shape, "sending a request in another shape");
        }
    }

    /// Keeps the shape that got `reply` for all later requests.
    fn adopt(&self, shape: Shape, mut reply: Reply) -> Reply {
        reply.notice_open_thought(&self.in_thought);
        let mut known = lock(&self.shape);
        known.renames_limit |= shape.renames_limit;
        known.dropped.extend(shape.dropped.iter().cloned());
        Reply { dropped: shape.dropped, ..reply }
    }

    /// The fault, if sending the same request again cannot help.
    fn permanent_fault(
        &self,
        error: &RequestError,
        endpoint: &Endpoint,
        request: &Request<'_>,
    ) -> Option<Error> {
        let failed = |message| Some(failed(error, request, message));
        match (error.kind(), error.status()) {
            (UpstreamKind::TooLong, _) => failed(format!("the server refused it ({error})")),
            _ if error.mentions(&NO_TOOLS) && !request.tools.is_empty() => {
                let refusal = UpstreamError::new(UpstreamKind::Unavailable, "tools were refused");
                let outage = Error::Completion(Evidence::of_request(refusal).into());
                Some(self.give_up_native_tools().err().unwrap_or(outage))
            }
            (UpstreamKind::TimedOut, _) => {
                failed(format!("no reply within `timeout_s` = {}", self.spec.timeout()))
            }
            (UpstreamKind::Filtered, _) => {
                failed(format!("the provider's content filter stopped it ({error})"))
            }
            (UpstreamKind::TooLarge, _) => failed(error.to_string()),
            (UpstreamKind::BadKey | UpstreamKind::NoCredit, _) | (_, 300..=399 | 401..=405) => {
                Some(self.refusal(endpoint, error))
            }
            (_, 400 | 406 | 410..=422) => failed(error.to_string()),
            _ => None,
        }
    }

    /// Exponential back-off with jitter, or what the server asked for. No wait is needed before
    /// trying another endpoint in place of one that is down.
    fn pause(&self, error: &RequestError, sent: u32) -> Duration {
        let lanes = self.endpoints.len() as u32;
        let doubled = FIRST_BACK_OFF * (1 << ((sent - 1) / lanes).min(8));
        let back_off = doubled.min(MAX_BACK_OFF).mul_f64(rand::random_range(0.5..1.0));
        match (error.retry_after, error.kind()) {
            (Some(wait), _) => wait.min(MAX_RETRY_AFTER) + back_off / 4,
            (_, UpstreamKind::Unreachable) if !sent.is_multiple_of(lanes) => Duration::ZERO,
            (_, UpstreamKind::Unreachable) => back_off.min(Duration::from_secs(2)),
            _ => back_off,
        }
    }
}
