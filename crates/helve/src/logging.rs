//! `--debug`.

use std::sync::Mutex;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use tracing::Level;

use crate::cli::Logging;

pub(crate) fn start(flags: &Logging) -> Result<()> {
    let subscriber = || tracing_subscriber::fmt().with_max_level(Level::DEBUG);
    if let Some(path) = &flags.debug_file {
        let file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)?;
        subscriber().with_writer(Mutex::new(file)).init();
    } else if flags.debug.is_some() {
        subscriber().with_writer(std::io::stderr).init();
    }
    Ok(())
}
