//! Why a page cannot be fetched.

use helve_http::{ClientError, root_cause};
use helve_media::MediaError;
use reqwest::StatusCode;

use crate::fetch::{MAX_REDIRECTS, MAX_URL_BYTES};
use crate::html::MAX_DEPTH;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("it is over {MAX_URL_BYTES} bytes long")]
    LongAddress,
    #[error("it is not a URL ({0})")]
    NotUrl(String),
    #[error("only http and https addresses can be fetched")]
    Scheme,
    #[error("it holds a user name or password")]
    Credentials,
    #[error("its redirect is refused: {0}")]
    Redirect(Box<FetchError>),
    #[error("it redirects more than {MAX_REDIRECTS} times, perhaps in a loop")]
    TooManyRedirects,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("{}", root_cause(.0))]
    Request(#[from] reqwest::Error),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the server answered {status} (Retry-After: {wait})")]
    RetryLater { status: StatusCode, wait: String },
    #[error("its content is over {mebibytes} MiB")]
    TooLarge { mebibytes: usize },
    #[error("its content ({media_type}) is not text. Download it with curl")]
    NotText { media_type: String },
    #[error("its HTML is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("its content could not be decoded: {0}")]
    Undecodable(String),
    #[error(transparent)]
    Media(#[from] MediaError),
}

impl FetchError {
    pub(crate) fn undecodable(cause: impl ToString) -> Self {
        Self::Undecodable(cause.to_string())
    }

    pub(crate) fn not_url(cause: impl ToString) -> Self {
        Self::NotUrl(cause.to_string())
    }
}
