//! Serving commands. Nothing here waits, so no command can hold up another: what takes time goes on
//! beside, and responds when it is done.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use helve_protocol::{
    Authority, ClientRole, Command, Destination, DirectorySource, EndReason, Event, HookInput,
    Input, PermissionChange, PermissionUpdate, Refusal, Request, Response,
};
use helve_state::{PermissionError, catch_panic};
use helve_transcript::{Entry, Store, Which};
use tokio::sync::mpsc;

use super::{Session, switch};
use crate::actor::Actor;
use crate::report;

type Outcome = Result<Response, Refusal>;

/// How far a command has got by the time that the next is taken.
pub(super) enum Served {
    Now(Response),
    Later(BoxFuture<'static, Outcome>),
}

const DONE: Served = Served::Now(Response::Done);

impl Session {
    /// Never returns, since commands are answered until the very end.
    pub(super) async fn serve(&self, requests: &mut mpsc::Receiver<Request>) {
        loop {
            let request = tokio::select! {
                request = requests.recv() => request,
                () = self.main.log().taken_over(), if !self.control.has_quit() => {
                    self.main.emit(Event::warning("Another owner has taken this session over."));
                    self.control.quit(EndReason::Other);
                    continue;
                }
            };
            let Some(Request {
                command,
                role,
                responder,
            }) = request
            else {
                // The last handle has gone, so nobody could ever reach the session again.
                self.control.quit(EndReason::Other);
                return std::future::pending().await;
            };
            match catch_panic(async { self.take(command, role) }).await {
                Ok(Ok(Served::Now(response))) => responder.respond(Ok(response)),
                Ok(Ok(Served::Later(rest))) => {
                    self.control.spawn(async { responder.respond(rest.await) })
                }
                Ok(Err(refusal)) => responder.respond(Err(refusal)),
                Err(panic) => responder.respond(Err(Refusal::Fault(panic.to_string()))),
            }
        }
    }

    fn take(&self, command: Command, role: ClientRole) -> Result<Served, Refusal> {
        let main = &self.main;
        self.check_open_to(&command)?;
        match command {
            Command::Prompt(prompt) => self.enqueue(Input::Prompt(prompt)),
            Command::Compact { id, focus } => self.enqueue(Input::Compact { id, focus }),
            Command::Call { id, call, shared } => {
                let authority = match role {
                    ClientRole::User => Authority::User,
                    ClientRole::Agent | ClientRole::Observer => Authority::Model,
                };
                self.enqueue(Input::Call {
                    id,
                    call,
                    authority,
                    shared,
                })
            }
            Command::Withdraw(id) => main.shared().queue.withdraw(id).map(|()| DONE),
            Command::Interrupt => {
                let turn = self.control.turn();
                if *main.busy().borrow() && !turn.is_cancelled() {
                    turn.cancel();
                } else {
                    main.shared().queue.interrupt_next();
                }
                Ok(DONE)
            }
            Command::Answer { question, answer } => main
                .shared()
                .questions
                .answer(question, answer)
                .map(|()| DONE),
            Command::UpdatePermissions(update) => self.update_permissions(update),
            Command::SetModel(name) => {
                switch::set_model(main, name, self.control.model_switches.clone())
            }
            Command::SetEffort(level) => switch::set_effort(main, level.as_deref()),
            Command::Rename(title) => {
                main.log().append(Entry::Title { title });
                Ok(DONE)
            }
            Command::Inspect => Ok(Served::Now(Response::Report(Box::new(report::report(
                main,
            ))))),
            Command::History => Ok(Served::Later(history(main.clone()).boxed())),
            Command::Detach => {
                main.shared().detach.fire();
                Ok(DONE)
            }
            Command::StopTask(id) => Ok(Served::Later(stop_task(main.clone(), id).boxed())),
            Command::ChangeServer { name, change } => {
                let servers = main
                    .shared()
                    .kit
                    .servers
                    .clone()
                    .ok_or(Refusal::Unsupported)?;
                let rest = async move { servers.change(&name, change).await.map(Response::Server) };
                Ok(Served::Later(rest.boxed()))
            }
            Command::Checkpoint(request) => {
                let keeper = main
                    .shared()
                    .kit
                    .checkpoints
                    .clone()
                    .ok_or(Refusal::Unsupported)?;
                let main = main.clone();
                let rest = async move {
                    keeper
                        .answer(request, &main)
                        .await
                        .map(Response::Checkpoint)
                };
                Ok(Served::Later(rest.boxed()))
            }
            Command::Finish => {
                self.control.finish();

                self.stir();
                Ok(DONE)
            }
            Command::Quit(reason) => {
                // Where another conversation takes this one's place, the client is still there.
                if !matches!(reason, EndReason::Clear | EndReason::Resume) {
                    main.shared().queue.keep_what_is_returned();
                }
                self.control.quit(reason);
                Ok(DONE)
            }
        }
    }

    /// Stopping and answering always work, however much else has been asked.
    fn check_open_to(&self, command: &Command) -> Result<(), Refusal> {
        match command {
            Command::Interrupt
            | Command::Answer { .. }
            | Command::Withdraw(_)
            | Command::Finish
            | Command::Quit(_) => Ok(()),
            _ if self.control.has_quit() => Err(Refusal::Ended),
            // The queue has a limit of its own.
            _ if command.input_id().is_some() => Ok(()),
            _ if !self.control.has_room_for_chore() => Err(Refusal::Busy),
            _ => Ok(()),
        }
    }

    fn enqueue(&self, input: Input) -> Result<Served, Refusal> {
        self.stir();
        self.main.shared().queue.push(input).map(|()| DONE)
    }

    fn stir(&self) {
        self.main.parts.state.session.stir.notify_one();
    }

    /// The change is in force before the next command is taken. Only saving it can wait.
    fn update_permissions(&self, update: PermissionUpdate) -> Result<Served, Refusal> {
        let main = self.main.clone();
        main.permissions().grant(&update.change).map_err(refusal)?;
        if let PermissionChange::AddDirectories { directories } = &update.change {
            self.control
                .spawn(announce_directories(main.clone(), directories.clone()));
        }
        if update.destination == Destination::Session {
            return Ok(DONE);
        }
        let rest = async move {
            main.permissions().save(update).await.map_err(refusal)?;
            Ok(Response::Done)
        };
        Ok(Served::Later(rest.boxed()))
    }
}

fn refusal(error: PermissionError) -> Refusal {
    match error {
        PermissionError::NotSaved(cause) => Refusal::NotSaved(cause),
        other => Refusal::Forbidden(other.to_string()),
    }
}

async fn announce_directories(main: Actor, directories: Vec<String>) {
    for directory in directories {
        let source = DirectorySource::SlashCommand;
        main.fire(HookInput::DirectoryAdded { source, directory })
            .await;
    }
}

async fn stop_task(main: Actor, id: String) -> Outcome {
    match main.tasks().stop_for_user(&id).await {
        Some(_) => Ok(Response::Done),
        None => Err(Refusal::NoSuchTask(id)),
    }
}

async fn history(main: Actor) -> Outcome {
    let path = main
        .shared()
        .transcript
        .clone()
        .ok_or(Refusal::Unsupported)?;
    let store = Store::new(&main.workspace().places);
    let which = Which::Named(main.workspace().session_id.to_string());
    let read = move || {
        if path.exists() {
            store.history(&which)
        } else {
            Ok(Vec::new())
        }
    };
    match tokio::task::spawn_blocking(read).await {
        Ok(Ok(events)) => Ok(Response::History(events)),
        Ok(Err(error)) => Err(Refusal::Log(error.to_string())),
        Err(error) => Err(Refusal::Fault(error.to_string())),
    }
}
