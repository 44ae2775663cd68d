//! What takes the keyboard from the prompt for a while.

mod approval;
mod choices;
mod field;
mod pager;
mod picker;
mod questions;
mod waiting;

use std::time::Duration;

use approval::Approval;
use crossterm::event::KeyEvent;
pub(crate) use field::Field;
use helve_protocol::{AbsPath, Answer, Command, Question};
pub(crate) use pager::{Pager, changes_as_lines};
pub(crate) use picker::{Item, Picker};
use questions::Questions;
pub(crate) use waiting::Waiting;

use crate::action::Action;
use crate::text::style::DIM;
use crate::text::{Frame, Line, Size, indented};

pub(crate) trait Dialog {
    fn view(&mut self, room: Size) -> Frame;

    fn key(&mut self, key: KeyEvent) -> Reaction;

    fn paste(&mut self, _text: &str) -> Reaction {
        Reaction::Ignored
    }

    /// It is drawn on the alternate screen.
    fn covers_screen(&self) -> bool {
        false
    }

    /// Whoever opened it no longer wants an answer.
    fn is_over(&self) -> bool {
        false
    }

    /// Whether it changes with time.
    fn needs_ticks(&self) -> bool {
        false
    }

    fn tick(&mut self, _has_focus: bool) -> Reaction {
        Reaction::Ignored
    }

    /// What the user saved after [`Action::Edit`].
    fn edited(&mut self, _text: String) {}
}

/// What a dialog makes of a key, a paste or a tick.
pub(crate) enum Reaction {
    Ignored,
    /// The dialog stays open, and these follow.
    Stay(Vec<Action>),
    Close(Vec<Action>),
}

impl Reaction {
    const HANDLED: Self = Self::Stay(Vec::new());

    fn handled_if(is_handled: bool) -> Self {
        if is_handled {
            Self::HANDLED
        } else {
            Self::Ignored
        }
    }
}

/// What the dialog for a question must know of the session and its settings.
pub(crate) struct QuestionContext<'a> {
    pub root: &'a AbsPath,
    pub may_bypass: bool,
    pub question_timeout: Option<Duration>,
}

pub(crate) fn for_question(question: Question, context: &QuestionContext) -> Box<dyn Dialog> {
    match question.call.name.as_str() {
        "ExitPlanMode" => Box::new(Approval::of_plan(question, context)),
        "AskUserQuestion" if let Some(dialog) = Questions::new(&question, context) => {
            Box::new(dialog)
        }
        _ => Box::new(Approval::of_call(question, context)),
    }
}

/// The index `step` away in a list of `length`, going round at the ends.
pub(crate) fn cycle(index: usize, step: isize, length: usize) -> usize {
    (index.cast_signed() + step)
        .checked_rem_euclid(length.cast_signed())
        .unwrap_or(0)
        .cast_unsigned()
}

fn answer(question: u64, answer: Answer) -> Action {
    Action::Send(Command::Answer { question, answer })
}

fn hints(text: &str, width: usize) -> Vec<Line> {
    let mut lines = vec![Line::default()];
    lines.extend(indented(text, DIM, width));
    lines
}
