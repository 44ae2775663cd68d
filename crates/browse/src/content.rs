//! A response's body as something that a model can read.

use encoding_rs::{Encoding, UTF_8};
use helve_media::{PdfPages, PdfView, prepare_picture, read_pdf};
use helve_process::Supervisor;
use helve_protocol::{Block, text_of};
use reqwest::Url;

use crate::{FetchError, html};

pub(crate) const MAX_TEXT_MEBIBYTES: usize = 10;
pub(crate) const MAX_PDF_MEBIBYTES: usize = 32;
/// The converters recurse once for each level of nesting. Untouched stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

/// How far into a body a NUL shows that it is not text.
const SNIFFED_CHARS: usize = 8192;

pub struct Page {
    /// Where the redirects ended.
    pub url: Url,
    pub text: String,
    pub picture: Option<Block>,
}

/// `kind` is the `Content-Type`, in lower case. The work has a thread to itself, so a panic in a
/// decoder fails this page alone.
pub(crate) async fn convert(
    url: Url,
    kind: String,
    body: Vec<u8>,
    supervisor: &Supervisor,
) -> Result<Page, FetchError> {
    if body.starts_with(b"%PDF-") || kind.starts_with("application/pdf") {
        let view = PdfView {
            pages: PdfPages::All,
            takes_file: false,
            sees_pictures: Some(false),
            max_tokens: u64::MAX,
        };
        let text = text_of(&read_pdf(body, view, supervisor).await?);
        return Ok(Page {
            url,
            text,
            picture: None,
        });
    }
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Nobody receives it if the call was interrupted.
    let work = move || drop(sender.send(page(url, &kind, &body)));
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map_err(FetchError::undecodable)?;
    receiver
        .await
        .map_err(|_| FetchError::undecodable("the decoder crashed"))?
}

fn page(url: Url, kind: &str, body: &[u8]) -> Result<Page, FetchError> {
    let essence = kind.split(';').next().unwrap_or_default().trim();
    if essence.starts_with("image/") && !essence.contains("svg") {
        return Ok(Page {
            url,
            text: "[A picture.]".to_owned(),
            picture: Some(prepare_picture(body)?.block),
        });
    }

    let looks_like_html = essence.is_empty() && body.trim_ascii_start().starts_with(b"<");
    let is_html = essence.contains("html") || looks_like_html;
    let declared = match charset(kind) {
        None if is_html => html::declared_encoding(body),
        in_header => in_header,
    };
    let (text, ..) = declared.unwrap_or(UTF_8).decode(body);
    if text.chars().take(SNIFFED_CHARS).any(|c| c == '\0') {
        let media_type = essence.to_owned();
        return Err(FetchError::NotText { media_type });
    }
    let text = if is_html {
        html::to_markdown(&text, &url)?
    } else {
        text.into_owned()
    };
    Ok(Page {
        url,
        text,
        picture: None,
    })
}

pub(crate) fn charset(content_type: &str) -> Option<&'static Encoding> {
    let label = content_type.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label_no_replacement(label.trim().trim_matches(['"', '\'']).as_bytes())
}
