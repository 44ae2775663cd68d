//! What a reader is shown of a PDF.

use std::ops::Range;

use helve_protocol::{Block, estimate_tokens};
use serde::{Deserialize, Serialize};

use crate::MediaError;
use crate::pdf::Pdf;

pub(crate) const MAX_WHOLE_PAGES: usize = 10;
pub(crate) const MAX_RANGE_PAGES: usize = 20;

#[derive(Deserialize, Serialize)]
pub struct PdfView {
    pub pages: PdfPages,
    /// Whether the file itself will do.
    pub takes_file: bool,
    /// `None` for a script, which gets a picture only of a page that has no text.
    pub sees_pictures: Option<bool>,
    pub max_tokens: u64,
}

#[derive(Deserialize, Serialize)]
pub enum PdfPages {
    All,
    AllIfShort,
    /// A range, as a model wrote it.
    Typed(String),
}

impl PdfView {
    pub(crate) fn show(&self, bytes: Vec<u8>) -> Result<Vec<Block>, MediaError> {
        let pdf = Pdf::open(bytes)?;
        let max_tokens = self.max_tokens;
        let total = pdf.page_count();
        let range = match &self.pages {
            PdfPages::Typed(pages) => page_range(pages, total)?,
            PdfPages::All => 0..total,
            PdfPages::AllIfShort if total <= MAX_WHOLE_PAGES => 0..total,
            PdfPages::AllIfShort => return Err(MediaError::TooLong { total }),
        };
        if self.takes_file
            && let Some(document) = pdf.document()
        {
            return Ok(vec![
                Block::text(format!("[A PDF, whole. Pages: {total}.]")),
                document,
            ]);
        }

        let mut blocks = Vec::new();
        let mut tokens = 0;
        for (text, number) in pdf.texts(range.clone()).zip(range.start + 1..) {
            tokens += estimate_tokens(&text);
            if tokens > max_tokens && !blocks.is_empty() {
                let rest = format!(
                    "[PARTIAL view. Go on with pages=\"{number}-{}\".]",
                    range.end
                );
                blocks.push(Block::text(rest));
                break;
            }
            let shown = match text.as_str() {
                "" => "[This page has no text. It is blank, or a scan.]".to_owned(),
                // One character may cost a token.
                _ if tokens > max_tokens => {
                    let start: String = text.chars().take(max_tokens as usize).collect();
                    format!("{start}\n[The rest is cut.]")
                }
                _ => text.clone(),
            };
            blocks.push(Block::text(format!("[Page {number} of {total}]\n{shown}")));
            if self.sees_pictures.unwrap_or(text.is_empty()) {
                let failed =
                    |cause| Block::text(format!("[The page could not be drawn: {cause}.]"));
                blocks.push(pdf.picture(number - 1).unwrap_or_else(failed));
            }
        }
        Ok(blocks)
    }
}

/// `3`, `1-5` or `7-`, as indices. A range may run past the end.
fn page_range(pages: &str, total: usize) -> Result<Range<usize>, MediaError> {
    let (first, last) = pages.split_once(['-', '–']).unwrap_or((pages, pages));
    let number = |text: &str| {
        text.trim()
            .parse::<usize>()
            .ok()
            .filter(|&number| number > 0)
    };
    let last = if last.trim().is_empty() {
        Some(usize::MAX)
    } else {
        number(last)
    };
    let range = match (number(first), last) {
        (Some(first), Some(last)) if first <= last => first - 1..last.min(total),
        _ => return Err(MediaError::NotARange),
    };
    match range.len() {
        0 => Err(MediaError::PastTheEnd { total }),
        1..=MAX_RANGE_PAGES => Ok(range),
        count => Err(MediaError::RangeTooLong { count }),
    }
}
