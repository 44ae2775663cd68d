//! Read's view of a notebook.

use std::fmt::Write as _;

use helve_protocol::{Block, estimate_tokens};
use helve_tool_api::clip;
use serde_json::{Map, Value};

use super::{Cell, Notebook, joined};

const MAX_TEXT_BYTES: usize = 256 * 1024;
/// A training log must not hide the cell that printed it.
const MAX_OUTPUT_CHARS: usize = 10_000;
const MAX_PICTURES: usize = 20;
const PICTURE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// `first` and `limit` count cells.
pub(in crate::files) fn show(
    bytes: &[u8],
    first: u64,
    limit: u64,
    max_tokens: u64,
) -> Result<Vec<Block>, String> {
    let text = String::from_utf8_lossy(bytes);
    let notebook = Notebook::parse(&text)?;
    let (total, skipped) = (notebook.cells.len(), first.saturating_sub(1) as usize);
    let mut view = View::default();
    for (shown, cell) in notebook
        .cells
        .iter()
        .skip(skipped)
        .take(limit as usize)
        .enumerate()
    {
        view.cell(cell, skipped + shown + 1, total);
        if view.bytes > MAX_TEXT_BYTES || view.tokens > max_tokens {
            return Err(too_long(first, shown, total, max_tokens));
        }
    }
    Ok(match total {
        0 => vec![Block::text("[The notebook has no cells.]")],
        _ if view.blocks.is_empty() => {
            vec![Block::text(format!(
                "[The offset is past the end: the notebook's last cell is {total}.]"
            ))]
        }
        _ => view.blocks,
    })
}

fn too_long(first: u64, fitting: usize, total: usize, max_tokens: u64) -> String {
    let limit = format!("one read's limit of 256 KB or {max_tokens} tokens");
    match fitting {
        0 => format!(
            "cell {first} alone is over {limit}. Take a slice with a command such as `jq '.cells[{}].source[:200]'`",
            first - 1
        ),
        _ => format!(
            "its {total} cells are over {limit}. `offset` and `limit` count cells: from `offset` {first}, a \
             `limit` of {fitting} fits"
        ),
    }
}

#[derive(Default)]
struct View {
    blocks: Vec<Block>,
    bytes: usize,
    tokens: u64,
    pictures: usize,
}

impl View {
    fn cell(&mut self, cell: &Cell<'_>, number: usize, total: usize) {
        let (name, kind, source) = (&cell.name, cell.string("cell_type"), cell.string("source"));
        self.line(&format!(
            "[Cell {number} of {total}, {kind}, id: {name}]\n{source}"
        ));
        for (_, bundle) in cell.value("attachments").as_object().into_iter().flatten() {
            bundle
                .as_object()
                .into_iter()
                .for_each(|bundle| self.bundle(bundle));
        }
        for output in cell.value("outputs").as_array().into_iter().flatten() {
            match output["output_type"].as_str() {
                Some("stream") => self.output(&joined(&output["name"]), &joined(&output["text"])),
                Some("error") => {
                    let mut text = format!(
                        "{}: {}",
                        joined(&output["ename"]),
                        joined(&output["evalue"])
                    );
                    for frame in output["traceback"].as_array().into_iter().flatten() {
                        let _ = write!(text, "\n{}", joined(frame));
                    }
                    self.output("error", &text);
                }
                _ => output["data"]
                    .as_object()
                    .into_iter()
                    .for_each(|bundle| self.bundle(bundle)),
            }
        }
    }

    /// One value in several forms, of which the most useful is shown.
    fn bundle(&mut self, forms: &Map<String, Value>) {
        let picture = PICTURE_TYPES.iter().find_map(|kind| forms.get(*kind));
        // Such as `<IPython.core.display.HTML object>`, which says only that the value is in another form.
        let is_stand_in =
            |text: &str| text.starts_with('<') && text.ends_with('>') && !text.contains('\n');
        let rank = |(kind, value): &(&String, &Value)| match kind.as_str() {
            "text/plain" if picture.is_none() && is_stand_in(&joined(value)) => Some(3),
            "text/plain" => Some(0),
            "text/markdown" | "text/latex" | "application/json" => Some(1),
            "text/html" => Some(2),
            kind => (picture.is_none() && kind != "application/pdf").then_some(4),
        };
        match forms
            .iter()
            .filter(|form| rank(form).is_some())
            .min_by_key(rank)
        {
            Some((kind, value)) => self.output(kind, &joined(value)),
            None if picture.is_none() && !forms.is_empty() => {
                self.line("[Output: a PDF, not shown]")
            }
            None => {}
        }
        picture
            .into_iter()
            .for_each(|encoded| self.picture(&joined(encoded)));
    }

    fn picture(&mut self, encoded: &str) {
        self.pictures += 1;
        if self.pictures > MAX_PICTURES {
            return self.line(
                "[A picture, left out. To see it, read fewer cells with `offset` and `limit`.]",
            );
        }
        match helve_media::prepare_encoded_picture(encoded) {
            Ok(picture) => self.blocks.push(picture.block),
            Err(cause) => self.line(&format!("[A picture, left out: {cause}.]")),
        }
    }

    fn output(&mut self, kind: &str, text: &str) {
        // A progress bar redraws its line, and only the last state was ever seen.
        let lines = text
            .lines()
            .filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next());
        let text = anstream::adapter::strip_str(&lines.collect::<Vec<_>>().join("\n")).to_string();
        let extra = text.chars().count().saturating_sub(MAX_OUTPUT_CHARS);
        let head = clip(&text, MAX_OUTPUT_CHARS / 2);
        let tail = text
            .split_at(clip(&text, MAX_OUTPUT_CHARS / 2 + extra).len())
            .1;
        self.line(&match extra {
            0 => format!("[Output: {kind}]\n{text}"),
            _ => format!("[Output: {kind}]\n{head}\n[{extra} characters left out]\n{tail}"),
        });
    }

    fn line(&mut self, line: &str) {
        self.bytes += line.len();
        self.tokens += estimate_tokens(line);
        match self.blocks.last_mut() {
            Some(Block::Text { text }) => text.extend([line, "\n"]),
            _ => self.blocks.push(Block::text(format!("{line}\n"))),
        }
    }
}
