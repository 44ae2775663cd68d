//! Whether a failed request is worth sending again, and when.

use std::time::Duration;

use helve_protocol::Env;

use crate::Remedy;
use crate::failure::{Failure, Fault};

const MAX_RETRIES: u32 = 10;
/// A dead address seldom comes back, and the user should hear of it within seconds.
const MAX_WHEN_UNREACHABLE: u32 = 3;
/// Each of these has already cost minutes.
const MAX_WHEN_STALLED: u32 = 2;
/// Each of these is a whole reply that has been paid for.
const MAX_WHEN_MALFORMED: u32 = 4;
/// The third overload moves on to the fallback.
const MAX_WHEN_OVERLOADED: u32 = 2;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_secs(32);
/// Told to wait longer than this, a request passes the word on instead of seeming to hang.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
/// Daily quotas are the longest that are worth waiting for.
const MAX_LONG_WAIT: Duration = Duration::from_secs(25 * 3600);

/// The retries of one request to one model.
pub(crate) struct Retries {
    pub made: u32,
    /// The most that the latest kind of failure gets.
    pub limit: u32,
    max: u32,
    has_fallback: bool,
    retried: Vec<Fault>,
}

/// A stated wait that is too long for a retry, but that the caller may choose to sit out.
pub(crate) fn long_wait(failure: &Failure) -> Option<Duration> {
    let wait = failure.retry_after?;
    let passes = failure.fault.remedy() == Remedy::TryLater;
    (passes && wait > MAX_RETRY_AFTER && wait <= MAX_LONG_WAIT).then_some(wait)
}

impl Retries {
    pub(crate) fn new(env: &Env, has_fallback: bool) -> Self {
        let max = env.parse("CLAUDE_CODE_MAX_RETRIES").unwrap_or(MAX_RETRIES);
        Self {
            made: 0,
            limit: max,
            max,
            has_fallback,
            retried: Vec::new(),
        }
    }

    /// Counts a retry and returns the pause before it, or `None` to give this model up.
    pub(crate) fn after(&mut self, failure: &Failure) -> Option<Duration> {
        let allowed = match failure.fault {
            Fault::Unreachable => MAX_WHEN_UNREACHABLE,
            Fault::Stalled => MAX_WHEN_STALLED,
            Fault::MalformedCall => MAX_WHEN_MALFORMED,
            Fault::Overloaded if self.has_fallback => MAX_WHEN_OVERLOADED,
            _ => u32::MAX,
        };
        let of_other_kinds = self.retried.iter().filter(|&&it| it != failure.fault);
        let of_other_kinds = of_other_kinds.count() as u32;
        self.limit = self.max.min(allowed.saturating_add(of_other_kinds));

        let is_worthwhile = match failure.fault.remedy() {
            Remedy::TryLater => failure.should_retry.unwrap_or(true),
            Remedy::FixRequest => failure.should_retry.unwrap_or(false),
            Remedy::Compact { .. } | Remedy::FixAccount => false,
        };
        let delay = failure.retry_after.unwrap_or_else(|| self.backoff());
        if !is_worthwhile || self.made >= self.limit || delay > MAX_RETRY_AFTER {
            return None;
        }
        self.made += 1;
        self.retried.push(failure.fault);
        Some(delay)
    }

    /// Up to a quarter is taken off at random, so that agents which failed together do not return
    /// together.
    fn backoff(&self) -> Duration {
        let doubled = FIRST_DELAY.saturating_mul(2u32.saturating_pow(self.made));
        doubled.min(MAX_DELAY).mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}
