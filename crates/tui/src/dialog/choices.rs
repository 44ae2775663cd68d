//! What all lists of choices have in common.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::composer::ime::narrow;
use crate::text::Line;
use crate::text::style::{ACCENT, PLAIN};

/// How far the key moves the selection.
pub(super) fn step(key: KeyEvent) -> Option<isize> {
    match (key.modifiers, key.code) {
        (_, KeyCode::Up) | (KeyModifiers::CONTROL, KeyCode::Char('p')) => Some(-1),
        (_, KeyCode::Down) | (KeyModifiers::CONTROL, KeyCode::Char('n')) => Some(1),
        _ => None,
    }
}

/// The index that a digit picks, in either width.
pub(super) fn digit(key: KeyEvent, length: usize) -> Option<usize> {
    if !key.modifiers.is_empty() {
        return None;
    }
    let number = narrow(key.code.as_char()?).to_digit(10)? as usize;
    (1..=length).contains(&number).then(|| number - 1)
}

pub(super) fn is_cancel(key: KeyEvent) -> bool {
    key.code == KeyCode::Esc || is_control(key, 'c')
}

pub(super) fn is_control(key: KeyEvent, letter: char) -> bool {
    key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char(letter)
}

/// The pointer and number before a choice, and the style of its label.
pub(super) fn lead(number: Option<usize>, is_selected: bool) -> (Line, anstyle::Style) {
    let (pointer, style) = if is_selected {
        ("› ", ACCENT.bold())
    } else {
        ("  ", PLAIN)
    };
    let number = number
        .map(|index| format!("{}. ", index + 1))
        .unwrap_or_default();
    (Line::new(pointer, style).and(number, style), style)
}
