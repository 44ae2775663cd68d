//! The prompt: an editor with history, completion and folded pastes.

mod draft;
mod history;
pub(crate) mod ime;
mod menu;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
pub(crate) use draft::Draft;
use draft::Fold;
use helve_protocol::{Block, CommandInfo};
pub(crate) use history::History;
use menu::Menu;
pub(crate) use menu::list_files;

use crate::editor::Editor;
use crate::text::style::{ACCENT, DIM, SPECIAL};
use crate::text::{Frame, Line, Size, format};

const MAX_UNFOLDED_LINES: usize = 6;
const MAX_UNFOLDED_BYTES: usize = 1000;
const LEAD_WIDTH: usize = 2;

pub(crate) struct Composer {
    pub commands: Vec<CommandInfo>,
    editor: Editor,
    folds: Vec<Fold>,
    folds_made: usize,
    history: History,
    /// How far back in history the editor is, and the draft that was there before.
    browsing: Option<(usize, String)>,
    stash: Option<Draft>,
    menu: Option<Menu>,
    files: Vec<String>,
    is_in_mention: bool,
    /// A mention has begun, for which the list of files should be made anew.
    wants_files: bool,
    /// The text has changed since `menu` was made. Keys come in bursts, and matching is costly.
    is_menu_stale: bool,
    width: usize,
}

impl Composer {
    pub(crate) fn new(history: History, commands: Vec<CommandInfo>) -> Self {
        let (editor, folds, folds_made, browsing, stash, menu, files) = Default::default();
        let (is_in_mention, wants_files, is_menu_stale) = Default::default();
        Self {
            commands,
            editor,
            folds,
            folds_made,
            history,
            browsing,
            stash,
            menu,
            files,
            is_in_mention,
            wants_files,
            is_menu_stale,
            width: 80,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.editor.is_empty()
    }

    pub(crate) fn has_stash(&self) -> bool {
        self.stash.is_some()
    }

    pub(crate) fn draft(&self) -> Draft {
        Draft {
            text: self.editor.text().to_owned(),
            folds: self.folds.clone(),
        }
    }

    /// Empties the editor. What it held goes to history, from where Up brings it back.
    pub(crate) fn take(&mut self) -> Draft {
        let draft = self.draft();
        self.history.add(&draft.unfolded());
        self.set("");
        (self.folds, self.browsing) = Default::default();
        draft
    }

    /// Puts `draft` before whatever has been typed since.
    pub(crate) fn give_back(&mut self, draft: Draft) {
        let text = if self.is_empty() {
            draft.text
        } else {
            format!("{}\n{}", draft.text, self.editor.text())
        };
        self.folds.extend(draft.folds);
        self.set(&text);
    }

    pub(crate) fn set(&mut self, text: &str) {
        self.editor.set(text);
        (self.menu, self.is_menu_stale) = (None, false);
    }

    /// The latest first.
    pub(crate) fn past(&mut self) -> Vec<String> {
        self.history.entries().iter().rev().cloned().collect()
    }

    pub(crate) fn take_wish_for_files(&mut self) -> bool {
        self.refresh_menu();
        std::mem::take(&mut self.wants_files)
    }

    pub(crate) fn set_files(&mut self, files: Vec<String>) {
        self.is_menu_stale |= self.is_in_mention && files != self.files;
        self.files = files;
    }

    /// Returns whether a menu was open.
    pub(crate) fn close_menu(&mut self) -> bool {
        self.refresh_menu();
        self.menu.take().is_some()
    }

    pub(crate) fn has_menu(&mut self) -> bool {
        self.refresh_menu();
        self.menu.is_some()
    }

    pub(crate) fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let repeated = self
            .folds
            .iter()
            .find(|fold| fold.content.as_text() == Some(&text));
        if repeated.is_some_and(|fold| self.editor.replace_before(&fold.marker, &text)) {
            return;
        }
        match text.lines().count() {
            ..=MAX_UNFOLDED_LINES if text.len() <= MAX_UNFOLDED_BYTES => self.editor.insert(&text),
            lines => self.fold(
                "Pasted text",
                &format!(", {}", format::count(lines, "line")),
                Block::text(text),
            ),
        }
        self.menu = None;
    }

    /// Folded however short it is, so that nothing in it counts as a command or a mention.
    pub(crate) fn append_folded(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.editor.insert(if self.is_empty() { "" } else { "\n" });
            self.fold(
                "Piped text",
                &format!(", {}", format::count(text.lines().count(), "line")),
                Block::text(text),
            );
        }
    }

    pub(crate) fn attach(&mut self, image: Block) {
        self.fold("Image", "", image);
    }

    fn fold(&mut self, kind: &str, size: &str, content: Block) {
        self.folds_made += 1;
        let marker = format!("[{kind} #{}{size}]", self.folds_made);
        self.editor.insert(&marker);
        self.folds.push(Fold { marker, content });
    }

    /// Returns the draft if the key sends it.
    pub(crate) fn key(&mut self, key: KeyEvent) -> Option<Draft> {
        use KeyCode::{Backspace, Char, Down, Enter, Tab, Up};
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const NONE: KeyModifiers = KeyModifiers::NONE;

        match (key.modifiers, key.code) {
            (NONE, Enter) if self.editor.replace_before("\\", "\n") => {}
            (NONE, Enter | Tab) if self.has_menu() => {
                if self.complete() && key.code == Enter {
                    return self.send();
                }
            }
            (NONE, Enter) => return self.send(),
            (_, Enter) | (CONTROL, Char('j')) => self.editor.insert("\n"),
            (NONE, Up) | (CONTROL, Char('p')) => return self.step(-1).and(None),
            (NONE, Down) | (CONTROL, Char('n')) => return self.step(1).and(None),
            (CONTROL, Char('s')) => self.swap_stash(),
            (NONE, Backspace)
                if self
                    .folds
                    .iter()
                    .any(|fold| self.editor.replace_before(&fold.marker, "")) => {}
            (_, Char('／' | '！')) if self.is_empty() => self.type_narrow(key),
            (_, Char('＠'))
                if self
                    .editor
                    .before()
                    .chars()
                    .next_back()
                    .is_none_or(char::is_whitespace) =>
            {
                self.type_narrow(key);
            }
            _ if self.editor.key(key) => {}
            _ => return None,
        }
        self.is_menu_stale = true;
        None
    }

    /// Sends the draft, and brings back any that was stashed.
    pub(crate) fn send(&mut self) -> Option<Draft> {
        if self.editor.text().trim().is_empty() {
            return None;
        }
        let draft = self.take();
        self.stash
            .take()
            .into_iter()
            .for_each(|stashed| self.give_back(stashed));
        Some(draft)
    }

    fn type_narrow(&mut self, key: KeyEvent) {
        self.editor.insert(
            &key.code
                .as_char()
                .map(ime::narrow)
                .into_iter()
                .collect::<String>(),
        );
    }

    fn swap_stash(&mut self) {
        let draft = Some(self.draft()).filter(|draft| !draft.text.is_empty());
        self.set("");
        std::mem::replace(&mut self.stash, draft)
            .into_iter()
            .for_each(|stashed| self.give_back(stashed));
    }

    /// Takes the menu's choice. Returns whether it may run as it stands.
    fn complete(&mut self) -> bool {
        let Some(menu) = self.menu.take() else {
            return false;
        };
        let Some(entry) = menu.entries.get(menu.selected) else {
            return false;
        };
        self.editor.replace_before(&menu.typed, &entry.replacement) && entry.runs
    }

    /// Up or down in the menu, or else in the text, or else in history.
    fn step(&mut self, step: isize) -> Option<()> {
        self.refresh_menu();
        if let Some(menu) = &mut self.menu {
            menu.selected = crate::dialog::cycle(menu.selected, step, menu.entries.len());
        } else if !self
            .editor
            .move_rows(step, self.width.saturating_sub(LEAD_WIDTH))
        {
            let depth = self
                .browsing
                .as_ref()
                .map_or(0, |(depth, _)| *depth)
                .checked_add_signed(-step)?;
            let text = match depth.checked_sub(1) {
                Some(steps) => self.history.back(steps)?.to_owned(),
                None => self.browsing.take()?.1,
            };
            if depth > 0 {
                self.browsing
                    .get_or_insert_with(|| (0, self.editor.text().to_owned()))
                    .0 = depth;
            }
            self.set(&text);
        }
        Some(())
    }

    fn refresh_menu(&mut self) {
        if std::mem::take(&mut self.is_menu_stale) {
            let mention = menu::mention(self.editor.before());
            self.wants_files |= mention.is_some() && !self.is_in_mention;
            self.is_in_mention = mention.is_some();
            self.menu = Menu::of_commands(self.editor.before(), &self.commands)
                .or_else(|| Menu::of_files(mention?, &self.files));
        }
    }

    /// The editor, and the menu if there is one.
    pub(crate) fn view(&mut self, room: Size, placeholder: &str) -> (Frame, Option<Vec<Line>>) {
        self.width = room.width;
        self.refresh_menu();
        let lead = Line::new(
            "❯ ",
            if self.editor.text().starts_with('!') {
                SPECIAL.bold()
            } else {
                ACCENT.bold()
            },
        );
        let mut frame = self.editor.view(&lead, room.width, room.height);
        if self.is_empty() {
            frame.lines = vec![lead.and(placeholder, DIM)];
        }
        (frame, self.menu.as_ref().map(|menu| menu.view(room.width)))
    }
}
