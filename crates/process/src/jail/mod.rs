//! Confining a command with bubblewrap.

#[cfg(target_os = "linux")]
pub(crate) mod init;
mod mounts;
pub(crate) mod placeholder;
#[cfg(target_os = "linux")]
mod seccomp;
mod watched;

use std::ffi::OsString;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use mounts::FileRules;
use tokio::net::{UnixListener, UnixStream};

use self::placeholder::Placeholder;
use self::watched::WatchedPath;
use crate::cleanup::{CleanupGuard, PathKind};
use crate::{Child, Launch, Supervisor};

/// Inside, `/dev` is a fresh file system, so mount points made there leave no trace outside.
const INIT: &str = "/dev/.helve/helve-sandbox";
const PROXY_SOCKET: &str = "/dev/.helve/proxy";
const SOCKET_NAME: &str = "socket";
const ALLOW_SOCKETS: &str = "--allow-unix-sockets";
const DENY_SOCKETS: &str = "--deny-unix-sockets";
/// The helper is process 1, so that all in the jail ends with it and nothing there can be borrowed
/// to get round its filter.
const ISOLATION: [&str; 5] = [
    "--unshare-all",
    "--die-with-parent",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
];

#[derive(Clone, Debug)]
pub struct Jail {
    pub bwrap: PathBuf,
    pub files: FileRules,
    pub allows_unix_sockets: bool,
    /// Shows the host's `/proc`, for containers that forbid mounting a new one.
    pub shares_proc: bool,
}

/// Keeps a confined command's protected paths as they are. It must live as long as the command.
#[derive(Debug, Default)]
pub struct PathGuards {
    placeholders: Vec<Placeholder>,
    watched: Vec<WatchedPath>,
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
    ) -> io::Result<(Child, PathGuards, ProxySocket)> {
        let helper = supervisor
            .helper()
            .ok_or_else(|| io::Error::other("the sandbox needs helve's executable"))?;
        let proxy = ProxySocket::open(supervisor)?;
        // This may wait for a lock. The spawn stays on this thread, since bubblewrap ends with the
        // thread that started it.
        let rules = self.files.clone();
        let owner = supervisor.clone();
        let layout = tokio::task::spawn_blocking(move || rules.lay_out(&owner)).await??;
        let mut args: Vec<OsString> = ISOLATION.map(Into::into).into();
        args.extend(layout.mounts);
        args.extend(self.system_mounts(helper.file()?, proxy.socket()));
        args.extend(["--chdir".into(), launch.cwd.as_os_str().into()]);
        let socket_flag = if self.allows_unix_sockets {
            ALLOW_SOCKETS
        } else {
            DENY_SOCKETS
        };
        args.extend(["--", INIT, socket_flag].map(Into::into));
        args.push(launch.program.into());
        args.extend(launch.args);

        let child = supervisor.spawn(Launch {
            program: self.bwrap.clone(),
            args,
            ..launch
        })?;
        Ok((child, layout.guards, proxy))
    }

    /// What every jail has, whatever its rules.
    fn system_mounts(&self, executable: PathBuf, proxy_socket: PathBuf) -> Vec<OsString> {
        let mut args: Vec<OsString> = Vec::new();
        if self.shares_proc {
            args.extend(["--ro-bind", "/proc", "/proc"].map(Into::into));
        } else {
            args.extend(["--proc", "/proc"].map(Into::into));
        }
        args.extend(["--dev", "/dev"].map(Into::into));
        args.extend(["--ro-bind".into(), executable.into(), INIT.into()]);
        args.extend(["--ro-bind".into(), proxy_socket.into(), PROXY_SOCKET.into()]);
        args
    }
}

impl PathGuards {
    /// Undoes changes to the protected paths that no mount can guard, and returns those paths.
    pub fn restore(&self) -> Vec<&Path> {
        self.watched
            .iter()
            .filter_map(WatchedPath::restore)
            .collect()
    }
}

impl Drop for PathGuards {
    fn drop(&mut self) {
        self.restore();
    }
}

impl ProxySocket {
    fn open(supervisor: &Supervisor) -> io::Result<Self> {
        // Not the session's folder, since a socket's path must be short.
        let path = tempfile::Builder::new()
            .prefix("helve-proxy-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in("/tmp")?
            .keep();
        let folder = supervisor.clean_up_later(PathKind::Folder, &path);
        Ok(Self {
            listener: UnixListener::bind(path.join(SOCKET_NAME))?,
            folder,
        })
    }

    fn socket(&self) -> PathBuf {
        self.folder.path.join(SOCKET_NAME)
    }

    pub async fn accept(&self) -> io::Result<UnixStream> {
        let (stream, _) = self.listener.accept().await?;
        Ok(stream)
    }
}
