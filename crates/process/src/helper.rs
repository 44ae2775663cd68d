//! Small jobs that need a process of their own run as helve's executable under another name.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use crate::reaper;

/// An executable whose `main` starts with [`run_helper_if_asked`].
#[derive(Clone, Debug)]
pub struct Helper(PathBuf);

impl Helper {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn this_executable() -> io::Result<Self> {
        // The link still works after an upgrade has replaced the file.
        if cfg!(target_os = "linux") {
            Ok(Self::at("/proc/self/exe"))
        } else {
            std::env::current_exe().map(Self)
        }
    }

    /// A path that other programs can open. After an upgrade it leads to the new version.
    pub(crate) fn file(&self) -> io::Result<PathBuf> {
        // This is how `/proc/self/exe` shows a file that has been replaced.
        if let Ok(target) = self.0.read_link()
            && let Some(target) = target.to_str()
            && let Some(path) = target.strip_suffix(" (deleted)")
        {
            return Ok(path.into());
        }
        self.0.canonicalize()
    }

    pub(crate) fn command(&self, role: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.arg0(role).env_clear().current_dir("/");
        command
    }
}

/// Does a helper's job if this process was started as one.
pub fn run_helper_if_asked() -> Option<ExitCode> {
    match std::env::args_os().next()?.to_str()? {
        reaper::ROLE => Some(reaper::run()),
        #[cfg(target_os = "linux")]
        crate::jail::init::ROLE => Some(crate::jail::init::run()),
        _ => None,
    }
}
