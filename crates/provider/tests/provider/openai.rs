use helve_protocol::{Reply, StopReason, Usage, text_of};
use helve_provider::Effort;
use serde_json::{Value, json};

use crate::server::Answer;
use crate::talk::{KEY, Talk, calls};

pub(crate) fn events(deltas: &[Value], finish_reason: &str) -> Vec<Value> {
    let chunk = |choice| json!({ "id": "chat-1", "choices": [choice] });
    let last = chunk(json!({ "delta": {}, "finish_reason": finish_reason }));
    deltas
        .iter()
        .map(|delta| chunk(json!({ "delta": delta })))
        .chain([last, json!("[DONE]")])
        .collect()
}

pub(crate) fn fragment(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({ "name": (!name.is_empty()).then_some(name), "arguments": arguments });
    json!({
        "tool_calls": [{
            "index": index,
            "id": (!id.is_empty()).then_some(id),
            "function": function,
        }],
    })
}

pub(crate) fn says(words: &str) -> Answer {
    Answer::stream(&events(&[json!({ "content": words })], "stop"))
}

async fn reply_to(events: &[Value]) -> Reply {
    Talk::new("openai/local", vec![Answer::stream(events)])
        .await
        .ask()
        .await
        .unwrap()
}

#[tokio::test]
async fn a_request_has_the_documented_form_and_starts_with_the_last() {
    let call = Answer::stream(&events(
        &[fragment(Some(0), "c1", "Read", "{\"a\":1}")],
        "tool_calls",
    ));
    let mut talk = Talk::new("openai/local", vec![call, says("Hi.")]).await;
    talk.ask().await.unwrap();
    talk.ask().await.unwrap();
    let sent = talk.server.received();
    assert_eq!(sent[1].path, "/v1/chat/completions");
    assert_eq!(sent[1].headers["authorization"], format!("Bearer {KEY}"));
    let tool = json!({
        "name": "Read",
        "description": "Reads.",
        "parameters": { "type": "object", "properties": {} },
    });
    let call = json!({
        "id": "c1",
        "type": "function",
        "function": { "name": "Read", "arguments": "{\"a\":1}" },
    });
    let expected = json!({
        "model": "local", "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": tool }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Hello." },
            { "role": "assistant", "content": null, "tool_calls": [call] },
            { "role": "tool", "tool_call_id": "c1", "content": "done" },
        ],
    });
    assert_eq!(sent[1].body, expected);
    assert!(
        sent[1]
            .body
            .to_string()
            .starts_with(sent[0].body.to_string().strip_suffix("]}").unwrap())
    );
}

#[tokio::test]
async fn fragments_join_however_a_server_labels_them() {
    let zero = Some(0);
    let one = Some(1);
    let a = r#"{"a":1}"#;
    let b = r#"{"b":2}"#;
    let (head, tail) = a.split_at(4);
    let styles = [
        (
            "interleaved",
            vec![
                (zero, "x", "Read", head),
                (one, "y", "Grep", b),
                (zero, "", "", tail),
            ],
        ),
        (
            "late name and id",
            vec![
                (zero, "", "", head),
                (zero, "x", "Read", tail),
                (one, "y", "Grep", b),
            ],
        ),
        ("no ids", vec![(zero, "", "Read", a), (one, "", "Grep", b)]),
        (
            "one id",
            vec![(zero, "x", "Read", a), (one, "x", "Grep", b)],
        ),
        (
            "no index",
            vec![
                (None, "x", "Read", head),
                (None, "", "", tail),
                (None, "y", "Grep", b),
            ],
        ),
        (
            "always index 0",
            vec![(zero, "", "Read", a), (zero, "", "Grep", b)],
        ),
        (
            "labels repeated",
            vec![
                (zero, "x", "Read", head),
                (zero, "x", "Read", tail),
                (one, "y", "Grep", b),
            ],
        ),
        (
            "name in pieces",
            vec![
                (zero, "x", "Re", ""),
                (zero, "", "ad", a),
                (one, "y", "Grep", b),
            ],
        ),
        (
            "whole call again",
            vec![
                (zero, "x", "Read", a),
                (zero, "x", "Read", a),
                (one, "y", "Grep", b),
            ],
        ),
        (
            "placeholder",
            vec![
                (zero, "x", "Read", "{}"),
                (zero, "", "", a),
                (one, "y", "Grep", b),
            ],
        ),
        (
            "placeholder, labels repeated",
            vec![
                (zero, "x", "Read", "{}"),
                (zero, "x", "Read", a),
                (one, "y", "Grep", b),
            ],
        ),
    ];
    for (style, fragments) in styles {
        let deltas: Vec<_> = fragments
            .into_iter()
            .map(|(n, id, name, json)| fragment(n, id, name, json))
            .collect();
        let mut talk = Talk::new(
            "openai/local",
            vec![Answer::stream(&events(&deltas, "tool_calls"))],
        )
        .await;
        let reply = talk.ask().await.unwrap();
        assert_eq!(
            calls(&reply),
            json!([["Read", { "a": 1 }], ["Grep", { "b": 2 }]]),
            "{style}"
        );
        let ids: Vec<_> = talk.messages[1]
            .calls()
            .map(|call| call.id.as_str())
            .collect();
        assert!(
            ids[0] != ids[1] && !ids.contains(&"") && reply.broken_calls.is_empty(),
            "{style}"
        );
    }
}

#[tokio::test]
async fn ids_differ_across_replies() {
    let call = Answer::stream(&events(
        &[fragment(Some(0), "call_0", "Read", "{}")],
        "tool_calls",
    ));
    let mut talk = Talk::new("openai/local", vec![call; 2]).await;
    assert_ne!(
        talk.ask().await.unwrap().content,
        talk.ask().await.unwrap().content
    );
}

#[tokio::test]
async fn the_calls_received_decide_the_stop_reason() {
    let call = [fragment(Some(0), "x", "Read", "{}")];
    assert_eq!(
        reply_to(&events(&call, "stop")).await.stop_reason,
        StopReason::ToolUse
    );
    assert_eq!(
        reply_to(&events(&call, "")).await.stop_reason,
        StopReason::ToolUse
    );
    let words = [json!({ "content": "Hi." })];
    assert_eq!(
        reply_to(&events(&words, "tool_calls")).await.stop_reason,
        StopReason::EndTurn
    );
}

#[tokio::test]
async fn a_call_that_is_not_whole_is_broken_whatever_the_finish_reason() {
    for (name, arguments, finish_reason, why) in [
        (
            "Bash",
            "{\"command\":\"rm -r build",
            "length",
            "ended before",
        ),
        (
            "Bash",
            "{\"command\":\"rm -r build\"",
            "tool_calls",
            "ended before",
        ),
        ("Bash", "", "length", "ended before"),
        ("Bash", "{'command': 1}", "tool_calls", "not valid JSON"),
        ("Bash", "[1]", "tool_calls", "JSON object"),
        ("", "{\"a\":1}", "tool_calls", "names no tool"),
    ] {
        let reply = reply_to(&events(
            &[fragment(Some(0), "x", name, arguments)],
            finish_reason,
        ))
        .await;
        assert!(
            reply.broken_calls["x"].contains(why),
            "{arguments}: {:?}",
            reply.broken_calls
        );
        assert_eq!(calls(&reply)[0][1], json!({}));
    }
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_where_they_came() {
    for field in ["reasoning_content", "reasoning"] {
        let detail = |text, signature| {
            json!([
                { "type": "reasoning.text", "text": text, "signature": signature },
            ])
        };
        let extra = json!({ "google": { "thought_signature": "c2ln" } });
        let mut call = fragment(Some(0), "x", "Read", "{}");
        call["tool_calls"][0]["extra_content"] = extra.clone();
        let deltas = [
            json!({ field: "Let me ", "reasoning_details": detail("Let me ", "") }),
            json!({ field: "look.", "reasoning_details": detail("look.", "c2ln") }),
            call,
        ];
        let answers = vec![Answer::stream(&events(&deltas, "tool_calls")), says("Hi.")];
        let mut talk = Talk::new("openai/local", answers).await;
        talk.ask().await.unwrap();
        talk.ask().await.unwrap();
        let said = &talk.bodies()[1]["messages"][2];
        assert_eq!(said[field], "Let me look.");
        assert_eq!(said["reasoning_details"], detail("Let me look.", "c2ln"));
        assert_eq!(said["tool_calls"][0]["extra_content"], extra);
    }
}

#[tokio::test]
async fn usage_is_read_if_it_comes_and_estimated_if_not() {
    let mut stream = events(&[json!({ "content": "Twelve chars" })], "stop");
    let estimated = reply_to(&stream).await;
    assert!(estimated.usage.input_tokens > 0);
    assert_eq!(
        (estimated.usage.output_tokens, estimated.cost_usd),
        (3, None)
    );

    let details = json!({ "cached_tokens": 60 });
    let usage = json!({
        "prompt_tokens": 100,
        "completion_tokens": 7,
        "prompt_tokens_details": details,
        "cost": 0.5,
    });
    stream.insert(2, json!({ "choices": [], "usage": usage }));
    let stated = reply_to(&stream).await;
    let expected = Usage {
        input_tokens: 40,
        output_tokens: 7,
        cache_read_input_tokens: 60,
        ..Usage::default()
    };
    assert_eq!((stated.usage, stated.cost_usd), (expected, Some(0.5)));
}

#[tokio::test]
async fn a_stream_needs_a_finish_reason_or_its_last_event() {
    let stream =
        |words, length| Answer::stream(&events(&[json!({ "content": words })], "stop")[..length]);
    let mut talk = Talk::new("openai/local", vec![stream("Half", 1), stream("Whole.", 2)]).await;
    assert_eq!(text_of(&talk.ask().await.unwrap().content), "Whole.");
    assert_eq!(talk.retries(), [(1, None)]);
}

#[tokio::test]
async fn a_refused_option_is_dropped_and_stays_dropped() {
    let refusal = Answer::plain(
        400,
        json!({ "error": { "message": "Unknown field: stream_options" } }),
    );
    let mut talk = Talk::new("openai/local", vec![refusal, says("One."), says("Two.")]).await;
    talk.ask().await.unwrap();
    talk.ask().await.unwrap();
    let has_option: Vec<_> = talk
        .bodies()
        .iter()
        .map(|body| body.get("stream_options").is_some())
        .collect();
    assert_eq!(has_option, [true, false, false]);
}

#[tokio::test]
async fn reasoning_is_turned_off_only_when_the_models_own_effort_is_refused_too() {
    let refusal = Answer::plain(
        400,
        "To use function tools, set reasoning_effort to 'none'.",
    );
    let mut talk = Talk::new(
        "openai/gpt-5.5",
        vec![refusal.clone(), refusal, says("Hi.")],
    )
    .await;
    talk.options.effort = Some(Effort::High);
    talk.ask().await.unwrap();
    let efforts: Value = talk
        .bodies()
        .iter()
        .map(|body| body["reasoning_effort"].clone())
        .collect();
    assert_eq!(efforts, json!(["high", null, "none"]));
}
