//! A parsed PDF: the file itself, and the text and picture of each page.

use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::{self, LoadPdfError};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use helve_protocol::{Block, MediaSource};

use crate::{MediaError, pdf_text, prepare_picture};

/// A document is sent again with every later request, and a request holds 32 MB at most.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// Small print is legible at this size, and APIs scale down what is larger.
const PAGE_SIDE: f32 = 1568.0;

pub(crate) struct Pdf {
    bytes: Arc<Vec<u8>>,
    parsed: hayro_syntax::Pdf,
}

impl Pdf {
    pub(crate) fn open(bytes: Vec<u8>) -> Result<Self, MediaError> {
        let bytes = Arc::new(bytes);
        let parsed = hayro_syntax::Pdf::new(bytes.clone()).map_err(|error| match error {
            LoadPdfError::Decryption(_) => MediaError::Encrypted,
            _ => MediaError::NotAPdf,
        })?;
        if parsed.pages().is_empty() {
            return Err(MediaError::NoPages);
        }
        Ok(Self { bytes, parsed })
    }

    pub(crate) fn page_count(&self) -> usize {
        self.parsed.pages().len()
    }

    /// The file itself, unless an API would refuse it: one that is large, encrypted or cut short.
    pub(crate) fn document(&self) -> Option<Block> {
        let holds =
            |bytes: &[u8], word: &[u8]| bytes.windows(word.len()).any(|window| window == word);
        let end = self.bytes.rchunks(1024).next().unwrap_or_default();
        let is_whole = self.bytes.starts_with(b"%PDF-") && holds(end, b"%%EOF");
        let is_fit =
            self.bytes.len() <= MAX_DOCUMENT_BYTES && is_whole && !holds(&self.bytes, b"/Encrypt");
        let media_type = "application/pdf".to_owned();
        is_fit.then(|| Block::Document {
            source: MediaSource::Base64 {
                media_type,
                data: BASE64_STANDARD.encode(&*self.bytes),
            },
        })
    }

    /// The text of each of `pages`, which count from 0.
    pub(crate) fn texts(&self, pages: Range<usize>) -> impl Iterator<Item = String> {
        let cache = InterpreterCache::new();
        self.parsed
            .pages()
            .iter()
            .skip(pages.start)
            .take(pages.len())
            .map(move |page| pdf_text::extract(page, &cache))
    }

    pub(crate) fn picture(&self, index: usize) -> Result<Block, MediaError> {
        let page = self
            .parsed
            .pages()
            .get(index)
            .ok_or(MediaError::PastTheEnd {
                total: self.page_count(),
            })?;
        let (width, height) = page.render_dimensions();
        let scale = PAGE_SIDE / width.max(height);
        let size = PixmapSettings {
            x_scale: scale,
            y_scale: scale,
            bg_color: WHITE,
        };
        let cache = RenderCache::new();
        let interpreter = InterpreterSettings::default();
        let drawn = hayro::render(
            page,
            &cache,
            &interpreter,
            &RenderSettings::default(),
            &size,
        );
        let png = drawn
            .into_png()
            .map_err(|error| MediaError::BadPicture(error.to_string()))?;
        Ok(prepare_picture(&png)?.block)
    }
}
