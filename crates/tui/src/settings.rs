//! The settings keys that concern the terminal.

use std::time::Duration;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub theme: Option<String>,
    pub status_line: Option<StatusLineSetting>,
    pub disable_all_hooks: bool,
    pub respect_gitignore: Option<bool>,
    pub preferred_notif_channel: Option<String>,
    ask_user_question_timeout: Option<String>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct StatusLineSetting {
    pub command: String,
    #[serde(default)]
    pub padding: u8,
}

impl Settings {
    /// Such as `60s` or `5m`. Anything else means never.
    pub(crate) fn question_timeout(&self) -> Option<Duration> {
        let text = self.ask_user_question_timeout.as_deref()?;
        let (number, unit) = text
            .strip_suffix('s')
            .map(|it| (it, 1))
            .or(text.strip_suffix('m').map(|it| (it, 60)))?;
        Some(Duration::from_secs(
            u64::from(number.parse::<u32>().ok()?) * unit,
        ))
    }
}
