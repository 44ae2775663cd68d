//! Where in a file a call points. Models miscount columns, so a name may stand in for one.

use gen_lsp_types::Position;
use helve_tool_api::{ToolError, clip};

use crate::place::{find_word, position_after};
use crate::tool::{Column, Input, Operation};

const MAX_QUOTED_CHARS: usize = 200;

pub(crate) enum Aim {
    /// The operation is about the whole file or project.
    Nowhere,
    At(Position),
    /// At the name's declaration if the file has it, and otherwise at its first use.
    Named {
        name: String,
        first_use: Position,
    },
}

pub(crate) fn aim(input: &Input, text: &str) -> Result<Aim, ToolError> {
    if matches!(
        input.operation,
        Operation::DocumentSymbol | Operation::WorkspaceSymbol
    ) {
        return Ok(Aim::Nowhere);
    }
    let query = input.query.as_deref().map(str::trim);
    let (name, column) = match &input.character {
        Some(Column::Name(name)) => (Some(name.trim()), None),
        Some(Column::Number(column)) => (query, Some(*column)),
        None => (query, None),
    };
    match (input.line, name) {
        (Some(line), _) => on_line(text, line.saturating_sub(1), column, name).map(Aim::At),
        (None, Some(name)) => {
            let mut lines = text.lines().enumerate();
            let first_use = lines
                .find_map(|(index, line)| locate(name, line, index))
                .ok_or_else(|| format!("`{name}` is not in that file."))?;
            let name = name.to_owned();
            Ok(Aim::Named { name, first_use })
        }
        (None, None) => Err(
            "Point at a symbol with `line` and `character`, or give its name in `query`.".into(),
        ),
    }
}

/// `index` counts from 0, and `column` from 1.
fn on_line(
    text: &str,
    index: usize,
    column: Option<usize>,
    name: Option<&str>,
) -> Result<Position, ToolError> {
    let Some(line) = text.lines().nth(index) else {
        return Err(format!("That file's last line is {}.", text.lines().count()).into());
    };
    // A column that is on the name picks among several uses of it, and one that is not was
    // miscounted.
    if let Some(column) = column {
        let before = clip(line, column.saturating_sub(1));
        let offset = before.len();
        if offset < line.len() && name.is_none_or(|name| is_on(name, line, offset)) {
            return Ok(position_after(before, index));
        }
    }
    if let Some(position) = name.and_then(|name| locate(name, line, index)) {
        return Ok(position);
    }
    let number = index + 1;
    let line = clip(line, MAX_QUOTED_CHARS);
    let problem = format!("No `character` or `query` points at anything on line {number}");
    Err(format!("{problem}, which is: {line}").into())
}

fn is_on(name: &str, line: &str, offset: usize) -> bool {
    line.match_indices(name)
        .any(|(start, _)| (start..start + name.len()).contains(&offset))
}

fn locate(name: &str, line: &str, index: usize) -> Option<Position> {
    let before = line.get(..find_word(line, name)?)?;
    Some(position_after(before, index))
}
