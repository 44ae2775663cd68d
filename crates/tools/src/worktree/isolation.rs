//! Starting in a worktree, staying inside it, and tidying it away.

use std::path::Path;
use std::sync::{Mutex, OnceLock};

use helve_config::Places;
use helve_protocol::{AbsPath, Access, Dialect, Event, Prompt};
use helve_tool_api::{
    Agent, Attendance, CallObserver, Extension, ObservedCall, ToolError, async_trait, lock,
};

use super::create::Base;
use super::{WRITTEN, Worktree};

pub(crate) struct Isolation {
    /// The value of `--worktree`, which may be given without a name.
    wanted: Option<Option<String>>,
    is_fork: bool,
    /// Why the worktree that was wanted is not there.
    failure: OnceLock<ToolError>,
    /// A worktree with no name that the session made for itself, which nobody will come back to.
    to_tidy: Mutex<Option<(Worktree, Agent)>>,
}

impl Isolation {
    pub(crate) fn new(wanted: Option<Option<String>>, is_fork: bool) -> Self {
        Self {
            wanted,
            is_fork,
            failure: OnceLock::new(),
            to_tidy: Mutex::default(),
        }
    }

    async fn start_in(&self, name: Option<&str>, main: &Agent) {
        match Worktree::create(name, Base::FromSettings, main).await {
            Ok(worktree) => {
                worktree.enter(main);
                if name.is_none() && main.workspace().attendance == Attendance::Person {
                    *lock(&self.to_tidy) = Some((worktree, main.clone()));
                }
            }
            Err(why) => {
                self.failure
                    .get_or_init(|| format!("--worktree: {why}.").into());
            }
        }
    }
}

#[async_trait]
impl Extension for Isolation {
    async fn start(&self, main: &Agent) {
        if let Some(name) = &self.wanted {
            return self.start_in(name.as_deref(), main).await;
        }
        let Some(worktree) = Worktree::current(main) else {
            return;
        };
        // The session that a fork comes from may still be working there.
        if worktree.path.is_dir() && !self.is_fork {
            main.directories().set_root(worktree.path);
        } else {
            Worktree::leave(main);
        }
    }

    /// Work that was meant for a worktree must not land in the main checkout.
    fn admit(&self, _: &Prompt, _: &Agent) -> Result<(), ToolError> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    async fn stop(&self) {
        let Some((worktree, agent)) = lock(&self.to_tidy).take() else {
            return;
        };
        if worktree.path.is_dir() && !worktree.remove_if_unchanged(&agent).await {
            agent.emit(Event::info(format!("Your work is kept in {worktree}.")));
        }
    }
}

#[async_trait]
impl CallObserver for Isolation {
    fn veto(&self, call: &ObservedCall<'_>) -> Option<String> {
        let root = worktree_root(call.context)?;
        let places = &call.context.workspace().places;
        let mut accesses = call.accesses.iter();
        accesses
            .any(|access| changes_main_checkout(access, &root, places))
            .then(|| format!("That would change the main checkout. Your work belongs in {root}."))
    }

    /// Notes what tools write, since git cannot tell an ignored file of theirs from a build's.
    async fn after_call(
        &self,
        call: &ObservedCall<'_>,
        touched: Option<&AbsPath>,
    ) -> Option<String> {
        let root = worktree_root(call.context)?;
        if let Some(file) = touched
            && call.changes
            && file.starts_with(&root)
        {
            let key = format!("{WRITTEN}{file}");
            call.context.stored().put(key, file.to_string().into());
        }
        None
    }
}

/// `None` if the agent is in the project itself.
fn worktree_root(agent: &Agent) -> Option<AbsPath> {
    let root = agent.root();
    (root != agent.workspace().places.project).then_some(root)
}

fn changes_main_checkout(access: &Access, worktree: &AbsPath, places: &Places) -> bool {
    match access {
        Access::Write(path) => is_in_main_checkout(path, worktree, places),
        Access::Run(script) if script.dialect == Dialect::Bash => {
            helve_policy::shell::places_changed(&script.text, &script.cwd, &places.home)
                .iter()
                .any(|path| is_in_main_checkout(path, worktree, places))
        }
        _ => false,
    }
}

/// The worktree and helve's state may both lie inside the main checkout, and do not count.
fn is_in_main_checkout(path: &Path, worktree: &AbsPath, places: &Places) -> bool {
    // The path need not exist yet.
    let real = path
        .ancestors()
        .find_map(|folder| folder.canonicalize().ok())
        .unwrap_or_default();
    real.starts_with(places.trust_root())
        && !real.starts_with(worktree)
        && !path.starts_with(&places.state_dir)
}
