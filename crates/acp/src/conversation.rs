//! One session, between its engine and the editor.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::SessionNotification;
use agent_client_protocol::{Client, Error};
use helve_protocol::{
    Command, Destination, Event, PermissionChange, PermissionMode, PermissionUpdate, Prompt,
};
use helve_protocol::{Session, TurnEnd, Uuid};
use helve_tool_api::{CancellationToken, lock};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{OnceCell, oneshot};

use crate::{Opening, Sessions, consent, failure, invalid, typed, updates};

pub(crate) type Editor = ConnectionTo<Client>;

pub(crate) struct Conversation {
    pub opening: Opening,
    pub editor: Editor,
    sessions: Arc<dyn Sessions>,
    /// Empty until trust has been settled, which needs a session to ask in.
    commands: OnceCell<UnboundedSender<Command>>,
    mode: Mutex<Option<PermissionMode>>,
    /// By prompt. A compaction has none.
    waiting: Mutex<HashMap<Option<Uuid>, oneshot::Sender<TurnEnd>>>,
    ended: CancellationToken,
}

impl Conversation {
    pub(crate) async fn open(
        opening: Opening,
        sessions: Arc<dyn Sessions>,
        editor: Editor,
    ) -> Result<Arc<Self>, Error> {
        let (commands, mode, waiting, ended) = Default::default();
        let this = Arc::new(Self {
            opening,
            editor,
            sessions,
            commands,
            mode,
            waiting,
            ended,
        });
        if !this.opening.is_new {
            let past = this.sessions.past(&this.opening).map_err(invalid)?;
            past.iter()
                .flat_map(updates::replayed)
                .for_each(|update| this.update(update));
        }
        if !this.sessions.needs_trust(&this.opening.project) {
            this.commands
                .get_or_try_init(async || this.start(None))
                .await?;
        }
        Ok(this)
    }

    pub(crate) fn mode(&self) -> PermissionMode {
        lock(&self.mode).unwrap_or_default()
    }

    pub(crate) fn set_mode(&self, name: &str) -> Result<(), Error> {
        let mode = name.parse().map_err(|error| invalid(format!("{error}")))?;
        *lock(&self.mode) = Some(mode);
        self.send(mode_command(mode));
        Ok(())
    }

    pub(crate) fn send(&self, command: Command) {
        if let Some(commands) = self.commands.get() {
            let _ = commands.send(command);
        }
    }

    /// Returns the protocol's name for how the turn ended.
    pub(crate) async fn prompt(self: Arc<Self>, prompt: Prompt) -> Result<&'static str, Error> {
        self.commands
            .get_or_try_init(async || self.start(Some(consent::trust(&self).await)))
            .await?;
        let (command, (sender, end)) = (Command::from(prompt), oneshot::channel());
        lock(&self.waiting).insert(
            if let Command::Prompt(prompt) = &command {
                Some(prompt.id)
            } else {
                None
            },
            sender,
        );
        self.send(command);
        match self
            .ended
            .run_until_cancelled(end)
            .await
            .and_then(Result::ok)
            .ok_or_else(|| failure("the session has ended"))?
        {
            TurnEnd::Completed => Ok("end_turn"),
            TurnEnd::Interrupted => Ok("cancelled"),
            TurnEnd::MaxTurns(_) => Ok("max_turn_requests"),
            other => Err(failure(other.to_string())),
        }
    }

    pub(crate) async fn close(&self) {
        self.send(Command::Quit { reason: "other" });
        if self.commands.initialized() {
            self.ended.cancelled().await;
        }
    }

    fn start(self: &Arc<Self>, trust: Option<bool>) -> Result<UnboundedSender<Command>, Error> {
        let Session { commands, events } =
            self.sessions.start(&self.opening, trust).map_err(failure)?;
        if let Some(mode) = *lock(&self.mode) {
            let _ = commands.send(mode_command(mode));
        }
        tokio::spawn(self.clone().relay(events));
        Ok(commands)
    }

    async fn relay(self: Arc<Self>, mut events: UnboundedReceiver<Event>) {
        let mut questions = HashMap::new();
        while let Some(event) = events.recv().await {
            updates::live(&event)
                .into_iter()
                .for_each(|update| self.update(update));
            match event {
                Event::Asked(question) => drop(questions.insert(
                    question.id,
                    tokio::spawn(consent::ask(self.clone(), question)),
                )),
                Event::Withdrawn { question } => questions
                    .remove(&question)
                    .iter()
                    .for_each(|asking| asking.abort()),
                Event::TurnEnded(turn) => {
                    questions.retain(|_, asking| !asking.is_finished());
                    lock(&self.waiting)
                        .remove(&turn.prompt_id)
                        .map(|sender| sender.send(turn.end));
                }
                Event::Ended => break,
                _ => {}
            }
        }
        self.ended.cancel();
    }

    fn update(&self, update: Value) {
        let notification =
            typed::<SessionNotification>(json!({ "sessionId": self.opening.id, "update": update }));
        if let Err(error) =
            notification.and_then(|notification| self.editor.send_notification(notification))
        {
            tracing::warn!("an update did not reach the editor: {error}");
        }
    }
}

fn mode_command(mode: PermissionMode) -> Command {
    Command::UpdatePermissions(PermissionUpdate {
        change: PermissionChange::SetMode { mode },
        destination: Destination::Session,
    })
}
