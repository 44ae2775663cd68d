//! `--debug`.

use std::io::{self, Write};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use helve_protocol::Secrets;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::Logging;

const MAX_UNWRITTEN_LINES: usize = 4096;
const LAST_WAIT: Duration = Duration::from_millis(500);

/// Standard error, written by a thread of its own. Many hosts never read it, so nothing waits for
/// it, and lines are dropped when it is full.
struct UnhurriedStderr(mpsc::SyncSender<ToStderr>);

enum ToStderr {
    Line(Vec<u8>),
    Flush(mpsc::Sender<()>),
}

/// When dropped, gives the last lines a moment to be written.
pub(crate) struct LogGuard(Option<UnhurriedStderr>);

/// Writes each line with a mark in place of any key.
struct Masking {
    target: Box<dyn Write + Send>,
    secrets: Secrets,
}

/// Sessions add their keys to `secrets` as they learn them.
pub(crate) fn start(flags: &Logging, secrets: &Secrets) -> Result<LogGuard> {
    let mut guard = LogGuard(None);
    let target: Box<dyn Write + Send> = match &flags.debug_file {
        Some(path) => {
            let mut options = fs_err::OpenOptions::new();
            Box::new(options.create(true).append(true).mode(0o600).open(path)?)
        }
        None if flags.debug.is_some() => {
            let stderr = UnhurriedStderr::start();
            guard.0 = Some(UnhurriedStderr(stderr.0.clone()));
            Box::new(stderr)
        }
        None => return Ok(guard),
    };
    // Libraries log whole messages and headers at lower levels, and would bury helve's own lines.
    let levels = Targets::new()
        .with_default(Level::WARN)
        .with_target("helve", Level::DEBUG);
    tracing_subscriber::fmt()
        .with_max_level(Level::DEBUG)
        .with_writer(Mutex::new(Masking {
            target,
            secrets: secrets.clone(),
        }))
        .finish()
        .with(levels)
        .init();
    tracing::debug!(
        "helve {} on {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS
    );
    Ok(guard)
}

impl UnhurriedStderr {
    fn start() -> Self {
        let (sender, messages) = mpsc::sync_channel(MAX_UNWRITTEN_LINES);
        std::thread::spawn(move || {
            // There is nowhere to report that a write has failed.
            for message in messages {
                match message {
                    ToStderr::Line(line) => drop(io::stderr().write_all(&line)),
                    ToStderr::Flush(done) => drop(done),
                }
            }
        });
        Self(sender)
    }
}

impl Write for UnhurriedStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _dropped_if_full = self.0.try_send(ToStderr::Line(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for LogGuard {
    fn drop(&mut self) {
        let (done, written) = mpsc::channel();
        if let Some(stderr) = &self.0
            && stderr.0.try_send(ToStderr::Flush(done)).is_ok()
        {
            let _written_or_given_up = written.recv_timeout(LAST_WAIT);
        }
    }
}

impl Write for Masking {
    /// The subscriber writes each event in one call, so no key is split.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let masked = self
            .secrets
            .hide(String::from_utf8_lossy(line).into_owned());
        self.target.write_all(masked.as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target.flush()
    }
}
