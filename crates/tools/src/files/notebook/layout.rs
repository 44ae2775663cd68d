//! Writing a cell the way that its notebook's cells are written.

use serde_json::Value;

use super::Notebook;

/// A member of a cell.
pub(super) struct Field {
    pub(super) name: String,
    /// Its value, as it is written in the file.
    pub(super) json: String,
}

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
            return Self::jupyters(notebook.text);
        };
        let inside = cell.text.strip_suffix('}').unwrap_or_default();
        let (_, before_brace) = inside.split_at(inside.trim_end().len());
        let is_spaced = cell.text.contains("\"cell_type\": ");
        Self {
            before_cell: space_after_bracket(notebook.list),
            before_field: space_after_bracket(cell.text),
            before_brace: before_brace.to_owned(),
            space: if is_spaced { " " } else { "" },
        }
    }

    /// For a notebook that has no cell to take after.
    fn jupyters(notebook: &str) -> Self {
        let line_end = if notebook.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        Self {
            before_cell: format!("{line_end}  "),
            before_field: format!("{line_end}   "),
            before_brace: format!("{line_end}  "),
            space: " ",
        }
    }

    pub(super) fn cell(&self, fields: &[Field]) -> String {
        let mut members = Vec::new();
        for Field { name, json } in fields {
            let quoted = Value::from(name.as_str());
            members.push(format!("{quoted}:{}{json}", self.space));
        }
        let members = members.join(&self.comma(&self.before_field));
        format!("{{{}{members}{}}}", self.before_field, self.before_brace)
    }

    /// A list of lines, so that a change to one line of a cell is one line of a diff.
    pub(super) fn source(&self, source: &str) -> String {
        let lines: Vec<_> = source
            .split_inclusive('\n')
            .map(|line| Value::from(line).to_string())
            .collect();
        if lines.is_empty() || !self.before_field.contains('\n') {
            return format!("[{}]", lines.join(&self.comma("")));
        }
        let one_indent = self.before_field.strip_prefix(&self.before_brace);
        let before_line = format!("{}{}", self.before_field, one_indent.unwrap_or_default());
        let lines = lines.join(&self.comma(&before_line));
        format!("[{before_line}{lines}{}]", self.before_field)
    }

    pub(super) fn comma(&self, before_next: &str) -> String {
        let space = if before_next.is_empty() {
            self.space
        } else {
            before_next
        };
        format!(",{space}")
    }
}

impl Field {
    pub(super) fn new(name: &str, json: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            json: json.to_string(),
        }
    }
}

/// `json` is an array or an object.
fn space_after_bracket(json: &str) -> String {
    let inside = json.chars().skip(1);
    inside.take_while(|c| c.is_whitespace()).collect()
}
