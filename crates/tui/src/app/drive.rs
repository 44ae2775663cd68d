//! The loop: wait for a key, an event, a job or a timer, then draw. With nothing going on, it sleeps.

use std::io::{self, Write};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use helve_protocol::{Delivery, EndReason, Event, Lagged};
use tokio::signal::unix::{SignalKind, signal};

use super::{App, Effect};
use crate::action::{Action, Edit};
use crate::composer::list_files;

use crate::term::Terminal;
use crate::text::style::Theme;
use crate::text::{Frame, Line};
use crate::{Carried, Options, Sessions, Target};

const TICK: Duration = Duration::from_millis(100);
/// Events that come faster than this share a frame. Keys are always drawn at once.
const FRAME_TIME: Duration = Duration::from_millis(16);
const MAX_EVENTS_AT_ONCE: usize = 1000;

/// Runs until the user quits.
pub async fn run(sessions: Rc<dyn Sessions>, mut options: Options) -> io::Result<()> {
    let started = sessions
        .start(&Target::Launch, &Carried::default())
        .map_err(io::Error::other)?;
    let settings = &options.config.settings().interface;
    let env = &options.config.env;
    let mut terminal = Terminal::open(Theme::choose(settings.theme.as_deref(), env), env)?;
    let (prompt, piped, picks_session) = (
        options.prompt.take(),
        std::mem::take(&mut options.piped),
        options.picks_session,
    );
    let mut app = App::new(options, sessions, started, terminal.screen.room().width);
    app.greet();
    app.show_history();
    app.composer.set(prompt.as_deref().unwrap_or_default());
    app.composer.append_folded(&piped);
    if picks_session {
        app.list_sessions(false);
    } else if let Some(draft) = prompt.and_then(|_| app.composer.send()) {
        app.submit(draft, Delivery::Soonest);
    }
    let outcome = app.drive(&mut terminal).await;
    if outcome.is_err() {
        // The terminal has gone, but hooks must still run and commands must still be stopped.
        app.session.handle.quit(EndReason::PromptInputExit).await;
    }
    outcome
}

impl App {
    async fn drive(&mut self, terminal: &mut Terminal) -> io::Result<()> {
        let (mut hangup, mut terminate) = (
            signal(SignalKind::hangup())?,
            signal(SignalKind::terminate())?,
        );
        // Ctrl+C is a key here, except while an editor has the terminal. It must not end helve then.
        let _interrupt = signal(SignalKind::interrupt())?;
        let mut next_frame = Instant::now();
        let mut next_tick = Instant::now();
        loop {
            self.start_jobs();
            for effect in std::mem::take(&mut self.effects) {
                if let Some(outcome) = self.carry_out(effect, terminal).await? {
                    terminal
                        .screen
                        .draw(&std::mem::take(&mut self.log.unprinted), Frame::default())?;
                    return outcome.map_err(io::Error::other);
                }
            }
            let now = Instant::now();
            let owes_frame = now < next_frame;
            if !owes_frame {
                self.draw(terminal)?;
                next_frame = now + FRAME_TIME;
            }
            let deadlines = [
                owes_frame.then_some(next_frame),
                self.is_animated().then_some(next_tick),
                self.hint.map(|(_, until)| until),
                Some(self.armed_at).filter(|&at| at > now && !self.questions.is_empty()),
            ];
            let deadline = deadlines.into_iter().flatten().min();
            tokio::select! {
                biased;
                _ = hangup.recv() => return Err(io::ErrorKind::BrokenPipe.into()),
                _ = terminate.recv() => self.quit(),
                input = terminal.read() => {
                    input.ok_or(io::ErrorKind::BrokenPipe)?.into_iter().for_each(|input| self.take_input(input));
                    next_frame = Instant::now();
                }
                () = tokio::time::sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {
                    self.hint.take_if(|(_, until)| *until <= Instant::now());
                    if next_tick <= Instant::now() {
                        next_tick = Instant::now() + TICK;
                        self.tick();
                    }
                }
                Some(action) = self.jobs.next() => action.into_iter().for_each(|action| self.act(action)),

                next = self.session.events.next() => {
                    if self.take_next(next) {
                        self.take_waiting_events();
                    }
                }
                // After events, so that what led to a response is drawn before it.
                Some(then) = self.responses.next() => then(self),
            }
        }
    }

    fn take_waiting_events(&mut self) {
        for _ in 0..MAX_EVENTS_AT_ONCE {
            let Some(next) = self.session.events.try_next() else {
                return;
            };
            if !self.take_next(next) {
                return;
            }
        }
    }

    /// Returns whether more can follow.
    fn take_next(&mut self, next: Result<Event, Lagged>) -> bool {
        let has_ended = matches!(next, Ok(Event::Ended));
        match next {
            Ok(event) => self.take_event(event),
            Err(Lagged) => self.catch_up(),
        }
        !has_ended
    }

    fn draw(&mut self, terminal: &mut Terminal) -> io::Result<()> {
        let room = terminal.refresh()?;
        self.log.width = room.width;
        if !self
            .options
            .config
            .env
            .is_on("CLAUDE_CODE_DISABLE_TERMINAL_TITLE")
        {
            terminal.screen.set_title(&Line::plain(self.window_title()));
        }
        if let Some(dialog) = self
            .dialogs
            .last_mut()
            .filter(|dialog| dialog.covers_screen())
        {
            return terminal.screen.cover(dialog.view(room));
        }
        let frame = self.view(room);
        terminal
            .screen
            .draw(&std::mem::take(&mut self.log.unprinted), frame)
    }

    fn is_animated(&self) -> bool {
        match (self.dialogs.last(), self.questions.front()) {
            (Some(dialog), _) | (None, Some((_, dialog))) => dialog.is_restless(),
            (None, None) => self.activity.is_some(),
        }
    }

    fn start_jobs(&mut self) {
        if self.composer.take_wish_for_files() {
            let (root, respects) = (
                self.status.root.clone(),
                self.options.config.settings().interface.respect_gitignore,
            );
            let listing = tokio::task::spawn_blocking(move || list_files(&root, respects));
            self.spawn(async { Action::FilesListed(listing.await.unwrap_or_default()) });
        }
        let may_run = !self.options.config.settings().hooks.disable_all_hooks
            && self.options.config.request.sources.discovery;
        let setting = self
            .options
            .config
            .settings()
            .interface
            .status_line
            .as_ref()
            .filter(|_| may_run);
        if let Some(job) = setting.and_then(|setting| {
            self.status_line
                .refresh(setting, &self.status, &self.options)
        }) {
            self.spawn(job);
        }
    }

    /// Returns how the run ends, if it does.
    async fn carry_out(
        &mut self,
        effect: Effect,
        terminal: &mut Terminal,
    ) -> io::Result<Option<Result<(), String>>> {
        match effect {
            Effect::Exit(outcome) => return Ok(Some(outcome)),
            Effect::Pass(sequence) => terminal.screen.pass(&sequence),
            Effect::Suspend => terminal.suspend()?,
            Effect::Redraw => {
                terminal.screen.theme = Theme::choose(
                    self.options.config.settings().interface.theme.as_deref(),
                    &self.options.config.env,
                );
                terminal.screen.invalidate();
            }
            Effect::Edit(edit) => {
                if let Err(error) = self.edit(edit, terminal).await {
                    self.error(format!("Nothing was edited: {error}."));
                }
            }
        }
        Ok(None)
    }

    async fn edit(&mut self, edit: Edit, terminal: &mut Terminal) -> io::Result<()> {
        let (root, env) = (self.status.root.clone(), self.options.config.env.clone());
        let text = match &edit {
            Edit::Draft => self.composer.draft().unfolded(),
            Edit::ForQuestion(text) => text.clone(),
            Edit::File(file) => {
                file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                return terminal
                    .edit(file, &root, &env)
                    .await
                    .map(|()| self.reload_settings());
            }
        };
        let mut file = tempfile::Builder::new()
            .prefix("helve-")
            .suffix(".md")
            .tempfile()?;
        file.write_all(text.as_bytes())?;
        terminal.edit(file.path(), &root, &env).await?;
        let saved = helve_files::read_text(&root.join(file.path()), 16)?.replace("\r\n", "\n");
        match (edit, self.questions.front_mut()) {
            (Edit::ForQuestion(_), Some((_, dialog))) => dialog.edited(saved),
            _ => self.composer.set(saved.trim_end_matches('\n')),
        }
        Ok(())
    }
}
