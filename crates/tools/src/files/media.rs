//! Read's view of pictures and PDFs.

use helve_media::{PdfPages, PdfView, prepare_picture, read_pdf};
use helve_protocol::Block;
use helve_tool_api::Context;

pub(super) const MAX_MEBIBYTES: u64 = 128;

pub(super) fn picture(bytes: &[u8]) -> Result<Vec<Block>, String> {
    let picture = prepare_picture(bytes)?;
    let ((width, height), (shown_width, shown_height)) = (picture.original_size, picture.size);
    let caption = match picture.size == picture.original_size {
        true => format!("[A picture of {width}x{height} pixels.]"),
        false => format!(
            "[A picture of {width}x{height} pixels, scaled to {shown_width}x{shown_height}.]"
        ),
    };
    Ok(vec![Block::text(caption), picture.block])
}

/// Blocks, like the rest of a read.
pub(super) fn pdf(
    bytes: Vec<u8>,
    pages: Option<&str>,
    max_tokens: u64,
    context: &Context,
) -> Result<Vec<Block>, String> {
    let model = context.model();
    let pages = pages.filter(|pages| !pages.trim().is_empty());
    let view = PdfView {
        pages: pages.map_or(PdfPages::AllIfShort, |pages| {
            PdfPages::Typed(pages.to_owned())
        }),
        takes_file: pages.is_none() && model.as_ref().is_some_and(|model| model.reads_pdf),
        sees_pictures: model.map(|model| model.sees_pictures),
        max_tokens,
    };
    let reading =
        context
            .cancel
            .run_until_cancelled(read_pdf(bytes, view, &context.workspace().supervisor));
    tokio::runtime::Handle::current()
        .block_on(reading)
        .ok_or("the read was interrupted")?
}
