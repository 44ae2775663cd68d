//! Whether a failed request is worth sending again, and when.

use std::time::Duration;

use helve_protocol::Env;

use crate::Remedy;
use crate::error::remedy;
use crate::failure::{Failure, Fault};

const MAX_RETRIES: u32 = 10;
/// A dead address seldom comes back, and the user should hear of it within seconds.
const MAX_WHEN_UNREACHABLE: u32 = 3;
/// Each of these has already cost minutes.
const MAX_WHEN_STALLED: u32 = 2;
const OVERLOADS_BEFORE_FALLBACK: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_secs(32);
/// Told to wait longer than this, helve passes the word on instead of seeming to hang.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// Daily quotas are the longest that are worth waiting for.
const MAX_LONG_WAIT: Duration = Duration::from_secs(25 * 3600);

/// A stated wait that is too long for a retry, but that the caller may choose to sit out.
pub(crate) fn long_wait(failure: &Failure) -> Option<Duration> {
    let wait = failure.retry_after?;
    let passes = remedy(failure.fault) == Remedy::TryLater;
    (passes && wait > MAX_RETRY_AFTER && wait <= MAX_LONG_WAIT).then_some(wait)
}

/// The retries of one request to one model.
pub(crate) struct Retries {
    pub made: u32,
    /// The most that the latest kind of failure gets.
    pub limit: u32,
    max: u32,
    has_fallback: bool,
    overloads: u32,
    unreachables: u32,
    stalls: u32,
}

impl Retries {
    pub(crate) fn new(env: &Env, has_fallback: bool) -> Self {
        let max = env.parse("CLAUDE_CODE_MAX_RETRIES").unwrap_or(MAX_RETRIES);
        Self {
            made: 0,
            limit: max,
            max,
            has_fallback,
            overloads: 0,
            unreachables: 0,
            stalls: 0,
        }
    }

    /// Counts a retry and returns the pause before it, or `None` to give this model up.
    pub(crate) fn after(&mut self, failure: &Failure) -> Option<Duration> {
        let spend = |seen: &mut u32, allowed: u32| {
            *seen += 1;
            (allowed + 1).saturating_sub(*seen)
        };
        let left = match failure.fault {
            Fault::Unreachable => spend(&mut self.unreachables, MAX_WHEN_UNREACHABLE),
            Fault::Stalled => spend(&mut self.stalls, MAX_WHEN_STALLED),
            Fault::Overloaded if self.has_fallback => {
                spend(&mut self.overloads, OVERLOADS_BEFORE_FALLBACK - 1)
            }
            _ => u32::MAX,
        };
        self.limit = self.max.min(self.made.saturating_add(left));
        let worthwhile = match remedy(failure.fault) {
            Remedy::TryLater => failure.should_retry.unwrap_or(true),
            Remedy::FixRequest => failure.should_retry.unwrap_or(false),
            Remedy::Compact { .. } | Remedy::FixAccount => false,
        };
        let delay = failure.retry_after.unwrap_or_else(|| self.backoff());
        (worthwhile && self.made < self.limit && delay <= MAX_RETRY_AFTER).then(|| {
            self.made += 1;
            delay
        })
    }

    /// Up to a quarter is taken off at random, so that agents which failed together do not return together.
    fn backoff(&self) -> Duration {
        let full = FIRST_DELAY
            .saturating_mul(2u32.saturating_pow(self.made))
            .min(MAX_DELAY);
        full.mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}
