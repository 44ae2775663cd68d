//! The live strip, from top to bottom: work under way, the task list, then a dialog or the prompt.

use super::App;
use super::keys::KEYS;
use crate::activity;
use crate::cell::Cell;
use crate::text::style::{ACCENT, BOLD, DIM, WARNING};
use crate::text::{Frame, Line, Size, indented, paragraph};

const KEY_COLUMN: usize = 18;

impl App {
    pub(super) fn greet(&mut self) {
        let places = self.options.config.places();
        let name = Line::new("helve", ACCENT.bold()).and(format!(" {}", self.options.version), DIM);
        let greeting = name.and(format!("  {}", places.show(&places.project)), BOLD);
        self.log.print(Cell::Lines(vec![greeting]));
    }

    pub(super) fn window_title(&self) -> String {
        let mark = if !self.questions.is_empty() {
            "? "
        } else if self.is_busy() {
            "● "
        } else {
            ""
        };
        let folder = self.status.root.file_name().unwrap_or_default();
        let folder = folder.to_string_lossy();
        let name = self.status.title.as_deref().unwrap_or(&folder);
        format!("{mark}helve · {name}")
    }

    pub(super) fn view(&mut self, room: Size) -> Frame {
        let controls = self.controls(room);
        let has_dialog = !self.questions.is_empty() || !self.dialogs.is_empty();
        let mut frame = Frame::default();
        if let Some(activity) = &mut self.activity {
            let settled = activity.stream.settle(room.width);
            self.log.unprinted.extend(settled);
            frame.extend(activity.work(&self.status.root, room.width));
            if !has_dialog {
                frame.gap();
                frame.push(activity.status(&self.session.view.checklist, room.width));
                if activity.is_in_long_wait() {
                    let offer = "/model to go on now with another model · esc to stop";
                    frame.extend(indented(offer, DIM, room.width));
                }
            }
        }
        if !has_dialog && !self.hides_checklist {
            let checklist = activity::checklist(&self.session.view.checklist);
            if self.activity.is_none() && !checklist.is_empty() {
                frame.gap();
            }
            frame.extend(checklist);
        }
        // What is sent to an idle session is queued for a moment only, and would flicker.
        let is_about_to_start =
            self.activity.is_none() && self.status.id.is_some() && !self.sent.is_empty();
        if !is_about_to_start {
            frame.extend(self.queue_lines(room.width));
        }
        frame.gap();
        frame.append(controls);
        frame
    }

    /// What takes the keys: the dialog on top, or else a question, the prompt or both.
    fn controls(&mut self, room: Size) -> Frame {
        let room_beside = |taken: usize| Size {
            height: room.height.saturating_sub(taken + 2),
            ..room
        };
        if let Some(dialog) = self.dialogs.last_mut() {
            let mut frame = Frame::default();
            if !self.questions.is_empty() {
                frame.push(Line::new("? A question is waiting behind this.", WARNING));
            }
            frame.append(dialog.view(room_beside(frame.lines.len())));
            return frame;
        }
        let is_asking = self.is_asking();
        let mut prompt = self.prompt_area(room);
        let Some((_, question)) = self.questions.front_mut() else {
            return prompt;
        };
        if is_asking {
            return question.view(room_beside(0));
        }
        if self.composer.is_empty() {
            return without_pointer(question.view(room_beside(0)));
        }
        let advice = "Send or clear your draft to answer.";
        prompt.extend(indented(advice, WARNING, room.width));
        let mut frame = without_pointer(question.view(room_beside(prompt.lines.len() + 1)));
        frame.gap();
        frame.append(prompt);
        frame
    }

    fn prompt_area(&mut self, room: Size) -> Frame {
        let placeholder = if self.next.is_some() {
            "Closing…"
        } else if self.is_busy() {
            "Type to queue a message"
        } else {
            "Ask for anything, or ? for keys"
        };
        let editor_room = Size {
            height: room.height / 2,
            ..room
        };
        let (mut frame, menu) = self.composer.view(editor_room, placeholder);
        if let Some(menu) = menu {
            frame.extend(menu);
        } else if self.shows_keys {
            frame.extend(key_table(room.width));
        } else if let Some(hint) = self.hint {
            frame.push(Line::new(format!("  {}", hint.text), WARNING));
        } else if self.questions.is_empty() {
            frame.extend(self.status.footer(self.composer.has_stash(), room.width));
            frame.extend(self.status_line.rows.clone());
        }
        // Whatever is cut, the caret must stay.
        frame.lines.truncate(room.height.max(1));
        frame
    }
}

pub(super) fn key_table(width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for (keys, effect) in KEYS {
        let lead = Line::plain(format!("  {keys}")).padded(KEY_COLUMN);
        lines.extend(paragraph(&lead, effect, DIM, width));
    }
    lines
}

/// A question shows its pointer and its caret only once keys count.
fn without_pointer(mut frame: Frame) -> Frame {
    frame.caret = None;
    for line in &mut frame.lines {
        if let Some(rest) = line.to_string().strip_prefix('›') {
            *line = Line::plain(format!(" {rest}"));
        }
    }
    frame
}
