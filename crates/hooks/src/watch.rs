//! The FileChanged event.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use helve_protocol::{AbsPath, HookEvent};
use helve_tool_api::Host;
use serde_json::json;

use crate::Hooks;

/// A handful of named files is cheaper to poll than to watch, and polling also sees them created.
const INTERVAL: Duration = Duration::from_millis(500);

type Stamp = Option<(SystemTime, u64)>;

/// Fires FileChanged for ever. `asked_for` gives the paths that hooks have added with `watchPaths`.
pub async fn watch_files(hooks: Hooks, asked_for: impl Fn() -> Vec<AbsPath>, host: Arc<dyn Host>) {
    let watchers = hooks
        .hooks
        .iter()
        .filter(|hook| hook.event == HookEvent::FileChanged);
    let names: Vec<&str> = watchers
        .flat_map(|hook| hook.matcher.text().split('|'))
        .collect();
    let mut known: BTreeMap<AbsPath, Stamp> = BTreeMap::new();
    loop {
        let cwd = host.cwd();
        let paths = names
            .iter()
            .map(|name| cwd.join(name.trim()))
            .chain(asked_for());
        let now: BTreeMap<_, _> = paths.map(|path| (path.clone(), stamp(&path))).collect();
        for (path, stamp) in &now {
            let event = match (known.get(path), stamp) {
                (Some(None), Some(_)) => "add",
                (Some(Some(_)), None) => "unlink",
                (Some(before), _) if before != stamp => "change",
                _ => continue,
            };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            host.fire(
                HookEvent::FileChanged,
                Some(&name),
                json!({ "file_path": path.to_string(), "event": event }),
            )
            .await;
        }
        known = now;
        tokio::time::sleep(INTERVAL).await;
    }
}

fn stamp(path: &AbsPath) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
