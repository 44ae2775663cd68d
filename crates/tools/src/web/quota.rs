//! How many more searches a session and its subagents may make.

use std::sync::Mutex;
use std::time::Instant;

use helve_protocol::{Env, Prompt};
use helve_tool_api::{Agent, Attendance, Extension, ToolError, lock};

const DEFAULT_SEARCHES: u32 = 200;
const DEFAULT_REFILLS_PER_HOUR: u32 = 100;

/// Holds `None` until the first search.
#[derive(Default)]
pub(super) struct Quota(Mutex<Option<LastSearch>>);

struct LastSearch {
    at: Instant,
    /// How many were used up then. Refills make it a fraction.
    used: f64,
}

impl Quota {
    /// Uses up one search, and returns false if there is none left.
    pub(super) fn take(&self, env: &Env) -> bool {
        let most = env
            .parse("CLAUDE_CODE_MAX_WEB_SEARCHES_PER_SESSION")
            .unwrap_or(DEFAULT_SEARCHES);
        let hourly = env
            .parse("CLAUDE_CODE_WEB_SEARCH_REFILLS_PER_HOUR")
            .unwrap_or(DEFAULT_REFILLS_PER_HOUR);
        let mut last = lock(&self.0);
        let mut used = 1.0;
        if let Some(last) = &*last {
            let hours = last.at.elapsed().as_secs_f64() / 3600.0;
            used += (last.used - hours * f64::from(hourly)).max(0.0);
        }
        if used > f64::from(most) {
            return false;
        }
        *last = Some(LastSearch {
            at: Instant::now(),
            used,
        });
        true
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
