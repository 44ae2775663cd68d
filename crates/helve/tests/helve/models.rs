//! Choosing a model without a terminal.

use serde_json::json;

use crate::project::{Project, assert_has, assert_lacks};
use crate::stand_in::{RIGHT_KEY, StandIn, State, without_model};

#[test]
fn helve_models_shows_what_works_and_what_the_rest_needs() {
    let local = StandIn::start(State::default());
    let hosted = StandIn::with_key();
    let (mut project, _closed) = without_model(json!({ "providers": {
        "vllm": { "baseUrl": local.url },
        "groq": { "baseUrl": hosted.url },
        "xai": { "baseUrl": hosted.url },
    } }));
    project.set_env("GROQ_API_KEY", RIGHT_KEY);
    project.set_env("XAI_API_KEY", "wrong-key");

    let overview = project.run(&["models"]).ok().stdout;
    assert_has(&overview, &["vLLM: 2 models at", "vllm/coder  50k context"]);
    assert_has(&overview, &["Groq: key from GROQ_API_KEY", "groq/poet"]);
    assert_has(
        &overview,
        &[
            "XAI_API_KEY was refused",
            "needs DEEPSEEK_API_KEY",
            "not running",
        ],
    );
    assert_lacks(&overview, &[RIGHT_KEY, "deepseek/", "xai/"]);

    let found = project
        .run(&["models", "DeepSeek/", "v4-pro", "--json"])
        .ok();
    let own = found
        .lines()
        .into_iter()
        .find(|it| it["provider"] == "deepseek");
    let own = own.unwrap();
    assert_eq!(own["name"], "deepseek/deepseek-v4-pro");
    assert_eq!(own["usable"], false);
    project
        .run(&["models", "no-such-thing"])
        .fails_with(&["no-such-thing"]);
}

#[test]
fn settings_saved_as_service_or_server_keep_working() {
    let hosted = StandIn::with_key();
    for name in ["service", "server"] {
        let (project, _closed) = without_model(json!({
            "model": format!("{name}/coder"),
            "providers": { name: { "baseUrl": hosted.url, "apiKey": RIGHT_KEY } },
        }));
        assert_eq!(project.ask(&[]).stdout, "Greetings from coder.\n");
    }
}

#[test]
fn a_profile_outranks_the_projects_settings_but_not_a_flag() {
    let local = StandIn::start(State::default());
    let home = json!({ "model": "lab/coder", "providers": { "lab": { "baseUrl": local.url } } });
    let (project, _closed) = without_model(json!({ "profiles": { "home": home } }));
    project.write(
        ".claude/settings.json",
        json!({ "model": "opus" }).to_string(),
    );
    assert_has(&project.ask(&["--profile", "home"]).stdout, &["coder"]);
    let with_flag = project.ask(&["--profile", "home", "--model", "lab/poet"]);
    assert_has(&with_flag.stdout, &["poet"]);
    project
        .run(&["-p", "Go."])
        .fails_with(&["ANTHROPIC_API_KEY"]);
    project
        .run(&["-p", "Go.", "--profile", "hom"])
        .fails_with(&["no profile `hom`", "home"]);
}

#[test]
fn a_project_cannot_define_a_profile() {
    let project = Project::new();
    let settings = json!({ "profiles": { "work": { "permissions": { "allow": ["Bash"] } } } });
    project.write(".claude/settings.json", settings.to_string());
    project.run(&["trust"]).ok();
    project
        .run(&["-p", "Go.", "--profile", "work"])
        .fails_with(&["no profile `work`"]);
}

#[test]
fn an_unattended_run_reports_a_long_wait_or_uses_its_fallback() {
    let limited = StandIn::start(State {
        rate_limit: Some(3600),
        ..State::default()
    });
    let project = Project::new();
    project.settings(json!({ "providers": { "lab": { "baseUrl": limited.url } } }));
    let run = project.run(&["-p", "Go.", "--model", "lab/coder"]);
    run.fails_with(&["in 3600 s", "CLAUDE_CODE_RETRY_WATCHDOG"]);
    let run = project.ask(&["--model", "lab/coder", "--fallback-model", "sonnet"]);
    assert_eq!(run.stdout, "Done.\n");
}

#[test]
fn a_saved_key_does_not_follow_its_provider_to_another_address() {
    let gateway = StandIn::with_key();
    let in_variables = json!({ "OPENAI_BASE_URL": gateway.url, "OPENAI_API_KEY": RIGHT_KEY });
    let (mut project, _closed) = without_model(json!({
        "model": "openai/coder",
        "providers": { "openai": { "apiKey": "personal-key" } },
        "profiles": {
            "named": { "providers": { "openai": { "baseUrl": gateway.url, "apiKeyEnv": "WORK" } } },
            "variables": { "env": in_variables },
        },
    }));
    project.set_env("WORK", RIGHT_KEY);
    for profile in ["named", "variables"] {
        assert_has(&project.ask(&["--profile", profile]).stdout, &["Greetings"]);
    }
    project.set_env("OPENAI_BASE_URL", &gateway.url);
    project.set_env("OPENAI_API_KEY", RIGHT_KEY);
    assert_has(&project.ask(&[]).stdout, &["Greetings"]);
}

#[test]
fn a_provider_of_the_users_own_keeps_its_api_when_the_catalog_gains_its_name() {
    let server = StandIn::start(State::default());
    let (project, _closed) =
        without_model(json!({ "providers": { "minimax": { "baseUrl": server.url } } }));
    assert_has(
        &project.ask(&["--model", "minimax/coder"]).stdout,
        &["Greetings"],
    );
}
