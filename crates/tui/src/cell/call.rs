//! A finished tool call. Reads and searches take one line; commands, diffs and errors are shown.

use anstyle::Style;
use helve_protocol::{AbsPath, Detail, FinishedCall, text_of};
use serde_json::Value;

use super::{Depth, diff, hidden};
use crate::text::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use crate::text::{Line, format, hang, paragraph};

const OUTPUT_HEAD: usize = 3;
const OUTPUT_TAIL: usize = 7;
/// Fewer lines than this are not worth hiding.
const MIN_FOLDED: usize = 5;
const MAX_DIFF_LINES: usize = 60;
const MAX_NEW_FILE_LINES: usize = 20;
const MAX_SUBJECT_ROWS: usize = 12;
/// A folded line of output is cut after this many rows.
const MAX_ROWS_PER_LINE: usize = 3;

/// Reads, searches, and the upkeep of the task list, which is shown above the prompt.
const GLANCES: &[&str] = &[
    "Read",
    "Glob",
    "Grep",
    "ToolSearch",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "TodoWrite",
];

pub(super) fn is_glance(call: &FinishedCall) -> bool {
    !call.result.is_error && GLANCES.contains(&call.call.name.as_str())
}

/// A call's name and main argument, with paths inside `root` made short.
pub(crate) fn heading(
    bullet: Line,
    tool: &str,
    subject: &str,
    note: Line,
    root: &AbsPath,
    width: usize,
) -> Vec<Line> {
    let subject = AbsPath::new(subject)
        .filter(|path| path.to_string() == subject)
        .map_or(subject.to_owned(), |path| {
            path.shown_from(root).display().to_string()
        });
    let mut lines: Vec<_> = subject.lines().map(Line::plain).collect();
    match lines.first_mut() {
        Some(first) => {
            *first = Line::new(tool, BOLD)
                .and(" ", PLAIN)
                .then(std::mem::take(first))
        }
        None => lines.push(Line::new(tool, BOLD)),
    }
    lines
        .last_mut()
        .into_iter()
        .for_each(|last| *last = std::mem::take(last).then(note.clone()));
    hang(
        &bullet,
        lines
            .iter()
            .flat_map(|line| line.wrapped(width.saturating_sub(bullet.width()))),
    )
}

pub(super) fn render(call: &FinishedCall, root: &AbsPath, width: usize, depth: Depth) -> Vec<Line> {
    let text = text_of(&call.result.content);
    let is_whole = depth == Depth::Whole;
    let (note, body) = match &call.detail {
        Detail::Change(change) => {
            let limit = if diff::counts(change).1 == 0 {
                MAX_NEW_FILE_LINES
            } else {
                MAX_DIFF_LINES
            };
            let (mut rows, left) = diff::render(
                &change.structured_patch,
                width,
                if is_whole { usize::MAX } else { limit },
            );
            rows.extend((left > 0).then(|| Line::plain("  ").then(hidden(left))));
            (diff::summary(change), rows)
        }
        Detail::Command(command) => {
            let note = match command.exit_code {
                _ if command.background_task_id.is_some() => Line::dim(" · in the background"),
                _ if command.interrupted => Line::new(" · stopped", WARNING),
                Some(code) if code != 0 => Line::new(format!(" · exit {code}"), BAD),
                _ => Line::default(),
            };
            (
                note,
                output(
                    &command.stdout,
                    if call.result.is_error { PLAIN } else { DIM },
                    width,
                    depth,
                ),
            )
        }
        _ if call.result.is_error => (
            Line::default(),
            output(&text, if call.denied { WARNING } else { BAD }, width, depth),
        ),
        Detail::View { file, .. } => (
            Line::dim(format!(
                " · {}",
                format::count(file.num_lines as usize, "line")
            )),
            Vec::new(),
        ),
        Detail::Search(search) => {
            let found = output(if is_whole { &text } else { "" }, DIM, width, depth);
            (
                Line::dim(format!(" · {}", format::count(search.num_files, "file"))),
                found,
            )
        }
        _ if is_glance(call) && !is_whole => (Line::default(), Vec::new()),
        Detail::None | Detail::Json(_) => (
            Line::default(),
            for_people(call, width).unwrap_or_else(|| output(&text, DIM, width, depth)),
        ),
    };
    let colour = match () {
        () if call.denied => WARNING,
        () if call.result.is_error => BAD,
        () if is_glance(call) => DIM,
        () => GOOD,
    };
    let bullet = Line::new(if call.result.is_error { "✗ " } else { "● " }, colour);
    let mut lines = heading(bullet, &call.call.name, &call.subject, note, root, width);
    if !is_whole && lines.len() > MAX_SUBJECT_ROWS {
        let cut = MAX_SUBJECT_ROWS - 2..lines.len() - 1;
        lines.splice(cut.clone(), [Line::plain("  ").then(hidden(cut.len()))]);
    }
    [lines, body].concat()
}

/// Output behind a bar. When it is folded, its start and its end are kept: errors come last.
pub(crate) fn output(text: &str, style: Style, width: usize, depth: Depth) -> Vec<Line> {
    let bar = Line::dim("  │ ");
    let room = width.saturating_sub(bar.width());
    let lines: Vec<_> = text.trim_end().trim_start_matches('\n').lines().collect();
    let excess = lines.len().saturating_sub(OUTPUT_HEAD + OUTPUT_TAIL);
    let folded = if depth == Depth::Whole || excess < MIN_FOLDED {
        0..0
    } else {
        OUTPUT_HEAD..OUTPUT_HEAD + excess
    };
    let rows = lines.iter().enumerate().flat_map(|(index, line)| {
        // A progress bar redraws its line, and only its last state matters.
        let line = Line::new(
            line.trim_end_matches('\r')
                .rsplit('\r')
                .next()
                .unwrap_or_default(),
            style,
        );
        match depth {
            _ if folded.contains(&index) => {
                Vec::from_iter((index == folded.start).then(|| hidden(excess)))
            }
            Depth::Whole => line.wrapped(room),
            Depth::Folded => line.clipped(room * MAX_ROWS_PER_LINE).wrapped(room),
        }
    });
    rows.map(|row| bar.clone().then(row)).collect()
}

pub(crate) fn approved_plan(call: &FinishedCall) -> Option<&str> {
    let Detail::Json(detail) = &call.detail else {
        return None;
    };
    detail
        .get("plan")?
        .as_str()
        .filter(|_| call.call.name == "ExitPlanMode")
}

/// Calls whose point is something that the user reads: their own answers, a plan, or findings.
fn for_people(call: &FinishedCall, width: usize) -> Option<Vec<Line>> {
    if let Detail::Json(detail) = &call.detail
        && let Some(answers) = detail.get("answers").and_then(Value::as_object)
    {
        let pairs = answers.iter().flat_map(|(question, answer)| {
            let answer = paragraph(
                &Line::plain("    → "),
                answer.as_str().unwrap_or_default(),
                ACCENT,
                width,
            );
            [
                paragraph(&Line::plain("  "), question, PLAIN, width),
                answer,
            ]
            .concat()
        });
        return Some(pairs.collect());
    }
    if let Some(plan) = approved_plan(call) {
        return Some(hang(
            &Line::plain("  "),
            crate::markdown::render(plan, width.saturating_sub(2)),
        ));
    }
    let findings = call
        .call
        .input
        .get("findings")
        .and_then(Value::as_array)
        .filter(|_| call.call.name == "ReportFindings")?;
    let rows = findings.iter().enumerate().flat_map(|(index, finding)| {
        let field = |name| finding.get(name).and_then(Value::as_str);
        let line = finding
            .get("line")
            .and_then(Value::as_u64)
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        let labels: Vec<_> = [field("severity"), field("category")]
            .into_iter()
            .flatten()
            .collect();
        let place = Line::new(
            format!("{}{line}", field("file").unwrap_or_default()),
            ACCENT,
        );
        let lead = Line::plain(format!("  {}. ", index + 1));
        let room = width.saturating_sub(lead.width());
        let text = |name, style| {
            paragraph(
                &Line::default(),
                field(name).unwrap_or_default(),
                style,
                room,
            )
        };
        let place = place
            .and(format!("  {}", labels.join(" · ")), WARNING)
            .wrapped(room);
        hang(
            &lead,
            [place, text("summary", PLAIN), text("failure_scenario", DIM)].concat(),
        )
    });
    Some(rows.collect())
}
