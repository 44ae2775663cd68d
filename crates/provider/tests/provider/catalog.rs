//! The data files, through the public API. Nothing is sent.

use helve_provider::{Effort, Models, SetupError};
use serde_json::{Value, json};

fn models(variables: &[(&str, &str)]) -> Models {
    Models::new(
        variables.iter().copied().collect(),
        Default::default(),
        None,
    )
}

fn rows(file: &str) -> Vec<Value> {
    let path = format!("{}/data/{file}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|it| it.parse().unwrap()).collect()
}

#[test]
fn every_provider_works_by_name_with_its_key_variable() {
    let providers = rows("providers.jsonl");
    assert!(providers.len() >= 30);
    for row in providers {
        let field = |key: &str| row[key].as_str().unwrap();
        let name = format!("{}/any", field("name"));
        let variable = field("keyVariable");
        let model = models(&[(variable, "made-up")]).resolve(Some(&name));
        let model = model.unwrap();
        assert_eq!(model.endpoint(), field("address"));
        assert_eq!(model.key_source(), variable);
        assert!(helve_config::routes_requests(variable), "{variable}");

        let without_key = models(&[]).resolve(Some(&name));
        if field("address").starts_with("https:") {
            assert!(without_key.unwrap_err().to_string().contains(variable));
        } else {
            without_key.unwrap();
        }
        if let Some(suggested) = row["suggested"].as_str() {
            let listed = models(&[]).listed_at(field("name"));
            assert!(listed[0].name.ends_with(suggested), "{suggested}");
        }
    }
}

#[test]
fn every_model_that_is_offered_can_be_read() {
    let all = [rows("additions.jsonl"), rows("models.jsonl")].concat();
    let offered = all.iter().filter(|row| row["isRetired"].is_null());
    let models = models(&[]);
    let providers = models.providers();
    let listed = providers.iter().flat_map(|it| models.listed_at(&it.name));
    assert_eq!(listed.count(), offered.count());
}

#[test]
fn a_makers_facts_hold_elsewhere_but_its_prices_do_not() {
    let settings = json!({ "providers": { "lab": { "baseUrl": "https://lab.example/v1" } } });
    let env = [("OPENAI_API_KEY", "made-up")].into_iter().collect();
    let models = Models::new(env, serde_json::from_value(settings).unwrap(), None);
    let facts = |name| models.resolve(Some(name)).unwrap().facts();
    let own = facts("openai/gpt-6-sol");
    assert!(own.price.is_some() && own.pdf && own.efforts.contains(&Effort::Max));
    assert_eq!(facts("openai-responses/gpt-6-sol-2099-01-01"), own);

    let resold = facts("lab/openai/gpt-6-sol");
    assert_eq!(resold.context_window, own.context_window);
    assert!(resold.price.is_none() && !resold.pdf);
}

#[test]
fn a_cloud_that_is_not_supported_is_refused_by_its_name() {
    for cloud in ["MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"] {
        let switch = format!("CLAUDE_CODE_USE_{cloud}");
        let models = models(&[("ANTHROPIC_API_KEY", "made-up"), (&switch, "1")]);
        for name in [None, Some("haiku"), Some("anthropic/claude-opus-5")] {
            let error = models.resolve(name).unwrap_err();
            assert!(error.to_string().contains(&switch), "{error}");
        }
    }
}

#[test]
fn a_gateways_model_in_claude_codes_variable_stays_at_the_gateway() {
    let name = "deepseek/deepseek-v4-pro";
    let gateway = ("ANTHROPIC_BASE_URL", "https://gateway.example");
    let model = models(&[gateway, ("ANTHROPIC_MODEL", name)]).resolve(None);
    assert_eq!(model.unwrap().endpoint(), gateway.1);
    let by_flag = models(&[gateway]).resolve(Some(name));
    assert!(matches!(by_flag, Err(SetupError::NoKey { .. })));
}

#[test]
fn ollama_host_is_read_as_ollama_reads_it() {
    for (host, address) in [
        ("gpu-box", "http://gpu-box:11434"),
        ("gpu-box:8080/llm/", "http://gpu-box:8080/llm"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        (" \"https://gpu-box\" ", "https://gpu-box"),
        ("::1", "http://[::1]:11434"),
        ("[::]:9000", "http://[::1]:9000"),
    ] {
        let model = models(&[("OLLAMA_HOST", host)]).resolve(Some("ollama/x"));
        assert_eq!(model.unwrap().endpoint(), address);
    }
}
