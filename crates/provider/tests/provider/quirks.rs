//! What particular providers demand, by their names and behind gateways that only refuse.

use std::sync::Arc;
use std::time::Duration;

use helve_protocol::{Block, Message, Role, ToolResult, ToolUse, text_of};
use helve_provider::{Effort, Progress};
use serde_json::{Value, json};

use crate::openai::{events, says};
use crate::server::Answer;
use crate::talk::{Talk, tool};

const USE_RESPONSES: &str = "Function tools with reasoning_effort are not supported. \
                             Use /v1/responses or set reasoning_effort to 'none'.";

fn refusal(status: u16, message: &str) -> Answer {
    Answer::plain(status, json!({ "error": { "message": message } }))
}

fn response(output: Value) -> Answer {
    Answer::plain(200, json!({ "status": "completed", "output": output }))
}

fn paths(talk: &Talk) -> Vec<String> {
    let received = talk.server.received();
    received.into_iter().map(|request| request.path).collect()
}

/// The last request of a conversation in which another model has made a call.
async fn take_over(name: &str, answers: Vec<Answer>) -> Value {
    let mut talk = Talk::at(name, json!({}), answers).await;
    let call = ToolUse::new("Read", json!({}));
    let result = Block::ToolResult(ToolResult {
        tool_use_id: call.id.clone(),
        content: vec![Block::text("done")],
        is_error: false,
    });
    talk.messages.push(Arc::new(Message {
        role: Role::Assistant,
        content: vec![Block::ToolUse(call)],
        model: Some("other/model".to_owned()),
    }));
    talk.messages.push(Arc::new(Message::user(vec![result])));
    talk.ask().await.unwrap();
    talk.bodies().pop().unwrap()
}

/// That request as `provider` gets it, and as a gateway does once it has refused with `words`.
async fn known_and_learned(provider: &str, words: &str) -> [Value; 2] {
    [
        take_over(&format!("{provider}/m"), vec![says("Hi.")]).await,
        take_over("lab/m", vec![refusal(400, words), says("Hi.")]).await,
    ]
}

#[tokio::test]
async fn another_models_call_goes_out_as_each_provider_wants_it() {
    let words = "The `reasoning_content` in the thinking mode must be passed back to the API.";
    for body in known_and_learned("deepseek", words).await {
        assert_eq!(body["messages"][2]["reasoning_content"], " ");
    }
    let words = "Function call is missing a thought_signature.";
    for body in known_and_learned("gemini", words).await {
        let extra = &body["messages"][2]["tool_calls"][0]["extra_content"];
        assert!(extra["google"]["thought_signature"].is_string());
    }
    let words = "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.";
    for body in known_and_learned("mistral", words).await {
        let id = body["messages"][2]["tool_calls"][0]["id"].as_str().unwrap();
        assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()));
        assert_eq!(body["messages"][3]["tool_call_id"], id);
    }
}

#[tokio::test]
async fn mistrals_thinking_goes_back_as_a_signed_part() {
    let part = |text: &str, signature: Option<&str>| {
        let thinking = json!([{ "type": "text", "text": text }]);
        json!({ "type": "thinking", "thinking": thinking, "signature": signature })
    };
    let deltas = [
        json!({ "content": [part("We", None)] }),
        json!({ "content": [part("ll.", Some("c2ln"))] }),
        json!({ "content": "Yes." }),
    ];
    let answers = vec![Answer::stream(&events(&deltas, "stop")), says("Hi.")];
    let mut talk = Talk::at("mistral/m", json!({}), answers).await;
    assert_eq!(text_of(&talk.ask().await.unwrap().content), "Yes.");
    talk.ask().await.unwrap();
    let body = talk.bodies().pop().unwrap();
    let content = json!([part("Well.", Some("c2ln")), { "type": "text", "text": "Yes." }]);
    assert_eq!(
        body["messages"][2],
        json!({ "role": "assistant", "content": content })
    );
    assert!(body.get("stream_options").is_none());
}

#[tokio::test]
async fn a_field_that_is_named_only_in_a_list_of_problems_is_dropped() {
    let problem = json!({ "loc": ["body", "stream_options"], "msg": "Extra inputs are forbidden" });
    let refusal = Answer::plain(422, json!({ "message": { "detail": [problem] } }));
    let body = take_over("lab/m", vec![refusal, says("Hi.")]).await;
    assert!(body.get("stream_options").is_none());
}

#[tokio::test]
async fn a_demand_for_responses_is_met_and_keeps_the_effort() {
    let only = "This model is only supported in v1/responses and not in v1/chat/completions.";
    for demand in [refusal(400, USE_RESPONSES), refusal(404, only)] {
        let text = json!([{ "type": "output_text", "text": "Looking." }]);
        let said = response(json!([{ "type": "message", "phase": "commentary", "content": text }]));
        let answers = vec![demand, said.clone(), said];
        let mut talk = Talk::at("lab/gpt-6-sol", json!({}), answers).await;
        talk.options.effort = Some(Effort::Max);
        talk.ask().await.unwrap();
        talk.ask().await.unwrap();
        assert_eq!(
            paths(&talk),
            ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
        );
        let body = talk.bodies().pop().unwrap();
        assert_eq!(body["reasoning"]["effort"], "max");
        let expected = json!({ "role": "assistant", "content": "Looking.", "phase": "commentary" });
        assert_eq!(body["input"][1], expected);
    }
}

#[tokio::test]
async fn a_gateway_that_passes_the_demand_on_but_lacks_responses_keeps_working() {
    let demand = || refusal(400, USE_RESPONSES);
    let answers = vec![
        demand(),
        refusal(404, "Not found"),
        demand(),
        demand(),
        says("Hi."),
    ];
    let body = take_over("lab/gpt-6-sol", answers).await;
    assert_eq!(body["reasoning_effort"], "none");
}

#[tokio::test]
async fn odd_schemas_are_loosened_and_lose_no_parameter() {
    let given = json!({
        "properties": {
            "type": { "type": ["array", "null"] },
            "enum": { "type": "integer", "enum": [1, 2], "description": "Speed." },
            "any": true,
        },
        "oneOf": [
            { "properties": { "way": { "enum": ["left"] } } },
            { "properties": { "way": { "enum": [""] } } },
        ],
    });
    let mut talk = Talk::at("gemini/m", json!({}), vec![says("Hi.")]).await;
    talk.tools[0].input_schema = given;
    talk.ask().await.unwrap();
    let properties = json!({
        "type": { "type": ["array", "null"], "items": {} },
        "enum": { "type": "integer", "description": "Speed. One of: 1, 2." },
        "any": {},
        "way": { "anyOf": [{ "enum": ["left"] }, { "description": "One of: \"\"." }] },
    });
    let sent = &talk.bodies()[0]["tools"][0]["function"]["parameters"];
    assert_eq!(*sent, json!({ "type": "object", "properties": properties }));
}

#[tokio::test]
async fn past_128_tools_those_that_were_loaded_stay_and_the_user_is_told() {
    let words = "Invalid 'tools': array too long. Expected an array with maximum length 128.";
    let mut talk = Talk::at("lab/m", json!({}), vec![refusal(400, words), says("Hi.")]).await;
    talk.tools
        .extend((0..200).map(|n| tool(&format!("t{n}"), n == 199)));
    talk.ask().await.unwrap();
    let body = talk.bodies().pop().unwrap();
    assert_eq!(body["tools"].as_array().unwrap().len(), 128);
    assert_eq!(body["tools"][0]["function"]["name"], "Read");
    assert_eq!(body["tools"][127]["function"]["name"], "t199");
    assert!(
        talk.progress
            .iter()
            .any(|it| matches!(it, Progress::Warning(_)))
    );
}

#[tokio::test]
async fn a_malformed_call_is_no_answer() {
    let piece = [json!({ "content": ",limit:20})" })];
    let own = events(&piece, "function_call_filter: MALFORMED_FUNCTION_CALL");
    let routed = json!({ "choices": [{
        "delta": piece[0], "finish_reason": "stop",
        "native_finish_reason": "MALFORMED_FUNCTION_CALL",
    }] });
    for broken in [own, vec![routed]] {
        let answers = vec![Answer::stream(&broken), says("Hi.")];
        let mut talk = Talk::at("gemini/m", json!({}), answers).await;
        assert_eq!(text_of(&talk.ask().await.unwrap().content), "Hi.");
    }
}

#[tokio::test]
async fn a_long_wait_is_read_wherever_it_is_stated_and_left_to_the_caller() {
    let details = json!([{ "@type": "RetryInfo", "retryDelay": "432.5s" }]);
    for answer in [
        Answer::plain(
            429,
            json!([{ "error": { "message": "Quota.", "details": details } }]),
        ),
        refusal(
            429,
            "Rate limit reached. Please try again in 7m12.5s. Need more?",
        ),
        refusal(429, "Slow down.").header("retry-after", "432.5"),
    ] {
        let mut talk = Talk::at("lab/m", json!({}), vec![answer]).await;
        let error = talk.ask().await.unwrap_err();
        assert_eq!(
            error.long_wait().unwrap().delay,
            Duration::from_millis(432_500)
        );
    }
}
