//! Panics while the terminal is raw. A session catches most, and then the screen must be left as
//! it is. So a report is held, and printed only if its panic does unwind the terminal.

use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, Once};

use helve_protocol::lock;

use super::IS_RAW;

static LAST: Mutex<Option<String>> = Mutex::new(None);

pub(super) fn hold_reports() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if IS_RAW.load(Ordering::Relaxed) {
                tracing::error!("{panic}");
                *lock(&LAST) = Some(panic.to_string());
            } else {
                report(panic);
            }
        }));
    });
}

/// For when the terminal has been put back.
pub(super) fn print_last() {
    if let Some(report) = lock(&LAST).take() {
        // There is nowhere else to say it.
        let _ = writeln!(io::stderr(), "helve {report}");
    }
}
