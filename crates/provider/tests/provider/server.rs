//! An HTTP server that gives scripted answers, and keeps the requests.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub(crate) struct Answer {
    status: u16,
    headers: String,
    chunks: Vec<Vec<u8>>,
    pub ending: Ending,
}

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Clean,
    HangUp,
    Silence,
}

impl Answer {
    /// Each is an HTTP chunk of its own, so that the client meets exactly these borders.
    pub(crate) fn chunks(chunks: Vec<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: String::new(),
            chunks,
            ending: Ending::Clean,
        }
    }

    pub(crate) fn plain(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            ..Self::chunks(vec![body.to_string().into_bytes()])
        }
    }

    pub(crate) fn stream(events: &[Value]) -> Self {
        Self::plain(200, event_stream(events))
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        write!(self.headers, "{name}: {value}\r\n").unwrap();
        self
    }

    pub(crate) fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

/// A string stands for itself, as `[DONE]` must.
pub(crate) fn event_stream(events: &[Value]) -> String {
    let event = |event: &Value| {
        let name = event["type"]
            .as_str()
            .map(|name| format!("event: {name}\n"))
            .unwrap_or_default();
        format!(
            "{name}data: {}\n\n",
            event
                .as_str()
                .map_or_else(|| event.to_string(), str::to_owned)
        )
    };
    events.iter().map(event).collect()
}

#[derive(Clone)]
pub(crate) struct Received {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

pub(crate) struct Server {
    pub address: String,
    received: Arc<Mutex<Vec<Received>>>,
    pages: Arc<Mutex<HashMap<String, Value>>>,
}

impl Server {
    pub(crate) async fn start(answers: Vec<Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let pages = Arc::new(Mutex::new(HashMap::<String, Value>::new()));
        let known = pages.clone();
        let mut answers = answers.into_iter();
        tokio::spawn(async move {
            loop {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let request = receive(&mut socket).await;
                let answer = if request.body.is_null() || request.path.ends_with("/api/show") {
                    let path = request.path.split('?').next().unwrap();
                    match known.lock().unwrap().get(path) {
                        Some(page) => Answer::plain(200, page),
                        None => Answer::plain(404, "404 page not found"),
                    }
                } else {
                    log.lock().unwrap().push(request);
                    let surplus = || Answer::plain(418, "the script has no more answers");
                    answers.next().unwrap_or_else(surplus)
                };
                tokio::spawn(send(socket, answer));
            }
        });
        Self {
            address,
            received,
            pages,
        }
    }

    /// Sets the answer to a question about the server. Those are no part of the script.
    pub(crate) fn page(&self, path: &str, page: impl Into<Value>) {
        self.pages
            .lock()
            .unwrap()
            .insert(path.to_owned(), page.into());
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

async fn receive(socket: &mut BufReader<TcpStream>) -> Received {
    let mut lines = socket.lines();
    let path = lines
        .next_line()
        .await
        .unwrap()
        .unwrap()
        .split(' ')
        .nth(1)
        .unwrap()
        .to_owned();
    let mut headers = HashMap::new();
    while let Some((name, value)) = lines.next_line().await.unwrap().unwrap().split_once(": ") {
        headers.insert(name.to_owned(), value.to_owned());
    }
    let length = headers.get("content-length").cloned();
    let mut body = vec![0; length.as_ref().map_or(0, |it| it.parse().unwrap())];
    socket.read_exact(&mut body).await.unwrap();
    Received {
        path,
        headers,
        body: match length {
            Some(_) => serde_json::from_slice(&body).unwrap(),
            None => Value::Null,
        },
    }
}

async fn send(mut socket: BufReader<TcpStream>, answer: Answer) -> io::Result<()> {
    let Answer {
        status,
        headers,
        chunks,
        ending,
    } = answer;
    let head = format!(
        "HTTP/1.1 {status} \r\nconnection: close\r\ntransfer-encoding: chunked\r\n{headers}\r\n"
    );
    let mut bytes = head.into_bytes();
    for chunk in chunks.iter().filter(|chunk| !chunk.is_empty()) {
        bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    socket.write_all(&bytes).await?;
    match ending {
        Ending::Clean => socket.write_all(b"0\r\n\r\n").await,
        Ending::HangUp => Ok(()),
        Ending::Silence => std::future::pending().await,
    }
}
