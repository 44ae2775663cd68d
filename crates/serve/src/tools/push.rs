//! `PushNotification`.

use helve_protocol::Event;
use helve_tool_api::{
    Attendance, Context, Output, Plan, Tool, ToolError, Traits, async_trait, clip,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::post::post;

/// Within the 4,096 bytes past which ntfy turns a message into an attachment.
const MAX_CHARS: usize = 1000;

pub(super) struct PushNotification;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// One short line that makes sense on a lock screen.
    message: String,
}

#[async_trait]
impl Tool for PushNotification {
    type Input = Input;

    fn name(&self) -> &str {
        "PushNotification"
    }

    fn description(&self) -> &str {
        "Calls the user back, on their desktop and on their phone if they have set that up. Use \
         it when they asked to be told, or when long work has ended or cannot go on without them. \
         Never for progress."
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        match input.message.trim() {
            "" => Err("`message` is empty.".into()),
            message => Ok(Plan::new(clip(message, MAX_CHARS), [])),
        }
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        // A control character could end the terminal's sequence and start another.
        let message = clip(input.message.trim(), MAX_CHARS).replace(char::is_control, " ");
        let desktop = match terminal_sequence(&message, context) {
            Some(sequence) => {
                context.emit(Event::TerminalSequence(sequence));
                "Sent to the terminal."
            }
            None => "No terminal was notified.",
        };
        let Some(topic) = context.config().settings().tools.ntfy.clone() else {
            return Ok(Output::text(format!(
                "{desktop} No phone is set up: `ntfy.url` in the user's settings does that."
            )));
        };
        let body = message.into_bytes();
        match post(&topic, "text/plain; charset=utf-8", body, context).await {
            Ok(_) => Ok(Output::text(format!("{desktop} Sent to the phone."))),
            Err(ToolError(why)) => {
                Err(format!("{desktop} It did not reach the phone. {why}").into())
            }
        }
    }
}

/// `None` if there is no terminal, or the user wants it left in peace.
fn terminal_sequence(message: &str, context: &Context) -> Option<String> {
    if context.workspace().attendance != Attendance::Person {
        return None;
    }
    let config = context.config();
    let channel = &config.settings().interface.preferred_notif_channel;
    match channel.as_deref() {
        Some("notifications_disabled") => None,
        Some("terminal_bell") => Some("\x07".to_owned()),
        // The second bell is for terminals that show no banner.
        _ => Some(format!("\x1b]9;helve: {message}\x07\x07")),
    }
}
