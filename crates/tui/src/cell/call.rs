//! A finished tool call. Reads and searches take one line; commands, diffs and errors are shown.

use anstyle::Style;
use helve_protocol::{AbsPath, Change, Detail, FinishedCall, text_of};
use serde_json::{Map, Value};

use super::{Depth, diff, hidden};
use crate::markdown;
use crate::text::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use crate::text::{Line, format, hang, indented, paragraph};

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
const BRIEF_TOOLS: &[&str] = &[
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

/// Whether it takes one line, with no gap between it and its like.
pub(super) fn is_brief(call: &FinishedCall) -> bool {
    !call.result.is_error && BRIEF_TOOLS.contains(&call.call.name.as_str())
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
    let subject = match AbsPath::new(subject) {
        Some(path) if path.to_string() == subject => path.shown_from(root).display().to_string(),
        _ => subject.to_owned(),
    };
    let mut subject_lines = subject.lines();
    let mut first = Line::new(tool, BOLD);
    if let Some(text) = subject_lines.next() {
        first.push(&format!(" {text}"), PLAIN);
    }
    let mut lines = vec![first];
    lines.extend(subject_lines.map(Line::plain));
    if let Some(last) = lines.last_mut() {
        last.append(note);
    }
    let room = width.saturating_sub(bullet.width());
    hang(&bullet, lines.iter().flat_map(|line| line.wrapped(room)))
}

pub(super) fn render(call: &FinishedCall, root: &AbsPath, width: usize, depth: Depth) -> Vec<Line> {
    let mut lines = heading(
        bullet(call),
        &call.call.name,
        &call.subject,
        note(call),
        root,
        width,
    );
    if depth == Depth::Folded && lines.len() > MAX_SUBJECT_ROWS {
        // The last row stays, since it has the note.
        let cut = MAX_SUBJECT_ROWS - 2..lines.len() - 1;
        lines.splice(cut.clone(), [Line::plain("  ").then(hidden(cut.len()))]);
    }
    lines.extend(body(call, width, depth));
    lines
}

fn bullet(call: &FinishedCall) -> Line {
    let colour = if call.denied {
        WARNING
    } else if call.result.is_error {
        BAD
    } else if is_brief(call) {
        DIM
    } else {
        GOOD
    };
    Line::new(if call.result.is_error { "✗ " } else { "● " }, colour)
}

/// The outcome in a few words, to follow the subject.
fn note(call: &FinishedCall) -> Line {
    let counted = |number, noun| Line::dim(format!(" · {}", format::count(number, noun)));
    match &call.detail {
        Detail::Change(change) => diff::summary(change),
        Detail::Command(command) => match command.exit_code {
            _ if command.background_task_id.is_some() => Line::dim(" · in the background"),
            _ if command.interrupted => Line::new(" · stopped", WARNING),
            Some(code) if code != 0 => Line::new(format!(" · exit {code}"), BAD),
            _ => Line::default(),
        },
        _ if call.result.is_error => Line::default(),
        Detail::View { file, .. } => counted(file.num_lines as usize, "line"),
        Detail::Search(search) => counted(search.num_files, "file"),
        Detail::None | Detail::Json(_) => Line::default(),
    }
}

fn body(call: &FinishedCall, width: usize, depth: Depth) -> Vec<Line> {
    let result = |style| output(&text_of(&call.result.content), style, width, depth);
    let is_error = call.result.is_error;
    match &call.detail {
        Detail::Change(change) => change_rows(change, width, depth),
        Detail::Command(command) => {
            let style = if is_error { PLAIN } else { DIM };
            output(&command.stdout, style, width, depth)
        }
        _ if is_error => result(if call.denied { WARNING } else { BAD }),
        Detail::View { .. } => Vec::new(),
        Detail::Search(_) if depth == Depth::Folded => Vec::new(),
        Detail::Search(_) => result(DIM),
        _ if is_brief(call) && depth == Depth::Folded => Vec::new(),
        Detail::None | Detail::Json(_) => for_people(call, width).unwrap_or_else(|| result(DIM)),
    }
}

fn change_rows(change: &Change, width: usize, depth: Depth) -> Vec<Line> {
    let limit = match depth {
        Depth::Whole => usize::MAX,
        Depth::Folded if diff::counts(change).removed == 0 => MAX_NEW_FILE_LINES,
        Depth::Folded => MAX_DIFF_LINES,
    };
    let (mut rows, left_out) = diff::render(&change.structured_patch, width, limit);
    if left_out > 0 {
        rows.push(Line::plain("  ").then(hidden(left_out)));
    }
    rows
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
    let mut rows = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if folded.contains(&index) {
            if index == folded.start {
                rows.push(hidden(excess));
            }
            continue;
        }
        let mut line = Line::new(format::last_redraw(line), style);
        if depth == Depth::Folded {
            line = line.clipped(room * MAX_ROWS_PER_LINE);
        }
        rows.extend(line.wrapped(room));
    }
    rows.into_iter().map(|row| bar.clone().then(row)).collect()
}

pub(crate) fn approved_plan(call: &FinishedCall) -> Option<&str> {
    match &call.detail {
        Detail::Json(detail) if call.call.name == "ExitPlanMode" => detail["plan"].as_str(),
        _ => None,
    }
}

/// Calls whose point is something that the user reads: their own answers, a plan, or findings.
fn for_people(call: &FinishedCall, width: usize) -> Option<Vec<Line>> {
    if let Detail::Json(detail) = &call.detail
        && let Some(answers) = detail["answers"].as_object()
    {
        return Some(answer_rows(answers, width));
    }
    if let Some(plan) = approved_plan(call) {
        let rows = markdown::render(plan, width.saturating_sub(2));
        return Some(hang(&Line::plain("  "), rows));
    }
    if call.call.name != "ReportFindings" {
        return None;
    }
    let mut rows = Vec::new();
    for (index, finding) in call.call.input["findings"].as_array()?.iter().enumerate() {
        let lead = Line::plain(format!("  {}. ", index + 1));
        let room = width.saturating_sub(lead.width());
        rows.extend(hang(&lead, finding_rows(finding, room)));
    }
    Some(rows)
}

fn answer_rows(answers: &Map<String, Value>, width: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    for (question, answer) in answers {
        let answer = answer.as_str().unwrap_or_default();
        rows.extend(indented(question, PLAIN, width));
        rows.extend(paragraph(&Line::plain("    → "), answer, ACCENT, width));
    }
    rows
}

/// A finding is as the model wrote it, so any field may be missing.
fn finding_rows(finding: &Value, width: usize) -> Vec<Line> {
    let field = |name: &str| finding[name].as_str();
    let mut place = Line::new(field("file").unwrap_or_default(), ACCENT);
    if let Some(line) = finding["line"].as_u64() {
        place.push(&format!(":{line}"), ACCENT);
    }
    let labels = ["severity", "category"].into_iter().filter_map(field);
    place.push(&format!("  {}", format::join(labels, " · ")), WARNING);

    let mut rows = place.wrapped(width);
    for (name, style) in [("summary", PLAIN), ("failure_scenario", DIM)] {
        let text = field(name).unwrap_or_default();
        rows.extend(paragraph(&Line::default(), text, style, width));
    }
    rows
}
