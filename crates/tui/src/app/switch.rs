//! Leaving a session, for another or for good.

use helve_protocol::{Command, Delivery, EndReason, PermissionMode, SavedSession, Uuid};

use super::{App, Effect};
use crate::action::Action;
use crate::cell::Cell;
use crate::composer::Draft;
use crate::dialog::{Field, Item, Picker};
use crate::status::Status;
use crate::text::style::{BOLD, DIM};
use crate::text::{Line, format};
use crate::{Carried, Target};

pub(super) enum Next {
    Exit,
    Start {
        target: Target,
        carried: Carried,
        then: Vec<Action>,
    },
}

impl App {
    pub(super) fn ask_to_quit(&mut self) {
        let tasks: Vec<_> = self
            .status
            .running_tasks()
            .map(|task| Line::dim(format!("  {}", task.description)))
            .collect();
        if tasks.is_empty() {
            return self.quit();
        }
        let title = format!(
            "Quitting stops {}:",
            format::count(tasks.len(), "running task")
        );
        self.open(
            Picker::new(
                title,
                [Item::new("Quit", [Action::Quit]), Item::new("Stay", [])],
            )
            .intro(tasks),
        );
    }

    pub(super) fn quit(&mut self) {
        if matches!(self.next.replace(Next::Exit), Some(Next::Exit)) {
            // Asked twice: do not wait for a slow hook.
            self.effects.push(Effect::Exit(Ok(())));
        }
        self.send(Command::Quit(EndReason::PromptInputExit));
    }

    /// Ends this session, starts `target`, and does `then` in it.
    pub(super) fn switch(&mut self, target: Target, then: Vec<Action>) {
        let carried = match target {
            Target::Resume(_) => Carried::default(),
            _ => Carried {
                model: self.status.model.as_ref().map(|model| model.name.clone()),
                mode: Some(self.status.mode),
            },
        };
        self.next = Some(Next::Start {
            target,
            carried,
            then,
        });
        // They are meant for the next session, and the log would keep them for this one.
        for id in self.sent.ids() {
            self.session.handle.send(Command::Withdraw(id));
        }
        self.send(Command::Quit(if target == Target::New {
            EndReason::Clear
        } else {
            EndReason::Resume
        }));
    }

    pub(super) fn resume(&mut self, id: Uuid) {
        self.switch(
            Target::Resume(id),
            vec![Action::Print(Cell::Info("Resumed.".to_owned()))],
        );
    }

    pub(super) fn start_afresh(&mut self, prompt: String) {
        self.status.mode = PermissionMode::AcceptEdits;
        self.switch(Target::New, vec![Action::Prompt(Draft::new(prompt))]);
    }

    /// The id by which this conversation can be opened again.
    pub(super) fn saved_id(&self) -> Option<Uuid> {
        self.status.id.filter(|_| {
            self.status
                .transcript
                .as_ref()
                .is_some_and(|file| file.exists())
        })
    }

    pub(super) fn after_end(&mut self) {
        let saved = self.saved_id();
        let Some(Next::Start {
            target,
            carried,
            mut then,
        }) = self.next.take_if(|next| matches!(next, Next::Start { .. }))
        else {
            if let Some(id) = saved {
                // Not wrapped, so that it can be copied.
                self.log.print(Cell::Lines(vec![
                    Line::dim("Resume with:"),
                    Line::new(format!("helve --resume {id}"), BOLD),
                ]));
            }
            let outcome = if self.next.is_some() {
                Ok(())
            } else {
                Err("the session ended unexpectedly".to_owned())
            };
            return self.effects.push(Effect::Exit(outcome));
        };
        let started = self.sessions.start(&target, &carried).or_else(|failure| {
            then = vec![Action::error(failure)];
            self.sessions
                .start(&saved.map_or(Target::New, Target::Resume), &carried)
        });
        let started = match started {
            Ok(started) => started,
            Err(failure) => return self.effects.push(Effect::Exit(Err(failure))),
        };
        self.session = started;
        self.status = Status::new(self.options.config.places().project.clone());
        self.activity = None;
        self.questions.clear();
        self.responses.clear();
        self.log.forget();
        self.log.unprinted.extend([
            Line::default(),
            Line::new("─".repeat(self.log.width.min(40)), DIM),
        ]);
        self.show_history();
        let unsent = self.sent.take_all();
        then.into_iter().for_each(|action| self.act(action));
        // What the old session never took, perhaps typed while it closed, is meant for this one.
        unsent
            .into_iter()
            .for_each(|draft| self.submit(draft, Delivery::Soonest));
    }

    pub(super) fn list_sessions(&mut self, everywhere: bool) {
        let (listing, current) = (self.sessions.list(everywhere), self.status.id);
        self.spawn(async move {
            let others = listing
                .await
                .into_iter()
                .filter(|saved| Some(saved.id) != current);
            let title = if everywhere {
                "Resume a conversation from any project"
            } else {
                "Resume a conversation"
            };
            let picker =
                Picker::new(title, others.map(|saved| item(saved, everywhere))).searchable();
            let picker = picker.hint("ctrl+a for all projects or this one · ctrl+r to rename · ");
            Action::open(picker.on_control(
                'a',
                Action::ListSessions {
                    everywhere: !everywhere,
                },
            ))
        });
    }

    /// By its name or the start of its id.
    pub(super) fn resume_named(&mut self, name: &str) {
        let (listing, name) = (self.sessions.list(false), name.to_owned());
        self.spawn(async move {
            let is_named = |saved: &SavedSession| {
                saved.title.as_ref() == Some(&name) || saved.id.to_string().starts_with(&name)
            };
            let id = listing
                .await
                .into_iter()
                .find(is_named)
                .map(|saved| saved.id)
                .or(name.parse().ok());
            id.map_or_else(
                || {
                    Action::error(format!(
                        "No conversation here is named {name}. /resume lists them."
                    ))
                },
                Action::Resume,
            )
        });
    }

    pub(super) fn rename_session(&mut self, id: Uuid, title: &str) {
        if let Err(failure) = self.sessions.rename(id, title) {
            self.error(failure);
        }
        self.list_sessions(false);
    }
}

fn item(saved: SavedSession, names_project: bool) -> Item {
    let SavedSession {
        id,
        title,
        first_prompt,
        last_reply,
        changed_files,
        ..
    } = saved;
    let notes = [
        Some(format::age(saved.modified.elapsed().unwrap_or_default())),
        saved.is_from_claude_code.then(|| "Claude Code".to_owned()),
        saved.branch,
        Some(format::count(saved.prompts, "prompt")),
        names_project.then_some(saved.project),
        (!changed_files.is_empty()).then(|| format::some_of(&changed_files, 3)),
    ];
    let rename = Field::new(
        "Name this conversation",
        title.as_deref().unwrap_or_default(),
        move |title| vec![Action::RenameSession(id, title)],
    );
    let preview = format!("❯ {}\n{last_reply}", format::first_line(&first_prompt));
    Item::new(title.unwrap_or(first_prompt), [Action::Resume(id)])
        .note(notes.into_iter().flatten().collect::<Vec<_>>().join(" · "))
        .preview(preview)
        .on(
            crossterm::event::KeyModifiers::CONTROL,
            'r',
            Action::open(rename),
        )
}
