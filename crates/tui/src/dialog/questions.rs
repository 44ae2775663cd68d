//! The model's own questions: a tab for each, then a review.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use helve_protocol::{Answer, Question};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Circumstances, Dialog, Reaction, answer, choices, cycle, hints};
use crate::editor::Editor;
use crate::text::style::{ACCENT, BOLD, DIM, PLAIN, WARNING};
use crate::text::{Frame, Line, Size, paragraph};

const COUNTDOWN: Duration = Duration::from_secs(20);

pub(super) struct Questions {
    id: u64,
    input: Value,
    tabs: Vec<Tab>,
    /// One past the last tab is the review.
    current: usize,
    timeout: Option<Duration>,
    last_seen: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tab {
    question: String,
    #[serde(default)]
    header: String,
    #[serde(default)]
    multi_select: bool,
    options: Vec<Choice>,
    /// One past the last option is the row for the user's own words.
    #[serde(skip)]
    row: usize,
    #[serde(skip)]
    own_words: Editor,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
    #[serde(default)]
    description: String,
    preview: Option<String>,
    #[serde(skip)]
    is_picked: bool,
}

impl Tab {
    fn answer(&self) -> String {
        let picked = self
            .options
            .iter()
            .filter(|choice| choice.is_picked)
            .map(|choice| choice.label.as_str());
        picked
            .chain([self.own_words.text().trim()])
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn is_on_own_words(&self) -> bool {
        self.row == self.options.len()
    }

    fn pick(&mut self) {
        for (index, choice) in self.options.iter_mut().enumerate() {
            choice.is_picked = if self.multi_select {
                choice.is_picked != (index == self.row)
            } else {
                index == self.row
            };
        }
    }

    fn view(&self, room: Size) -> Frame {
        let mut frame = Frame::from(paragraph(
            &Line::default(),
            &self.question,
            BOLD,
            room.width,
        ));
        for (index, choice) in self.options.iter().enumerate() {
            let (lead, style) = choices::lead(Some(index), index == self.row);
            let mark = match (self.multi_select, choice.is_picked) {
                (true, true) => "[x] ",
                (true, false) => "[ ] ",
                (false, true) => "✓ ",
                (false, false) => "",
            };
            frame.lines.extend(paragraph(
                &lead.and(mark, style),
                &choice.label,
                style,
                room.width,
            ));
            frame.lines.extend(paragraph(
                &Line::plain("     "),
                &choice.description,
                DIM,
                room.width,
            ));
        }
        let (lead, _) = choices::lead(Some(self.options.len()), self.is_on_own_words());
        let mut own = self.own_words.view(&lead, room.width, 3);
        own.caret = own.caret.filter(|_| self.is_on_own_words());
        if self.own_words.is_empty() {
            own.lines = vec![lead.and("Something else, or a note…", DIM)];
        }
        frame.append(own);
        let preview = self
            .options
            .get(self.row)
            .and_then(|choice| choice.preview.as_deref())
            .unwrap_or_default();
        let space = room.height.saturating_sub(frame.lines.len());
        frame.lines.extend(
            preview
                .lines()
                .take(space)
                .map(|line| Line::dim("  │ ").and(line, PLAIN)),
        );
        frame
    }
}

impl Questions {
    pub(super) fn new(question: &Question, circumstances: &Circumstances) -> Option<Self> {
        let (input, timeout) = (question.call.input.clone(), circumstances.question_timeout);
        let tabs = Vec::deserialize(input.get("questions")?).ok()?;
        Some(Self {
            id: question.id,
            input,
            tabs,
            current: 0,
            timeout,
            last_seen: Instant::now(),
        })
    }

    fn advance(&mut self) -> Reaction {
        self.current += 1;
        let needs_review = self.tabs.len() > 1 || self.tabs.iter().any(|tab| tab.multi_select);
        if needs_review {
            Reaction::HANDLED
        } else {
            self.submit(None)
        }
    }

    fn submit(&self, note: Option<&str>) -> Reaction {
        let answers = self
            .tabs
            .iter()
            .map(|tab| (tab.question.clone(), tab.answer()));
        let answers: Map<_, _> = answers
            .filter(|(_, text)| !text.is_empty())
            .map(|(key, text)| (key, text.into()))
            .collect();
        let mut input = self.input.clone();
        input["answers"] = answers.into();
        let allow = Answer::Allow {
            updated_input: Some(input),
            updated_permissions: Vec::new(),
            note: note.map(str::to_owned),
        };
        Reaction::Close(vec![answer(self.id, allow)])
    }

    fn time_left(&self) -> Option<Duration> {
        Some(self.timeout?.saturating_sub(self.last_seen.elapsed()))
    }

    fn tab_bar(&self) -> Line {
        let names = self.tabs.iter().map(|tab| {
            format!(
                "{} {}",
                if tab.answer().is_empty() {
                    "☐"
                } else {
                    "☑"
                },
                tab.header
            )
        });
        let names = names.chain((self.tabs.len() > 1).then(|| "Send".to_owned()));
        names
            .enumerate()
            .fold(Line::new("?", WARNING.bold()), |bar, (index, name)| {
                bar.and(" ", PLAIN).and(
                    format!(" {name} "),
                    if index == self.current {
                        ACCENT.invert()
                    } else {
                        DIM
                    },
                )
            })
    }
}

impl Dialog for Questions {
    fn view(&mut self, room: Size) -> Frame {
        let mut frame = Frame::from(self.tab_bar().wrapped(room.width));
        let hint = if let Some(tab) = self.tabs.get(self.current) {
            frame.gap();
            frame.append(tab.view(Size {
                height: room.height.saturating_sub(6),
                ..room
            }));
            if tab.multi_select {
                "space to toggle · enter to go on"
            } else {
                "enter to choose"
            }
        } else {
            for tab in &self.tabs {
                let answer = Some(tab.answer()).filter(|text| !text.is_empty());
                frame.lines.extend(paragraph(
                    &Line::plain("  "),
                    &tab.question,
                    PLAIN,
                    room.width,
                ));
                frame.lines.extend(paragraph(
                    &Line::plain("    → "),
                    answer.as_deref().unwrap_or("no answer"),
                    ACCENT,
                    room.width,
                ));
            }
            "enter to send these"
        };
        frame.lines.extend(hints(
            &format!("{hint} · tab to switch · esc to decline"),
            room.width,
        ));
        let countdown = self.time_left().filter(|left| *left <= COUNTDOWN);
        frame.lines.extend(countdown.map(|left| {
            Line::new(
                format!("Going on without you in {}s", left.as_secs()),
                WARNING,
            )
        }));
        frame
    }

    fn key(&mut self, key: KeyEvent) -> Reaction {
        self.last_seen = Instant::now();
        let (pages, tab) = (self.tabs.len() + 1, self.tabs.get_mut(self.current));
        let is_writing = tab.as_ref().is_some_and(|tab| tab.is_on_own_words());
        match (key.code, tab) {
            _ if choices::is_cancel(key) => {
                return Reaction::Close(vec![answer(
                    self.id,
                    Answer::Deny {
                        message: String::new(),
                        interrupt: true,
                    },
                )]);
            }
            (code, _) if code == KeyCode::Tab || (code == KeyCode::Right && !is_writing) => {
                self.current = cycle(self.current, 1, pages)
            }
            (code, _) if code == KeyCode::BackTab || (code == KeyCode::Left && !is_writing) => {
                self.current = cycle(self.current, -1, pages)
            }
            (KeyCode::Enter, None) => return self.submit(None),
            (KeyCode::Enter, Some(tab)) => {
                if !is_writing && (!tab.multi_select || tab.answer().is_empty()) {
                    tab.pick();
                }
                if !tab.answer().is_empty() {
                    return self.advance();
                }
            }
            (_, Some(tab)) if let Some(step) = choices::step(key) => {
                tab.row = cycle(tab.row, step, tab.options.len() + 1)
            }
            (_, Some(tab)) if is_writing => drop(tab.own_words.key(key)),
            (KeyCode::Char(' ' | '\u{3000}'), Some(tab)) => tab.pick(),
            (_, Some(tab)) if let Some(row) = choices::digit(key, tab.options.len() + 1) => {
                tab.row = row;
                if !tab.is_on_own_words() {
                    tab.pick();
                    if !tab.multi_select {
                        return self.advance();
                    }
                }
            }
            _ => return Reaction::Ignored,
        }
        Reaction::HANDLED
    }

    fn paste(&mut self, text: &str) -> Reaction {
        let tab = self
            .tabs
            .get_mut(self.current)
            .filter(|tab| tab.is_on_own_words());
        Reaction::handled_if(
            tab.map(|tab| tab.own_words.insert(&text.replace('\r', "\n")))
                .is_some(),
        )
    }

    fn is_restless(&self) -> bool {
        self.timeout.is_some()
    }

    fn tick(&mut self, has_focus: bool) -> Reaction {
        if has_focus {
            self.last_seen = Instant::now();
        }
        match self.time_left() {
            Some(Duration::ZERO) => {
                self.submit(Some("The time to answer ran out, so the user may be away."))
            }
            _ => Reaction::HANDLED,
        }
    }
}
