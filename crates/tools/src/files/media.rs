//! Read's view of pictures and PDFs.

use helve_media::{PdfPages, PdfView, prepare_picture, read_pdf};
use helve_protocol::Block;
use helve_tool_api::Context;

use super::read::ReadError;

pub(super) const MAX_MEBIBYTES: u64 = 128;

pub(super) fn picture(bytes: &[u8]) -> Result<Vec<Block>, ReadError> {
    let picture = prepare_picture(bytes).map_err(ReadError::Media)?;
    let (width, height) = picture.original_size;
    let mut caption = format!("[A picture of {width}x{height} pixels");
    if picture.size != picture.original_size {
        let (width, height) = picture.size;
        caption += &format!(", scaled to {width}x{height}");
    }
    caption += ".]";
    Ok(vec![Block::text(caption), picture.block])
}

/// Blocks, like the rest of a read.
pub(super) fn pdf(
    bytes: Vec<u8>,
    pages: Option<&str>,
    max_tokens: u64,
    context: &Context,
) -> Result<Vec<Block>, ReadError> {
    let model = context.model();
    let pages = pages.filter(|pages| !pages.trim().is_empty());
    let view = PdfView {
        pages: match pages {
            Some(pages) => PdfPages::Typed(pages.to_owned()),
            None => PdfPages::AllIfShort,
        },
        takes_file: pages.is_none() && model.as_ref().is_some_and(|model| model.reads_pdf),
        sees_pictures: model.map(|model| model.sees_pictures),
        max_tokens,
    };
    let reading = read_pdf(bytes, view, &context.workspace().supervisor);
    tokio::runtime::Handle::current()
        .block_on(context.cancel.run_until_cancelled(reading))
        .ok_or(ReadError::Interrupted)?
        .map_err(ReadError::Media)
}
