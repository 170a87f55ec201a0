//! One inference request on its way to the upstream, and its reply on the way back.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ctxlab_io::secrets;
use ctxlab_models::wire::{self, Format, ReplyReader, ReplySummary, Sent};
use ctxlab_models::{RequestError, Slot};
use ctxlab_runner::{UpstreamError, UpstreamKind};
use futures_util::stream;
use http_body_util::{BodyExt as _, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use reqwest::RequestBuilder;

use super::record::is_about_account;
use super::{Body, Opening, ProxyBuilder, Shared, Stop, Upstream, refusal, whole};
use crate::timeline::Reply;

/// Twice what Anthropic accepts.
const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Headers that describe one connection and not the message.
pub(super) const PER_CONNECTION: [&str; 7] =
    ["connection", "expect", "host", "keep-alive", "te", "transfer-encoding", "upgrade"];
/// The run's dummy key stays here, and the reply must come uncompressed to be metered.
const KEPT_BACK: [&str; 4] =
    ["accept-encoding", "authorization", "proxy-authorization", "x-api-key"];

/// The paths that are forwarded, after `/v1`, with the API of those that are billed.
const ROUTES: [(&str, Option<Format>); 5] = [
    ("/messages", Some(Format::Messages)),
    ("/messages/count_tokens", None),
    ("/responses", Some(Format::Responses)),
    ("/responses/compact", Some(Format::Responses)),
    ("/chat/completions", Some(Format::Chat)),
];

/// Answers a request that is meant for the proxy itself.
pub(super) async fn serve(shared: Arc<Shared>, request: Request<Incoming>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let path = head.uri.path().strip_prefix("/v1").filter(|_| head.method == Method::POST);
    let Some((path, api)) = ROUTES.into_iter().find(|(route, _)| Some(*route) == path) else {
        return refusal(StatusCode::NOT_FOUND, "only inference requests are forwarded");
    };
    let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the request is cut short or over 64 MiB");
    };
    let body = body.to_bytes();
    let Some(json) = wire::parse(&body) else {
        return refusal(StatusCode::BAD_REQUEST, "the request is not uncompressed JSON");
    };
    let sent = Sent::read(&json);
    if let Some(feature) = sent.online {
        return shared.forbid(feature, StatusCode::BAD_REQUEST);
    }
    let is_turn = api.is_some() && !sent.tools.is_empty();
    if let Some(api) = api {
        let mut record = shared.record();
        record.shown.add(&sent);
        if is_turn && record.opening.is_none() {
            let tools = sent.tools.iter().map(ToString::to_string).collect();
            record.opening = Some(Opening { api, model: sent.model.to_owned(), tools });
            if let Some(script) = &shared.options.script {
                let headers = [(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"))];
                let events = wire::scripted_call(api, sent.model, &script(&sent));
                return response(StatusCode::OK, HeaderMap::from_iter(headers), whole(events));
            }
        }
    }
    if let Some(reason) = reason_to_stop(&shared, is_turn) {
        shared.stop(reason);
        return refusal(StatusCode::BAD_REQUEST, "the run has been stopped");
    }
    let (Some(upstream), Some(client)) = (&shared.options.upstream, &shared.client) else {
        return refusal(StatusCode::BAD_REQUEST, "this proxy forwards nothing");
    };
    if is_turn {
        (shared.options.on_turn)();
    }
    let (mut headers, began) = (head.headers, Instant::now());
    for name in PER_CONNECTION.into_iter().chain(KEPT_BACK) {
        headers.remove(name);
    }
    shared.record().turns += u32::from(is_turn);
    let exchange = Exchange {
        shared: Arc::clone(&shared),
        is_open: api.is_some(),
        model: sent.model.to_owned(),
        is_turn,
        request_bytes: body.len(),
        asked_at: SystemTime::now(),
        began,
        heard: began,
        pause: Duration::ZERO,
        reader: None,
        slot: None,
    };
    let url = upstream.url(path, head.uri.query());
    let request = || client.post(url.clone()).headers(headers.clone()).body(body.clone());
    exchange.send(upstream, request).await
}

fn response(status: StatusCode, headers: HeaderMap, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

fn reason_to_stop(shared: &Shared, is_turn: bool) -> Option<Stop> {
    let (options, is_over) = (&shared.options, (shared.options.should_stop)());
    let record = shared.record();
    let reasons = [
        (is_over, Stop::Spending),
        (is_turn && record.turns >= options.max_turns, Stop::Turns),
        (is_turn && options.upstream.is_none(), Stop::DryRun),
    ];
    record.stop.or(reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason)))
}

/// A request in flight. It enters the record exactly once, also when it is dropped half way.
struct Exchange {
    shared: Arc<Shared>,
    /// It is billed, and not yet in the record.
    is_open: bool,
    model: String,
    is_turn: bool,
    request_bytes: usize,
    asked_at: SystemTime,
    began: Instant,
    /// When the reply last advanced, and its longest silence before that.
    heard: Instant,
    pause: Duration,
    /// Present once a successful reply has begun.
    reader: Option<ReplyReader>,
    slot: Option<Slot>,
}

impl Exchange {
    /// Notes a piece of the reply. A stalled stream may still be kept alive by comments and pings.
    fn hear(&mut self, piece: &[u8]) {
        let is_filler = |line: &str| {
            let is_ping =
                line.len() < 80 && (line.contains("\"ping\"") || line.contains("\"keepalive\""));
            is_ping || line.is_empty() || line.starts_with(':') || line.starts_with("event:")
        };
        if !String::from_utf8_lossy(piece).lines().map(str::trim).all(is_filler) {
            (self.pause, self.heard) = (self.pause.max(self.heard.elapsed()), Instant::now());
        }
    }

    /// Sends the request, and again for as long as a rate limit is worth waiting out.
    async fn send(
        mut self,
        upstream: &Upstream,
        request: impl Fn() -> RequestBuilder,
    ) -> Response<Body> {
        let (shared, mut back_off) = (Arc::clone(&self.shared), Duration::from_millis(250));
        let ProxyBuilder { throttle, retries, patience, .. } = &shared.options;
        loop {
            let slot = throttle.enter().await;
            shared.record().lost += self.heard.elapsed();
            (self.began, self.heard) = (Instant::now(), Instant::now());
            let reply = match request().send().await {
                Ok(reply) => reply,
                Err(error) => return self.fail(upstream, RequestError::from(error).upstream),
            };
            let (status, mut headers) = (reply.status(), reply.headers().clone());
            if status.is_redirection() {
                let problem = format!("it redirects ({status}), which is not followed");
                return self
                    .fail(upstream, UpstreamError::new(UpstreamKind::Unreachable, &problem));
            }
            for name in PER_CONNECTION {
                headers.remove(name);
            }
            if status.is_success() {
                let kind = headers.get(CONTENT_TYPE).map_or(&b""[..], HeaderValue::as_bytes);
                let is_stream = kind.starts_with(b"text/event-stream");
                slot.note_reply();
                (self.reader, self.slot) =
                    (self.is_open.then(|| ReplyReader::new(is_stream)), Some(slot));
                return response(status, headers, self.relay(reply));
            }
            // Some servers quote the key that they reject, and the agent must not learn it.
            let said = secrets::remove(&reply.text().await.unwrap_or_default()).into_owned();
            let refused = RequestError::of_reply(status.as_u16(), &headers, &said);
            let may_lift = matches!(
                refused.upstream.kind,
                UpstreamKind::Unavailable | UpstreamKind::TokenLimit
            );
            let is_limit = status == StatusCode::TOO_MANY_REQUESTS && may_lift && *retries > 0;
            if is_limit {
                slot.note_limit();
            }
            drop(slot);
            let wait = refused.retry_after.unwrap_or_default().max(back_off);
            if !is_limit || throttle.limited_for().saturating_add(wait) > *patience {
                self.settle(Some(refused.upstream));
                headers.remove(CONTENT_LENGTH);
                return response(status, headers, whole(said));
            }
            shared.record().unanswered.extend(self.is_turn.then_some(refused.upstream));
            tokio::time::sleep(wait).await;
            back_off = (back_off * 2).min(Duration::from_secs(15));
        }
    }

    fn fail(&mut self, upstream: &Upstream, mut error: UpstreamError) -> Response<Body> {
        error.message = format!("no reply from {}: {}", upstream.authority(), error.message);
        let response = refusal(StatusCode::BAD_GATEWAY, &error.message);
        self.settle(Some(error));
        response
    }

    /// Passes each piece on as it comes. The reply is recorded before its last piece leaves, so
    /// that the agent's next request finds it counted.
    fn relay(self, reply: reqwest::Response) -> Body {
        let unread = reply.content_length().unwrap_or(u64::MAX);
        let next = |(mut exchange, mut reply, unread): (Self, reqwest::Response, u64)| async move {
            let cut = || Some(UpstreamError::new(UpstreamKind::Other, "the reply broke off"));
            match reply.chunk().await {
                Ok(Some(piece)) => {
                    let unread = unread.saturating_sub(piece.len() as u64);
                    exchange.hear(&piece);
                    if let Some(reader) = &mut exchange.reader {
                        reader.feed(&piece);
                        if reader.has_ended() || unread == 0 {
                            exchange.settle(cut());
                        }
                    }
                    Ok(Some((Frame::data(piece), (exchange, reply, unread))))
                }
                Ok(None) => {
                    exchange.settle(cut());
                    Ok(None)
                }
                Err(error) => {
                    exchange.settle(Some(RequestError::from(error).upstream));
                    Err(io::ErrorKind::UnexpectedEof.into())
                }
            }
        };
        StreamBody::new(stream::try_unfold((self, reply, unread), next)).boxed_unsync()
    }

    /// Enters the exchange in the record. `unless_whole` is the upstream's fault if no whole reply
    /// came; it is `None` when it was the agent that left.
    fn settle(&mut self, unless_whole: Option<UpstreamError>) {
        self.slot = None;
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        let reply = self.reader.take().map(|reader| reader.finish(self.request_bytes));
        let ReplySummary { model, usage, error, is_whole } = reply.unwrap_or_default();
        let model = if model.is_empty() { &self.model } else { &model };
        let options = &self.shared.options;
        let error = error.map(|error| UpstreamError::refused(None, &error));
        let error = error.or(unless_whole.filter(|_| !is_whole));
        tracing::debug!(model, usage.input, usage.output, ?error, "a request has ended");
        if usage.total() > 0 {
            (options.on_spending)(model, usage);
            *self.shared.record().models.entry(model.clone()).or_default() += usage;
        }
        let mut record = self.shared.record();
        let is_turn = self.is_turn && error.is_none();
        record.replies.push(Reply { asked_at: self.asked_at, is_turn, tokens: usage.total() });
        match error {
            Some(error) => {
                record.turns -= u32::from(self.is_turn);
                record.has_lost_last_turn |= self.is_turn;
                let mut gives_up = is_about_account(&error);
                // An agent may get past these by sending another request.
                let is_bad_request = error.kind == UpstreamKind::TooLong
                    || matches!(error.status, Some(400 | 413 | 422));
                if !is_bad_request {
                    record.unanswered.extend(self.is_turn.then(|| error.clone()));
                    let has_stake = record.calls > 0;
                    let (faults, since) = record.streak.get_or_insert((0, self.began));
                    *faults += 1;
                    let has_waited = !has_stake || since.elapsed() >= options.patience;
                    gives_up |= *faults > options.retries && has_waited;
                }
                record.error = Some(error);
                drop(record);
                if gives_up {
                    self.shared.stop(Stop::Outage);
                }
            }
            None if is_whole => {
                record.calls += 1;
                record.pause = record.pause.max(self.pause);
                if record.stop != Some(Stop::Outage) {
                    (record.error, record.has_lost_last_turn) = (None, false);
                }
                let passed = std::mem::take(&mut record.unanswered);
                record.retried.extend(passed);
                if let Some((_, since)) = record.streak.take() {
                    record.lost += self.began.saturating_duration_since(since);
                }
            }
            None => {
                record.silence = record.silence.max(self.heard.elapsed());
                let left = UpstreamError::new(UpstreamKind::TimedOut, "the agent stopped waiting");
                record.unanswered.extend(self.is_turn.then_some(left));
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.settle(None);
    }
}
