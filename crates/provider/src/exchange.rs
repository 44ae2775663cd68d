//! One attempt: the request goes out, and the reply is read within limits of time and size.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use helve_protocol::{Env, Reply};
use reqwest::Response;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::{Instant, timeout};

use crate::body::Body;
use crate::client::Listener;
use crate::draft::Draft;
use crate::failure::{Failure, Fault};
use crate::{Api, Model, Request, anthropic, openai, responses};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// Pings are all that comes while some models think, which can take this long.
const PINGS_ONLY_TIMEOUT: Duration = Duration::from_secs(1800);
/// The wait for a body's last bytes, without which its connection cannot be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 256 << 10;

/// Turns one API's events into a [`Draft`].
pub(crate) trait Decoder: Send {
    /// Returns whether this was the stream's last event.
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure>;
    /// The stream closed before its last event. Returns whether the reply is whole all the same.
    fn closed(&mut self, draft: &mut Draft<'_>) -> bool;
    /// The server sent one JSON object instead of a stream.
    fn whole(&mut self, json: Value, draft: &mut Draft<'_>) -> Result<(), Failure>;
}

pub(crate) async fn exchange(
    model: &Model,
    request: Request<'_>,
    body: Body,
    on: &mut Listener<'_>,
) -> Result<Reply, Failure> {
    let provider = model.provider();
    let mut headers = provider.headers.clone();
    let mut key = None;
    let attempt = async {
        if let Some(source) = &provider.key {
            key = Some(
                source
                    .sign(&mut headers)
                    .await
                    .map_err(|why| Failure::new(Fault::NoKey, why))?,
            );
        }
        let mut decoder: Box<dyn Decoder> = match provider.api {
            Api::Anthropic => {
                anthropic::add_headers(&mut headers, model, request.options, &body.betas)?;
                Box::new(anthropic::Events::default())
            }
            Api::OpenAi => Box::new(openai::Chunks::default()),
            Api::Responses => Box::new(responses::Items::default()),
        };
        let mut url = provider.url.clone();
        if let Some(cloud) = &provider.cloud {
            url = cloud.url(&model.resolved.id);
            let authorised = Box::pin(cloud.authorise(&url, &mut headers, &body.pieces)).await;
            key.get_or_insert(authorised.map_err(|why| Failure::new(Fault::NoKey, why))?);
        }
        let limits = Limits::new(model.env());
        let response = send(model, url, headers, body.pieces, limits.answer).await?;
        let mut draft = Draft::new(model, request, on);
        read(response, &limits, &mut *decoder, &mut draft).await?;
        Ok(draft.finish())
    };
    let outcome: Result<Reply, Failure> = attempt.await;
    outcome
        .map_err(|failure| failure.scrubbed(key.as_deref().into_iter().chain(provider.secrets())))
}

struct Limits {
    answer: Duration,
    idle: Duration,
    pings_only: Duration,
}

impl Limits {
    fn new(env: &Env) -> Self {
        let chosen = env.millis("API_TIMEOUT_MS");
        Self {
            answer: chosen.unwrap_or(ANSWER_TIMEOUT),
            idle: env
                .millis("CLAUDE_STREAM_IDLE_TIMEOUT_MS")
                .or(chosen)
                .unwrap_or(IDLE_TIMEOUT),
            pings_only: chosen.unwrap_or(PINGS_ONLY_TIMEOUT),
        }
    }
}

async fn send(
    model: &Model,
    url: reqwest::Url,
    mut headers: HeaderMap,
    pieces: Vec<Bytes>,
    limit: Duration,
) -> Result<Response, Failure> {
    let provider = model.provider();
    let http = provider
        .http()
        .await
        .map_err(|why| Failure::new(Fault::Setup, why))?;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(
        CONTENT_LENGTH,
        pieces.iter().map(Bytes::len).sum::<usize>().into(),
    );
    let body =
        reqwest::Body::wrap_stream(stream::iter(pieces.into_iter().map(Ok::<_, Infallible>)));
    let sending = http.post(url).headers(headers).body(body).send();
    let mut response = within(limit, "no answer came", sending)
        .await?
        .map_err(Failure::transport)?;
    if response.status().is_success() {
        return Ok(response);
    }
    let mut body = Vec::new();
    let reading = async {
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    // The status is enough to act on, if the words do not come.
    let _ = timeout(ERROR_BODY_TIMEOUT.min(limit), reading).await;
    Err(Failure::response(
        response.status(),
        response.headers(),
        &body,
    ))
}

async fn read(
    response: Response,
    limits: &Limits,
    decoder: &mut dyn Decoder,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let is_framed = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind == "application/vnd.amazon.eventstream");
    let mut chunks = pin!(bounded(response, limits.idle));
    if is_framed {
        let mut frames = helve_cloud::Frames::default();
        let as_text = chunks.map(move |chunk| {
            let events = frames.push(&chunk?).map_err(Failure::broken)?;
            Ok(events
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect::<String>()
                .into())
        });
        return read_events(as_text, limits.pings_only, decoder, draft).await;
    }
    // Servers mislabel their replies, so the first byte decides what this one is.
    let first = within(limits.pings_only, "the reply did not begin", async {
        loop {
            let chunk = chunks
                .next()
                .await
                .ok_or_else(|| Failure::broken("it was empty"))??;
            // Some servers send blanks to keep the connection open.
            let start = chunk.slice_ref(chunk.trim_ascii_start());
            if !start.is_empty() {
                return Ok::<_, Failure>(start);
            }
        }
    });
    let first = first.await??;
    match first.first() {
        Some(b'<') => Err(Failure::new(
            Fault::WrongAddress,
            "the answer is a web page",
        )),
        Some(b'{' | b'[') => {
            let mut json = first.to_vec();
            within(limits.pings_only, "the reply did not end", async {
                while let Some(chunk) = chunks.next().await {
                    json.extend_from_slice(&chunk?);
                }
                Ok::<_, Failure>(())
            })
            .await??;
            decoder.whole(parse(&json)?, draft)
        }
        _ => {
            // The blank line ends a last event that the server left open.
            let [first, last] =
                [first, Bytes::from_static(b"\n\n")].map(|chunk| stream::iter([Ok(chunk)]));
            read_events(
                first.chain(chunks).chain(last),
                limits.pings_only,
                decoder,
                draft,
            )
            .await
        }
    }
}

async fn read_events(
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
    pings_only: Duration,
    decoder: &mut dyn Decoder,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let mut events = pin!(SseStream::from_bytes_stream(chunks));
    let mut last_news = Instant::now();
    loop {
        let next = timeout(
            pings_only.saturating_sub(last_news.elapsed()),
            events.next(),
        )
        .await;
        let event = match next.map_err(|_| stalled("the reply did not go on", pings_only))? {
            Some(Ok(event)) => event,
            Some(Err(sse_stream::Error::Body(error))) => {
                return Err(error
                    .downcast()
                    .map_or_else(|other| Failure::broken(other.to_string()), |f| *f));
            }
            Some(Err(error)) => {
                return Err(Failure::broken(format!(
                    "it is not an event stream ({error})"
                )));
            }
            None if decoder.closed(draft) => return Ok(()),
            None => return Err(Failure::broken("the stream closed before its end")),
        };
        let data = event.data.as_deref().unwrap_or_default().trim();
        if data.is_empty() || event.event.as_deref() == Some("ping") {
            continue;
        }
        last_news = Instant::now();
        if decoder.event(data, draft)? {
            let _ = timeout(DRAIN_TIMEOUT, async {
                while let Some(Ok(_)) = events.next().await {}
            })
            .await;
            return Ok(());
        }
    }
}

/// The body's chunks, each within `idle` of the last and all within the limit of size.
fn bounded(response: Response, idle: Duration) -> impl Stream<Item = Result<Bytes, Failure>> {
    stream::try_unfold((response, 0), move |(mut response, size)| async move {
        let chunk = within(idle, "the reply did not go on", response.chunk()).await?;
        let Some(chunk) = chunk.map_err(Failure::transport)? else {
            return Ok(None);
        };
        let size = size + chunk.len();
        if size > MAX_REPLY_BYTES {
            return Err(Failure::new(
                Fault::Oversized,
                format!("the reply passed {} MiB", MAX_REPLY_BYTES >> 20),
            ));
        }
        Ok(Some((chunk, (response, size))))
    })
}

pub(crate) fn parse(json: &[u8]) -> Result<Value, Failure> {
    serde_json::from_slice(json)
        .map_err(|error| Failure::broken(format!("it is not valid JSON ({error})")))
}

async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    timeout(limit, work).await.map_err(|_| stalled(what, limit))
}

fn stalled(what: &str, limit: Duration) -> Failure {
    Failure::new(
        Fault::Stalled,
        format!("timed out: {what} within {} s", limit.as_secs_f64()),
    )
}
