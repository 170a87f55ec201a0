//! A scriptable model server on a loopback port. It speaks Ollama's API and, under `/v1`, the
//! chat completions API, for one model named `m`. A script writes Anthropic's replies itself.

#![allow(dead_code, reason = "the tests of two packages and a benchmark each use a part")]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

/// A chat request.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// How many came before it.
    pub(crate) number: usize,
    pub(crate) headers: String,
    pub(crate) body: Value,
}

impl Request {
    pub(crate) fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// The first user message.
    pub(crate) fn question(&self) -> &str {
        let user = self.messages().iter().find(|message| message["role"] == "user");
        user.unwrap()["content"].as_str().unwrap()
    }

    /// The text of every message.
    pub(crate) fn text(&self) -> String {
        self.messages().iter().filter_map(|message| message["content"].as_str()).collect()
    }

    /// How often the model has spoken already.
    pub(crate) fn turn(&self) -> usize {
        self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    pub(crate) fn has_tools(&self) -> bool {
        self.body.get("tools").is_some()
    }
}

pub(crate) enum Reply {
    /// A message, with the prompt's tokens if they are not to be its bytes over four.
    Message(Value, Option<usize>),
    /// A status, further header lines and a body.
    Http(u16, &'static str, String),
    /// Half of a body, and then the connection closes.
    Torn,
}

impl Reply {
    pub(crate) fn say(text: impl Into<String>) -> Self {
        Self::Message(json!({ "role": "assistant", "content": text.into() }), None)
    }

    pub(crate) fn call(tool: &str, arguments: &Value) -> Self {
        let calls = json!([{ "function": { "name": tool, "arguments": arguments } }]);
        Self::Message(json!({ "role": "assistant", "content": "", "tool_calls": calls }), None)
    }

    pub(crate) fn error(status: u16, message: &str) -> Self {
        Self::Http(status, "", json!({ "error": { "message": message } }).to_string())
    }

    /// Reports that the prompt had this many tokens.
    pub(crate) fn having_read(self, tokens: usize) -> Self {
        match self {
            Self::Message(message, _) => Self::Message(message, Some(tokens)),
            other => other,
        }
    }
}

struct State {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    count: AtomicUsize,
    latest: Mutex<Option<Request>>,
    digest: Mutex<String>,
    down: AtomicBool,
}

pub(crate) struct Mock {
    address: SocketAddr,
    state: Arc<State>,
    listening: Option<JoinHandle<()>>,
}

impl Mock {
    pub(crate) fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let state = Arc::new(State {
            script: Box::new(script),
            count: AtomicUsize::new(0),
            latest: Mutex::default(),
            digest: Mutex::new("d1".into()),
            down: AtomicBool::new(false),
        });
        let mut mock = Self { address: ([127, 0, 0, 1], 0).into(), state, listening: None };
        mock.resume();
        mock
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// How many chat requests have come.
    pub(crate) fn count(&self) -> usize {
        self.state.count.load(Ordering::SeqCst)
    }

    pub(crate) fn latest(&self) -> Request {
        self.state.latest.lock().unwrap().clone().unwrap()
    }

    pub(crate) fn set_digest(&self, digest: &str) {
        *self.state.digest.lock().unwrap() = digest.into();
    }

    /// Closes the port, and each open connection at its next request.
    pub(crate) fn stop(&mut self) {
        if let Some(listening) = self.listening.take() {
            self.state.down.store(true, Ordering::SeqCst);
            let _ = TcpStream::connect(self.address);
            listening.join().unwrap();
        }
    }

    /// Listens again, on the same port.
    pub(crate) fn resume(&mut self) {
        let listener = TcpListener::bind(self.address).unwrap();
        self.address = listener.local_addr().unwrap();
        let state = Arc::clone(&self.state);
        state.down.store(false, Ordering::SeqCst);
        self.listening = Some(thread::spawn(move || {
            let open = listener.incoming().take_while(|_| !state.down.load(Ordering::SeqCst));
            for stream in open.flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || serve(&stream, &state));
            }
        }));
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.stop();
    }
}

fn serve(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let mut headers = String::new();
        while !headers.ends_with("\r\n\r\n") {
            if reader.read_line(&mut headers)? == 0 || state.down.load(Ordering::SeqCst) {
                return Ok(());
            }
        }
        let lower = headers.to_lowercase();
        let length = lower.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let Some((status, more, body)) = respond(headers, &body, state) else {
            return stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"message\":");
        };
        let length = body.len();
        let head = format!("content-type: application/json\r\ncontent-length: {length}\r\n{more}");
        stream.write_all(format!("HTTP/1.1 {status} Mock\r\n{head}\r\n{body}").as_bytes())?;
    }
}

fn respond(headers: String, body: &[u8], state: &State) -> Option<(u16, &'static str, String)> {
    let path = headers.split(' ').nth(1).unwrap_or("").to_owned();
    let document = match path.as_str() {
        "/api/tags" => {
            json!({ "models": [{ "name": "m:latest", "digest": *state.digest.lock().unwrap() }] })
        }
        "/api/show" => json!({ "model_info": { "mock.context_length": 8192 } }),
        "/v1/models" => json!({ "data": [{ "id": "m" }] }),
        "/v1/models/m" => json!({ "id": "m" }),
        _ if ["/api/chat", "/chat/completions", "/messages"]
            .iter()
            .any(|end| path.contains(end)) =>
        {
            let number = state.count.fetch_add(1, Ordering::SeqCst);
            let request = Request { number, headers, body: serde_json::from_slice(body).ok()? };
            *state.latest.lock().unwrap() = Some(request.clone());
            match (state.script)(&request) {
                Reply::Message(message, read) => {
                    completion(&path, &message, read.unwrap_or(body.len() / 4))
                }
                Reply::Http(status, more, body) => return Some((status, more, body)),
                Reply::Torn => return None,
            }
        }
        _ => return Some((404, "", "no such page".into())),
    };
    Some((200, "", document.to_string()))
}

/// Every reply has 10 tokens and, under `/v1`, half of every prompt is cached.
fn completion(path: &str, message: &Value, read: usize) -> Value {
    if path == "/api/chat" {
        return json!({
            "message": message, "done": true, "done_reason": "stop",
            "prompt_eval_count": read, "eval_count": 10,
        });
    }
    json!({
        "id": "mock", "object": "chat.completion", "created": 0, "model": "m",
        "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }],
        "usage": {
            "prompt_tokens": read, "completion_tokens": 10, "total_tokens": read + 10,
            "prompt_tokens_details": { "cached_tokens": read / 2 },
        },
    })
}
