//! The state of the interface. Keys and session events change it, and `view` draws it.

mod commands;
mod drive;
mod events;
mod history;
mod keys;
mod menus;
mod models;
mod queue;
mod reports;
mod rewind;
mod switch;
mod view;

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub use drive::run;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use helve_config::{ConfigError, Places, edit_settings, folder_name};
use helve_protocol::{
    Client, Command, Destination, PermissionChange, PermissionUpdate, Refusal, Report, Response,
    Uuid,
};
use queue::SentDrafts;
use serde_json::Value;

use crate::action::{Action, Edit};
use crate::activity::Activity;
use crate::cell::{Cell, Log};
use crate::composer::{Composer, Draft, History};
use crate::dialog::Dialog;

use crate::status::{Status, StatusLine};
use crate::term::clipboard;
use crate::{Options, Sessions};

/// A question takes no keys for this long after it appears, or after the last key that went to the
/// draft, so that typing cannot answer it by accident.
const ARMING_DELAY: Duration = Duration::from_millis(400);
/// How long a hint stays, and so how soon the second of two presses must come.
const HINT_TIME: Duration = Duration::from_millis(1500);

struct App {
    options: Options,
    sessions: Rc<dyn Sessions>,
    session: Client,
    /// What follows once the session has ended. While this is set, it is ending.
    next: Option<switch::Next>,
    status: Status,
    status_line: StatusLine,
    log: Log,
    /// The conversation's prompts, oldest first.
    prompts: Vec<(Uuid, Draft)>,
    activity: Option<Activity>,
    sent: SentDrafts,
    hides_checklist: bool,
    composer: Composer,
    shows_keys: bool,
    /// What the user has opened, the last on top.
    dialogs: Vec<Box<dyn Dialog>>,
    /// What the session is asking, the first in front.
    questions: VecDeque<(u64, Box<dyn Dialog>)>,
    armed_at: Instant,
    hint: Option<(&'static str, Instant)>,
    /// Ctrl+X was the last key.
    is_in_chord: bool,
    /// `None` until the terminal reports it.
    has_focus: Option<bool>,
    /// What to do with each response, once it has come.
    responses: FuturesUnordered<LocalBoxFuture<'static, Continuation>>,
    jobs: FuturesUnordered<LocalBoxFuture<'static, Option<Action>>>,
    /// What only the loop can do, since it holds the terminal.
    effects: Vec<Effect>,
}

type Continuation = Box<dyn FnOnce(&mut App)>;

enum Effect {
    Edit(Edit),
    Suspend,
    Redraw,
    Pass(String),
    Exit(Result<(), String>),
}

impl App {
    fn new(options: Options, sessions: Rc<dyn Sessions>, session: Client, width: usize) -> Self {
        let places = options.config.places();
        let file = places
            .state_dir
            .join("history")
            .join(format!("{}.jsonl", folder_name(&places.project)));
        let history = History::new(
            (!options.config.env.is_on("CLAUDE_CODE_SKIP_PROMPT_HISTORY")).then_some(file),
        );
        Self {
            status: Status::new(places.project.clone()),
            log: Log::new(places.project.clone(), width),
            composer: Composer::new(history, commands::with_own(Vec::new())),
            options,
            sessions,
            session,
            next: None,
            status_line: StatusLine::default(),
            prompts: Vec::new(),
            activity: None,
            sent: SentDrafts::default(),
            hides_checklist: false,
            shows_keys: false,
            dialogs: Vec::new(),
            questions: VecDeque::new(),
            armed_at: Instant::now(),
            hint: None,
            is_in_chord: false,
            has_focus: None,
            responses: FuturesUnordered::new(),
            jobs: FuturesUnordered::new(),
            effects: Vec::new(),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Send(command) => self.send(command),
            Action::SendThen(command, then) => self.request(command, |app, outcome| {
                if let Err(refusal) = outcome {
                    app.refused(&refusal);
                }
                app.act(*then);
            }),
            Action::Prompt(draft) => self.prompt(draft, helve_protocol::Delivery::Soonest),
            Action::Run(line) => drop(self.run_command(&line)),
            Action::Print(cell) => self.log.print(cell),
            Action::Open(dialog) => self.dialogs.push(dialog),
            Action::Edit(edit) => self.effects.push(Effect::Edit(edit)),
            Action::Copy(text) => {
                self.effects
                    .push(Effect::Pass(clipboard::copy_sequence(&text)));
                self.info(format!(
                    "Copied {}.",
                    crate::text::format::count(text.lines().count(), "line")
                ));
                self.jobs.push(Box::pin(
                    clipboard::copy_locally(text, self.options.config.env.clone()).map(|()| None),
                ));
            }
            Action::GiveBack(draft) => self.composer.give_back(draft),
            Action::Attach(image) => self.composer.attach(image),
            Action::Set(key, value) => {
                let saved = Cell::Info(format!("Saved {key} in your settings."));
                self.save_setting(key, value, Some(Action::Print(saved)));
            }
            Action::SettingsSaved(then) => {
                self.reload_settings();
                if let Some(action) = then {
                    self.act(*action);
                }
            }
            Action::Resume(id) => self.resume(id),
            Action::ListSessions { everywhere } => self.list_sessions(everywhere),
            Action::RenameSession(id, title) => self.rename_session(id, &title),
            Action::StartAfresh(prompt) => self.start_afresh(prompt),
            Action::OfferRewind(point) => self.preview_rewind(point),
            Action::Rewind(rewind) => self.rewind(rewind),
            Action::Quit => self.quit(),
            Action::FilesListed(files) => self.composer.set_files(files),
            Action::StatusLine(rows) => {
                (self.status_line.rows, self.status_line.is_running) = (rows, false)
            }
            Action::FromInterview { action, rest } => self.show_question(action, rest),
            Action::Reply(_) => {}
        }
    }

    /// For a command of which only a refusal needs showing.
    fn send(&mut self, command: Command) {
        self.request(command, |app, outcome| {
            if let Err(refusal) = outcome {
                app.refused(&refusal);
            }
        });
    }

    fn request(
        &mut self,
        command: Command,
        then: impl FnOnce(&mut Self, Result<Response, Refusal>) + 'static,
    ) {
        self.when(self.session.handle.request(command), then);
    }

    /// Does `then` once the session has responded, unless another has taken its place by then.
    fn when<T: 'static>(
        &mut self,
        response: impl Future<Output = T> + 'static,
        then: impl FnOnce(&mut Self, T) + 'static,
    ) {
        self.responses.push(Box::pin(async move {
            let response = response.await;
            Box::new(move |app: &mut Self| then(app, response)) as Continuation
        }));
    }

    fn refused(&mut self, refusal: &Refusal) {
        match refusal {
            // Events show these: the session's end, a question settled, a task that has ended.
            Refusal::Ended | Refusal::NoSuchQuestion | Refusal::NoSuchTask(_) => {}
            _ => self.error(refusal.to_string()),
        }
    }

    fn change_permissions(&mut self, change: PermissionChange) {
        self.send(Command::UpdatePermissions(PermissionUpdate {
            change,
            destination: Destination::Session,
        }));
    }

    fn inspect(&mut self, reader: fn(&mut Self, &Report)) {
        self.when(
            self.session.handle.inspect(),
            move |app, report| match report {
                Ok(report) => {
                    // A report also counts the tools before any request has, and the footer must agree.
                    app.session.view.context_tokens = report.context_tokens;
                    app.status.follow(&app.session.view);
                    app.composer.commands = commands::with_own(report.commands.clone());
                    reader(app, &report);
                }
                Err(refusal) => app.refused(&refusal),
            },
        );
    }

    fn open(&mut self, dialog: impl Dialog + 'static) {
        self.dialogs.push(Box::new(dialog));
    }

    fn spawn(&mut self, job: impl Future<Output = Action> + 'static) {
        self.jobs.push(Box::pin(job.map(Some)));
    }

    fn info(&mut self, text: impl Into<String>) {
        self.log.print(Cell::Info(text.into()));
    }

    fn error(&mut self, text: impl Into<String>) {
        self.log.print(Cell::Error(text.into()));
    }

    fn is_busy(&self) -> bool {
        self.activity.is_some() || !self.sent.is_empty()
    }

    fn disarm(&mut self) {
        self.armed_at = Instant::now() + ARMING_DELAY;
    }

    /// Whether keys go to the question in front.
    fn is_asking(&self) -> bool {
        !self.questions.is_empty() && self.composer.is_empty() && Instant::now() >= self.armed_at
    }

    /// Shows `hint`, and returns whether it was showing already.
    fn is_second_press(&mut self, hint: &'static str) -> bool {
        let is_second = self
            .hint
            .take()
            .is_some_and(|(shown, until)| shown == hint && Instant::now() < until);
        self.hint = (!is_second).then(|| (hint, Instant::now() + HINT_TIME));
        is_second
    }

    fn save_setting(&mut self, key: &'static str, value: Value, then: Option<Action>) {
        self.change_settings(then, move |places| {
            edit_settings(&places.settings_file(), places, |settings| match value {
                Value::Null => drop(settings.shift_remove(key)),
                value => drop(settings.insert(key.to_owned(), value)),
            })
        });
    }

    /// `edit` may wait for a lock, so it runs off the thread that reads keys.
    fn change_settings(
        &mut self,
        then: Option<Action>,
        edit: impl FnOnce(&Places) -> Result<(), ConfigError> + Send + 'static,
    ) {
        let places = self.options.config.places().clone();
        let saving = tokio::task::spawn_blocking(move || edit(&places));
        self.spawn(async move {
            match saving.await {
                Ok(Ok(())) => Action::SettingsSaved(then.map(Box::new)),
                Ok(Err(error)) => Action::error(error.to_string()),
                Err(error) => Action::error(error.to_string()),
            }
        });
    }

    fn reload_settings(&mut self) {
        match self.options.config.reload(&[]) {
            Ok(config) => self.options.config = config.into(),
            Err(error) => self.error(error.to_string()),
        }
        (self.status_line.rows, self.status_line.is_stale) = (Vec::new(), true);
        self.effects.push(Effect::Redraw);
    }
}
