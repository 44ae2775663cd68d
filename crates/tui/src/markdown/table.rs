use pulldown_cmark::Alignment;

use crate::text::Line;
use crate::text::style::{DIM, PLAIN};

const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;

pub(super) struct Table {
    alignments: Vec<Alignment>,
    /// Row by row, the heading first.
    cells: Vec<Line>,
}

impl Table {
    pub(super) fn new(alignments: Vec<Alignment>) -> Self {
        Self {
            alignments,
            cells: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, cell: Line) {
        self.cells.push(cell);
    }

    pub(super) fn render(&self, width: usize) -> Vec<Line> {
        let Some(widths) = self.column_widths(width) else {
            return self.as_records(width);
        };
        let mut lines = Vec::new();
        for (index, row) in self.rows().enumerate() {
            let cells: Vec<_> = row
                .iter()
                .zip(&widths)
                .map(|(cell, &width)| cell.wrapped(width))
                .collect();
            let height = cells.iter().map(Vec::len).max().unwrap_or(0);
            lines.extend((0..height).filter_map(|level| {
                let parts = cells.iter().zip(&widths).zip(&self.alignments).map(
                    |((cell, &width), &alignment)| {
                        align(
                            cell.get(level).cloned().unwrap_or_default(),
                            width,
                            alignment,
                        )
                    },
                );
                parts.reduce(|left, right| left.and(DIVIDER, DIM).then(right))
            }));
            if index == 0 {
                lines.push(Line::dim(
                    widths
                        .iter()
                        .map(|&width| "─".repeat(width))
                        .collect::<Vec<_>>()
                        .join("─┼─"),
                ));
            }
        }
        lines
    }

    fn rows(&self) -> impl Iterator<Item = &[Line]> {
        self.cells.chunks(self.alignments.len().max(1))
    }

    /// `None` if a word or a number would have to be split.
    fn column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let measure = |size: fn(&Line) -> usize| -> Vec<usize> {
            let widest = |column| {
                self.cells
                    .iter()
                    .skip(column)
                    .step_by(columns)
                    .map(size)
                    .max()
                    .unwrap_or(0)
            };
            (0..columns).map(widest).collect()
        };
        let (mut widths, wanted) = (measure(Line::longest_word), measure(Line::width));
        let spare = width.checked_sub(
            widths.iter().sum::<usize>() + DIVIDER_WIDTH * columns.saturating_sub(1),
        )?;
        for _ in 0..spare {
            let cramped = widths
                .iter_mut()
                .zip(&wanted)
                .filter(|(width, wanted)| **width < **wanted);
            let Some((narrowest, _)) = cramped.min_by_key(|(width, _)| **width) else {
                break;
            };
            *narrowest += 1;
        }
        Some(widths)
    }

    /// Each row as `heading: value` lines.
    fn as_records(&self, width: usize) -> Vec<Line> {
        let headings = self.rows().next().unwrap_or_default();
        let record = |row: &[Line]| -> Vec<Line> {
            let fields = headings
                .iter()
                .zip(row)
                .map(|(name, value)| name.clone().and(": ", PLAIN).then(value.clone()));
            fields.flat_map(|field| field.wrapped(width)).collect()
        };
        match self.rows().skip(1).map(record).collect::<Vec<_>>() {
            records if records.is_empty() => headings
                .iter()
                .flat_map(|heading| heading.wrapped(width))
                .collect(),
            records => records.join(&Line::default()),
        }
    }
}

fn align(cell: Line, width: usize, alignment: Alignment) -> Line {
    let slack = width.saturating_sub(cell.width());
    let before = match alignment {
        Alignment::Right => slack,
        Alignment::Center => slack / 2,
        Alignment::Left | Alignment::None => 0,
    };
    Line::default().padded(before).then(cell).padded(width)
}
