use helve_protocol::{StopReason, text_of};
use serde_json::{Value, json};

use crate::server::Answer;
use crate::talk::{Talk, calls};

const MODEL: &str = "openai-responses/gpt-5.5";

fn done(index: usize, item: Value) -> Value {
    json!({ "type": "response.output_item.done", "output_index": index, "item": item })
}

fn call(arguments: &str) -> Value {
    json!({
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "Read",
        "arguments": arguments,
    })
}

#[tokio::test]
async fn reasoning_items_are_carried_between_calls() {
    let reasoning = json!({
        "type": "reasoning",
        "id": "rs_1",
        "summary": [],
        "encrypted_content": "c2VhbGVk",
    });
    let usage = json!({
        "input_tokens": 1000,
        "input_tokens_details": { "cached_tokens": 800 },
        "output_tokens": 20,
    });
    let completed = json!({ "type": "response.completed", "response": { "usage": usage } });
    let first = Answer::stream(&[
        done(0, reasoning.clone()),
        done(1, call(r#"{"file_path":"a"}"#)),
        completed.clone(),
    ]);
    let delta =
        json!({ "type": "response.output_text.delta", "output_index": 0, "delta": "Seen." });
    let message = done(
        0,
        json!({ "type": "message", "content": [{ "type": "output_text", "text": "Seen." }] }),
    );
    let mut talk = Talk::new(
        MODEL,
        vec![first, Answer::stream(&[delta, message, completed])],
    )
    .await;

    let reply = talk.ask().await.unwrap();
    assert_eq!(calls(&reply), json!([["Read", { "file_path": "a" }]]));
    assert_eq!(
        (
            reply.usage.input_tokens,
            reply.usage.cache_read_input_tokens,
            reply.cost_usd.is_some()
        ),
        (200, 800, true)
    );
    assert_eq!(text_of(&talk.ask().await.unwrap().content), "Seen.");

    let request = talk.server.received().pop().unwrap();
    let body = &request.body;
    let input = &body["input"];
    assert_eq!(
        json!([request.path, body["store"], body["include"]]),
        json!(["/v1/responses", false, ["reasoning.encrypted_content"]])
    );
    assert_eq!(
        json!([
            input[1],
            input[2]["call_id"],
            input[3]["call_id"],
            input[3]["output"][0]["text"]
        ]),
        json!([reasoning, "call_1", "call_1", "done"])
    );
}

#[tokio::test]
async fn a_failed_response_is_retried_and_a_cut_call_is_not_run() {
    let failed = json!({
        "type": "response.failed",
        "response": { "error": { "code": "server_error", "message": "Oops." } },
    });
    let cut = json!({
        "type": "response.incomplete",
        "response": { "incomplete_details": { "reason": "max_output_tokens" } },
    });
    let mut talk = Talk::new(
        MODEL,
        vec![
            Answer::stream(&[failed]),
            Answer::stream(&[done(0, call(r#"{"file_pa"#)), cut]),
        ],
    )
    .await;
    let reply = talk.ask().await.unwrap();
    assert_eq!(
        (
            talk.retries().len(),
            reply.stop_reason,
            reply.broken_calls.len()
        ),
        (1, StopReason::MaxTokens, 1)
    );
}
