//! What a reader is shown of a PDF.

use std::ops::Range;

use helve_protocol::{Block, estimate_tokens};
use serde::{Deserialize, Serialize};

use crate::pdf::Pdf;

const MAX_WHOLE_PAGES: usize = 10;
const MAX_RANGE_PAGES: usize = 20;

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
    pub(crate) fn show(&self, bytes: Vec<u8>) -> Result<Vec<Block>, String> {
        let (pdf, max_tokens) = (Pdf::open(bytes)?, self.max_tokens);
        let total = pdf.page_count();
        let range = match &self.pages {
            PdfPages::Typed(pages) => page_range(pages, total)?,
            PdfPages::All => 0..total,
            PdfPages::AllIfShort if total <= MAX_WHOLE_PAGES => 0..total,
            PdfPages::AllIfShort => {
                return Err(format!(
                    "it has {total} pages, and only {MAX_WHOLE_PAGES} are read whole. Pass `pages`, such as \
                 \"1-5\", for up to {MAX_RANGE_PAGES} at a time"
                ));
            }
        };
        if let Some(document) = self.takes_file.then(|| pdf.document()).flatten() {
            return Ok(vec![
                Block::text(format!("[A PDF, whole. Pages: {total}.]")),
                document,
            ]);
        }

        let (mut blocks, mut tokens) = (Vec::new(), 0);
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
                _ if tokens > max_tokens => text
                    .chars()
                    .take(max_tokens as usize)
                    .chain("\n[The rest is cut.]".chars())
                    .collect(),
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
fn page_range(pages: &str, total: usize) -> Result<Range<usize>, String> {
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
    let Some((first, last)) = number(first)
        .zip(last)
        .filter(|(first, last)| first <= last)
    else {
        return Err("`pages` must be a page or a range, such as \"3\" or \"1-5\"".to_owned());
    };
    let range = first - 1..last.min(total);
    match range.len() {
        0 => Err(format!("its last page is {total}")),
        1..=MAX_RANGE_PAGES => Ok(range),
        count => Err(format!(
            "that is {count} pages, and one read takes at most {MAX_RANGE_PAGES}"
        )),
    }
}
