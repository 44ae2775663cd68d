//! Servers that describe their own models.

use std::sync::Arc;

use helve_protocol::{Block, Message, StopReason, text_of};
use helve_provider::{Progress, Remedy};
use serde_json::{Value, json};

use crate::openai::{events, says};
use crate::server::Answer;
use crate::talk::{Talk, calls};

fn lines(message: Value, done_reason: &str) -> String {
    let piece = json!({ "message": message, "done": false });
    let end = json!({
        "done": true, "done_reason": done_reason, "prompt_eval_count": 30, "eval_count": 7,
    });
    format!("{piece}\n{end}\n")
}

fn ollama_says(text: &str) -> Answer {
    Answer::plain(200, lines(json!({ "content": text }), "stop"))
}

fn serve_ollama(talk: &Talk, trained: u64, parameters: &str) {
    let info = json!({ "general.architecture": "qwen", "qwen.context_length": trained });
    let shown = json!({ "model_info": info, "capabilities": ["tools"], "parameters": parameters });
    talk.server.page("/api/show", shown);
    talk.server
        .page("/api/version", json!({ "version": "0.24.0" }));
    talk.server
        .page("/v1/models", json!({ "data": [{ "id": "coder:latest" }] }));
}

fn window(talk: &Talk) -> u64 {
    talk.models[0].facts().context_window
}

#[tokio::test]
async fn ollama_makes_a_tool_round_trip_in_its_own_form() {
    let call = json!({ "function": { "name": "Read", "arguments": { "file_path": "é" } } });
    let first = lines(json!({ "thinking": "Hm.", "tool_calls": [call] }), "stop");
    let bytes = first.bytes().map(|byte| vec![byte]).collect();
    let last = Answer::plain(200, lines(json!({ "content": "Seen" }), "length"));
    let mut talk = Talk::at("ollama/coder", json!({}), vec![Answer::chunks(bytes), last]).await;
    serve_ollama(&talk, 8192, "");

    let reply = talk.ask().await.unwrap();
    assert_eq!(calls(&reply), json!([["Read", { "file_path": "é" }]]));
    assert_eq!(reply.usage.input_tokens, 30);
    let reply = talk.ask().await.unwrap();
    assert_eq!(text_of(&reply.content), "Seen");
    assert_eq!(reply.stop_reason, StopReason::MaxTokens);

    let request = talk.server.received().pop().unwrap();
    assert_eq!(request.path, "/api/chat");
    assert_eq!(request.body["truncate"], false);
    assert_eq!(request.body["shift"], false);
    let messages = &request.body["messages"];
    assert_eq!(messages[2]["thinking"], "Hm.");
    assert_eq!(messages[2]["tool_calls"][0]["function"], call["function"]);
    assert_eq!(messages[3]["tool_name"], "Read");
}

#[tokio::test]
async fn ollama_is_asked_for_the_window_that_is_assumed() {
    for (trained, parameters, loaded, chosen, expected) in [
        (131_072, "", 0, None, 32_768),
        (8192, "", 0, None, 8192),
        (131_072, "", 4096, None, 32_768),
        (131_072, "", 65_536, None, 65_536),
        (131_072, "stop \"x\"\nnum_ctx    16384", 0, None, 16_384),
        (131_072, "num_ctx 2048", 0, None, 32_768),
        (131_072, "num_ctx 16384", 0, Some(64_000), 64_000),
        (40_960, "", 0, Some(64_000), 40_960),
    ] {
        let settings = json!({ "models": { "coder": { "contextWindow": chosen } } });
        let mut talk = Talk::at("ollama/coder", settings, vec![ollama_says("Hi.")]).await;
        serve_ollama(&talk, trained, parameters);
        let running = json!([{ "name": "coder:latest", "context_length": loaded }]);
        talk.server.page("/api/ps", json!({ "models": running }));
        talk.ask().await.unwrap();
        assert_eq!(window(&talk), expected);
        assert_eq!(talk.bodies()[0]["options"]["num_ctx"], expected);
    }
}

#[tokio::test]
async fn ollama_is_recognised_under_any_name() {
    for name in ["server/coder", "openai/coder"] {
        let mut talk = Talk::at(name, json!({}), vec![ollama_says("Hi.")]).await;
        serve_ollama(&talk, 8192, "");
        talk.ask().await.unwrap();
        assert_eq!(talk.server.received()[0].path, "/api/chat");
        assert_eq!(window(&talk), 8192);
    }
}

#[tokio::test]
async fn ollama_through_a_chosen_api_is_taken_to_have_its_own_window() {
    let settings = json!({ "providers": { "ollama": { "api": "openai" } } });
    let mut talk = Talk::at("ollama/coder", settings, vec![says("Hi.")]).await;
    serve_ollama(&talk, 131_072, "");
    talk.ask().await.unwrap();
    assert_eq!(talk.server.received()[0].path, "/v1/chat/completions");
    assert_eq!(window(&talk), 4096);
}

#[tokio::test]
async fn ollama_behind_a_proxy_with_only_chat_completions_keeps_working() {
    let mut talk = Talk::at("ollama/coder", json!({}), vec![says("Hi.")]).await;
    talk.ask().await.unwrap();
    assert_eq!(talk.server.received()[0].path, "/v1/chat/completions");
    assert_eq!(window(&talk), 4096);
}

#[tokio::test]
async fn ollamas_refusals_come_with_their_remedies() {
    for (status, words, advice) in [
        (404, "model 'coder' not found", "ollama pull coder"),
        (
            500,
            "model requires more system memory (9 GiB)",
            "smaller contextWindow",
        ),
        (400, "coder does not support tools", "can call tools"),
        (
            400,
            "the input length exceeds the context length",
            "Compact it",
        ),
    ] {
        let refusal = Answer::plain(status, json!({ "error": words }));
        let mut talk = Talk::at("ollama/coder", json!({}), vec![refusal]).await;
        serve_ollama(&talk, 8192, "");
        let error = talk.ask().await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
        assert_ne!(error.remedy(), Remedy::TryLater);
    }
}

#[tokio::test]
async fn each_server_gives_the_window_that_its_model_was_loaded_with() {
    let instance = json!({ "id": "coder", "config": { "context_length": 20_000 } });
    let studio = json!({ "key": "coder", "max_context_length": 1, "loaded_instances": [instance] });
    let vllm = json!({ "data": [{ "id": "coder", "max_model_len": 20_000 }] });
    let llama = json!({ "default_generation_settings": { "n_ctx": 20_000 } });
    for (provider, path, page) in [
        ("vllm", "/v1/models", vllm),
        ("llamacpp", "/props", llama),
        ("lmstudio", "/api/v1/models", json!({ "models": [studio] })),
    ] {
        for provider in [provider, "lab"] {
            let talk = Talk::at(&format!("{provider}/coder"), json!({}), Vec::new()).await;
            let listed = json!({ "id": "coder", "meta": { "n_ctx_train": 131_072 } });
            talk.server.page("/v1/models", json!({ "data": [listed] }));
            talk.server.page(path, page.clone());
            assert!(talk.models[0].prepare().await);
            assert_eq!(window(&talk), 20_000, "{provider} at {path}");
        }
    }
}

#[tokio::test]
async fn lm_studio_is_asked_again_once_it_has_loaded_the_model() {
    let talk = Talk::at("lmstudio/coder", json!({}), Vec::new()).await;
    for (instances, expected) in [
        (json!([]), 4096),
        (
            json!([{ "id": "coder", "config": { "context_length": 9000 } }]),
            9000,
        ),
        // It has answered, so it is not asked a third time.
        (json!([]), 9000),
    ] {
        let models = json!([{ "key": "coder", "loaded_instances": instances }]);
        talk.server
            .page("/api/v1/models", json!({ "models": models }));
        talk.models[0].prepare().await;
        assert_eq!(window(&talk), expected);
    }
}

#[tokio::test]
async fn a_servers_word_outranks_the_catalog_and_settings_outrank_both() {
    let entry = json!({
        "id": "openai/gpt-5.5", "context_length": 300_000,
        "top_provider": { "max_completion_tokens": 9000 },
        "architecture": { "input_modalities": ["text"] },
        "pricing": { "prompt": "0.0000011", "completion": "0.000004" },
    });
    let name = "openrouter/openai/gpt-5.5";
    let settings = json!({ "models": { name: { "maxOutputTokens": 500 } } });
    let talk = Talk::at(name, settings, Vec::new()).await;
    talk.server.page("/v1/models", json!({ "data": [entry] }));
    talk.models[0].prepare().await;
    let facts = talk.models[0].facts();
    assert_eq!(facts.context_window, 300_000);
    assert_eq!(facts.max_output_tokens, 500);
    assert_eq!(facts.price.unwrap().input, 1.1);
    assert!(!facts.vision);
}

#[tokio::test]
async fn a_cut_behind_a_gateway_is_not_silent() {
    for (counted, warnings) in [(4096, 1), (11_000, 0)] {
        let mut chunks = events(&[json!({ "content": "Hi." })], "stop");
        chunks.insert(0, json!({ "usage": { "prompt_tokens": counted } }));
        let answer = Answer::stream(&chunks);
        let mut talk = Talk::at("lab/coder", json!({}), vec![answer.clone(), answer]).await;
        talk.messages = vec![Arc::new(Message::user(vec![Block::text(
            "word ".repeat(9000),
        )]))];
        talk.ask().await.unwrap();
        talk.ask().await.unwrap();
        let is_warning = |step: &&Progress| matches!(step, Progress::Warning(_));
        assert_eq!(talk.progress.iter().filter(is_warning).count(), warnings);
    }
}
