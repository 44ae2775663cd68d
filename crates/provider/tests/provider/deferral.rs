//! Tools that join a conversation with Claude after its start.

use std::sync::Arc;

use helve_protocol::{Block, Message};
use serde_json::{Value, json};

use crate::anthropic::{call, events, says};
use crate::server::Answer;
use crate::talk::{Talk, tool};

const NEW: &str = "claude-opus-5-5";
const OLD: &str = "claude-sonnet-4-5";
const PASSES_REFERENCES: &[(&str, &str)] = &[("ENABLE_TOOL_SEARCH", "true")];

/// After one call, the tool `Late` joins, with the call's result referring to `references`.
async fn join_late(
    variables: &[(&str, &str)],
    model: &str,
    references: &[&str],
    refusal: Option<&str>,
) -> Talk {
    let mut answers = vec![Answer::stream(&events(
        &[call("toolu_1", &["{}"])],
        "tool_use",
    ))];
    answers.extend(refusal.map(|it| Answer::plain(400, json!({ "error": { "message": it } }))));
    answers.extend([says("One."), says("Two."), says("Three.")]);
    let mut talk = Talk::with(variables, model, answers).await;
    talk.ask().await.unwrap();
    talk.tools.push(tool("Late", true));
    let results = Arc::make_mut(talk.messages.last_mut().unwrap());
    if let Block::ToolResult(result) = &mut results.content[0]
        && !references.is_empty()
    {
        let names = references.iter().map(|&name| name.to_owned());
        result.content = names
            .map(|tool_name| Block::ToolReference { tool_name })
            .collect();
    }
    talk.ask().await.unwrap();
    talk.ask().await.unwrap();
    talk
}

fn addition() -> Value {
    let tool = json!({ "type": "tool_reference", "name": "Late" });
    json!({ "role": "system", "content": [{ "type": "tool_addition", "tool": tool }] })
}

/// How the last request offers `Late`.
fn offer(talk: &Talk) -> &'static str {
    let request = talk.server.received().pop().unwrap();
    let messages = &request.body["messages"];
    let is_deferred = request.body["tools"][1]["defer_loading"] == true;
    let is_referred_to = messages[2]["content"][0]["content"][0]["type"] == "tool_reference";
    let is_added = messages[3] == addition();
    let betas = request.headers.get("anthropic-beta");
    assert_eq!(
        betas.is_some_and(|it| it.contains("tool-changes")),
        is_added
    );
    match (is_deferred, is_referred_to, is_added) {
        (true, true, false) => "reference",
        (true, false, true) => "addition",
        (false, false, false) => "plain",
        _ => panic!(
            "the model cannot call it, or the API refuses it: {}",
            request.body
        ),
    }
}

#[tokio::test]
async fn a_late_tool_is_offered_in_the_best_way_that_the_model_and_the_path_take() {
    for (variables, model, references, expected) in [
        (PASSES_REFERENCES, NEW, &["Late"][..], "reference"),
        (PASSES_REFERENCES, OLD, &["Late"], "reference"),
        (PASSES_REFERENCES, NEW, &[], "addition"),
        (PASSES_REFERENCES, NEW, &["Read", "Late"], "addition"),
        (PASSES_REFERENCES, OLD, &["Read", "Late"], "plain"),
        (PASSES_REFERENCES, OLD, &[], "plain"),
        (&[], NEW, &["Late"], "addition"),
        (&[], OLD, &["Late"], "plain"),
    ] {
        let talk = join_late(variables, model, references, None).await;
        assert_eq!(
            offer(&talk),
            expected,
            "{variables:?} {model} {references:?}"
        );
    }
}

#[tokio::test]
async fn a_gateway_that_refuses_an_addition_gets_a_plain_tool() {
    for words in [
        "messages.3.role: Input should be 'user' or 'assistant'",
        "tools.1.defer_loading: Extra inputs are not permitted",
    ] {
        assert_eq!(offer(&join_late(&[], NEW, &[], Some(words)).await), "plain");
    }
}

#[tokio::test]
async fn a_tool_is_offered_again_after_compaction() {
    let mut talk = join_late(PASSES_REFERENCES, NEW, &["Late"], None).await;
    talk.messages = vec![Arc::new(Message::user(vec![Block::text("A summary.")]))];
    talk.ask().await.unwrap();
    assert_eq!(talk.bodies().pop().unwrap()["messages"][1], addition());
}
