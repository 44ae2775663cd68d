use std::time::Duration;

use helve_config::Config;
use helve_tool_api::Attendance;

const MINUTE: Duration = Duration::from_secs(60);
const INLINE_CHARS: usize = 30_000;
const MAX_INLINE_CHARS: usize = 128_000;
const FAILURE_CHARS: usize = 10_000;

/// How long commands may run, and how much of their output a result holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) default_timeout: Duration,
    pub(super) max_timeout: Duration,
    pub(super) inline_chars: usize,
    pub(super) failure_chars: usize,
}

impl Limits {
    pub(super) fn new(config: &Config) -> Self {
        let env = &config.env;
        let default_timeout = env.millis("BASH_DEFAULT_TIMEOUT_MS").unwrap_or(2 * MINUTE);
        let max_timeout = env.millis("BASH_MAX_TIMEOUT_MS").unwrap_or(10 * MINUTE);
        let from_settings = config
            .settings()
            .tools
            .bash_output_max_chars
            .map(|chars| chars.min(MAX_INLINE_CHARS));
        let from_env = env
            .parse("BASH_MAX_OUTPUT_LENGTH")
            .map(|chars: usize| chars.min(INLINE_CHARS));
        let inline_chars = from_settings
            .or(from_env)
            .filter(|&chars| chars > 0)
            .unwrap_or(INLINE_CHARS);
        Self {
            default_timeout,
            max_timeout: max_timeout.max(default_timeout),
            inline_chars,
            failure_chars: inline_chars.min(FAILURE_CHARS),
        }
    }

    pub(super) fn foreground(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(self.default_timeout).min(self.max_timeout)
    }

    /// There is none at a terminal, where a person can see the command and stop it.
    pub(super) fn background(
        &self,
        asked: Option<Duration>,
        attendance: Attendance,
    ) -> Option<Duration> {
        let usual = match attendance {
            Attendance::Person => return None,
            Attendance::Program => 30 * MINUTE,
            Attendance::Nobody => 10 * MINUTE,
        };
        let default = usual.max(self.default_timeout);
        let longest = self.max_timeout.max(120 * MINUTE);
        Some(asked.unwrap_or(default).min(longest))
    }
}
