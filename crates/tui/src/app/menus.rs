//! The lists that commands open.

use crossterm::event::KeyModifiers;
use helve_protocol::{
    Command, Destination, PermissionChange, PermissionUpdate, Report, RuleBehavior, RuleInfo,
    TaskKind,
};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::App;
use crate::action::{Action, Edit};
use crate::composer::Draft;
use crate::dialog::{Field, Item, Pager, Picker};
use crate::text::{Line, format};

impl App {
    pub(super) fn pick_effort(&mut self) {
        const LEVELS: [&str; 6] = ["auto", "low", "medium", "high", "xhigh", "max"];
        let current = self
            .status
            .model
            .as_ref()
            .and_then(|model| model.effort.as_deref());
        let selected = LEVELS
            .iter()
            .position(|&level| Some(level) == current)
            .unwrap_or(0);
        let items = LEVELS.map(|level| Item::new(level, [Action::Run(format!("effort {level}"))]));
        self.open(Picker::new("Choose the effort", items).select(selected));
    }

    pub(super) fn pick_theme(&mut self) {
        let themes = [
            ("auto", "the terminal's own colours"),
            ("dark", "tints for a dark background"),
            ("light", "tints for a light background"),
        ];
        let items = themes
            .map(|(name, note)| Item::new(name, [Action::Set("theme", name.into())]).note(note));
        self.open(Picker::new("Choose the theme", items));
    }

    pub(super) fn pick_sandbox(&mut self) {
        let mut layers = self.options.config.layers().iter().rev();
        let setting = layers
            .find(|layer| layer.sets("sandbox.enabled"))
            .map(|layer| (layer.settings().sandbox.enabled, &layer.label));
        let title = match setting {
            Some((is_on, label)) => format!(
                "The sandbox is {} in {label}",
                if is_on { "on" } else { "off" }
            ),
            None => "The sandbox is off".to_owned(),
        };
        let item = |state| {
            Item::new(
                format!("Turn it {state} for this project"),
                [Action::Run(format!("sandbox {state}"))],
            )
        };
        self.open(Picker::new(title, ["on", "off"].map(item)));
    }

    pub(super) fn pick_task(&mut self) {
        let items = self.status.running_tasks().map(|task| {
            let (title, file) = (
                format::first_line(&task.description).to_owned(),
                task.output_file.clone(),
            );
            let watch = move || {
                Action::open(match file.clone() {
                    Some(file) => Pager::following(&title, file),
                    None => Pager::new(&title, |_| vec![Line::dim("This task keeps no output.")]),
                })
            };
            let kind = match task.kind {
                TaskKind::Command => "shell",
                TaskKind::Agent => "agent",
                TaskKind::Workflow => "workflow",
                _ => "monitor",
            };
            let stop = Action::Send(Command::StopTask(task.id.clone()));
            Item::aside(&task.description, watch)
                .note(format!("{kind} · {}", task.id))
                .on(KeyModifiers::NONE, 'x', stop)
        });
        match items.collect::<Vec<_>>() {
            items if items.is_empty() => self.info("Nothing is running in the background."),
            items => self.open(Picker::new("Background tasks", items).hint("x to stop · ")),
        }
    }

    pub(super) fn search_history(&mut self) {
        let (mut past, mut seen) = (self.composer.past(), std::collections::HashSet::new());
        past.retain(|text| seen.insert(text.clone()));
        let item = |text: String| {
            let preview = if text.contains('\n') {
                text.clone()
            } else {
                String::new()
            };
            Item::new(&text, [Action::GiveBack(Draft::new(&text))]).preview(preview)
        };
        self.open(Picker::new("History", past.into_iter().map(item)).searchable());
    }

    pub(super) fn pick_copy(&mut self, reply: String) {
        let (mut blocks, mut open): (Vec<String>, Option<String>) = Default::default();
        for event in Parser::new(&reply) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => open = Some(String::new()),
                Event::Text(text) => open.iter_mut().for_each(|code| code.push_str(&text)),
                Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
                _ => {}
            }
        }
        if blocks.is_empty() {
            return self.act(Action::Copy(reply));
        }
        let code = blocks.into_iter().map(|code| {
            let note = format!("code · {}", format::count(code.lines().count(), "line"));
            Item::new(code.clone(), [Action::Copy(code)]).note(note)
        });
        self.open(Picker::new(
            "Copy",
            [Item::new("The whole reply", [Action::Copy(reply)])]
                .into_iter()
                .chain(code),
        ));
    }

    pub(super) fn pick_instructions(&mut self, report: &Report) {
        let places = self.options.config.places();
        let (loaded, usual) = (&report.instruction_files, places.project.join("CLAUDE.md"));
        let new = Some(&usual).filter(|_| {
            !loaded
                .iter()
                .any(|file| file.parent().as_ref() == Some(&places.project))
        });
        let items = loaded
            .iter()
            .map(|file| (file, ""))
            .chain(new.map(|file| (file, "new")));
        let items = items.map(|(file, note)| {
            Item::new(places.show(file), [Action::Edit(Edit::File(file.clone()))]).note(note)
        });
        self.open(Picker::new(
            "Edit an instruction file",
            items.collect::<Vec<_>>(),
        ));
    }

    pub(super) fn pick_rule(&mut self, report: &Report) {
        let known = report.rules.iter().map(rule_item);
        let new = [RuleBehavior::Allow, RuleBehavior::Ask, RuleBehavior::Deny].map(new_rule_item);
        self.open(Picker::new("Permission rules", known.chain(new)).searchable());
    }
}

fn rule_item(info: &RuleInfo) -> Item {
    let RuleInfo {
        behavior,
        rule,
        source,
        origin,
    } = info;
    let label = format!("{} {rule}", verb(*behavior));
    let action = match *origin {
        Some(destination) => {
            let change = PermissionChange::RemoveRules {
                rules: vec![rule.as_str().into()],
                behavior: *behavior,
            };
            let choices = [
                Item::new("Remove it", [update_rules(change, destination)]),
                Item::new("Keep it", []),
            ];
            Action::open(Picker::new(format!("{label}, from {source}"), choices))
        }
        None => Action::error(format!(
            "{rule} comes from {source}, which helve does not change."
        )),
    };
    Item::new(label, [action]).note(source)
}

fn new_rule_item(behavior: RuleBehavior) -> Item {
    let verb = verb(behavior);
    let title = format!(
        "A rule to {verb}, such as Bash(npm test *). It goes in .claude/settings.local.json."
    );
    let add = move |rule: String| {
        if rule.is_empty() {
            return Vec::new();
        }
        let change = PermissionChange::AddRules {
            rules: vec![rule.as_str().into()],
            behavior,
        };
        vec![update_rules(change, Destination::LocalSettings)]
    };
    let field = Field::new(&title, "", add);
    Item::new(format!("New {verb} rule…"), [Action::open(field)])
}

/// Makes the change, and then opens the list again.
fn update_rules(change: PermissionChange, destination: Destination) -> Action {
    let update = PermissionUpdate {
        change,
        destination,
    };
    let list_again = Action::Run("permissions".to_owned());
    Action::SendThen(Command::UpdatePermissions(update), Box::new(list_again))
}

fn verb(behavior: RuleBehavior) -> &'static str {
    match behavior {
        RuleBehavior::Allow => "allow",
        RuleBehavior::Ask => "ask",
        RuleBehavior::Deny => "deny",
    }
}
