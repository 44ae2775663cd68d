//! The terminal.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

#[derive(Clone, Debug, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InterfaceSettings {
    /// `dark`, `light`, or `auto` for the terminal's own colours. Claude Code's variants of
    /// these are understood.
    pub theme: Option<String>,
    /// A command whose output is shown below the prompt.
    pub status_line: Option<StatusLineSetting>,
    /// Leave files that git ignores out of `@` completion.
    #[default(true)]
    pub respect_gitignore: bool,
    /// `terminal_bell` or `notifications_disabled`. With any other value, the terminal is asked
    /// to show a banner.
    pub preferred_notif_channel: Option<String>,
    /// How long the model's question waits for you, such as `60s` or `5m`. With any other value
    /// it waits for ever.
    pub ask_user_question_timeout: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct StatusLineSetting {
    /// A shell command, which gets the session's state as JSON on standard input.
    pub command: String,
    /// The columns by which its output is indented.
    #[serde(default)]
    pub padding: u8,
}

impl InterfaceSettings {
    pub fn question_timeout(&self) -> Option<Duration> {
        let text = self.ask_user_question_timeout.as_deref()?;
        let (number, unit_seconds) = match text.strip_suffix('m') {
            Some(minutes) => (minutes, 60),
            None => (text.strip_suffix('s')?, 1),
        };
        let number: u32 = number.parse().ok()?;
        Some(Duration::from_secs(u64::from(number) * unit_seconds))
    }
}
