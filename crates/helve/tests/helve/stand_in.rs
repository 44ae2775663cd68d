//! A provider on loopback that lists its models and checks its key. It speaks Chat Completions.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::model::read_request;
use crate::project::Project;

pub(crate) const RIGHT_KEY: &str = "right-key-0123456789abcdef";

#[derive(Clone)]
pub(crate) struct StandIn {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub needs_key: bool,
    /// As at OpenRouter, the list of models says nothing of the key.
    pub lists_to_anyone: bool,
    /// Each request for a reply is told to come back after this many seconds.
    pub rate_limit: Option<u64>,
    pub replies: usize,
}

/// A port that refuses connections, and that nothing else can take.
pub(crate) struct ClosedPort(TcpSocket);

impl StandIn {
    pub(crate) fn start(state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stand_in = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(state)),
        };
        let server = stand_in.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || while server.serve(&stream).is_some() {});
            }
        });
        stand_in
    }

    pub(crate) fn with_key() -> Self {
        Self::start(State {
            needs_key: true,
            ..State::default()
        })
    }

    pub(crate) fn replies(&self) -> usize {
        self.state.lock().unwrap().replies
    }

    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let (head, body) = read_request(stream)?;
        let mut state = self.state.lock().unwrap();
        let is_list = head.starts_with("GET /v1/models");
        let is_open = !state.needs_key || (is_list && state.lists_to_anyone);
        let (status, answer) = if !is_open && !head.contains(RIGHT_KEY) {
            (401, json!({ "error": { "message": "Invalid key." } }))
        } else if is_list {
            let entry = |id| json!({ "id": id, "owned_by": "vllm", "max_model_len": 50_000 });
            (200, json!({ "data": [entry("coder"), entry("poet")] }))
        } else if !head.starts_with("POST /v1/chat/completions") {
            (404, json!({}))
        } else if state.rate_limit.is_some() {
            (429, json!({ "error": { "message": "Come back later." } }))
        } else {
            state.replies += 1;
            let request: Value = serde_json::from_slice(&body).ok()?;
            let content = format!("Greetings from {}.", request["model"].as_str()?);
            (
                200,
                json!({ "choices": [{ "message": { "content": content } }] }),
            )
        };
        let answer = answer.to_string();
        let head = format!(
            "HTTP/1.1 {status} -\r\nretry-after: {}\r\ncontent-length: {}\r\n\r\n",
            state.rate_limit.unwrap_or(0),
            answer.len(),
        );
        stream.write_all((head + &answer).as_bytes()).ok()
    }
}

impl ClosedPort {
    pub(crate) fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub(crate) fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }
}

/// A project with no key, whose user has `settings`. The local servers that those do not place
/// are at a closed port, so that helve never meets one that this machine really runs.
pub(crate) fn without_model(mut settings: Value) -> (Project, ClosedPort) {
    let mut project = Project::new();
    project
        .env
        .retain(|(name, _)| !name.starts_with("ANTHROPIC_"));
    let closed = ClosedPort::new();
    for name in ["ollama", "lmstudio", "llamacpp", "vllm"] {
        let provider = &mut settings["providers"][name];
        if provider.is_null() {
            *provider = json!({ "baseUrl": format!("http://{}", closed.address()) });
        }
    }
    project.settings(settings);
    (project, closed)
}
