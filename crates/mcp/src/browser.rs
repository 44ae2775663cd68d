//! Opening a page for the user.

use std::time::Duration;

use helve_process::{Kind, Launch};
use helve_tool_api::Workspace;
use reqwest::Url;

const DEFAULT_OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};
/// For the shell alone, which exits at once.
const SHELL_LIMIT: Duration = Duration::from_secs(30);

/// Only web pages are opened, since the address is the server's to choose.
pub(crate) fn open(page: &str, workspace: &Workspace) {
    let page = match Url::parse(page) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => return tracing::warn!("a server's address is no web page, and is not opened"),
    };
    let opener = workspace.env.get("BROWSER").unwrap_or(DEFAULT_OPENER);
    // In the background of a shell, so that the browser is not ended along with helve.
    let script = format!("nohup {opener} \"$1\" >/dev/null 2>&1 &");
    let launch = Launch::sh(
        Kind::Helper,
        &script,
        &workspace.places.home,
        &workspace.env,
    )
    .args(["sh", page.as_str()]);
    match workspace.supervisor.spawn(launch) {
        Ok(child) => drop(tokio::spawn(child.capture(SHELL_LIMIT, 0))),
        Err(error) => tracing::warn!("no browser was opened: {error}"),
    }
}
