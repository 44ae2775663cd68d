use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

/// Turns Bedrock's binary event stream into the Messages API's own events.
#[derive(Default)]
pub struct Frames {
    decoder: MessageFrameDecoder,
    pending: bytes::BytesMut,
}

impl Frames {
    /// The JSON of each event that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Value>, String> {
        self.pending.extend_from_slice(chunk);
        let mut events = Vec::new();
        while let DecodedFrame::Complete(frame) = self
            .decoder
            .decode_frame(&mut self.pending)
            .map_err(|error| error.to_string())?
        {
            let header = |name| {
                frame
                    .headers()
                    .iter()
                    .find(|it| it.name().as_str() == name)?
                    .value()
                    .as_string()
                    .ok()
            };
            let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
            if let Some(exception) = header(":exception-type").or(header(":error-code")) {
                let code = match exception.as_str() {
                    "throttlingException" => 429,
                    "validationException" => 400,
                    _ => 503,
                };
                events.push(
                    json!({ "type": "error", "error": { "code": code, "message": payload["message"] } }),
                );
            } else if let Some(encoded) = payload["bytes"].as_str() {
                let bytes = BASE64_STANDARD
                    .decode(encoded)
                    .map_err(|error| error.to_string())?;
                events.push(serde_json::from_slice(&bytes).map_err(|error| error.to_string())?);
            }
        }
        Ok(events)
    }
}
