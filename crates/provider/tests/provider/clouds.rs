//! Credentials and addresses are always given, so that nothing looks for a metadata service.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use helve_protocol::text_of;
use serde_json::{Value, json};

use crate::server::{Answer, Received, Server};
use crate::talk::{KEY, Talk};

fn events() -> Vec<Value> {
    vec![
        json!({
            "type": "message_start",
            "message": { "id": "m", "usage": { "input_tokens": 5 } },
        }),
        json!({
            "type": "content_block_start",
            "index": 0,
            "content_block": { "type": "text", "text": "" },
        }),
        json!({
            "type": "content_block_delta",
            "index": 0,
            "delta": { "type": "text_delta", "text": "Héllo." },
        }),
        json!({ "type": "message_stop" }),
    ]
}

fn framed(frames: impl IntoIterator<Item = (&'static str, &'static str, Value)>) -> Answer {
    let mut bytes = Vec::new();
    for (name, value, payload) in frames {
        let header = Header::new(name, HeaderValue::String(value.into()));
        write_message_to(
            &Message::new(payload.to_string()).add_header(header),
            &mut bytes,
        )
        .unwrap();
    }
    Answer::chunks(bytes.chunks(7).map(<[u8]>::to_vec).collect())
        .header("content-type", "application/vnd.amazon.eventstream")
}

/// The last request of one exchange with `cloud`, which must never be sent Anthropic's key.
async fn ask(cloud: &str, variables: &[(&str, &str)], answers: Vec<Answer>) -> Received {
    let server = Server::start(answers).await;
    let switch = format!("CLAUDE_CODE_USE_{cloud}");
    let address = format!("ANTHROPIC_{cloud}_BASE_URL");
    let variables = [variables, &[(&switch, "1"), (&address, &server.address)]].concat();
    let mut talk = Talk::with(&variables, "claude-sonnet-4-5", Vec::new()).await;
    assert_eq!(text_of(&talk.ask().await.unwrap().content), "Héllo.");
    let request = server.received().pop().unwrap();
    assert!(talk.bodies().is_empty() && request.headers.values().all(|value| !value.contains(KEY)));
    request
}

#[tokio::test]
async fn bedrock_is_signed_framed_and_retried_when_throttled() {
    let chunk = |event: Value| {
        (
            ":event-type",
            "chunk",
            json!({ "bytes": BASE64_STANDARD.encode(event.to_string()) }),
        )
    };
    let throttled = framed([(
        ":exception-type",
        "throttlingException",
        json!({ "message": "Slow down." }),
    )]);
    let keys = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", "s"),
        ("AWS_SESSION_TOKEN", "t"),
    ];
    let Received {
        path,
        headers,
        body,
    } = ask(
        "BEDROCK",
        &keys,
        vec![throttled, framed(events().into_iter().map(chunk))],
    )
    .await;
    assert_eq!(
        path,
        "/model/eu.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke-with-response-stream"
    );
    let signature = &headers["authorization"];
    assert!(
        signature.starts_with("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/")
            && signature.contains("/eu-west-1/bedrock/aws4_request")
    );
    assert_eq!(
        (
            headers["x-amz-security-token"].as_str(),
            headers.get("anthropic-beta")
        ),
        ("t", None)
    );
    let expected = json!([
        "bedrock-2023-05-31",
        ["interleaved-thinking-2025-05-14"],
        null,
        null
    ]);
    assert_eq!(
        json!([
            body["anthropic_version"],
            body["anthropic_beta"],
            body["model"],
            body["stream"]
        ]),
        expected
    );
}

#[tokio::test]
async fn vertex_takes_the_model_in_its_address() {
    let variables = [
        ("CLOUD_ML_REGION", "us-east5"),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "p"),
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
    ];
    let Received { path, body, .. } =
        ask("VERTEX", &variables, vec![Answer::stream(&events())]).await;
    assert_eq!(
        path,
        "/projects/p/locations/us-east5/publishers/anthropic/models/\
         claude-sonnet-4-5@20250929:streamRawPredict"
    );
    assert_eq!(
        json!([body["anthropic_version"], body["model"], body["stream"]]),
        json!(["vertex-2023-10-16", null, true])
    );
}

#[tokio::test]
async fn foundry_takes_its_own_key() {
    let variables = [("ANTHROPIC_FOUNDRY_API_KEY", "foundry-key")];
    let Received {
        path,
        headers,
        body,
    } = ask("FOUNDRY", &variables, vec![Answer::stream(&events())]).await;
    assert_eq!(
        json!([path, headers["api-key"], body["model"]]),
        json!(["/v1/messages", "foundry-key", "claude-sonnet-4-5"])
    );
}

#[test]
fn a_cloud_that_is_half_set_up_never_falls_back_to_anthropic() {
    let env = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("ANTHROPIC_API_KEY", KEY),
        ("OPENAI_API_KEY", KEY),
    ]
    .into_iter()
    .collect();
    let error = helve_provider::Models::new(env, Default::default(), None)
        .resolve(None)
        .unwrap_err();
    assert!(error.to_string().contains("AWS_REGION"), "{error}");
}
