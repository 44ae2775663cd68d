//! The live strip, from top to bottom: work under way, the task list, then a dialog or the prompt.

use super::App;
use super::keys::KEYS;
use crate::activity;
use crate::cell::Cell;
use crate::text::style::{ACCENT, BOLD, DIM, WARNING};
use crate::text::{Frame, Line, Size, paragraph};

const KEY_COLUMN: usize = 18;

impl App {
    pub(super) fn greet(&mut self) {
        let places = self.options.config.places();
        let name = Line::new("helve", ACCENT.bold()).and(format!(" {}", self.options.version), DIM);
        let greeting = name.and(format!("  {}", places.show(&places.project)), BOLD);
        self.log.print(Cell::Lines(vec![greeting]));
    }

    pub(super) fn window_title(&self) -> String {
        let mark = match () {
            () if !self.questions.is_empty() => "? ",
            () if self.is_busy() => "● ",
            () => "",
        };
        let folder = self
            .status
            .root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        format!(
            "{mark}helve · {}",
            self.status.title.as_deref().unwrap_or(&folder)
        )
    }

    pub(super) fn view(&mut self, room: Size) -> Frame {
        let controls = self.controls(room);
        let mut frame = Frame::default();
        if let Some(activity) = &mut self.activity {
            self.log
                .unprinted
                .extend(activity.stream.settle(room.width));
            frame.lines = activity.work(&self.status.root, room.width);
            if self.questions.is_empty() && self.dialogs.is_empty() {
                frame.gap();
                frame.push(activity.status(&self.session.view.checklist, room.width));
                if activity.is_in_long_wait() {
                    let offer = "/model to go on now with another model · esc to stop";
                    frame
                        .lines
                        .extend(paragraph(&Line::plain("  "), offer, DIM, room.width));
                }
            }
        }
        if self.questions.is_empty() && self.dialogs.is_empty() && !self.hides_checklist {
            let checklist = activity::checklist(&self.session.view.checklist);
            frame
                .lines
                .extend((self.activity.is_none() && !checklist.is_empty()).then(Line::default));
            frame.lines.extend(checklist);
        }
        if self.activity.is_some() || self.status.id.is_none() {
            frame.lines.extend(self.queue_lines(room.width));
        }
        frame.gap();
        frame.append(controls);
        frame
    }

    fn controls(&mut self, room: Size) -> Frame {
        let beside = |taken: usize| Size {
            height: room.height.saturating_sub(taken + 2),
            ..room
        };
        if let Some(dialog) = self.dialogs.last_mut() {
            let waiting = (!self.questions.is_empty())
                .then(|| Line::new("? A question is waiting behind this.", WARNING));
            let mut frame = Frame::from(Vec::from_iter(waiting));
            frame.append(dialog.view(beside(frame.lines.len())));
            return frame;
        }
        let (is_asking, has_draft) = (self.is_asking(), !self.composer.is_empty());
        let mut prompt = self.prompt_area(room);
        let Some((_, question)) = self.questions.front_mut() else {
            return prompt;
        };
        if !has_draft {
            let mut frame = question.view(beside(0));
            // The pointer appears once keys count.
            return if is_asking {
                frame
            } else {
                Frame::from(frame.lines.drain(..).map(unarmed).collect::<Vec<_>>())
            };
        }
        prompt.lines.extend(paragraph(
            &Line::plain("  "),
            "Send or clear your draft to answer.",
            WARNING,
            room.width,
        ));
        let mut frame = Frame::from(
            question
                .view(beside(prompt.lines.len() + 1))
                .lines
                .into_iter()
                .map(unarmed)
                .collect::<Vec<_>>(),
        );
        frame.gap();
        frame.append(prompt);
        frame
    }

    fn prompt_area(&mut self, room: Size) -> Frame {
        let placeholder = match () {
            () if self.next.is_some() => "Closing…",
            () if self.is_busy() => "Type to queue a message",
            () => "Ask for anything, or ? for keys",
        };
        let (mut frame, menu) = self.composer.view(
            Size {
                height: room.height / 2,
                ..room
            },
            placeholder,
        );
        frame.lines.extend(match (menu, self.hint) {
            (Some(menu), _) => menu,
            _ if self.shows_keys => key_table(room.width),
            (_, Some((hint, _))) => vec![Line::new(format!("  {hint}"), WARNING)],
            _ if !self.questions.is_empty() => Vec::new(),
            _ => [
                self.status.footer(self.composer.has_stash(), room.width),
                self.status_line.rows.clone(),
            ]
            .concat(),
        });
        // Whatever is cut, the caret must stay.
        frame.lines.truncate(room.height.max(1));
        frame
    }
}

pub(super) fn key_table(width: usize) -> Vec<Line> {
    let row = |(keys, effect): &(&str, &str)| {
        paragraph(
            &Line::plain(format!("  {keys}")).padded(KEY_COLUMN),
            effect,
            DIM,
            width,
        )
    };
    KEYS.iter().flat_map(row).collect()
}

fn unarmed(line: Line) -> Line {
    let text = line.to_string();
    text.strip_prefix('›')
        .map_or(line, |rest| Line::plain(format!(" {rest}")))
}
