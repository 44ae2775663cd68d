//! A response's body as something that a model can read.

use encoding_rs::{Encoding, UTF_8};
use helve_media::{PdfPages, PdfView, prepare_picture, read_pdf};
use helve_process::Supervisor;
use helve_protocol::{Block, text_of};
use reqwest::Url;

use crate::html;

pub(crate) const MAX_TEXT_MEBIBYTES: usize = 10;
pub(crate) const MAX_PDF_MEBIBYTES: usize = 32;
/// The converters recurse once for each level of nesting. Untouched stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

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
) -> Result<Page, String> {
    if body.starts_with(b"%PDF-") || kind.starts_with("application/pdf") {
        let view = PdfView {
            pages: PdfPages::All,
            takes_file: false,
            sees_pictures: Some(false),
            max_tokens: u64::MAX,
        };
        return Ok(Page {
            url,
            text: text_of(&read_pdf(body, view, supervisor).await?),
            picture: None,
        });
    }
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let work = move || drop(sender.send(page(url, &kind, &body)));
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map_err(|error| error.to_string())?;
    receiver
        .await
        .map_err(|_| "its content could not be decoded")?
}

fn page(url: Url, kind: &str, body: &[u8]) -> Result<Page, String> {
    let essence = kind.split(';').next().unwrap_or_default().trim();
    if essence.starts_with("image/") && !essence.contains("svg") {
        return Ok(Page {
            url,
            text: "[A picture.]".to_owned(),
            picture: Some(prepare_picture(body)?.block),
        });
    }

    let is_html =
        essence.contains("html") || essence.is_empty() && body.trim_ascii_start().starts_with(b"<");
    let declared = charset(kind).or_else(|| is_html.then(|| html::declared_encoding(body))?);
    let (text, ..) = declared.unwrap_or(UTF_8).decode(body);
    if text.chars().take(8192).any(|c| c == '\0') {
        return Err(format!(
            "its content ({essence}) is not text. Download it with curl"
        ));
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
