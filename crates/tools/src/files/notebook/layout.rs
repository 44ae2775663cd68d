//! Writing a cell the way that its notebook's cells are written.

use serde_json::Value;

use super::Notebook;

/// The white space in and around a cell.
pub(super) struct Layout {
    pub(super) before_cell: String,
    before_field: String,
    before_brace: String,
    /// After a colon, or after a comma on one line.
    space: &'static str,
}

impl Layout {
    pub(super) fn of(notebook: &Notebook<'_>) -> Self {
        let Some(cell) = notebook.cells.first() else {
            // As Jupyter saves it.
            let end = if notebook.text.contains("\r\n") {
                "\r\n"
            } else {
                "\n"
            };
            let [before_cell, before_field] = ["  ", "   "].map(|indent| format!("{end}{indent}"));
            return Self {
                before_brace: before_cell.clone(),
                before_cell,
                before_field,
                space: " ",
            };
        };
        let leading = |text: &str| {
            text.chars()
                .skip(1)
                .take_while(|c| c.is_whitespace())
                .collect()
        };
        let inside = cell.text.strip_suffix('}').unwrap_or_default();
        Self {
            before_cell: leading(notebook.list),
            before_field: leading(cell.text),
            before_brace: inside.split_at(inside.trim_end().len()).1.to_owned(),
            space: if cell.text.contains("\"cell_type\": ") {
                " "
            } else {
                ""
            },
        }
    }

    /// `fields` are names, and values that are already JSON.
    pub(super) fn cell(&self, fields: &[(String, String)]) -> String {
        let field = |(key, value): &(String, String)| {
            format!("{}:{}{value}", Value::from(key.as_str()), self.space)
        };
        let fields = fields
            .iter()
            .map(field)
            .collect::<Vec<_>>()
            .join(&self.comma(&self.before_field));
        format!("{{{}{fields}{}}}", self.before_field, self.before_brace)
    }

    /// A list of lines, so that a change to one line of a cell is one line of a diff.
    pub(super) fn source(&self, source: &str) -> String {
        let lines: Vec<_> = source
            .split_inclusive('\n')
            .map(|line| Value::from(line).to_string())
            .collect();
        let indent = self
            .before_field
            .strip_prefix(&self.before_brace)
            .unwrap_or_default();
        match format!("{}{indent}", self.before_field) {
            before if before.contains('\n') && !lines.is_empty() => {
                format!(
                    "[{before}{}{}]",
                    lines.join(&self.comma(&before)),
                    self.before_field
                )
            }
            _ => format!("[{}]", lines.join(&self.comma(""))),
        }
    }

    pub(super) fn comma(&self, before_next: &str) -> String {
        format!(
            ",{}",
            if before_next.is_empty() {
                self.space
            } else {
                before_next
            }
        )
    }
}
