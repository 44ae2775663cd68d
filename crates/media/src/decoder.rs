//! PDFs are decoded in a process of their own. A small file can take all the memory or time that
//! there is, and a thread could not be stopped.

use std::error::Error;
use std::io::{self, Read};
use std::process::ExitCode;
use std::time::Duration;

use helve_process::Supervisor;
use helve_protocol::Block;

use crate::{MediaError, PdfView};

const JOB: &str = "--as-pdf-decoder";
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(90);
pub(crate) const MEMORY_MEBIBYTES: u64 = 2048;
const MAX_ANSWER_BYTES: usize = 64 << 20;

/// Dropping the future stops the work, except in a program that has no helper to run it in.
pub async fn read_pdf(
    bytes: Vec<u8>,
    view: PdfView,
    supervisor: &Supervisor,
) -> Result<Vec<Block>, MediaError> {
    let Some(launch) = supervisor.helper_within(MEMORY_MEBIBYTES) else {
        let shown = tokio::task::spawn_blocking(move || view.show(bytes)).await;
        return shown.map_err(decoder_died)?;
    };
    let request = serde_json::to_string(&view).map_err(cannot_run)?;
    let launch = launch.args([JOB, &request]).input(bytes);
    let child = supervisor.spawn(launch).map_err(cannot_run)?;
    let ended = child
        .capture(TIME_LIMIT, MAX_ANSWER_BYTES)
        .await
        .map_err(cannot_run)?;
    if ended.exit.is_none() {
        return Err(MediaError::TooSlow);
    }
    serde_json::from_str(&ended.stdout).map_err(decoder_died)?
}

/// Decodes a PDF, if this process was started for that.
pub fn run_decoder_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    if args.next()? != JOB {
        return None;
    }
    let view: PdfView = serde_json::from_slice(args.next()?.as_encoded_bytes()).ok()?;
    let mut bytes = Vec::new();
    let shown = match io::stdin().read_to_end(&mut bytes) {
        Ok(_) => view.show(bytes),
        Err(error) => Err(cannot_run(error)),
    };
    match serde_json::to_writer(io::BufWriter::new(io::stdout()), &shown) {
        Ok(()) => Some(ExitCode::SUCCESS),
        // Whoever asked has gone.
        Err(_) => Some(ExitCode::FAILURE),
    }
}

fn cannot_run(error: impl Error) -> MediaError {
    MediaError::Decoder(error.to_string())
}

fn decoder_died(error: impl Error) -> MediaError {
    tracing::warn!(%error, "the PDF decoder gave no answer");
    MediaError::DecoderDied
}
