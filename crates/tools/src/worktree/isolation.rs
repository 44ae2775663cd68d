//! Starting in a worktree, staying inside it, and tidying it away.

use std::path::Path;
use std::sync::Mutex;

use helve_protocol::{AbsPath, Access, Dialect, Event, Prompt};
use helve_tool_api::{
    Agent, Attendance, CallObserver, Extension, ObservedCall, ToolError, async_trait,
};

use super::{WRITTEN, Worktree};
use crate::lock;

pub(crate) struct Isolation {
    /// The value of `--worktree`.
    wanted: Option<Option<String>>,
    is_fork: bool,
    failure: Mutex<Option<String>>,
    /// Set if the session made itself a worktree with no name, which nobody will come back to.
    tidies: Mutex<Option<(Worktree, Agent)>>,
}

impl Isolation {
    pub(crate) fn new(wanted: Option<Option<String>>, is_fork: bool) -> Self {
        Self {
            wanted,
            is_fork,
            failure: Mutex::default(),
            tidies: Mutex::default(),
        }
    }
}

#[async_trait]
impl Extension for Isolation {
    async fn start(&self, main: &Agent) {
        let agent = &main;
        match (&self.wanted, Worktree::current(agent)) {
            (None, None) => {}
            (None, Some(worktree)) if worktree.path.is_dir() && !self.is_fork => {
                agent.directories().set_root(worktree.path)
            }
            (None, Some(_)) => Worktree::leave(agent),
            (Some(name), _) => match Worktree::create(name.as_deref(), None, agent).await {
                Ok(worktree) => {
                    worktree.enter(agent);
                    let tidies =
                        name.is_none() && agent.workspace().attendance == Attendance::Person;
                    *lock(&self.tidies) = tidies.then(|| (worktree, main.clone()));
                }
                Err(why) => *lock(&self.failure) = Some(format!("--worktree: {why}.")),
            },
        }
    }

    /// Work that was meant for a worktree must not land in the main checkout.
    fn admit(&self, _: &Prompt, _: &Agent) -> Result<(), ToolError> {
        match lock(&self.failure).clone() {
            Some(failure) => Err(failure.into()),
            None => Ok(()),
        }
    }

    async fn stop(&self) {
        let Some((worktree, agent)) = lock(&self.tidies)
            .take()
            .filter(|(worktree, _)| worktree.path.is_dir())
        else {
            return;
        };
        if !worktree.remove_if_unchanged(&agent).await {
            agent.emit(Event::info(format!("Your work is kept in {worktree}.")));
        }
    }
}

#[async_trait]
impl CallObserver for Isolation {
    fn veto(&self, call: &ObservedCall<'_>) -> Option<String> {
        let agent = call.context;
        let (places, root) = (&agent.workspace().places, agent.root());
        if root == places.project {
            return None;
        }
        let is_in_main = |path: &Path| {
            let nearest = path
                .ancestors()
                .find_map(|folder| folder.canonicalize().ok())
                .unwrap_or_default();
            nearest.starts_with(places.trust_root())
                && !nearest.starts_with(&root)
                && !path.starts_with(&places.state_dir)
        };
        let strays = |access: &Access| match access {
            Access::Write(path) => is_in_main(path),
            Access::Run(script) if script.dialect == Dialect::Bash => {
                let changed =
                    helve_policy::shell::places_changed(&script.text, &script.cwd, &places.home);
                changed.iter().any(|path| is_in_main(path))
            }
            _ => false,
        };
        call.accesses
            .iter()
            .any(strays)
            .then(|| format!("That would change the main checkout. Your work belongs in {root}."))
    }

    async fn after_call(
        &self,
        call: &ObservedCall<'_>,
        touched: Option<&AbsPath>,
    ) -> Option<String> {
        let context = call.context;

        let root =
            Some(context.root()).filter(|root| *root != context.workspace().places.project)?;
        let file = touched
            .filter(|file| call.changes && file.starts_with(&root))?
            .to_string();
        context
            .stored()
            .put(format!("{WRITTEN}{file}"), file.into());
        None
    }
}
