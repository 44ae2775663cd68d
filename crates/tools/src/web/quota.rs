//! How many more searches a session and its subagents may make.

use std::sync::Mutex;
use std::time::Instant;

use helve_protocol::{Env, Prompt};
use helve_tool_api::{Agent, Attendance, Extension, ToolError, lock};

const DEFAULT_SEARCHES: u32 = 200;
const DEFAULT_REFILLS_PER_HOUR: u32 = 100;

/// The searches used, as of the last one.
#[derive(Default)]
pub(super) struct Quota(Mutex<Option<(f64, Instant)>>);

impl Quota {
    pub(super) fn take(&self, env: &Env) -> bool {
        let most = env
            .parse("CLAUDE_CODE_MAX_WEB_SEARCHES_PER_SESSION")
            .unwrap_or(DEFAULT_SEARCHES);
        let hourly = env
            .parse("CLAUDE_CODE_WEB_SEARCH_REFILLS_PER_HOUR")
            .unwrap_or(DEFAULT_REFILLS_PER_HOUR);
        let mut state = lock(&self.0);
        let refilled = |since: Instant| since.elapsed().as_secs_f64() / 3600.0 * f64::from(hourly);
        let used = state.map_or(0.0, |(used, since)| (used - refilled(since)).max(0.0)) + 1.0;
        let has_room = used <= f64::from(most);
        if has_room {
            *state = Some((used, Instant::now()));
        }
        has_room
    }
}

impl Extension for Quota {
    /// With no person there, the limit is for each turn.
    fn admit(&self, _: &Prompt, main: &Agent) -> Result<(), ToolError> {
        if main.workspace().attendance != Attendance::Person {
            *lock(&self.0) = None;
        }
        Ok(())
    }
}
