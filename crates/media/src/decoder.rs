//! PDFs are decoded in a process of their own. A small file can take all the memory or time that there is,
//! and a thread could not be stopped.

use std::io::{self, Read};
use std::process::ExitCode;
use std::time::Duration;

use helve_process::Supervisor;
use helve_protocol::Block;

use crate::PdfView;

const JOB: &str = "--as-pdf-decoder";
const TIME_LIMIT: Duration = Duration::from_secs(90);
const MEMORY_MEBIBYTES: u64 = 2048;
const MAX_ANSWER_BYTES: usize = 64 << 20;
const BROKE_DOWN: &str = "it is damaged, or needs over 2 GiB to decode";

/// Dropping the future stops the work, except in a program that has no helper to run it in.
pub async fn read_pdf(
    bytes: Vec<u8>,
    view: PdfView,
    supervisor: &Supervisor,
) -> Result<Vec<Block>, String> {
    let request = serde_json::to_string(&view).map_err(|error| error.to_string())?;
    let Some(launch) = supervisor.helper_within(MEMORY_MEBIBYTES) else {
        return tokio::task::spawn_blocking(move || view.show(bytes))
            .await
            .map_err(|_| BROKE_DOWN)?;
    };
    let child = supervisor
        .spawn(launch.args([JOB, &request]).input(bytes))
        .map_err(|error| error.to_string())?;
    let ended = child
        .capture(TIME_LIMIT, MAX_ANSWER_BYTES)
        .await
        .map_err(|error| error.to_string())?;
    ended.exit.ok_or("decoding it takes over 90 s")?;
    serde_json::from_str(&ended.stdout).map_err(|_| BROKE_DOWN)?
}

/// Decodes a PDF, if this process was started for that.
pub fn run_decoder_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|job| job == JOB)?;
    let view: PdfView = serde_json::from_slice(args.next()?.as_encoded_bytes()).ok()?;
    let mut bytes = Vec::new();
    let shown = io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())
        .and_then(|_| view.show(bytes));
    Some(
        serde_json::to_writer(io::BufWriter::new(io::stdout()), &shown)
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    )
}
