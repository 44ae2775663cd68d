//! Whatever goes to a model as a picture is decoded first, since one that the API refuses would
//! spoil every later request.

mod decoder;
mod error;
mod pdf;
mod pdf_text;
mod pdf_view;
mod picture;

pub use decoder::{read_pdf, run_decoder_if_asked};
pub use error::MediaError;
pub use pdf_view::{PdfPages, PdfView};
pub use picture::{Picture, prepare_encoded_picture, prepare_picture};
