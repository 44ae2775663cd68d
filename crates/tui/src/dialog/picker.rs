//! A list to choose from. A short one is numbered, and a long one is searched by typing.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{Dialog, Reaction, choices, cycle, hints};
use crate::action::Action;
use crate::editor::Editor;
use crate::text::style::{BOLD, DIM, PLAIN};
use crate::text::{Frame, Line, Size, format, hang, paragraph};

const MAX_VISIBLE: usize = 9;
const PREVIEW_ROWS: usize = 5;
/// The selected item is wrapped, and the others are cut.
const MAX_ROWS_PER_LINE: usize = 2;

type ItemMaker = Box<dyn Fn(&str) -> Item>;

pub(crate) struct Picker {
    title: String,
    /// Shown under the title.
    intro: Vec<Line>,
    hint: &'static str,
    items: Vec<Item>,
    /// The indices of the items that match.
    shown: Vec<usize>,
    selected: usize,
    query: Option<Editor>,
    /// Makes an item of a query that matches nothing.
    typed: Option<ItemMaker>,
    /// How many of `items` were given. One that was made from the query follows them.
    given: usize,
    /// Keys that act on the list as a whole.
    keys: Vec<(KeyEvent, Action)>,
}

#[derive(Default)]
pub(crate) struct Item {
    label: String,
    note: String,
    preview: String,
    actions: Vec<Action>,
    aside: Option<Box<dyn Fn() -> Action>>,
    keys: Vec<(KeyEvent, Action)>,
}

impl Item {
    pub(crate) fn new(label: impl Into<String>, actions: impl IntoIterator<Item = Action>) -> Self {
        Self {
            label: label.into(),
            actions: actions.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Choosing it leaves the list open.
    pub(crate) fn aside(label: impl Into<String>, action: impl Fn() -> Action + 'static) -> Self {
        Self {
            aside: Some(Box::new(action)),
            ..Self::new(label, [])
        }
    }

    pub(crate) fn note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    pub(crate) fn preview(self, preview: String) -> Self {
        Self { preview, ..self }
    }

    pub(crate) fn on(mut self, modifiers: KeyModifiers, letter: char, action: Action) -> Self {
        self.keys
            .push((KeyEvent::new(KeyCode::Char(letter), modifiers), action));
        self
    }
}

impl Picker {
    pub(crate) fn new(title: impl Into<String>, items: impl IntoIterator<Item = Item>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        let (intro, hint, selected, query, keys) = Default::default();
        Self {
            title: title.into(),
            shown: (0..items.len()).collect(),
            given: items.len(),
            typed: None,
            items,
            intro,
            hint,
            selected,
            query,
            keys,
        }
    }

    pub(crate) fn searchable(self) -> Self {
        Self {
            query: Some(Editor::default()),
            ..self
        }
    }

    pub(crate) fn or_typed(self, item: impl Fn(&str) -> Item + 'static) -> Self {
        Self {
            typed: Some(Box::new(item)),
            ..self
        }
    }

    pub(crate) fn intro(self, intro: Vec<Line>) -> Self {
        Self { intro, ..self }
    }

    pub(crate) fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub(crate) fn select(self, index: usize) -> Self {
        Self {
            selected: index.min(self.items.len().saturating_sub(1)),
            ..self
        }
    }

    pub(crate) fn on_control(mut self, letter: char, action: Action) -> Self {
        self.keys.push((
            KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL),
            action,
        ));
        self
    }

    fn filter(&mut self) {
        let typed = self.query.as_ref().map_or("", |query| query.text().trim());
        let query = typed.to_lowercase();
        self.items.truncate(self.given);
        self.shown.clear();
        self.selected = 0;
        for (index, item) in self.items.iter().enumerate() {
            let text = format!("{} {} {}", item.label, item.note, item.preview).to_lowercase();
            if item.label == typed {
                self.shown.insert(0, index);
            } else if query.split_whitespace().all(|word| text.contains(word)) {
                self.shown.push(index);
            }
        }
        if let Some(make_item) = &self.typed
            && self.shown.is_empty()
            && !typed.is_empty()
        {
            self.shown.push(self.items.len());
            self.items.push(make_item(typed));
        }
    }

    fn item(&mut self, position: usize) -> Option<&mut Item> {
        self.items.get_mut(*self.shown.get(position)?)
    }

    fn choose(&mut self, position: usize) -> Reaction {
        match self.item(position) {
            Some(Item {
                aside: Some(action),
                ..
            }) => Reaction::Stay(vec![action()]),
            Some(item) => Reaction::Close(std::mem::take(&mut item.actions)),
            None => Reaction::HANDLED,
        }
    }

    fn take_bound(&mut self, key: KeyEvent) -> Option<Action> {
        let take = |keys: &mut Vec<(KeyEvent, Action)>| {
            keys.iter()
                .position(|(bound, _)| *bound == key)
                .map(|index| keys.remove(index).1)
        };
        take(&mut self.keys).or_else(|| take(&mut self.item(self.selected)?.keys))
    }

    fn is_numbered(&self) -> bool {
        self.query.is_none() && self.items.len() <= MAX_VISIBLE
    }

    fn rows(&self, position: usize, item: &Item, width: usize) -> Vec<Line> {
        let (lead, style) = choices::lead(
            self.is_numbered().then_some(position),
            position == self.selected,
        );
        let label = Line::new(format::first_line(&item.label), style);
        let note = Line::dim(&item.note);
        let is_one_row =
            note.is_empty() || lead.width() + label.width() + 2 + note.width() <= width;
        let lines = if is_one_row {
            vec![label.and("  ", PLAIN).then(note)]
        } else {
            vec![label, note]
        };
        if position != self.selected {
            return hang(&lead, lines);
        }
        let room = width.saturating_sub(lead.width());
        hang(
            &lead,
            lines
                .into_iter()
                .flat_map(|line| line.clipped(room * MAX_ROWS_PER_LINE).wrapped(room)),
        )
    }
}

impl Dialog for Picker {
    fn view(&mut self, room: Size) -> Frame {
        let mut frame = Frame::from(paragraph(&Line::default(), &self.title, BOLD, room.width));
        frame
            .lines
            .extend(self.intro.iter().flat_map(|line| line.wrapped(room.width)));
        self.query
            .iter()
            .for_each(|query| frame.append(query.view(&Line::dim("Search: "), room.width, 1)));

        let shown = || self.shown.iter().filter_map(|&index| self.items.get(index));
        let preview = shown().nth(self.selected).map_or("", |item| &item.preview);
        let mut foot = paragraph(&Line::default(), preview, DIM, room.width.saturating_sub(2));
        foot.truncate(PREVIEW_ROWS.min(room.height / 4));
        let mut foot: Vec<_> = foot
            .into_iter()
            .map(|row| Line::dim("│ ").then(row))
            .collect();
        let place = if self.is_numbered() {
            String::new()
        } else {
            format!(
                "{}/{} · ",
                self.shown.len().min(self.selected + 1),
                self.shown.len()
            )
        };
        foot.extend(hints(
            &format!("{place}enter to choose · {}esc to close", self.hint),
            room.width,
        ));

        let space = room
            .height
            .saturating_sub(frame.lines.len() + foot.len())
            .max(2);
        let first = (self.selected + 1).saturating_sub(MAX_VISIBLE);
        let mut list = Vec::new();
        for (position, item) in shown().enumerate().skip(first).take(MAX_VISIBLE) {
            list.extend(self.rows(position, item, room.width));
            if position == self.selected {
                list.drain(..list.len().saturating_sub(space));
            }
        }
        list.truncate(space);
        list.extend(list.is_empty().then(|| Line::dim("  Nothing here.")));
        frame.lines.extend(list.into_iter().chain(foot));
        frame
    }

    fn key(&mut self, key: KeyEvent) -> Reaction {
        if choices::is_cancel(key) {
            return Reaction::Close(Vec::new());
        } else if let Some(action) = self.take_bound(key) {
            return Reaction::Close(vec![action]);
        } else if let Some(step) = choices::step(key).or(choices::is_control(key, 'r').then_some(1))
        {
            self.selected = cycle(self.selected, step, self.shown.len());
        } else if matches!(key.code, KeyCode::Enter | KeyCode::Tab) {
            return self.choose(self.selected);
        } else if let Some(position) =
            choices::digit(key, self.shown.len()).filter(|_| self.is_numbered())
        {
            return self.choose(position);
        } else if self.query.as_mut().is_some_and(|query| query.key(key)) {
            self.filter();
        }
        Reaction::HANDLED
    }

    fn paste(&mut self, text: &str) -> Reaction {
        if let Some(query) = &mut self.query {
            query.insert(format::first_line(text));
            self.filter();
        }
        Reaction::HANDLED
    }
}
