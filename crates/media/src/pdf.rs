use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::{self, LoadPdfError};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use helve_protocol::{Block, MediaSource};

use crate::{pdf_text, prepare_picture};

/// A document is sent again with every later request, and a request holds 32 MB at most.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// Small print is legible at this size, and APIs scale down what is larger.
const PAGE_SIDE: f32 = 1568.0;

pub(crate) struct Pdf {
    bytes: Arc<Vec<u8>>,
    parsed: hayro_syntax::Pdf,
}

impl Pdf {
    pub(crate) fn open(bytes: Vec<u8>) -> Result<Self, String> {
        let bytes = Arc::new(bytes);
        let parsed = hayro_syntax::Pdf::new(bytes.clone()).map_err(|error| match error {
            LoadPdfError::Decryption(_) => "it is encrypted, and needs a password",
            _ => "it is not a PDF, or is damaged",
        })?;
        if parsed.pages().is_empty() {
            return Err("it has no pages".to_owned());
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
        let is_fit = self.bytes.len() <= MAX_DOCUMENT_BYTES
            && self.bytes.starts_with(b"%PDF-")
            && self
                .bytes
                .rchunks(1024)
                .next()
                .is_some_and(|end| holds(end, b"%%EOF"))
            && !holds(&self.bytes, b"/Encrypt");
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

    pub(crate) fn picture(&self, index: usize) -> Result<Block, String> {
        let page = self
            .parsed
            .pages()
            .get(index)
            .ok_or("there is no such page")?;
        let (width, height) = page.render_dimensions();
        let scale = PAGE_SIDE / width.max(height);
        let size = PixmapSettings {
            x_scale: scale,
            y_scale: scale,
            bg_color: WHITE,
        };
        let (cache, interpreter) = (RenderCache::new(), InterpreterSettings::default());
        let drawn = hayro::render(
            page,
            &cache,
            &interpreter,
            &RenderSettings::default(),
            &size,
        );
        Ok(prepare_picture(&drawn.into_png().map_err(|error| error.to_string())?)?.block)
    }
}
