//! A session's life. Commands are taken at any time, and turns run one after another beside that.

mod open;
mod switch;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use helve_protocol::{
    Block, Command, Event, HookEvent, PermissionChange, Prompt, Session, TurnEnd,
};
use helve_tool_api::{Attendance, CancellationToken, Host};
use helve_transcript::{Entry, Origin};
pub(crate) use open::open;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;

use crate::agent::Agent;
use crate::compaction::Cause;
use crate::tasks::Tell;
use crate::{Setup, StartError, lock, turn};

const IDLE_FOR: Duration = Duration::from_secs(60);

/// Starts a session on the current runtime.
pub fn start(setup: Setup) -> Result<Session, StartError> {
    let (trigger, is_after_clear) = setup
        .conversing
        .as_ref()
        .map_or((None, false), |it| (it.setup_trigger, it.is_after_clear));
    let converses = setup.conversing.is_some();
    let (agent, events, origin) = open(setup)?;
    let source = converses.then_some(match origin {
        Origin::New if is_after_clear => "clear",
        Origin::New => "startup",
        Origin::Resumed => "resume",
        Origin::Forked => "fork",
    });
    let (commands, receiver) = unbounded_channel();
    let (quit, is_finishing, chores) = Default::default();
    let runner = Runner {
        agent,
        turn: Mutex::new(CancellationToken::child_token(&quit)),
        quit,
        is_finishing,
        chores,
    };
    tokio::spawn(runner.run(receiver, source, trigger));
    Ok(Session { commands, events })
}

struct Runner {
    agent: Arc<Agent>,
    quit: CancellationToken,
    /// Cancels the turn that is running, or the one that is about to.
    turn: Mutex<CancellationToken>,
    is_finishing: AtomicBool,
    /// What commands have set going, to be dropped when the session ends.
    chores: Mutex<JoinSet<()>>,
}

impl Runner {
    /// `source` is for SessionStart hooks, and `None` in a session that only runs calls.
    async fn run(
        self,
        mut commands: UnboundedReceiver<Command>,
        source: Option<&str>,
        trigger: Option<&str>,
    ) {
        let agent = &self.agent;
        let mut reason = "other";
        let take_commands = async {
            while let Some(command) = commands.recv().await {
                if let Command::Quit { reason: given } = command {
                    reason = given;
                    break;
                }
                self.take(command);
            }
            self.quit.cancel();
            std::future::pending().await
        };
        let work = async {
            self.quit
                .run_until_cancelled(self.start_up(source, trigger))
                .await;
            self.work().await;
        };
        tokio::select! {
            biased;
            () = take_commands => {}
            () = work => {}
        }

        lock(&self.chores).abort_all();
        agent.shared.tasks.stop(|_| true, Tell::Nobody).await;
        if source.is_some() {
            agent
                .fire_lazily(
                    HookEvent::SessionEnd,
                    Some(reason),
                    || json!({ "reason": reason }),
                )
                .await;
        }
        join_all(
            agent
                .shared
                .extensions
                .iter()
                .map(|extension| extension.stop()),
        )
        .await;
        let unsaved = lock(&agent.journal).close();
        unsaved
            .into_iter()
            .for_each(|warning| agent.emit(Event::warning(warning)));
        if source.is_some() && agent.shared.transcript.is_none() {
            let _ = std::fs::remove_dir_all(&agent.workspace().scratch_dir);
        }
        agent.emit(Event::Ended);
    }

    async fn start_up(&self, source: Option<&str>, trigger: Option<&str>) {
        let agent = &self.agent;
        agent.shared.show_warnings();
        let extensions = join_all(
            agent
                .shared
                .extensions
                .iter()
                .map(|extension| extension.start(agent.clone())),
        );
        let hooks = async {
            if let Some(trigger) = trigger {
                let ruling = agent
                    .fire_lazily(
                        HookEvent::Setup,
                        Some(trigger),
                        || json!({ "trigger": trigger }),
                    )
                    .await;
                ruling
                    .context
                    .into_iter()
                    .for_each(|text| agent.post(text, false));
            }
            if let Some(source) = source {
                self.announce_start(source).await;
            }
        };
        tokio::join!(extensions, hooks);
        if agent.listens(HookEvent::FileChanged) {
            let (hooks, shared) = (
                lock(&agent.shared.settings).hooks.clone(),
                agent.shared.clone(),
            );
            self.spawn(helve_hooks::watch_files(
                hooks,
                move || lock(&shared.watched).clone(),
                agent.clone(),
            ));
        }
        agent.emit(Event::Started(Box::new(agent.session_info())));
        agent.shared.show_warnings();
    }

    async fn announce_start(&self, source: &str) {
        let agent = &self.agent;
        let fields = || {
            let title = lock(&agent.journal).conversation.title.clone();
            json!({ "source": source, "model": agent.model().map(|model| model.name), "session_title": title })
        };
        let ruling = agent
            .fire_lazily(HookEvent::SessionStart, Some(source), fields)
            .await;
        // Through the inbox, so that a session in which nothing is said leaves no transcript.
        ruling
            .context
            .iter()
            .for_each(|text| agent.post(format!("From a SessionStart hook:\n{text}"), false));
        let text = |key: &str| ruling.specific.get(key).and_then(|value| value.as_str());
        if let Some(title) = text("sessionTitle") {
            agent.record(Entry::Title {
                title: title.to_owned(),
            });
        }
        if let Some(message) = text("initialUserMessage")
            .filter(|_| agent.workspace().attendance != Attendance::Person)
        {
            agent
                .inbox
                .push_first(Command::Prompt(Prompt::new(vec![Block::text(message)])));
        }
    }

    async fn work(&self) {
        let agent = &self.agent;
        let mut owes_idle_notice = false;
        while !self.quit.is_cancelled() {
            let work = agent.inbox.next_work();
            let is_finishing = self.is_finishing.load(Ordering::Relaxed);
            let resumes_call = is_finishing
                && !owes_idle_notice
                && lock(&agent.journal).conversation.deferred_call().is_some();
            if work.is_some() || (agent.inbox.take_wake() && agent.has_model()) || resumes_call {
                self.take_turn(work).await;
                owes_idle_notice = true;
            } else if is_finishing && agent.tasks().iter().all(|task| task.is_standing()) {
                return;
            } else {
                let is_heard =
                    owes_idle_notice && !is_finishing && agent.listens(HookEvent::Notification);
                tokio::select! {
                    () = agent.inbox.changed.notified() => {}
                    () = self.quit.cancelled() => {}
                    () = tokio::time::sleep(IDLE_FOR), if is_heard => {
                        owes_idle_notice = false;
                        let agent = agent.clone();
                        self.spawn(async move { agent.notify("idle_prompt", "helve is waiting for you").await });
                    }
                }
            }
        }
    }

    async fn take_turn(&self, work: Option<Command>) {
        let (agent, cancel) = (&self.agent, &lock(&self.turn).clone());
        agent.shared.busy.send_replace(true);
        let summary = match work {
            Some(Command::Prompt(prompt)) => turn::run(agent, Some(prompt), cancel).await,
            Some(Command::Compact { focus }) => {
                let cause = Cause::Asked {
                    focus: focus.as_deref(),
                };
                turn::within_turn(agent, cancel, async |turn| turn.compact(cause).await).await
            }
            Some(Command::Call {
                call,
                authority,
                shared,
            }) => {
                turn::within_turn(agent, cancel, async |turn| {
                    turn.run_call(call, authority, shared).await
                })
                .await
            }
            _ => turn::run(agent, None, cancel).await,
        };
        if summary.end != TurnEnd::Completed {
            // The user wants quiet, or the next request would fail too. The news can wait.
            agent.inbox.take_wake();
        }
        agent
            .shared
            .extensions
            .iter()
            .for_each(|extension| extension.turn_ended(&summary.end, agent.as_ref()));
        agent.shared.busy.send_replace(false);
        *lock(&self.turn) = self.quit.child_token();
    }

    fn take(&self, command: Command) {
        let agent = self.agent.clone();
        match command {
            Command::Prompt(_) | Command::Compact { .. } | Command::Call { .. } => {
                agent.inbox.push_work(command)
            }
            Command::Withdraw(id) => agent.inbox.withdraw(id),
            Command::Interrupt if *agent.shared.busy.borrow() || agent.inbox.has_work() => {
                lock(&self.turn).cancel();
            }
            Command::Interrupt | Command::Quit { .. } => {}
            Command::Answer { question, answer } => agent.shared.questions.answer(question, answer),
            Command::UpdatePermissions(update) => {
                let change = update.change.clone();
                let failure = agent.update_permissions(update).err();
                failure
                    .into_iter()
                    .for_each(|failure| agent.emit(Event::Refused(failure)));
                if let PermissionChange::AddDirectories { directories } = change {
                    self.spawn(announce_directories(agent, directories));
                }
            }
            Command::SetModel(name) => switch::set_model(agent, name)
                .into_iter()
                .for_each(|rest| self.spawn(rest)),
            Command::SetEffort(level) => switch::set_effort(&agent, level.as_deref()),
            Command::Rename(title) => agent.record(Entry::Title { title }),
            Command::Inspect => agent.emit(Event::Report(Box::new(agent.report()))),
            Command::Detach => std::mem::take(&mut *lock(&agent.shared.detach)).cancel(),
            Command::StopTask(id) => self.spawn(async move {
                agent
                    .shared
                    .tasks
                    .stop(|task| task.info.id == id, Tell::Model)
                    .await;
            }),
            Command::Finish => {
                self.is_finishing.store(true, Ordering::Relaxed);
                agent.inbox.changed.notify_one();
            }
            other => self.spawn(async move {
                join_all(
                    agent
                        .shared
                        .extensions
                        .iter()
                        .map(|extension| extension.handle(&other, agent.clone())),
                )
                .await;
            }),
        }
    }

    fn spawn(&self, chore: impl Future<Output = ()> + Send + 'static) {
        let mut chores = lock(&self.chores);
        while chores.try_join_next().is_some() {}
        chores.spawn(chore);
    }
}

async fn announce_directories(agent: Arc<Agent>, directories: Vec<String>) {
    for directory in directories {
        let fields = || json!({ "source": "slash_command", "directory": directory });
        agent
            .fire_lazily(HookEvent::DirectoryAdded, Some("slash_command"), fields)
            .await;
    }
}
