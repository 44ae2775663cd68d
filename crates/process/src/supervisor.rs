use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use helve_protocol::Env;
use nix::unistd::Pid;
use tokio::process::Command;

use crate::litter::{CleanupGuard, Sort};
use crate::memory::{Cgroup, MemoryCap};
use crate::reaper::Reaper;
use crate::{Child, Helper, Kind, Launch};

/// Starts children, and sees that none outlives helve. Clones share one reaper.
#[derive(Clone, Debug, Default)]
pub struct Supervisor(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    helper: Option<Helper>,
    reaper: OnceLock<Option<Arc<Reaper>>>,
    next_ticket: AtomicU32,
    memory_cap: OnceLock<Option<MemoryCap>>,
    cgroup: OnceLock<Option<(Arc<Cgroup>, CleanupGuard)>>,
}

/// A child's place under the memory cap.
#[derive(Debug)]
pub(crate) struct Capped {
    cgroup: Arc<Cgroup>,
    cap: String,
    kills_before: u64,
}

/// An entry with the reaper, struck off on drop.
#[derive(Debug)]
pub(crate) struct Ticket {
    number: u32,
    reaper: Option<Arc<Reaper>>,
}

impl Supervisor {
    /// The default has no helper, so its children are not cleaned up if this process is killed.
    pub fn new(helper: Helper) -> Self {
        Self(Arc::new(Shared {
            helper: Some(helper),
            ..Shared::default()
        }))
    }

    /// Takes the memory cap from `env`. Only the first call counts.
    pub fn cap_memory(&self, env: &Env) {
        self.0.memory_cap.get_or_init(|| MemoryCap::from_env(env));
    }

    pub fn spawn(&self, launch: Launch) -> io::Result<Child> {
        let (ticket, capped) = (self.ticket(), self.capped(launch.kind));
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.args)
            .current_dir(&launch.cwd)
            .env_clear()
            .envs(launch.env.iter())
            .env("PWD", launch.cwd.as_os_str())
            .stdin(
                if launch.input.is_some() || matches!(launch.kind, Kind::Mcp | Kind::Lsp) {
                    Stdio::piped()
                } else {
                    Stdio::null()
                },
            )
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self::detach(
            &mut command,
            &ticket,
            capped.as_ref().map(|capped| capped.cgroup.clone()),
        );
        // Arguments and variables may hold keys, so the log has neither.
        let program = launch.program.display();
        let process = command.spawn().map_err(|error| {
            tracing::warn!("cannot start {program} in {}: {error}", launch.cwd);
            io::Error::new(error.kind(), format!("cannot start {program}: {error}"))
        })?;
        tracing::debug!(pid = process.id(), kind = ?launch.kind, "started {program} in {}", launch.cwd);
        Child::new(process, launch.input, ticket, capped)
    }

    /// helve's own executable with a limit on its memory, for work that input could make endless.
    pub fn helper_within(&self, mebibytes: u64) -> Option<Launch> {
        let script = format!(
            "ulimit -c 0; ulimit -d {}; exec \"$0\" \"$@\"",
            mebibytes * 1024
        );
        let (root, env) = (helve_protocol::AbsPath::root(), Env::default());
        Some(Launch::sh(Kind::Helper, &script, &root, &env).args([self.helper()?.file().ok()?]))
    }

    pub(crate) fn helper(&self) -> Option<&Helper> {
        self.0.helper.as_ref()
    }

    pub(crate) fn litter(&self, sort: Sort, path: &Path) -> CleanupGuard {
        let ticket = self.ticket();
        ticket
            .reaper
            .iter()
            .for_each(|reaper| reaper.littered(ticket.number, sort, path));
        CleanupGuard {
            sort,
            path: path.to_owned(),
            _ticket: ticket,
        }
    }

    fn ticket(&self) -> Ticket {
        let reaper = self.0.reaper.get_or_init(|| {
            let started = Reaper::start(self.0.helper.as_ref()?).map(Arc::new);
            started
                .inspect_err(|error| tracing::warn!("cannot start the reaper: {error}"))
                .ok()
        });
        Ticket {
            number: self.0.next_ticket.fetch_add(1, Ordering::Relaxed),
            reaper: reaper.clone(),
        }
    }

    fn capped(&self, kind: Kind) -> Option<Capped> {
        let cap = self
            .0
            .memory_cap
            .get()?
            .as_ref()
            .filter(|cap| cap.covers(kind))?;
        let created = self.0.cgroup.get_or_init(|| {
            let created = cap.create_cgroup();
            let cgroup = created
                .inspect_err(|error| tracing::warn!("commands run with no memory cap: {error}"))
                .ok()?;
            let litter = self.litter(Sort::Cgroup, &cgroup.folder);
            Some((Arc::new(cgroup), litter))
        });
        let (cgroup, _) = created.as_ref()?;
        Some(Capped {
            kills_before: cgroup.kills(),
            cgroup: cgroup.clone(),
            cap: cap.written.clone(),
        })
    }

    /// Gives the child a session of its own, which has no terminal, and makes it known to the reaper.
    #[allow(unsafe_code)]
    fn detach(command: &mut Command, ticket: &Ticket, cgroup: Option<Arc<Cgroup>>) {
        let (ticket, reaper) = (ticket.number, ticket.reaper.clone());
        let in_child = move || {
            let session: Pid = nix::unistd::setsid()?;
            // A daemon's orphans then stay in the child's tree, where they can be found.
            #[cfg(target_os = "linux")]
            let _ = nix::sys::prctl::set_child_subreaper(true);
            if let Some(reaper) = &reaper {
                reaper.started(ticket, session);
            }
            if let Some(cgroup) = &cgroup {
                cgroup.join();
            }
            Ok(())
        };
        // SAFETY: the closure runs between fork and exec, where only async-signal-safe calls are
        // allowed. It makes plain system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(in_child) };
    }
}

impl Capped {
    pub(crate) fn hit(&self) -> Option<&str> {
        (self.cgroup.kills() > self.kills_before).then_some(&self.cap)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(reaper) = &self.reaper {
            reaper.finished(self.number);
        }
    }
}
