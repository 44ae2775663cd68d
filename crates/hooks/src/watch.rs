//! The FileChanged event.

use std::collections::BTreeMap;

use std::time::{Duration, SystemTime};

use helve_protocol::{AbsPath, FileEvent, HookEvent, HookInput};
use helve_tool_api::Agent;

use crate::Hooks;

/// A handful of named files is cheaper to poll than to watch, and polling also sees them created.
const INTERVAL: Duration = Duration::from_millis(500);

type Stamp = Option<(SystemTime, u64)>;

/// Fires FileChanged for ever. `asked_for` gives the paths that hooks have added with `watchPaths`.
pub async fn watch_files(hooks: Hooks, asked_for: impl Fn() -> Vec<AbsPath>, agent: Agent) {
    let watchers = hooks
        .hooks
        .iter()
        .filter(|hook| hook.event == HookEvent::FileChanged);
    let names: Vec<&str> = watchers
        .flat_map(|hook| hook.matcher.text().split('|'))
        .collect();
    let mut known: BTreeMap<AbsPath, Stamp> = BTreeMap::new();
    loop {
        let cwd = agent.cwd();
        let paths = names
            .iter()
            .map(|name| cwd.join(name.trim()))
            .chain(asked_for());
        let now: BTreeMap<_, _> = paths.map(|path| (path.clone(), stamp(&path))).collect();
        for (path, stamp) in &now {
            let event = match (known.get(path), stamp) {
                (Some(None), Some(_)) => FileEvent::Add,
                (Some(Some(_)), None) => FileEvent::Unlink,
                (Some(before), _) if before != stamp => FileEvent::Change,
                _ => continue,
            };
            let file_path = path.to_string();
            agent
                .fire(HookInput::FileChanged { file_path, event })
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
