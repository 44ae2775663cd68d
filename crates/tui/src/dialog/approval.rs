//! Approving a call or a plan: all of what is asked, then a few numbered answers.

use crossterm::event::{KeyCode, KeyEvent};
use helve_protocol::{AbsPath, Answer, Destination, Detail, PermissionChange, PermissionMode};
use helve_protocol::{PermissionUpdate, Question, RuleParts};
use serde_json::{Value, json};

use super::{Circumstances, Dialog, Reaction, answer, choices, cycle, hints};
use crate::action::{Action, Edit};
use crate::cell::diff;
use crate::editor::Editor;
use crate::markdown;
use crate::text::style::{BOLD, DIM, PLAIN, WARNING};
use crate::text::{Frame, Line, Size, format, hang, paragraph};

pub(super) struct Approval {
    question: Question,
    root: AbsPath,
    /// The plan's text, if that is what is to be approved.
    plan: Option<String>,
    is_plan_edited: bool,
    replies: Vec<Reply>,
    selected: usize,
    /// A note for the model, or the rules that "always" saves, one to a line.
    field: Option<Editor>,
    /// The body as it was laid out, and for what width.
    body: (usize, Vec<Line>),
    scroll: usize,
    page: usize,
}

enum Reply {
    Yes,
    Always(Vec<PermissionUpdate>),
    CarryOut(PermissionMode),
    CarryOutAfresh,
    No,
}

impl Approval {
    pub(super) fn of_call(question: Question, circumstances: &Circumstances) -> Self {
        let always = Some(question.suggestions.clone())
            .filter(|updates| !updates.is_empty())
            .map(Reply::Always);
        let replies = [Some(Reply::Yes), always, Some(Reply::No)]
            .into_iter()
            .flatten()
            .collect();
        let (plan, is_plan_edited, selected, field, body, scroll, page) = Default::default();
        Self {
            question,
            root: circumstances.root.clone(),
            replies,
            plan,
            is_plan_edited,
            selected,
            field,
            body,
            scroll,
            page,
        }
    }

    pub(super) fn of_plan(question: Question, circumstances: &Circumstances) -> Self {
        let plan = if let Detail::Json(preview) = &question.preview {
            preview["plan"].as_str()
        } else {
            None
        };
        let plan = Some(plan.unwrap_or_default().to_owned());
        let loosest = if circumstances.may_bypass {
            PermissionMode::BypassPermissions
        } else {
            PermissionMode::AcceptEdits
        };
        let replies = vec![
            Reply::CarryOut(loosest),
            Reply::CarryOut(PermissionMode::Default),
            Reply::No,
            Reply::CarryOutAfresh,
        ];
        Self {
            plan,
            replies,
            ..Self::of_call(question, circumstances)
        }
    }

    fn title(&self) -> Line {
        let Question {
            call,
            agent,
            preview,
            ..
        } = &self.question;
        let title = match preview {
            _ if self.plan.is_some() => Line::new("Carry out this plan?", BOLD),
            Detail::Change(change) => {
                let path = change.file_path.shown_from(&self.root).display();
                Line::new(format!("{} {path}?", call.name), BOLD).then(diff::summary(change))
            }
            _ => Line::new(format!("Allow {}?", call.name), BOLD),
        };
        let asker = agent.as_ref().map(|agent| {
            format!(
                "  asked by the {} agent ({})",
                agent.kind, agent.description
            )
        });
        title.and(asker.unwrap_or_default(), WARNING)
    }

    fn lay_out_body(&self, width: usize) -> Vec<Line> {
        let Question {
            call,
            subject,
            preview,
            ..
        } = &self.question;
        let indented = |text: &str, style| {
            hang(
                &Line::plain("  "),
                text.lines()
                    .flat_map(|line| Line::new(line, style).chopped(width.saturating_sub(2))),
            )
        };
        match (&self.plan, preview) {
            (Some(plan), _) => markdown::render(plan, width)
                .iter()
                .flat_map(|line| line.chopped(width))
                .collect(),
            (_, Detail::Change(change)) => {
                diff::render(&change.structured_patch, width, usize::MAX).0
            }
            _ => {
                // Every argument is shown, since the subject need not be all that matters.
                let others = call
                    .input
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(_, value)| value.as_str() != Some(subject));
                let others = others.flat_map(|(name, value)| match value {
                    Value::String(text) if name == "description" => indented(text, DIM),
                    Value::String(text) => indented(&format!("{name}: {text}"), DIM),
                    other => indented(&format!("{name}: {other}"), DIM),
                });
                indented(subject, PLAIN).into_iter().chain(others).collect()
            }
        }
    }

    fn label(&self, reply: &Reply) -> String {
        match reply {
            Reply::Yes => "Yes".to_owned(),
            Reply::Always(updates) => {
                format!(
                    "Yes, and {}",
                    updates
                        .iter()
                        .map(describe)
                        .collect::<Vec<_>>()
                        .join(", and ")
                )
            }
            Reply::CarryOut(PermissionMode::Default) => "Yes, and ask before each edit".to_owned(),
            Reply::CarryOut(PermissionMode::BypassPermissions) => {
                "Yes, and bypass permissions".to_owned()
            }
            Reply::CarryOut(_) => "Yes, and accept edits".to_owned(),
            Reply::CarryOutAfresh => "Yes, in a fresh context, and accept edits".to_owned(),
            Reply::No if self.plan.is_some() => "No, keep planning".to_owned(),
            Reply::No => "No".to_owned(),
        }
    }

    /// The rules of the selected reply, and where they would go.
    fn rules(&mut self) -> Option<(&mut Vec<RuleParts>, &mut Destination)> {
        let Reply::Always(updates) = self.replies.get_mut(self.selected)? else {
            return None;
        };
        updates
            .iter_mut()
            .find_map(|update| match &mut update.change {
                PermissionChange::AddRules { rules, .. } => Some((rules, &mut update.destination)),
                _ => None,
            })
    }

    fn open_field(&mut self) {
        let rules = self.rules().map(|(rules, _)| {
            rules
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("\n")
        });
        self.field = Some(Editor::with(&rules.unwrap_or_default()));
    }

    fn choose(&mut self) -> Reaction {
        let mut note = self
            .field
            .take()
            .map(|field| field.text().trim().to_owned());
        if let Some((rules, _)) = self.rules()
            && let Some(edited) = note.take()
        {
            *rules = edited
                .lines()
                .map(str::trim)
                .filter(|rule| !rule.is_empty())
                .map(RuleParts::from)
                .collect();
        }
        let updated_input = self
            .plan
            .as_ref()
            .filter(|_| self.is_plan_edited)
            .map(|plan| json!({ "plan": plan }));
        let updated_permissions = match self.replies.get(self.selected) {
            Some(Reply::Yes) => Vec::new(),
            Some(Reply::Always(updates)) => updates.clone(),
            Some(&Reply::CarryOut(mode)) => {
                vec![PermissionUpdate {
                    change: PermissionChange::SetMode { mode },
                    destination: Destination::Session,
                }]
            }
            Some(Reply::CarryOutAfresh) => {
                let plan = self.plan.as_deref().unwrap_or_default();
                let prompt = format!(
                    "Carry out this plan.\n\n{plan}\n\n{}",
                    note.unwrap_or_default()
                );
                return Reaction::Close(vec![Action::StartAfresh(prompt.trim_end().to_owned())]);
            }
            Some(Reply::No) if self.plan.is_some() && note.is_none() => {
                self.open_field();
                return Reaction::HANDLED;
            }
            Some(Reply::No) | None => return self.decline(note.unwrap_or_default()),
        };
        let note = note.filter(|note| !note.is_empty());
        self.close(Answer::Allow {
            updated_input,
            updated_permissions,
            note,
        })
    }

    /// With nothing to go on, the model is stopped, so that the user can say what they want.
    fn decline(&self, mut message: String) -> Reaction {
        let interrupt = message.is_empty();
        if let Some(plan) = self.plan.as_ref().filter(|_| self.is_plan_edited) {
            message += &format!("\n\nThe user has rewritten the plan as:\n{plan}");
        }
        self.close(Answer::Deny { message, interrupt })
    }

    fn close(&self, given: Answer) -> Reaction {
        Reaction::Close(vec![answer(self.question.id, given)])
    }

    fn hint(&mut self) -> &'static str {
        match (
            self.field.is_some(),
            self.rules().is_some(),
            self.plan.is_some(),
        ) {
            (true, true, _) => {
                "enter to save · tab for this session or this project · esc to go back"
            }
            (true, false, _) => "enter to send · esc to go back",
            (false, true, _) => "enter to choose · tab to edit the rule · esc to decline",
            (false, false, true) => {
                "enter to choose · tab to add a note · ctrl+g to edit the plan · esc to stop"
            }
            (false, false, false) => "enter to choose · tab to add a note · esc to decline",
        }
    }
}

impl Dialog for Approval {
    fn view(&mut self, room: Size) -> Frame {
        let mut foot = Frame::from(vec![Line::default()]);
        if self.plan.is_none() {
            foot.lines.extend(paragraph(
                &Line::plain("  "),
                &self.question.reason,
                DIM,
                room.width,
            ));
        }
        for (index, reply) in self.replies.iter().enumerate() {
            let (lead, style) = choices::lead(Some(index), index == self.selected);
            foot.lines
                .extend(paragraph(&lead, &self.label(reply), style, room.width));
            if let Some(field) = self.field.as_ref().filter(|_| index == self.selected) {
                foot.append(field.view(&Line::dim("     ❯ "), room.width, 5));
            }
        }
        foot.lines.extend(hints(self.hint(), room.width));

        if self.body.0 != room.width {
            self.body = (room.width, self.lay_out_body(room.width));
        }
        let mut frame = Frame::from(hang(
            &Line::new("? ", WARNING.bold()),
            self.title().wrapped(room.width.saturating_sub(2)),
        ));
        let (body, space) = (
            &self.body.1,
            room.height
                .saturating_sub(frame.lines.len() + foot.lines.len()),
        );
        self.page = if body.len() > space {
            space.saturating_sub(1).max(1)
        } else {
            body.len()
        };
        self.scroll = self.scroll.min(body.len().saturating_sub(self.page));
        frame
            .lines
            .extend(body.iter().skip(self.scroll).take(self.page).cloned());
        if body.len() > self.page {
            let below = format::count(body.len() - self.scroll - self.page, "more row");
            frame.push(Line::new(format!("  … {below} · pgdn, pgup"), WARNING));
        }
        frame.append(foot);
        frame
    }

    fn key(&mut self, key: KeyEvent) -> Reaction {
        match key.code {
            _ if choices::is_cancel(key) && self.field.take().is_none() => {
                return self.decline(String::new());
            }
            _ if choices::is_cancel(key) => {}
            KeyCode::Enter => return self.choose(),
            KeyCode::PageDown => self.scroll += self.page,
            KeyCode::PageUp => self.scroll = self.scroll.saturating_sub(self.page),
            KeyCode::Tab if self.field.is_none() => self.open_field(),
            KeyCode::Tab => {
                if let Some((_, place)) = self.rules() {
                    *place = if *place == Destination::Session {
                        Destination::LocalSettings
                    } else {
                        Destination::Session
                    };
                }
            }
            _ if let Some(field) = &mut self.field => match choices::step(key) {
                Some(step) => drop(field.move_rows(step, usize::MAX)),
                None => drop(field.key(key)),
            },
            _ if let Some(plan) = self.plan.as_ref().filter(|_| choices::is_control(key, 'g')) => {
                return Reaction::Stay(vec![Action::Edit(Edit::ForQuestion(plan.clone()))]);
            }
            _ if let Some(step) = choices::step(key) => {
                self.selected = cycle(self.selected, step, self.replies.len())
            }
            _ if let Some(index) = choices::digit(key, self.replies.len()) => {
                self.selected = index;
                return self.choose();
            }
            _ => return Reaction::Ignored,
        }
        Reaction::HANDLED
    }

    fn paste(&mut self, text: &str) -> Reaction {
        Reaction::handled_if(
            self.field
                .as_mut()
                .map(|field| field.insert(&text.replace('\r', "\n")))
                .is_some(),
        )
    }

    fn edited(&mut self, text: String) {
        self.is_plan_edited |= self.plan.as_deref().map(str::trim) != Some(text.trim());
        (self.plan, self.body) = (Some(text), Default::default());
    }
}

fn describe(update: &PermissionUpdate) -> String {
    let place = match update.destination {
        Destination::Session => "for this session",
        Destination::LocalSettings => "in .claude/settings.local.json",
        Destination::ProjectSettings => "in .claude/settings.json",
        Destination::UserSettings => "in your own settings",
    };
    match &update.change {
        PermissionChange::AddRules { rules, .. } => {
            format!(
                "always allow {} {place}",
                rules
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        PermissionChange::SetMode {
            mode: PermissionMode::AcceptEdits,
        } => format!("accept edits {place}"),
        PermissionChange::SetMode { mode } => format!("switch to the mode {mode} {place}"),
        PermissionChange::AddDirectories { directories } => {
            format!("open {} {place}", directories.join(", "))
        }
        other => format!("apply {} {place}", json!(other)),
    }
}
