//! From nothing set up to the prompt.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::tty::{HELVE, IDLE, Tty};
use crate::model::{Model, Step};
use crate::project::{KEY, Project, assert_has, assert_lacks};
use crate::stand_in;

fn without_model() -> Project {
    let mut project = Project::new();
    project
        .env
        .retain(|(name, _)| !name.starts_with("ANTHROPIC_"));
    project
}

#[test]
fn a_key_for_anthropic_is_tried_and_trust_is_asked_once() {
    let model = Model::start();
    let anthropic = json!({ "baseUrl": model.url, "apiKeyEnv": "UNSET" });
    let settings = json!({ "providers": { "anthropic": anthropic } });
    let (project, _closed) = stand_in::without_model(settings);
    let mut tty = Tty::spawn(&project, &[HELVE]);
    tty.wait_for("1. Anthropic");
    tty.expect("1", "Your API key for Anthropic");
    tty.paste(&format!(" {KEY}\n"));
    tty.expect("\r", "› sonnet");
    tty.expect("\r", "Do you trust");
    assert_eq!(model.requests().len(), 1);
    tty.expect("1", "% context");
    assert_lacks(&tty.raw(), &[KEY]);
    tty.quit();

    let mut tty = Tty::spawn(&project, &[HELVE]);
    tty.wait_for(IDLE);
    tty.ask("Hello", "Done.");
    tty.expect("/status\r", "providers.anthropic.apiKey");
}

#[test]
fn nothing_of_a_folder_runs_before_it_is_trusted() {
    let project = Project::new();
    let hooks =
        json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch ran" }] }] });
    project.write(
        ".claude/settings.json",
        json!({ "hooks": hooks }).to_string(),
    );
    let mut tty = Tty::spawn(&project, &[HELVE]);
    tty.wait_for("Do you trust");
    tty.press("2");
    assert_eq!((tty.wait_for_exit(), project.has("ran")), (1, false));

    let mut tty = Tty::spawn(&project, &[HELVE]);
    tty.wait_for("Do you trust");
    tty.expect("1", "% context");
    assert!(project.has("ran"));
}

#[test]
fn doctor_names_each_remedy() {
    let project = Project::new();
    assert_has(
        &project.run(&["doctor"]).ok().stdout,
        &[
            "✓ Model: claude-sonnet-4-5 answers",
            "! Trust",
            "helve trust",
        ],
    );
    project.write("~/.claude/settings.json", "{ broken");
    project
        .model
        .script_for("aside", [Step::Status(401, "bad key")]);
    project.run(&["doctor"]).fails_with(&[
        "✗ Settings",
        "not valid JSON",
        "✗ Model",
        "ANTHROPIC_API_KEY",
    ]);
    without_model()
        .run(&["doctor"])
        .fails_with(&["No model is set up"]);
}

#[test]
fn a_local_model_that_cannot_start_says_why() {
    let mut project = without_model();
    project.set_env("PATH", project.path("~/bin").to_str().unwrap());
    let run = |name: &str| project.run(&["-p", "Go.", "--model", name]);
    run("local/m.gguf").fails_with(&["llama-server is not on PATH"]);
    project.write(
        "~/bin/llama-server",
        "#!/bin/sh\necho \"bad magic in $2\"; exit 1",
    );
    std::fs::set_permissions(
        project.path("~/bin/llama-server"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    run("local/m.gguf").fails_with(&["m.gguf is not a file"]);
    project.write("m.gguf", "");
    run("local/m.gguf").fails_with(&["bad magic in", "work/m.gguf"]);
    project.write(
        ".claude/settings.json",
        json!({ "model": "local/m.gguf" }).to_string(),
    );
    project.run(&["-p", "Go."]).fails_with(&["helve trust"]);
}
