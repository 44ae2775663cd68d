//! `--debug`.

use std::io::{self, Write};
use std::sync::Mutex;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use helve_protocol::Secrets;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::Logging;

/// Writes each line with a mark in place of any key.
struct Masking {
    target: Box<dyn Write + Send>,
    secrets: Secrets,
}

/// Sessions add their keys to `secrets` as they learn them.
pub(crate) fn start(flags: &Logging, secrets: &Secrets) -> Result<()> {
    let target: Box<dyn Write + Send> = match &flags.debug_file {
        Some(path) => {
            let mut options = fs_err::OpenOptions::new();
            Box::new(options.create(true).append(true).mode(0o600).open(path)?)
        }
        None if flags.debug.is_some() => Box::new(io::stderr()),
        None => return Ok(()),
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
    Ok(())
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
