use std::io::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use base64::Engine as _;
use ctxlab_agents::{Proxy, ProxyBuilder, Record, Stop, Upstream};

use crate::server::{HOLD, Server, listener, read_until, receive, reply, send};

const KEY: &str = "the-upstreams-own-key";
const ASK: &str =
    r#"{ "model":"asked", "tools":[{"name":"ls"}], "system":"half a pair \ud83d é" }"#;

const MESSAGES_START: &str = concat!(
    "event: message_start\r\n",
    r#"data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":3,"#,
    r#""cache_creation_input_tokens":40,"cache_read_input_tokens":500,"output_tokens":1}}}"#,
    "\r\n\r\n: a comment\n\n",
    r#"data: {"type":"content_block_delta","delta":{"type":"text_delta","text":"sixteen é bytes"}}"#,
    "\n\n"
);
const MESSAGES_END: &str = concat!(
    r#"data: {"type":"message_delta","delta":{},"usage":{"input_tokens":null,"output_tokens":60,"#,
    r#""output_tokens_details":{"thinking_tokens":7}}}"#,
    "\n\ndata: {\"type\":\"message_stop\"}\n\n"
);
const MESSAGE: &str = concat!(
    r#"{"model":"m","usage":{"input_tokens":3,"cache_creation_input_tokens":40,"#,
    r#""cache_read_input_tokens":500,"output_tokens":60,"output_tokens_details":{"thinking_tokens":7}}}"#
);
const RESPONSE: &str = concat!(
    r#"{"model":"m","error":null,"usage":{"input_tokens":543,"output_tokens":60,"#,
    r#""input_tokens_details":{"cached_tokens":500,"cache_write_tokens":40},"#,
    r#""output_tokens_details":{"reasoning_tokens":7}}}"#
);
const COMPLETION: &str = concat!(
    r#"{"model":"m","choices":[],"usage":{"prompt_tokens":543,"completion_tokens":60,"#,
    r#""prompt_tokens_details":{"cached_tokens":500,"cache_write_tokens":40},"#,
    r#""completion_tokens_details":{"reasoning_tokens":7}}}"#
);
const CHAT_START: &str =
    "data: {\"choices\":[{\"delta\":{\"content\":\"12345678\"},\"finish_reason\":\"stop\"}]}\n\n";

fn before(server: &Server) -> ProxyBuilder {
    let upstream = Upstream::anthropic(&format!("{}/gateway/", server.address)).unwrap();
    Proxy::builder().upstream(upstream.api_key(KEY).unwrap())
}

fn post(proxy: &Proxy, path: &str, body: &str) -> (u16, String, String) {
    let headers = format!("authorization: Bearer {}\r\nanthropic-beta: b", proxy.token());
    receive(send(&proxy.url(), &format!("POST {path}"), &headers, body))
}

/// Input, output, cache reads, cache writes and reasoning.
fn counts(record: &Record, model: &str) -> [u64; 5] {
    let usage = record.models[model];
    [usage.input, usage.output, usage.cached, usage.cache_write, usage.reasoning]
}

#[test]
fn each_api_passes_byte_for_byte_and_is_metered() {
    let completed =
        format!("data: {{\"type\":\"response.completed\",\"response\":{RESPONSE}}}\n\n");
    let cases = [
        ("/v1/messages?beta=true", format!("{MESSAGES_START}{MESSAGES_END}")),
        ("/v1/messages", MESSAGE.into()),
        ("/v1/responses", completed),
        ("/v1/responses", RESPONSE.into()),
        ("/v1/chat/completions", format!("{CHAT_START}data: {COMPLETION}\n\ndata: [DONE]\n\n")),
        ("/v1/chat/completions", COMPLETION.into()),
    ];
    for (path, body) in cases {
        let server = Server::new([reply(200, &body)]);
        let proxy = before(&server).start(listener()).unwrap();
        let (status, head, relayed) = post(&proxy, path, ASK);
        assert_eq!((status, &relayed), (200, &body));
        assert!(head.contains("request-id: r1"), "{head}");

        let request = server.requests.recv().unwrap();
        assert!(request.starts_with(&format!("post /gateway{path} ")), "{request}");
        assert!(request.ends_with(ASK) && request.contains("anthropic-beta: b"), "{request}");
        assert!(request.contains(&format!("x-api-key: {KEY}")) && !request.contains(proxy.token()));
        let record = proxy.finish();
        assert_eq!(counts(&record, "m"), [543, 60, 500, 40, 7], "{path}");
        assert_eq!((record.calls, record.usage().estimated, &record.error), (1, false, &None));
        assert!(!format!("{record:?}").contains(KEY));
    }
}

#[test]
fn a_stream_arrives_as_it_is_written_and_counts_when_the_run_is_killed() {
    let server = Server::new([reply(200, MESSAGES_START) + HOLD]);
    let proxy = before(&server).start(listener()).unwrap();
    let key = format!("x-api-key: {}", proxy.token());
    let mut stream = send(&proxy.url(), "POST /v1/messages", &key, ASK);
    assert!(read_until(&mut stream, "bytes\"}}\n\n").ends_with(MESSAGES_START));
    let record = proxy.finish();
    assert_eq!(counts(&record, "m"), [543, 4, 500, 40, 0]);
    assert_eq!((record.calls, record.usage().estimated, record.error), (0, true, None));
}

#[test]
fn a_reply_without_counts_is_estimated() {
    let server = Server::new([reply(200, CHAT_START)]);
    let proxy = before(&server).start(listener()).unwrap();
    post(&proxy, "/v1/chat/completions", ASK);
    let record = proxy.finish();
    assert_eq!(counts(&record, "asked"), [ASK.len().div_ceil(4) as u64, 2, 0, 0, 0]);
    assert_eq!((record.calls, record.usage().estimated, record.error), (1, true, None));
}

#[test]
fn faults_of_the_upstream_are_recorded_until_a_reply_follows() {
    let overloaded = r#"{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}"#;
    let cases = [
        (reply(529, overloaded), Some(529), "overloaded_error: Busy", 0),
        (reply(503, "<html>\ndown"), Some(503), "<html> down", 0),
        (reply(200, &format!("data: {overloaded}\n\n")), None, "overloaded_error: Busy", 0),
        (reply(200, overloaded), None, "overloaded_error: Busy", 0),
        (reply(200, MESSAGES_START), None, "broke off", 543),
        (String::new(), None, "no reply from 127.0.0.1", 0),
    ];
    for (fault, status, message, input) in cases {
        let server = Server::new([fault.clone(), fault, reply(200, MESSAGE)]);
        let proxy = before(&server).start(listener()).unwrap();
        post(&proxy, "/v1/messages", ASK);
        let record = proxy.finish();
        assert_eq!(
            (record.usage().input, record.calls, record.stop),
            (input, 0, None),
            "{message}"
        );
        let error = record.error.unwrap();
        assert!(error.status == status && error.message.contains(message), "{error:?}");

        let proxy = before(&server).start(listener()).unwrap();
        post(&proxy, "/v1/messages", ASK);
        post(&proxy, "/v1/messages", ASK);
        assert_eq!(proxy.finish().error, None);
    }
}

#[test]
fn a_lasting_outage_stops_the_run_but_one_with_replies_waits() {
    let stop_after = |replies: &[u16], patience| {
        let server = Server::new(replies.iter().map(|&status| reply(status, MESSAGE)));
        let proxy = before(&server).give_up_after(1, patience).start(listener()).unwrap();
        for _ in replies {
            post(&proxy, "/v1/messages", ASK);
        }
        proxy.finish().stop
    };
    let long = Duration::from_hours(1);
    assert_eq!(stop_after(&[503], long), None);
    assert_eq!(stop_after(&[503, 500], long), Some(Stop::Outage));
    assert_eq!(stop_after(&[400, 400], long), None);
    assert_eq!(stop_after(&[200, 503, 503], long), None);
    assert_eq!(stop_after(&[200, 503, 503], Duration::ZERO), Some(Stop::Outage));
    assert_eq!(stop_after(&[503, 200, 503], Duration::ZERO), None);
}

#[test]
fn a_rate_limit_is_waited_out_unless_it_is_about_credit() {
    for (words, expected) in [("Slow down.", 200), ("insufficient_quota", 429)] {
        let server = Server::new([reply(429, words), reply(429, words), reply(200, MESSAGE)]);
        let proxy = before(&server).give_up_after(1, Duration::from_mins(1));
        let proxy = proxy.start(listener()).unwrap();
        assert_eq!(post(&proxy, "/v1/messages", ASK).0, expected);
        assert_eq!(proxy.finish().retried.len(), if expected == 200 { 2 } else { 0 });
    }
}

/// It runs itself again, since the variable must be set when the process starts.
#[test]
fn a_tunnel_goes_through_the_machine_s_own_proxy() {
    if std::env::var_os("IS_BEHIND_A_PROXY").is_some() {
        let proxy =
            Proxy::builder().allow_hosts(["docs.invalid".into()]).start(listener()).unwrap();
        let login = base64::prelude::BASE64_STANDARD.encode(format!("run:{}", proxy.token()));
        let login = format!("proxy-authorization: Basic {login}");
        let mut tunnel = send(&proxy.url(), "CONNECT docs.invalid:443", &login, "");
        return assert!(read_until(&mut tunnel, "\r\n").contains(" 200 "));
    }
    let outer = Server::new([format!("HTTP/1.1 200 OK\r\n\r\n{HOLD}")]);
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.arg("a_tunnel_goes_through").env_clear().env("IS_BEHIND_A_PROXY", "1");
    assert!(
        again
            .env("HTTPS_PROXY", format!("http://me:pw@{}", outer.address))
            .status()
            .unwrap()
            .success()
    );
    let asked = outer.requests.recv().unwrap();
    assert!(asked.starts_with("connect docs.invalid:443") && asked.contains("basic"), "{asked}");
}

#[test]
fn a_rejected_key_stops_the_run_and_is_never_shown() {
    let server = Server::new([reply(401, &format!(r#"{{"error":"{KEY} is wrong"}}"#))]);
    let proxy = before(&server).start(listener()).unwrap();
    let (status, _, body) = post(&proxy, "/v1/messages", ASK);
    assert_eq!((status, &*body), (401, r#"{"error":"[key] is wrong"}"#));
    assert!(proxy.stopped().load(SeqCst));
    assert_eq!(proxy.finish().error.unwrap().to_string(), "HTTP 401: [key] is wrong");
}

#[test]
fn only_its_own_runs_inference_reaches_the_upstream() {
    let server = Server::new([reply(200, MESSAGE)]);
    let [proxy, other] = [(); 2].map(|()| before(&server).start(listener()).unwrap());
    for key in [format!("x-api-key: {}", other.token()), "x-api-key: ".into()] {
        assert_eq!(receive(send(&proxy.url(), "POST /v1/messages", &key, ASK)).0, 401);
    }
    for path in ["/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/messages"] {
        assert_eq!(post(&proxy, path, ASK).0, 404, "{path}");
    }
    for body in [
        "not JSON",
        r#"{"tools":[{"type":"web_search_20250305","name":"web_search"}]}"#,
        r#"{"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]}"#,
        r#"{"mcp_servers":[{}]}"#,
        r#"{"web_search_options":{}}"#,
        r#"{"messages":[{"content":[{"type":"document","source":{"type":"url"}}]}]}"#,
    ] {
        assert_eq!(post(&proxy, "/v1/messages", body).0, 400, "{body}");
    }
    assert!(server.requests.try_recv().is_err());
    assert!(proxy.finish().refused.contains("web_search_20250305"));
}

#[test]
fn a_redirect_is_neither_followed_nor_passed_on() {
    let elsewhere = Server::new([reply(200, MESSAGE)]);
    let location = format!("location: http://{}/v1/messages", elsewhere.address);
    let server =
        Server::new([format!("HTTP/1.1 307 X\r\n{location}\r\ncontent-length: 0\r\n\r\n")]);
    let proxy = before(&server).start(listener()).unwrap();
    let (status, head, _) = post(&proxy, "/v1/messages", ASK);
    assert!(status == 502 && !head.contains("location"), "{head}");
    assert!(elsewhere.requests.try_recv().is_err());
}

#[test]
fn no_request_is_forwarded_past_a_limit() {
    let spent = Arc::new(AtomicU64::new(0));
    let (adds, reads) = (Arc::clone(&spent), Arc::clone(&spent));
    let server = Server::new(vec![reply(200, &format!("{MESSAGES_START}{MESSAGES_END}")); 9]);
    let by_spending = before(&server)
        .on_spending(move |_, usage| _ = adds.fetch_add(usage.total(), SeqCst))
        .stop_when(move || reads.load(SeqCst) > 1000);
    for (builder, reason) in
        [(by_spending, Stop::Spending), (before(&server).max_turns(2), Stop::Turns)]
    {
        let proxy = builder.start(listener()).unwrap();
        assert_eq!([(); 3].map(|()| post(&proxy, "/v1/messages", ASK).0), [200, 200, 400]);
        assert!(proxy.stopped().load(SeqCst));
        assert_eq!((proxy.finish().stop, server.requests.try_iter().count()), (Some(reason), 2));
    }
    assert_eq!(spent.load(SeqCst), 1206);
}

#[test]
fn other_hosts_are_reached_only_when_allowed_and_without_the_key() {
    let [upstream, allowed, other] = [(); 3].map(|()| Server::new(vec![reply(200, "hello"); 2]));
    let proxy = before(&upstream).allow_hosts([allowed.address.clone()]).start(listener()).unwrap();
    let login = base64::prelude::BASE64_STANDARD.encode(format!("run:{}", proxy.token()));
    let login = format!("proxy-authorization: Basic {login}");
    let ask = |line: String, header: &str| send(&proxy.url(), &line, header, "");

    let mut tunnel = ask(format!("CONNECT {}", allowed.address), &login);
    assert!(read_until(&mut tunnel, "\r\n\r\n").contains(" 200 "));
    tunnel.get_ref().write_all(b"GET /a HTTP/1.0\r\n\r\n").unwrap();
    assert_eq!(receive(tunnel).2, "hello");
    assert_eq!(receive(ask(format!("GET http://{}/b", allowed.address), &login)).2, "hello");
    let requests: String = allowed.requests.try_iter().collect();
    assert!(requests.contains("get /b ") && !requests.contains(KEY) && !requests.contains("basic"));

    let mut anonymous = ask(format!("CONNECT {}", allowed.address), "accept: */*");
    assert!(read_until(&mut anonymous, "\r\n\r\n").contains(" 407 "));
    for address in [&other.address, &upstream.address] {
        assert!(
            read_until(&mut ask(format!("CONNECT {address}"), &login), "\r\n").contains(" 403 ")
        );
        assert_eq!(receive(ask(format!("GET http://{address}/"), &login)).0, 403);
    }
    assert!(other.requests.try_recv().is_err() && upstream.requests.try_recv().is_err());
    assert!(proxy.finish().refused.contains(&other.address));
}
