//! Starting in a worktree, staying inside it, and tidying it away.

use std::path::Path;
use std::sync::{Arc, Mutex};

use helve_protocol::{AbsPath, Access, Dialect, Event, Prompt};
use helve_tool_api::{Attendance, Context, Extension, Host, async_trait};

use super::{WRITTEN, Worktree};
use crate::lock;

pub(crate) struct Isolation {
    /// The value of `--worktree`.
    wanted: Option<Option<String>>,
    is_fork: bool,
    failure: Mutex<Option<String>>,
    /// Set if the session made itself a worktree with no name, which nobody will come back to.
    tidies: Mutex<Option<(Worktree, Arc<dyn Host>)>>,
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
    async fn start(&self, main: Arc<dyn Host>) {
        let host = main.as_ref();
        match (&self.wanted, Worktree::current(host)) {
            (None, None) => {}
            (None, Some(worktree)) if worktree.path.is_dir() && !self.is_fork => {
                host.set_root(worktree.path)
            }
            (None, Some(_)) => Worktree::leave(host),
            (Some(name), _) => match Worktree::create(name.as_deref(), None, host).await {
                Ok(worktree) => {
                    worktree.enter(host);
                    let tidies =
                        name.is_none() && host.workspace().attendance == Attendance::Person;
                    *lock(&self.tidies) = tidies.then(|| (worktree, main.clone()));
                }
                Err(why) => *lock(&self.failure) = Some(format!("--worktree: {why}.")),
            },
        }
    }

    /// Work that was meant for a worktree must not land in the main checkout.
    fn admit(&self, _: &Prompt, _: &dyn Host) -> Result<(), String> {
        lock(&self.failure).clone().map_or(Ok(()), Err)
    }

    fn veto(&self, accesses: &[Access], host: &dyn Host) -> Option<String> {
        let (places, root) = (&host.workspace().places, host.root());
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
        accesses
            .iter()
            .any(strays)
            .then(|| format!("That would change the main checkout. Your work belongs in {root}."))
    }

    async fn after_call(
        &self,
        touched: Option<&AbsPath>,
        changes: bool,
        context: &Context,
    ) -> Option<String> {
        let root =
            Some(context.host.root()).filter(|root| *root != context.workspace().places.project)?;
        let file = touched
            .filter(|file| changes && file.starts_with(&root))?
            .to_string();
        context.host.store(format!("{WRITTEN}{file}"), file.into());
        None
    }

    async fn stop(&self) {
        let Some((worktree, host)) = lock(&self.tidies)
            .take()
            .filter(|(worktree, _)| worktree.path.is_dir())
        else {
            return;
        };
        if !worktree.remove_if_unchanged(host.as_ref()).await {
            host.emit(Event::info(format!("Your work is kept in {worktree}.")));
        }
    }
}
