//! Tunnels to the hosts that a spec allows.

use std::io;

use ctxlab_models::RequestError;
use http_body_util::BodyExt as _;
use hyper::body::Incoming;
use hyper::header::{HeaderValue, PROXY_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use reqwest::redirect::Policy;
use tokio::net::TcpStream;
use tower_service::Service as _;

use super::forward::PER_CONNECTION;
use super::{Body, Shared, refusal, whole};

/// Answers a request that names another host: a `CONNECT`, or one in plain HTTP.
pub(super) async fn open(shared: &Shared, request: Request<Incoming>) -> Response<Body> {
    let is_connect = request.method() == Method::CONNECT;
    let is_secure = is_connect || request.uri().scheme_str() == Some("https");
    let host = request.uri().host().unwrap_or("").to_ascii_lowercase();
    let port = request.uri().port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    let target = format!("{host}:{port}");
    if !shared.options.allow_hosts.iter().any(|pattern| allows(pattern, &host, port)) {
        return shared.forbid(&target, StatusCode::FORBIDDEN);
    }
    let opened = if is_connect {
        splice(&target, request).await.map_err(|error| error.to_string())
    } else {
        relay(request).await.map_err(|error| RequestError::from(error).to_string())
    };
    opened.unwrap_or_else(|problem| {
        refusal(StatusCode::BAD_GATEWAY, &format!("cannot reach {target}: {problem}"))
    })
}

/// A connection to `target`, through this machine's own proxy if `HTTPS_PROXY` names one for it.
async fn connect(target: &str) -> io::Result<TcpStream> {
    let address = format!("https://{target}");
    let uri = address.parse().map_err(io::Error::other)?;
    let Some(proxy) = Matcher::from_env().intercept(&uri).filter(|_| !is_local(&address)) else {
        return TcpStream::connect(target).await;
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    Ok(tunnel.call(uri).await.map_err(io::Error::other)?.into_inner())
}

fn is_local(address: &str) -> bool {
    address.parse().is_ok_and(|url| ctxlab_models::is_loopback(&url))
}

async fn splice(target: &str, request: Request<Incoming>) -> io::Result<Response<Body>> {
    let mut server = connect(target).await?;
    server.set_nodelay(true)?;
    tokio::spawn(async move {
        let mut client = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
        tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
    });
    Ok(Response::new(whole("")))
}

/// Passes one request on. The client is a new one, which knows nothing of the credential.
async fn relay(request: Request<Incoming>) -> reqwest::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    for name in PER_CONNECTION.into_iter().chain(["proxy-authorization", "proxy-connection"]) {
        head.headers.remove(name);
    }
    let client = reqwest::Client::builder().redirect(Policy::none());
    let client =
        if is_local(&head.uri.to_string()) { client.no_proxy() } else { client }.build()?;
    let request = client.request(head.method, head.uri.to_string()).headers(head.headers);
    let mut reply = Response::from(request.body(reqwest::Body::wrap(body)).send().await?);
    for name in PER_CONNECTION {
        reply.headers_mut().remove(name);
    }
    Ok(reply.map(|body| body.map_err(io::Error::other).boxed_unsync()))
}

/// Asks for the run's login. Git sends it only when asked.
pub(super) fn challenge() -> Response<Body> {
    let status = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
    let mut response = refusal(status, "this proxy serves another run");
    let scheme = HeaderValue::from_static("Basic realm=\"ctxlab\"");
    response.headers_mut().insert(PROXY_AUTHENTICATE, scheme);
    response
}

fn allows(pattern: &str, host: &str, port: u16) -> bool {
    let pattern = pattern.trim().to_ascii_lowercase();
    let with_port = pattern.rsplit_once(':').and_then(|(name, n)| Some((name, n.parse().ok()?)));
    let (name, ports) = with_port.map_or((&*pattern, [80, 443]), |(name, port)| (name, [port; 2]));
    let domain = name.strip_prefix('*').filter(|domain| domain.starts_with('.'));
    ports.contains(&port) && domain.map_or(host == name, |domain| host.ends_with(domain))
}

#[cfg(test)]
mod tests {
    use super::allows;

    #[test]
    fn a_pattern_allows_its_own_hosts_and_port_only() {
        assert!(allows("Docs.Example", "docs.example", 443));
        assert!(!allows("docs.example", "docs.example", 22));
        assert!(!allows("docs.example", "mydocs.example", 443));
        assert!(allows("*.docs.example:8443", "a.docs.example", 8443));
        assert!(!allows("*.docs.example", "mydocs.example", 443));
        assert!(!allows("*", "docs.example", 443));
    }
}
