use helve_protocol::{StopReason, text_of};
use helve_provider::{Effort, Thinking};
use serde_json::{Value, json};

use crate::server::Answer;
use crate::talk::{KEY, Talk, calls};

pub(crate) fn events(blocks: &[(Value, Vec<Value>)], stop_reason: &str) -> Vec<Value> {
    let usage = json!({
        "input_tokens": 100,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 200,
    });
    let mut events =
        vec![json!({ "type": "message_start", "message": { "id": "msg_1", "usage": usage } })];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas
                .iter()
                .map(|d| json!({ "type": "content_block_delta", "index": index, "delta": d })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
        events.push(json!({ "type": "ping" }));
    }
    let usage = json!({ "output_tokens": 50 });
    events.push(
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
    );
    events.push(json!({ "type": "message_stop" }));
    events
}

pub(crate) fn text(text: &str) -> (Value, Vec<Value>) {
    (
        json!({ "type": "text", "text": "" }),
        vec![json!({ "type": "text_delta", "text": text })],
    )
}

pub(crate) fn thinking(thinking: &str) -> (Value, Vec<Value>) {
    let words = json!({ "type": "thinking_delta", "thinking": thinking });
    let signature = json!({ "type": "signature_delta", "signature": "c2ln" });
    (
        json!({ "type": "thinking", "thinking": "" }),
        vec![words, signature],
    )
}

pub(crate) fn call(id: &str, pieces: &[&str]) -> (Value, Vec<Value>) {
    let deltas = pieces
        .iter()
        .map(|json| json!({ "type": "input_json_delta", "partial_json": json }));
    (
        json!({ "type": "tool_use", "id": id, "name": "Read", "input": {} }),
        deltas.collect(),
    )
}

pub(crate) fn says(words: &str) -> Answer {
    Answer::stream(&events(&[text(words)], "end_turn"))
}

fn thinks_and_calls(id: &str) -> Answer {
    let redacted = (
        json!({ "type": "redacted_thinking", "data": "b3BhcXVl" }),
        vec![],
    );
    Answer::stream(&events(
        &[thinking(" Hm.\n"), redacted, call(id, &["{\"a\"", ":1}"])],
        "tool_use",
    ))
}

#[tokio::test]
async fn a_request_has_the_documented_form_and_its_reply_is_priced() {
    let mut talk = Talk::new("claude-sonnet-4-6", vec![says("Hi.")]).await;
    talk.options.effort = Some(Effort::XHigh);
    let reply = talk.ask().await.unwrap();
    assert_eq!(text_of(&reply.content), "Hi.");
    let millionths = 100.0 * 3.0 + 1000.0 * 0.3 + 200.0 * 3.75 + 50.0 * 15.0;
    assert!((reply.cost_usd.unwrap() * 1e6 - millionths).abs() < 1e-6);

    let sent = &talk.server.received()[0];
    assert_eq!(sent.path, "/v1/messages");
    assert_eq!(sent.headers["x-api-key"], KEY);
    assert_eq!(sent.headers["anthropic-version"], "2023-06-01");
    let mark = json!({ "type": "ephemeral" });
    let expected = json!({
        "model": "claude-sonnet-4-6", "max_tokens": 64_000, "stream": true,
        "thinking": { "type": "adaptive" }, "output_config": { "effort": "high" },
        "tools": [{
            "name": "Read",
            "description": "Reads.",
            "input_schema": { "type": "object", "properties": {} },
        }],
        "system": [{ "type": "text", "text": "Be brief.", "cache_control": mark }],
        "messages": [{
            "role": "user",
            "content": [{ "type": "text", "text": "Hello.", "cache_control": mark }],
        }],
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn thinking_is_asked_for_in_each_models_own_way() {
    for (model, asked, expected) in [
        (
            "claude-haiku-4-5",
            Thinking::Budget(10),
            json!({ "type": "enabled", "budget_tokens": 1024 }),
        ),
        ("claude-haiku-4-5", Thinking::Disabled, Value::Null),
        (
            "claude-opus-5",
            Thinking::Disabled,
            json!({ "type": "disabled" }),
        ),
        ("claude-opus-5-6", Thinking::Disabled, Value::Null),
        (
            "claude-opus-5-6",
            Thinking::Budget(5000),
            json!({ "type": "adaptive" }),
        ),
    ] {
        let mut talk = Talk::new(model, vec![says("Hi.")]).await;
        talk.options.thinking = asked;
        talk.ask().await.unwrap();
        assert_eq!(talk.bodies()[0]["thinking"], expected, "{model} {asked:?}");
    }
}

#[tokio::test]
async fn thinking_goes_back_intact_and_only_to_its_model() {
    let mut talk = Talk::new(
        "sonnet",
        vec![thinks_and_calls("t1"), says("One."), says("Two.")],
    )
    .await;
    talk.ask().await.unwrap();
    talk.ask().await.unwrap();
    talk.switch_to("opus");
    talk.ask().await.unwrap();
    let call = json!({ "type": "tool_use", "id": "t1", "name": "Read", "input": { "a": 1 } });
    let thinking = json!({ "type": "thinking", "thinking": " Hm.\n", "signature": "c2ln" });
    let redacted = json!({ "type": "redacted_thinking", "data": "b3BhcXVl" });
    assert_eq!(
        talk.bodies()[1]["messages"][1]["content"],
        json!([thinking, redacted, call])
    );
    assert_eq!(talk.bodies()[2]["messages"][1]["content"], json!([call]));
}

#[tokio::test]
async fn refused_thinking_is_left_out_from_then_on_but_new_thinking_is_kept() {
    let refusal = json!({ "error": { "message": "Invalid `signature` in `thinking` block" } });
    let answers = vec![
        thinks_and_calls("t1"),
        Answer::plain(400, refusal),
        thinks_and_calls("t2"),
        says("Hi."),
    ];
    let mut talk = Talk::new("sonnet", answers).await;
    for _ in 0..3 {
        talk.ask().await.unwrap();
    }
    let last = &talk.bodies()[3];
    assert_eq!(
        [1, 3].map(|n| last["messages"][n]["content"][0]["type"].clone()),
        ["tool_use", "thinking"]
    );
}

/// Removes the cache marks, and returns the numbers of the messages that had one.
fn take_marks(body: &mut Value) -> Vec<usize> {
    let messages = body["messages"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .enumerate();
    let marked = messages.filter_map(|(number, message)| {
        let last = message["content"].as_array_mut()?.last_mut()?;
        last.as_object_mut()?
            .remove("cache_control")
            .map(|_| number)
    });
    marked.collect()
}

#[tokio::test]
async fn each_request_starts_with_the_last_and_marks_both_ends() {
    let answers = vec![
        thinks_and_calls("t1"),
        says("One."),
        thinks_and_calls("t2"),
        says("Two."),
    ];
    let mut talk = Talk::new("sonnet", answers).await;
    for turn in 0..4 {
        talk.options.one_off = turn == 3;
        talk.ask().await.unwrap();
    }
    let mut bodies = talk.bodies();
    let marks: Vec<_> = bodies.iter_mut().map(take_marks).collect();
    assert_eq!(marks, [vec![0], vec![0, 2], vec![2, 4], vec![4]]);
    for pair in bodies.windows(2) {
        assert!(
            pair[1]
                .to_string()
                .starts_with(pair[0].to_string().strip_suffix("]}").unwrap())
        );
    }
}

#[tokio::test]
async fn caching_can_be_turned_off() {
    let mut talk = Talk::with(
        &[("DISABLE_PROMPT_CACHING", "1")],
        "sonnet",
        vec![says("Hi.")],
    )
    .await;
    talk.ask().await.unwrap();
    assert!(!talk.bodies()[0].to_string().contains("cache_control"));
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_broken_and_the_one_before_is_not() {
    for rest in [&["{\"command\":\"rm -r build"][..], &[]] {
        let blocks = [call("whole", &["{\"a\":1}"]), call("cut", rest)];
        let mut talk = Talk::new(
            "sonnet",
            vec![Answer::stream(&events(&blocks, "max_tokens"))],
        )
        .await;
        let reply = talk.ask().await.unwrap();
        assert_eq!(calls(&reply), json!([["Read", { "a": 1 }], ["Read", {}]]));
        assert_eq!(reply.broken_calls.keys().collect::<Vec<_>>(), ["cut"]);
        assert_eq!(reply.stop_reason, StopReason::MaxTokens);
    }
}

#[tokio::test]
async fn a_reply_that_failed_its_schema_is_discarded() {
    let failed = Answer::stream(&events(&[call("t1", &["{}"])], "schema_enforcement_failed"));
    let reply = Talk::new("sonnet", vec![failed, says("Hi.")])
        .await
        .ask()
        .await
        .unwrap();
    assert_eq!(
        (calls(&reply), text_of(&reply.content)),
        (json!([]), "Hi.".into())
    );
}

#[tokio::test]
async fn a_gateway_may_answer_without_a_stream_and_mislabel_the_reply() {
    let call = json!({ "type": "tool_use", "id": "t1", "name": "Read", "input": { "a": 1 } });
    let message = json!({ "content": [{ "type": "novel" }, call], "stop_reason": "end_turn" });
    let reply = Talk::new("sonnet", vec![Answer::plain(200, message)])
        .await
        .ask()
        .await
        .unwrap();
    assert_eq!(
        (calls(&reply), reply.stop_reason),
        (json!([["Read", { "a": 1 }]]), StopReason::ToolUse)
    );
}
