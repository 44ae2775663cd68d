//! The slash commands that the terminal carries out itself.

use helve_protocol::{
    Command, CommandInfo, Delivery, ListingKind, PermissionChange, PermissionMode, Response,
    ServerChange, Uuid,
};
use serde_json::{Value, json};

use super::App;
use crate::action::{Action, Edit};
use crate::cell::Cell;
use crate::composer::Draft;
use crate::dialog::{Field, Pager, changes_as_lines};
use crate::{Target, Topic, git_diff};

const EXPORT_WIDTH: usize = 120;

struct Own {
    name: &'static str,
    arguments: &'static str,
    description: &'static str,
    run: fn(&mut App, &str),
}

const fn own(
    name: &'static str,
    arguments: &'static str,
    description: &'static str,
    run: fn(&mut App, &str),
) -> Own {
    Own {
        name,
        arguments,
        description,
        run,
    }
}

#[rustfmt::skip]
const OWN: &[Own] = &[
    own("help", "", "List the commands and keys", |app, _| app.show_help()),
    own("clear", "", "Start a new conversation", App::clear),
    own("compact", "[focus]", "Summarise the conversation to free its context", App::compact),
    own("context", "", "Show where the tokens go", |app, _| app.inspect(App::show_context)),
    own("resume", "[name]", "Go on with an earlier conversation", App::resume_command),
    own("rewind", "", "Restore earlier files, conversation or both", |app, _| app.list_checkpoints()),
    own("model", "[name]", "Choose the model", App::model),
    own("login", "", "Add a provider's key", |app, _| app.interview(Topic::Login)),
    own("logout", "", "Remove a saved key", |app, _| app.interview(Topic::Logout)),
    own("effort", "[level]", "Choose how hard the model thinks", App::effort),
    own("plan", "[task]", "Plan before changing anything", App::plan),
    own("diff", "", "Show what has changed since the last commit", App::diff),
    own("tasks", "", "See or stop what runs in the background", |app, _| app.pick_task()),
    own("copy", "[n]", "Copy the latest reply, or the nth latest", App::copy),
    own("export", "[file]", "Save the conversation as text", App::export),
    own("rename", "[name]", "Name this conversation", App::rename),
    own("branch", "[name]", "Go on in a copy of this conversation", App::branch),
    own("add-dir", "<folder>", "Open another folder to the model", App::add_dir),
    own("permissions", "", "See, add or remove permission rules", |app, _| app.inspect(App::pick_rule)),
    own("memory", "", "Edit the instruction files", |app, _| app.inspect(App::pick_instructions)),
    own("status", "", "Show the session, model and folders", |app, _| app.inspect(App::show_status)),
    own("usage", "", "Show tokens and cost by model", |app, _| app.inspect(App::show_usage)),
    own("hooks", "", "List the hooks", |app, _| app.inspect(App::show_hooks)),
    own("agents", "", "List the agents", |app, _| app.inspect(|app, report| app.show_listings(report, ListingKind::Agent))),
    own("skills", "", "List the skills", |app, _| app.inspect(|app, report| app.show_listings(report, ListingKind::Skill))),
    own("plugin", "", "List the plugins", |app, _| app.inspect(|app, report| app.show_listings(report, ListingKind::Plugin))),
    own("mcp", "[reconnect|enable|disable server]", "List the MCP servers, or change one", App::mcp),
    own("config", "", "Edit your settings", App::config),
    own("theme", "", "Choose the tints for diffs", |app, _| app.pick_theme()),
    own("statusline", "[command|off]", "Show a command's output under the prompt", App::statusline),
    own("sandbox", "[on|off]", "Confine commands in this project", App::sandbox),
    own("doctor", "", "Check the set-up", App::doctor),
    own("exit", "", "Quit", |app, _| app.ask_to_quit()),
];

/// Other names that Claude Code users type.
const ALIASES: &[(&str, &str)] = &[
    ("quit", "exit"),
    ("new", "clear"),
    ("reset", "clear"),
    ("continue", "resume"),
    ("undo", "rewind"),
    ("checkpoint", "rewind"),
    ("cost", "usage"),
    ("fork", "branch"),
    ("bashes", "tasks"),
    ("settings", "config"),
    ("plugins", "plugin"),
    ("allowed-tools", "permissions"),
];

/// The terminal's own commands, then those of `others` whose names are free.
pub(super) fn with_own(mut others: Vec<CommandInfo>) -> Vec<CommandInfo> {
    others.retain(|other| OWN.iter().all(|own| own.name != other.name));
    let info = |own: &Own| CommandInfo {
        name: own.name.into(),
        description: own.description.into(),
        argument_hint: own.arguments.into(),
    };
    OWN.iter().map(info).chain(others).collect()
}

impl App {
    /// `line` has no slash. Returns whether it names one of the terminal's own commands.
    pub(super) fn run_command(&mut self, line: &str) -> bool {
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_taken = self
            .composer
            .commands
            .iter()
            .any(|command| command.name == name);
        let name = ALIASES
            .iter()
            .find(|(alias, _)| *alias == name && !is_taken)
            .map_or(name, |(_, name)| name);
        OWN.iter()
            .find(|own| own.name == name)
            .map(|own| (own.run)(self, arguments.trim()))
            .is_some()
    }

    fn clear(&mut self, _: &str) {
        self.switch(
            Target::New,
            vec![Action::Print(Cell::Info(
                "A new conversation. The last is in /resume.".to_owned(),
            ))],
        );
    }

    fn compact(&mut self, focus: &str) {
        let command = Command::Compact {
            id: Uuid::new_v4(),
            focus: Some(focus.to_owned()).filter(|focus| !focus.is_empty()),
        };
        self.enqueue(Draft::new(format!("/compact {focus}")), command);
    }

    fn resume_command(&mut self, name: &str) {
        if name.is_empty() {
            self.list_sessions(false)
        } else {
            self.resume_named(name)
        }
    }

    fn model(&mut self, name: &str) {
        if name.is_empty() {
            self.interview(Topic::Model)
        } else {
            self.send(Command::SetModel(Some(name.to_owned())))
        }
    }

    fn mcp(&mut self, arguments: &str) {
        let (verb, name) = arguments
            .split_once(char::is_whitespace)
            .unwrap_or((arguments, ""));
        let change = match verb {
            "" => {
                return self
                    .inspect(|app, report| app.show_listings(report, ListingKind::McpServer));
            }
            "reconnect" => ServerChange::Reconnect,
            "enable" => ServerChange::Enable,
            "disable" => ServerChange::Disable,
            _ => {
                return self.error("/mcp takes reconnect, enable or disable, and a server's name.");
            }
        };
        let name = name.trim().to_owned();
        self.request(
            Command::ChangeServer {
                name: name.clone(),
                change,
            },
            move |app, outcome| match outcome {
                Ok(Response::Server(status)) => {
                    app.info(format!("The MCP server {name} is {status}."))
                }
                Ok(_) => {}
                Err(refusal) => app.refused(&refusal),
            },
        );
    }

    fn effort(&mut self, level: &str) {
        match level {
            "" => self.pick_effort(),
            "auto" | "default" => self.send(Command::SetEffort(None)),
            level => self.send(Command::SetEffort(Some(level.to_owned()))),
        }
    }

    fn plan(&mut self, task: &str) {
        self.change_permissions(PermissionChange::SetMode {
            mode: PermissionMode::Plan,
        });
        if !task.is_empty() {
            self.prompt(Draft::new(task), Delivery::Soonest);
        }
    }

    fn diff(&mut self, _: &str) {
        let root = self.status.root.clone();
        let config = &self.options.config;
        let git = helve_process::Git::new(&root, &config.env, &self.options.supervisor);
        let changes = git_diff::changes(git.trusted(config.trust().project));
        self.spawn(async move {
            match changes.await {
                Ok(changes) if changes.is_empty() => Action::Print(Cell::Info(
                    "Nothing has changed since the last commit.".to_owned(),
                )),
                Ok(changes) => Action::open(Pager::new("Changes", move |width| {
                    changes_as_lines(&changes, &root, width)
                })),
                Err(failure) => Action::error(failure),
            }
        });
    }

    fn copy(&mut self, number: &str) {
        let back = if number.is_empty() {
            Some(0)
        } else {
            number.parse::<usize>().ok().and_then(|n| n.checked_sub(1))
        };
        match back.and_then(|back| self.log.replies().nth(back)).cloned() {
            Some(reply) => self.pick_copy(reply),
            None => self.error("There is no such reply to copy."),
        }
    }

    fn export(&mut self, name: &str) {
        let usual = format!(
            "helve-{:.8}.txt",
            self.status.id.unwrap_or_default().to_string()
        );
        let places = self.options.config.places();
        let path = places
            .project
            .join_typed(if name.is_empty() { &usual } else { name }, &places.home);
        let text: String = self.log.whole()(EXPORT_WIDTH)
            .iter()
            .map(|line| format!("{line}\n"))
            .collect();
        match helve_files::write_new(&path, text.as_bytes()) {
            Ok(()) => self.info(format!("Saved the conversation in {}.", places.show(&path))),
            Err(error) => self.error(format!("Nothing was saved: {error}.")),
        }
    }

    fn rename(&mut self, title: &str) {
        if title.is_empty() {
            let rename = |title: String| {
                Vec::from_iter((!title.is_empty()).then(|| Action::Run(format!("rename {title}"))))
            };
            return self.open(Field::new(
                "Name this conversation",
                self.status.title.as_deref().unwrap_or_default(),
                rename,
            ));
        }
        self.send(Command::Rename(title.to_owned()));

        self.info(format!("This conversation is now named {title}."));
    }

    fn branch(&mut self, title: &str) {
        let Some(of) = self.saved_id() else {
            return self.error("There is no saved conversation to branch from.");
        };
        let note = Action::Print(Cell::Info(
            "This is a copy. The original is in /resume.".to_owned(),
        ));
        let rename = (!title.is_empty()).then(|| Action::Run(format!("rename {title}")));
        self.switch(
            Target::Fork { of, before: None },
            [note].into_iter().chain(rename).collect(),
        );
    }

    fn add_dir(&mut self, typed: &str) {
        let places = self.options.config.places();
        let folder = places
            .project
            .join_typed(typed.trim_matches(['"', '\'']), &places.home);
        if typed.is_empty() || !folder.is_dir() {
            return self.error(format!(
                "/add-dir needs a folder, and `{typed}` is not one."
            ));
        }
        self.change_permissions(PermissionChange::AddDirectories {
            directories: vec![folder.to_string()],
        });
        self.status.added_dirs.push(folder.to_string());
        self.info(format!("{folder} is open to the model for this session."));
    }

    fn config(&mut self, _: &str) {
        let file = self.options.config.places().settings_file();
        let exists = file.exists();
        let open = Action::Edit(Edit::File(file));
        if exists {
            self.act(open);
        } else {
            // Made here, so that it is private and valid.
            self.save_setting("theme", Value::Null, Some(open));
        }
    }

    fn statusline(&mut self, command: &str) {
        match (command, &self.options.config.settings().interface.status_line) {
            ("", Some(setting)) => self.info(format!("The status line runs: {}", setting.command)),
            ("", None) => self.info(
                "/statusline COMMAND shows what COMMAND prints. It gets the session as JSON on its input.",
            ),
            ("off", _) => self.save_setting("statusLine", Value::Null, None),
            (command, _) => { let setting = json!({ "type": "command", "command": command });
self.save_setting("statusLine", setting, None); }
        }
    }

    fn sandbox(&mut self, state: &str) {
        if !matches!(state, "on" | "off") {
            return self.pick_sandbox();
        }
        let is_on = state == "on";
        let saved = format!("Saved in .claude/settings.local.json: sandbox {state}.");
        self.change_settings(Some(Action::Print(Cell::Info(saved))), move |places| {
            helve_config::edit_local_settings(places, |settings| {
                let mut sandbox = settings
                    .get("sandbox")
                    .and_then(Value::as_object)
                    .cloned()
                    .unwrap_or_default();
                sandbox.insert("enabled".to_owned(), is_on.into());
                settings.insert("sandbox".to_owned(), sandbox.into());
            })
        });
    }

    fn doctor(&mut self, _: &str) {
        let (report, width) = (self.sessions.doctor(), self.log.width);
        self.spawn(async move {
            Action::Print(Cell::Lines(
                report
                    .await
                    .lines()
                    .flat_map(|line| crate::text::Line::plain(line).wrapped(width))
                    .collect(),
            ))
        });
    }
}
