//! Confining a command with bubblewrap.

#[cfg(target_os = "linux")]
pub(crate) mod init;
mod mounts;
pub(crate) mod placeholder;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

pub use mounts::FileRules;
use tokio::net::{UnixListener, UnixStream};

use self::placeholder::{Fixed, Placeholder};
use crate::litter::{CleanupGuard, Sort};
use crate::{Child, Launch, Supervisor};

/// Inside, `/dev` is a fresh file system, so mount points made there leave no trace outside.
const INIT: &str = "/dev/.helve/helve-sandbox";
const PROXY_SOCKET: &str = "/dev/.helve/proxy";
const ALLOW_SOCKETS: &str = "--allow-unix-sockets";
const DENY_SOCKETS: &str = "--deny-unix-sockets";

#[derive(Clone, Debug)]
pub struct Jail {
    pub bwrap: PathBuf,
    pub files: FileRules,
    pub allows_unix_sockets: bool,
    /// Shows the host's `/proc`, for containers that forbid mounting a new one.
    pub shares_proc: bool,
}

/// What a confined command needs on disk while it runs.
#[derive(Debug)]
pub struct Scaffolding {
    _placeholders: Vec<Placeholder>,
    fixed: Vec<Fixed>,
}

/// The jail's only way to the network. Each connection is a client that wants a proxy.
#[derive(Debug)]
pub struct ProxySocket {
    listener: UnixListener,
    folder: CleanupGuard,
}

impl Jail {
    pub async fn spawn(
        &self,
        launch: Launch,
        supervisor: &Supervisor,
    ) -> io::Result<(Child, Scaffolding, ProxySocket)> {
        let helper = supervisor
            .helper()
            .ok_or_else(|| io::Error::other("the sandbox needs helve's executable"))?;
        let door = ProxySocket::open(supervisor)?;
        // This may wait for a lock. The spawn stays on this thread, since bubblewrap ends with the
        // thread that started it.
        let rules = self.files.clone();
        let owner = supervisor.clone();
        let layout = tokio::task::spawn_blocking(move || rules.lay_out(&owner)).await??;
        let mut args: Vec<OsString> = Vec::new();
        // The helper is process 1, so that all in the jail ends with it and nothing there can be
        // borrowed to get round its filter.
        args.extend(
            [
                "--unshare-all",
                "--die-with-parent",
                "--as-pid-1",
                "--cap-drop",
                "ALL",
            ]
            .map(Into::into),
        );
        args.extend(layout.args);
        let proc: &[_] = if self.shares_proc {
            &["--ro-bind", "/proc", "/proc"]
        } else {
            &["--proc", "/proc"]
        };
        args.extend(proc.iter().chain(&["--dev", "/dev"]).map(Into::into));
        for (outside, inside) in [(helper.file()?, INIT), (door.socket(), PROXY_SOCKET)] {
            args.extend(["--ro-bind".into(), outside.into(), inside.into()]);
        }
        let sockets = if self.allows_unix_sockets {
            ALLOW_SOCKETS
        } else {
            DENY_SOCKETS
        };
        args.extend([
            "--chdir".into(),
            launch.cwd.as_os_str().into(),
            "--".into(),
            INIT.into(),
            sockets.into(),
        ]);
        args.push(launch.program.into());
        args.extend(launch.args);
        let child = supervisor.spawn(Launch {
            program: self.bwrap.clone(),
            args,
            ..launch
        })?;
        Ok((
            child,
            Scaffolding {
                _placeholders: layout.placeholders,
                fixed: layout.fixed,
            },
            door,
        ))
    }
}

impl Scaffolding {
    /// Undoes changes to the protected paths that no mount can guard, and returns those paths.
    pub fn restore(&self) -> Vec<&Path> {
        self.fixed.iter().filter_map(Fixed::restore).collect()
    }
}

impl Drop for Scaffolding {
    fn drop(&mut self) {
        self.restore();
    }
}

impl ProxySocket {
    fn open(supervisor: &Supervisor) -> io::Result<Self> {
        // Not the session's folder, since a socket's path must be short.
        let mut private = tempfile::Builder::new();
        private
            .prefix("helve-proxy-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = supervisor.litter(Sort::Folder, &private.tempdir_in("/tmp")?.keep());
        Ok(Self {
            listener: UnixListener::bind(folder.path.join("socket"))?,
            folder,
        })
    }

    fn socket(&self) -> PathBuf {
        self.folder.path.join("socket")
    }

    pub async fn accept(&self) -> io::Result<UnixStream> {
        Ok(self.listener.accept().await?.0)
    }
}
