//! The parallel walk that Glob and Grep share.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use helve_protocol::AbsPath;
use helve_tool_api::Context;
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::plural;

const DEFAULT_SECONDS: u64 = 20;
const VERSION_CONTROL: [&str; 6] = [".git", ".hg", ".svn", ".bzr", ".jj", ".sl"];

/// Calls a visitor, one for each thread, with every entry that is not a folder. A visitor returns
/// whether it could read the entry. The result is a note on what the walk missed, or empty.
pub(super) fn walk<V: FnMut(&DirEntry) -> bool + Send>(
    builder: &mut WalkBuilder,
    root: &AbsPath,
    context: &Context,
    new_visitor: impl Fn() -> V,
) -> String {
    leave_out_hidden(builder, root, context);
    let env = &context.workspace().env;
    let seconds = env.parse("CLAUDE_CODE_GLOB_TIMEOUT_SECONDS");
    let limit = Duration::from_secs(seconds.unwrap_or(DEFAULT_SECONDS));
    let began = Instant::now();
    let was_stopped = &AtomicBool::new(false);
    let unreadable = &AtomicUsize::new(0);

    builder.build_parallel().run(|| {
        let mut visit = new_visitor();
        Box::new(move |entry| {
            if began.elapsed() > limit || context.cancel.is_cancelled() {
                was_stopped.store(true, Relaxed);
                return WalkState::Quit;
            }
            let was_read = match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => true,
                Ok(entry) => visit(&entry),
                Err(error) => {
                    tracing::debug!("not searched: {error}");
                    false
                }
            };
            if !was_read {
                unreadable.fetch_add(1, Relaxed);
            }
            WalkState::Continue
        })
    });

    if was_stopped.load(Relaxed) {
        let seconds = began.elapsed().as_secs();
        return format!(
            "\n[The search was stopped after {seconds} s, so this is incomplete. Narrow it.]"
        );
    }
    match unreadable.load(Relaxed) {
        0 => String::new(),
        count => format!("\n[{} could not be read.]", plural(count, "path")),
    }
}

/// Skips the folders of version control, and whatever a rule keeps from being read.
fn leave_out_hidden(builder: &mut WalkBuilder, root: &AbsPath, context: &Context) {
    let rules = context.policy().read_filter();
    // The walk follows no link but the root, so an entry has at most one other path.
    let real_root = root.canonicalize().ok().filter(|real| *real != **root);
    let root = root.clone();
    builder.filter_entry(move |entry| {
        let name = entry.file_name();
        if VERSION_CONTROL.iter().any(|folder| name == *folder) || rules.hides(entry.path()) {
            return false;
        }
        if let Some(real_root) = &real_root
            && let Ok(relative) = entry.path().strip_prefix(&root)
        {
            return !rules.hides(&real_root.join(relative));
        }
        true
    });
}
