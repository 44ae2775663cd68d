//! Why a picture or a PDF cannot be shown.

use serde::{Deserialize, Serialize};

use crate::decoder::{MEMORY_MEBIBYTES, TIME_LIMIT};
use crate::pdf_view::{MAX_RANGE_PAGES, MAX_WHOLE_PAGES};

/// It comes back from the decoder's process as JSON, so its causes are text.
#[derive(Debug, thiserror::Error, Deserialize, Serialize)]
pub enum MediaError {
    #[error("it is not a PNG, JPEG, GIF or WebP picture")]
    NotAPicture,
    #[error("it is not valid base64")]
    NotBase64,
    #[error("the picture cannot be decoded: {0}")]
    BadPicture(String),
    #[error("it is not a PDF, or is damaged")]
    NotAPdf,
    #[error("it is encrypted, and needs a password")]
    Encrypted,
    #[error("it has no pages")]
    NoPages,
    #[error(
        "it has {total} pages, and only {MAX_WHOLE_PAGES} are read whole. Pass `pages`, such as \
         \"1-5\", for up to {MAX_RANGE_PAGES} at a time"
    )]
    TooLong { total: usize },
    #[error("`pages` must be a page or a range, such as \"3\" or \"1-5\"")]
    NotARange,
    #[error("its last page is {total}")]
    PastTheEnd { total: usize },
    #[error("that is {count} pages, and one read takes at most {MAX_RANGE_PAGES}")]
    RangeTooLong { count: usize },
    #[error("decoding it takes over {} s", TIME_LIMIT.as_secs())]
    TooSlow,
    #[error("it is damaged, or needs over {} GiB to decode", MEMORY_MEBIBYTES / 1024)]
    DecoderDied,
    /// The decoder could not be started, or not be given the file.
    #[error("{0}")]
    Decoder(String),
}
