//! Read's view of a notebook.

use helve_protocol::{Block, estimate_tokens};
use helve_tool_api::clip;
use serde_json::{Map, Value};

use super::{Cell, Notebook, NotebookError, joined};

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
) -> Result<Vec<Block>, NotebookError> {
    let text = String::from_utf8_lossy(bytes);
    let notebook = Notebook::parse(&text)?;
    let total = notebook.cells.len();
    if total == 0 {
        return Ok(vec![Block::text("[The notebook has no cells.]")]);
    }
    let skipped = first.saturating_sub(1) as usize;
    if skipped >= total {
        let note = format!("[The offset is past the end: the notebook's last cell is {total}.]");
        return Ok(vec![Block::text(note)]);
    }

    let mut view = View::default();
    let cells = notebook.cells.iter().skip(skipped).take(limit as usize);
    for (shown, cell) in cells.enumerate() {
        view.cell(cell, skipped + shown + 1, total);
        if view.bytes > MAX_TEXT_BYTES || view.tokens > max_tokens {
            return Err(match shown {
                0 => NotebookError::CellTooLong {
                    number: first,
                    max_tokens,
                },
                fitting => NotebookError::TooManyCells {
                    total,
                    max_tokens,
                    first,
                    fitting,
                },
            });
        }
    }
    Ok(view.blocks)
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
        let name = &cell.name;
        let kind = cell.string("cell_type");
        let source = cell.string("source");
        self.line(&format!(
            "[Cell {number} of {total}, {kind}, id: {name}]\n{source}"
        ));
        if let Value::Object(attachments) = cell.value("attachments") {
            for forms in attachments.values().filter_map(Value::as_object) {
                self.bundle(forms);
            }
        }
        if let Value::Array(outputs) = cell.value("outputs") {
            for output in &outputs {
                self.output(output);
            }
        }
    }

    fn output(&mut self, output: &Value) {
        match output["output_type"].as_str() {
            Some("stream") => self.printed(&joined(&output["name"]), &joined(&output["text"])),
            Some("error") => {
                let name = joined(&output["ename"]);
                let mut lines = vec![format!("{name}: {}", joined(&output["evalue"]))];
                if let Some(frames) = output["traceback"].as_array() {
                    lines.extend(frames.iter().map(joined));
                }
                self.printed("error", &lines.join("\n"));
            }
            _ => {
                if let Some(forms) = output["data"].as_object() {
                    self.bundle(forms);
                }
            }
        }
    }

    /// One value in several forms, of which the most useful is shown.
    fn bundle(&mut self, forms: &Map<String, Value>) {
        let picture = PICTURE_TYPES.iter().find_map(|kind| forms.get(*kind));
        let best_text = forms
            .iter()
            .filter_map(|(kind, value)| Some((rank(kind, value, picture.is_some())?, kind, value)))
            .min_by_key(|&(rank, ..)| rank);
        if let Some((_, kind, value)) = best_text {
            self.printed(kind, &joined(value));
        } else if picture.is_none() && !forms.is_empty() {
            self.line("[Output: a PDF, not shown]");
        }
        if let Some(encoded) = picture {
            self.picture(&joined(encoded));
        }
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

    fn printed(&mut self, kind: &str, text: &str) {
        // A progress bar redraws its line, and only the last state was ever seen.
        let lines = text
            .lines()
            .filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next());
        let text = anstream::adapter::strip_str(&lines.collect::<Vec<_>>().join("\n")).to_string();
        let extra = text.chars().count().saturating_sub(MAX_OUTPUT_CHARS);
        if extra == 0 {
            return self.line(&format!("[Output: {kind}]\n{text}"));
        }
        let head = clip(&text, MAX_OUTPUT_CHARS / 2);
        let (_, tail) = text.split_at(clip(&text, MAX_OUTPUT_CHARS / 2 + extra).len());
        self.line(&format!(
            "[Output: {kind}]\n{head}\n[{extra} characters left out]\n{tail}"
        ));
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

/// How useful a form is as text, where lower is better. `None` is never shown.
fn rank(kind: &str, value: &Value, has_picture: bool) -> Option<u8> {
    match kind {
        "text/plain" if !has_picture && is_stand_in(&joined(value)) => Some(3),
        "text/plain" => Some(0),
        "text/markdown" | "text/latex" | "application/json" => Some(1),
        "text/html" => Some(2),
        "application/pdf" => None,
        _ if has_picture => None,
        _ => Some(4),
    }
}

/// Such as `<IPython.core.display.HTML object>`, which says only that the value is in another form.
fn is_stand_in(text: &str) -> bool {
    text.starts_with('<') && text.ends_with('>') && !text.contains('\n')
}
