use std::ops::Range;

use helve_protocol::{AbsPath, Detail, Uuid};
use helve_tool_api::{Context, Output, PathArg, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::layout::Layout;
use super::{Cell, Notebook};
use crate::files::change::{self, Existing, FileChange, Knowledge, Proposal, refusal};
use crate::files::{has_extension, missing};

const NAMES_LISTED: usize = 50;

pub(crate) struct NotebookEdit;

#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct Input {
    notebook_path: PathArg,
    /// The cell's whole source. Empty for `delete`.
    new_source: String,
    cell_id: Option<String>,
    /// With `replace`, this changes the cell's type.
    cell_type: Option<CellType>,
    #[serde(default)]
    edit_mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum CellType {
    Code,
    Markdown,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Replace,
    Insert,
    Delete,
}

#[async_trait]
impl Tool for NotebookEdit {
    type Input = Input;

    fn name(&self) -> &str {
        "NotebookEdit"
    }

    fn description(&self) -> &str {
        include_str!("edit.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        Ok(change::plan(&input.notebook_path, context))
    }

    async fn preview(&self, input: &Input, context: &Context) -> Result<Detail, ToolError> {
        change::preview(input, context).await
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        change::save(input, context).await
    }
}

/// The new text for a stretch of the file, and what that does.
struct Splice {
    span: Range<usize>,
    text: String,
    done: String,
}

impl FileChange for Input {
    fn path(&self) -> &AbsPath {
        &self.notebook_path
    }

    fn propose(
        &self,
        existing: Option<&Existing>,
        context: &Context,
    ) -> Result<Proposal, ToolError> {
        let path = self.path();
        if !has_extension(path, "ipynb") {
            return Err(refusal(path, "it is not a notebook (.ipynb). Use Edit"));
        }
        let existing = existing.ok_or_else(|| missing(path, &context.cwd()))?;
        let old =
            str::from_utf8(&existing.bytes).map_err(|_| refusal(path, "it is not valid UTF-8"))?;
        // A cell's id says nothing of its content, so no model may skip the read. A lone call has none to make.
        let is_lone_call = !context.has_model() && change::may_skip_reading(path, context);
        if existing.knowledge != Knowledge::Current && !is_lone_call {
            return Err(existing.knowledge.read_first(path));
        }
        let notebook = Notebook::parse(old).map_err(|cause| refusal(path, cause))?;
        let Splice { span, text, done } =
            splice(&notebook, self).map_err(|cause| refusal(path, cause))?;
        let mut new = old.to_owned();
        new.replace_range(span, &text);

        let mut message = format!("{done} in {}.", context.show(path));
        if !notebook.has_ids && !matches!(self.edit_mode, Mode::Replace) {
            message +=
                " Its cells are named by position, so the names of the later ones have shifted.";
        }
        Ok(Proposal {
            change: change::describe(path, Some(old), &new),
            bytes: new.into_bytes(),
            message,
            is_known: true,
        })
    }
}

fn splice(notebook: &Notebook<'_>, input: &Input) -> Result<Splice, String> {
    let layout = Layout::of(notebook);
    let found = input
        .cell_id
        .as_deref()
        .map(|name| find(notebook, name))
        .transpose()?;
    match (input.edit_mode, found) {
        (Mode::Insert, after) => insert(notebook, after, input, &layout),
        (_, None) => Err("`cell_id` must name the cell".to_owned()),
        (Mode::Delete, Some((index, cell))) => Ok(Splice {
            span: with_comma(notebook, index, cell),
            text: String::new(),
            done: format!("Deleted cell {}", cell.name),
        }),
        (Mode::Replace, Some((_, cell))) => {
            let mut fields: Vec<_> = cell.fields.iter().collect();
            fields.sort_by_key(|(_, value)| notebook.span(value.get()).start);
            let fields = fields
                .into_iter()
                .map(|(key, value)| (key.clone(), value.get().to_owned()));
            let is_code = input
                .cell_type
                .map_or(cell.string("cell_type") == "code", |kind| {
                    kind == CellType::Code
                });
            let text = write_cell(fields.collect(), is_code, input, &layout);
            Ok(Splice {
                span: notebook.span(cell.text),
                text,
                done: format!("Replaced cell {}", cell.name),
            })
        }
    }
}

fn find<'a>(notebook: &'a Notebook<'a>, name: &str) -> Result<(usize, &'a Cell<'a>), String> {
    notebook
        .cells
        .iter()
        .enumerate()
        .find(|(_, cell)| cell.name == name)
        .ok_or_else(|| {
            let names: Vec<_> = notebook
                .cells
                .iter()
                .take(NAMES_LISTED)
                .map(|cell| cell.name.as_str())
                .collect();
            format!(
                "no cell has that id. Its {} cells begin: {}",
                notebook.cells.len(),
                names.join(", ")
            )
        })
}

fn insert(
    notebook: &Notebook<'_>,
    after: Option<(usize, &Cell<'_>)>,
    input: &Input,
    layout: &Layout,
) -> Result<Splice, String> {
    let kind = input.cell_type.ok_or("`insert` needs `cell_type`")?;
    let id = notebook
        .has_ids
        .then(|| format!("{:08x}", Uuid::new_v4().as_fields().0));
    let fields = id.iter().map(|id| ("id".to_owned(), json!(id).to_string()));
    let fields = fields
        .chain([("metadata".to_owned(), "{}".to_owned())])
        .collect();
    let cell = write_cell(fields, kind == CellType::Code, input, layout);
    let comma = layout.comma(&layout.before_cell);
    let at = |offset| offset..offset;
    let (span, text) = match (after, notebook.cells.first()) {
        (Some((_, after)), _) => (at(notebook.span(after.text).end), format!("{comma}{cell}")),
        (None, Some(first)) => (
            at(notebook.span(first.text).start),
            format!("{cell}{comma}"),
        ),
        (None, None) => {
            let before = &layout.before_cell;
            (
                notebook.span(notebook.list),
                format!(
                    "[{before}{cell}{}]",
                    before.strip_suffix(' ').unwrap_or(before)
                ),
            )
        }
    };
    let name = id.unwrap_or_else(|| format!("cell-{}", after.map_or(0, |(index, _)| index + 1)));
    Ok(Splice {
        span,
        text,
        done: format!("Inserted cell {name}"),
    })
}

/// The cell and one comma beside it, or all that is between the brackets.
fn with_comma(notebook: &Notebook<'_>, index: usize, cell: &Cell<'_>) -> Range<usize> {
    let span_of = |index| {
        notebook
            .cells
            .get(index)
            .map(|cell: &Cell<'_>| notebook.span(cell.text))
    };
    let (own, list) = (notebook.span(cell.text), notebook.span(notebook.list));
    match (index.checked_sub(1).and_then(span_of), span_of(index + 1)) {
        (Some(previous), _) => previous.end..own.end,
        (None, Some(next)) => own.start..next.start,
        (None, None) => list.start + 1..list.end - 1,
    }
}

fn write_cell(
    mut fields: Vec<(String, String)>,
    is_code: bool,
    input: &Input,
    layout: &Layout,
) -> String {
    let is_one_string = fields
        .iter()
        .any(|(key, value)| key == "source" && value.starts_with('"'));
    let source = if is_one_string {
        json!(input.new_source).to_string()
    } else {
        layout.source(&input.new_source)
    };
    let mut changes = vec![("source", source)];
    changes.extend(
        input
            .cell_type
            .map(|kind| ("cell_type", json!(kind).to_string())),
    );
    if is_code {
        changes.extend([
            ("execution_count", "null".to_owned()),
            ("outputs", "[]".to_owned()),
        ]);
        fields.retain(|(key, _)| key != "attachments");
    } else {
        fields.retain(|(key, _)| key != "execution_count" && key != "outputs");
    }
    for (key, value) in changes {
        match fields.iter_mut().find(|(name, _)| name == key) {
            Some(field) => field.1 = value,
            // Jupyter sorts them.
            None => {
                let place = fields
                    .iter()
                    .take_while(|(name, _)| name.as_str() < key)
                    .count();
                fields.insert(place, (key.to_owned(), value));
            }
        }
    }
    layout.cell(&fields)
}
