//! Resolving a name sends nothing.

use helve_provider::{Model, Models, SetupError};
use serde_json::{Value, json};

fn resolve(
    variables: &[(&str, &str)],
    settings: Value,
    name: Option<&str>,
) -> Result<Model, SetupError> {
    let settings = serde_json::from_value(settings).unwrap();
    Models::new(variables.iter().copied().collect(), settings, None).resolve(name)
}

const HAS_KEY: &[(&str, &str)] = &[("ANTHROPIC_API_KEY", "made-up")];

#[test]
fn each_alias_and_default_is_a_model_with_known_facts() {
    for alias in ["sonnet", "opus", "fable", "haiku"] {
        let model = resolve(HAS_KEY, json!({}), Some(alias)).unwrap();
        assert!(
            model.name().starts_with(&format!("claude-{alias}-")) && model.facts().price.is_some()
        );
    }
    for (variable, start) in [
        ("ANTHROPIC_API_KEY", "claude-sonnet"),
        ("OPENAI_API_KEY", "openai/"),
        ("GEMINI_API_KEY", "gemini/"),
    ] {
        let model = resolve(&[(variable, "made-up")], json!({}), None).unwrap();
        assert!(
            model.name().starts_with(start) && model.facts().price.is_some(),
            "{model:?}"
        );
    }
}

#[test]
fn a_missing_piece_is_named() {
    let error =
        |variables, settings, name| resolve(variables, settings, name).unwrap_err().to_string();
    assert!(error(&[], json!({}), None).starts_with("No model is set up"));
    assert!(error(&[], json!({}), Some("openrouter/a/b")).contains("Set OPENROUTER_API_KEY"));
    assert!(error(HAS_KEY, json!({}), Some("olama/a")).contains("no provider `olama`"));
    assert!(
        error(
            &[("OPENAI_BASE_URL", "localhost:1")],
            json!({}),
            Some("openai/a")
        )
        .contains("OPENAI_BASE_URL")
    );
    assert!(
        error(
            HAS_KEY,
            json!({ "availableModels": ["haiku"] }),
            Some("opus")
        )
        .contains("does not allow")
    );
}

#[test]
fn settings_add_providers_and_override_facts() {
    let settings = json!({
        "providers": { "lab": { "baseUrl": "https://user:password@lab.example/v1/?key=secret" } },
        "models": {
            "lab/coder": { "contextWindow": 65_536, "price": { "input": 1, "output": 2 } },
        },
    });
    let model = resolve(&[], settings.clone(), Some("lab/coder")).unwrap();
    assert_eq!(model.endpoint(), "https://lab.example/v1");
    assert_eq!(
        (
            model.facts().context_window,
            model.facts().price.unwrap().output
        ),
        (65_536, 2.0)
    );

    let resold = resolve(&[], settings, Some("lab/anthropic/claude-opus-4.6")).unwrap();
    assert_eq!(
        (resold.facts().context_window, resold.facts().price),
        (1_000_000, None)
    );
}
