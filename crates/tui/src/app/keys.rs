//! Where each key goes: to the dialog on top, to a question, or to the prompt.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use helve_protocol::{Command, Delivery, PermissionChange, TaskKind};

use super::{App, Effect};
use crate::action::{Action, Edit};
use crate::dialog::{Dialog, Pager, Reaction};
use crate::term::clipboard;

const ALT: KeyModifiers = KeyModifiers::ALT;
const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
const NONE: KeyModifiers = KeyModifiers::NONE;

pub(super) const KEYS: &[(&str, &str)] = &[
    ("/  @  !  !!", "commands, files, shell, private shell"),
    ("ctrl+j", "new line; also shift+enter and \\ enter"),
    ("shift+tab", "manual, accept edits or plan"),
    ("esc", "stop; twice to clear, or to rewind"),
    ("tab", "queue for after the turn"),
    ("ctrl+x ctrl+s", "send now"),
    ("ctrl+b", "move the command to the background"),
    ("ctrl+o  ctrl+t", "transcript, task list"),
    ("ctrl+r  ctrl+s", "search history, stash the draft"),
    ("ctrl+g  ctrl+v", "$EDITOR, paste an image"),
    ("ctrl+_  alt+p", "undo, model"),
    ("ctrl+z  ctrl+d", "suspend, quit"),
];

impl App {
    pub(super) fn take_input(&mut self, input: Event) {
        match input {
            Event::FocusGained | Event::FocusLost => {
                self.has_focus = Some(input == Event::FocusGained)
            }
            Event::Key(key) if (key.modifiers, key.code) == (CONTROL, KeyCode::Char('z')) => {
                self.effects.push(Effect::Suspend)
            }
            Event::Key(key) if !self.offer(|dialog| dialog.key(key)) => self.take_key(key),
            Event::Paste(text) if !self.offer(|dialog| dialog.paste(&text)) => {
                self.composer.paste(&text)
            }
            _ => {}
        }
    }

    pub(super) fn tick(&mut self) {
        let has_focus = self.has_focus == Some(true);
        self.offer(|dialog| dialog.tick(has_focus));
    }

    /// Lets the dialog that has the keyboard react. Returns whether it did.
    fn offer(&mut self, react: impl FnOnce(&mut dyn Dialog) -> Reaction) -> bool {
        let (is_question, is_asking) = (self.dialogs.is_empty(), self.is_asking());
        let question = self
            .questions
            .front_mut()
            .filter(|_| is_asking)
            .map(|(_, dialog)| dialog);
        let Some(dialog) = self.dialogs.last_mut().or(question) else {
            return false;
        };
        let actions = match react(dialog.as_mut()) {
            Reaction::Ignored => return !is_question,
            Reaction::Stay(actions) => actions,
            Reaction::Close(actions) => {
                if is_question {
                    drop(self.questions.pop_front())
                } else {
                    drop(self.dialogs.pop())
                }
                self.disarm();
                actions
            }
        };
        actions.into_iter().for_each(|action| self.act(action));
        true
    }

    fn take_key(&mut self, key: KeyEvent) {
        use KeyCode::{BackTab, Char, Esc, Tab, Up};

        let (is_empty, was_showing_keys) = (
            self.composer.is_empty(),
            std::mem::take(&mut self.shows_keys),
        );
        if std::mem::take(&mut self.is_in_chord) {
            return self.finish_chord(key);
        }
        match (key.modifiers, key.code) {
            (_, Esc) if was_showing_keys || self.composer.close_menu() => {}
            (_, Esc) | (CONTROL, Char('c')) if self.is_busy() => self.send(Command::Interrupt),
            (_, Esc) if is_empty => {
                if self.is_second_press("esc again to rewind") {
                    self.list_checkpoints();
                }
            }
            (_, Esc) => {
                if self.is_second_press("esc again to clear") {
                    self.composer.take();
                }
            }
            (CONTROL, Char('c')) => {
                self.composer.take();
                if self.is_second_press("ctrl+c again to quit") {
                    self.ask_to_quit();
                }
            }
            (CONTROL, Char('d')) if is_empty => self.ask_to_quit(),
            (_, BackTab) => {
                // Set here too, so that a second press need not wait for the session's word.
                self.status.mode = self.status.next_mode();
                self.change_permissions(PermissionChange::SetMode {
                    mode: self.status.mode,
                });
            }
            (_, Char('?' | '？')) if is_empty => self.shows_keys = !was_showing_keys,
            (CONTROL, Char('b')) if is_empty && self.is_busy() => self.send(Command::Detach),
            (CONTROL, Char('g')) => self.act(Action::Edit(Edit::Draft)),
            (CONTROL, Char('l')) => self.effects.push(Effect::Redraw),
            (CONTROL, Char('o')) => self.open(Pager::new("Transcript", self.log.whole()).at_end()),
            (CONTROL, Char('r')) => self.search_history(),
            (CONTROL, Char('t')) => self.hides_checklist = !self.hides_checklist,
            (CONTROL | ALT, Char('v')) => {
                let image = clipboard::read_image(
                    self.options.supervisor.clone(),
                    self.options.config.env.clone(),
                );
                self.spawn(async { image.await.map_or_else(Action::error, Action::Attach) });
            }
            (CONTROL, Char('x')) => self.is_in_chord = true,
            (ALT, Char('p')) => self.interview(crate::Topic::Model),
            (NONE, Up) if is_empty && self.withdraw() => {}
            (NONE, Tab) if self.is_busy() && !self.composer.has_menu() => {
                self.composer
                    .send()
                    .into_iter()
                    .for_each(|draft| self.submit(draft, Delivery::OwnTurn));
            }
            _ => {
                self.hint = None;
                self.composer
                    .key(key)
                    .into_iter()
                    .for_each(|draft| self.submit(draft, Delivery::Soonest));
            }
        }
        if !is_empty {
            self.disarm();
        }
    }

    fn finish_chord(&mut self, key: KeyEvent) {
        match key.code.as_char() {
            Some('e') => self.act(Action::Edit(Edit::Draft)),
            Some('s') => {
                // The interruption comes first, or it could end the turn that the draft begins.
                if self.activity.is_some() && !(self.composer.is_empty() && self.sent.is_empty()) {
                    self.send(Command::Interrupt);
                }
                self.composer
                    .send()
                    .into_iter()
                    .for_each(|draft| self.submit(draft, Delivery::OwnTurn));
            }
            Some('k') if self.is_second_press("ctrl+x ctrl+k again to stop all agents") => {
                for task in self.status.tasks.clone() {
                    if task.kind == TaskKind::Agent {
                        self.send(Command::StopTask(task.id));
                    }
                }
            }
            _ => {}
        }
    }
}
