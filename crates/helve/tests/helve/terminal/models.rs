//! From nothing set up to a model that answers, and from one model to another.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::tty::{ESC, HELVE, Tty};
use crate::project::{Project, assert_lacks};
use crate::stand_in::{RIGHT_KEY, StandIn, State, without_model};

const SETTINGS: &str = "~/.config/helve/settings.json";
const WELCOME: &str = "How should it reach a model?";
/// The status line, which shows once the session runs and its terminal is being read.
const STARTED: &str = "% context";
const CTRL_S: &str = "\x13";

fn saved(project: &Project) -> Value {
    project.read(SETTINGS).parse().unwrap()
}

fn first_run(project: &Project) -> Tty {
    project.run(&["trust"]).ok();
    let tty = Tty::spawn(project, &[HELVE]);
    tty.wait_for(WELCOME);
    tty
}

/// Presses the number of the choice that has `label`, and waits for `next`.
#[track_caller]
fn pick(tty: &mut Tty, label: &str, next: &str) {
    tty.wait_for(&format!(". {label}"));
    let screen = tty.screen();
    let (before, _) = screen.rsplit_once(&format!(". {label}")).unwrap();
    tty.expect(&before.chars().last().unwrap().to_string(), next);
}

#[test]
fn a_wrong_key_is_not_saved_and_a_right_one_is() {
    let hosted = StandIn::with_key();
    let settings = json!({ "providers": { "deepseek": { "baseUrl": hosted.url } } });
    let (project, _closed) = without_model(settings);
    let mut tty = first_run(&project);
    pick(&mut tty, "Another provider", "Choose the provider");
    tty.expect("deepseek\r", "Your API key for DeepSeek");
    tty.expect("wrong-key\r", "refused that key, so it was not saved");
    assert!(!project.has(SETTINGS));

    tty.wait_for("Your API key for DeepSeek");
    tty.paste(&format!(" \"{RIGHT_KEY}\"\n"));
    tty.expect("\r", "Choose a model from DeepSeek");
    tty.expect("poe\r", STARTED);
    tty.ask("Hello", "Greetings from poet.");
    assert_lacks(&tty.raw(), &[RIGHT_KEY]);
    let providers = json!({ "deepseek": { "apiKey": RIGHT_KEY } });
    assert_eq!(
        saved(&project),
        json!({ "providers": providers, "model": "deepseek/poet" })
    );
    let mode = project
        .path(SETTINGS)
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_wrong_key_is_caught_where_anyone_may_see_the_list() {
    let hosted = StandIn::start(State {
        needs_key: true,
        lists_to_anyone: true,
        ..State::default()
    });
    let provider = json!({ "baseUrl": hosted.url, "apiKeyEnv": "UNSET" });
    let (project, _closed) = without_model(json!({ "providers": { "openrouter": provider } }));
    let mut tty = first_run(&project);
    pick(&mut tty, "Another provider", "Choose the provider");
    tty.expect("openrouter\r", "Your API key");
    tty.expect("wrong-key\r", "Choose a model");
    tty.expect("\r", "refused that key");
    tty.wait_for("Your API key");
    tty.expect(ESC, WELCOME);
    tty.press(ESC);
    assert_eq!(tty.wait_for_exit(), 1);
    assert!(!project.has(SETTINGS));
}

#[test]
fn a_local_server_and_a_key_in_the_environment_are_found() {
    let local = StandIn::start(State::default());
    let hosted = StandIn::with_key();
    let (mut project, _closed) = without_model(json!({ "providers": {
        "vllm": { "baseUrl": local.url },
        "groq": { "baseUrl": hosted.url },
    } }));
    project.set_env("GROQ_API_KEY", RIGHT_KEY);
    let mut tty = first_run(&project);
    tty.wait_for("Groq  key from GROQ_API_KEY");
    pick(&mut tty, "vLLM  2 models at", "vllm/coder  50k context");
    tty.expect("\r", STARTED);
    tty.ask("Hello", "Greetings from coder.");
    assert_eq!(saved(&project), json!({ "model": "vllm/coder" }));
}

#[test]
fn a_server_at_any_address_is_named_and_tried() {
    let hosted = StandIn::with_key();
    let (project, closed) = without_model(json!({}));
    let mut tty = first_run(&project);
    pick(&mut tty, "A server's address", "The address");
    tty.expect(&format!("{}\r", closed.address()), "not running");
    pick(&mut tty, "A server's address", "The address");
    let bare = hosted
        .url
        .trim_start_matches("http://")
        .trim_end_matches("/v1");
    tty.expect(&format!("{bare}\r"), "A short name");
    tty.expect("\x15lab\r", "Your API key for lab");
    tty.expect(&format!("{RIGHT_KEY}\r"), "lab/coder");
    tty.expect("\r", STARTED);
    assert_eq!(hosted.replies(), 1);
    let lab = json!({ "baseUrl": hosted.url, "apiKey": RIGHT_KEY });
    assert_eq!(saved(&project)["providers"], json!({ "lab": lab }));
}

#[test]
fn model_searches_the_catalog_and_can_keep_the_choice() {
    let local = StandIn::start(State::default());
    let settings = json!({ "providers": { "vllm": { "baseUrl": local.url } } });
    let (project, _closed) = without_model(settings);
    let mut tty = Tty::open(&project, &["--model", "vllm/coder"]);
    tty.expect("/model\r", "Choose the model (now vllm/coder)");
    tty.expect("moonshot k2.6", "needs a key");
    tty.expect("\x15vllm/poet\r", STARTED);
    tty.wait_for("vllm/poet ·");
    tty.ask("Hello", "Greetings from poet.");
    assert!(!project.has(SETTINGS));

    tty.expect("/model\r", "Choose the model (now vllm/poet)");
    tty.expect(&format!("vllm/unlisted{CTRL_S}"), "vllm/unlisted ·");
    tty.ask("Again", "Greetings from unlisted.");
    assert_eq!(saved(&project), json!({ "model": "vllm/unlisted" }));
}

#[test]
fn login_works_in_the_same_conversation_and_logout_removes_the_key() {
    let local = StandIn::start(State::default());
    let hosted = StandIn::with_key();
    let (project, _closed) = without_model(json!({ "providers": {
        "vllm": { "baseUrl": local.url },
        "mistral": { "baseUrl": hosted.url, "apiKeyEnv": "UNSET" },
    } }));
    let mut tty = Tty::open(&project, &["--model", "vllm/coder"]);
    tty.expect("/logout\r", "No key is saved");
    tty.press("/login\r");
    pick(&mut tty, "Another provider", "Choose the provider");
    tty.expect("mistral\r", "Your API key for Mistral");
    tty.expect(&format!("{RIGHT_KEY}\r"), "mistral/poet");
    tty.press("poet\r");
    pick(&mut tty, "In this conversation only", "mistral/poet ·");
    tty.ask(&format!("My key is {RIGHT_KEY}"), "Greetings from poet.");
    let holders = project.sh(&format!(
        "grep -rl {RIGHT_KEY} ~ --include='*.jsonl' || true"
    ));
    assert_lacks(&holders, &["projects"]);

    tty.press("/logout\r");
    pick(&mut tty, "mistral", "still has the key");
    assert_eq!(saved(&project), json!({}));
}

#[test]
fn a_long_rate_limit_is_counted_down_until_another_model_is_chosen() {
    let limited = StandIn::start(State {
        rate_limit: Some(5400),
        ..State::default()
    });
    let local = StandIn::start(State::default());
    let (project, _closed) = without_model(json!({ "providers": {
        "lab": { "baseUrl": limited.url },
        "vllm": { "baseUrl": local.url },
    } }));
    let mut tty = Tty::open(&project, &["--model", "lab/coder"]);
    tty.expect("Hello\r", "going on in 1h 29m");
    tty.wait_for("/model");
    tty.expect(ESC, "Interrupted");
    tty.expect("\r", "going on in 1h 29m");
    tty.expect("/model\r", "Choose the model");
    tty.expect("vllm/poet\r", "Greetings from poet.");
}

#[test]
fn login_under_a_profile_leaves_the_usual_key_alone() {
    let local = StandIn::start(State::default());
    let hosted = StandIn::with_key();
    let (project, _closed) =
        without_model(json!({ "providers": { "vllm": { "baseUrl": local.url } } }));
    let mut settings = json!({
        "providers": { "mistral": { "apiKey": "personal-key" } },
        "profiles": { "work": { "providers": { "mistral": { "baseUrl": hosted.url } } } },
    });
    project.write(SETTINGS, settings.to_string());
    let mut tty = Tty::open(&project, &["--profile", "work", "--model", "vllm/coder"]);
    tty.press("/login\r");
    pick(&mut tty, "Another provider", "Choose the provider");
    tty.expect("mistral\r", "Your API key for Mistral");
    tty.expect(&format!("{RIGHT_KEY}\r"), "mistral/poet");
    tty.press("poet\r");
    pick(&mut tty, "In this conversation only", "mistral/poet ·");
    tty.ask("Hello", "Greetings from poet.");

    settings["profiles"]["work"]["providers"]["mistral"]["apiKey"] = RIGHT_KEY.into();
    assert_eq!(saved(&project), settings);
}
