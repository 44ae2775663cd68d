//! What a session leaves on disk: its transcript, and the debug log.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::model::{Step, bash, say};
use crate::project::{KEY, Project, assert_has, assert_lacks, wait_until};

#[test]
fn the_debug_log_tells_what_happened_and_holds_no_key() {
    const HELPERS_KEY: &str = "from-the-helper-0123456789";
    let mut project = Project::new();
    project.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
    project.set_env("OTHER_API_KEY", KEY);
    project.write("~/key", HELPERS_KEY);
    let hook =
        json!({ "type": "command", "command": "cat ~/key; echo hook-said $OTHER_API_KEY >&2" });
    project.settings(json!({
        "apiKeyHelper": "cat ~/key",
        "hooks": { "PreToolUse": [{ "hooks": [hook] }] },
    }));
    project
        .model
        .script([Step::Status(529, "busy"), bash(&format!("touch {KEY}"))]);
    project.ask(&["--debug-file", "debug.log"]);

    let log = project.read("debug.log");
    assert_has(
        &log,
        &[
            "settings.json",
            "status=529",
            "hook-said",
            "verdict=Ask",
            "a turn has ended",
        ],
    );
    assert_lacks(&log, &[KEY, HELPERS_KEY]);
}

#[test]
fn a_run_in_which_nothing_is_said_leaves_nothing_to_continue() {
    let project = Project::new();
    let hook = json!({ "type": "command", "command": "! grep -q Refused || exit 2" });
    project.settings(json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [hook] }] } }));
    project.model.script([say("Early-reply.")]);
    project.ask(&[]);
    project.run(&["-p", "Refused."]).ok();
    project.run(&["--init-only"]).ok();

    let sessions = project.path("~/.local/state/helve/sessions");
    let folder = fs::read_dir(sessions)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let is_transcript = |entry: &fs::DirEntry| entry.path().extension() == Some("jsonl".as_ref());
    assert_eq!(
        fs::read_dir(folder)
            .unwrap()
            .flatten()
            .filter(is_transcript)
            .count(),
        1
    );
    project.ask(&["--continue"]);
    assert_has(&project.model.last_heard(), &["Early-reply."]);
}

#[test]
fn a_fork_drops_the_queue_that_a_resume_keeps() {
    let project = Project::new();
    let id = project.ask(&["--output-format", "json"]).lines()[0]["session_id"].clone();
    let id = id.as_str().unwrap();
    let queued = json!({ "type": "queued", "input": {
        "kind": "prompt",
        "id": "00000000-0000-4000-8000-000000000001",
        "content": [{ "type": "text", "text": "Left-over." }],
        "typed": "Left-over.",
        "delivery": "own_turn",
    } });
    project.sh(&format!(
        "echo '{queued}' >> $(ls ~/.local/state/helve/sessions/*/{id}.jsonl)"
    ));

    project.ask(&["--resume", id, "--fork-session"]);
    assert_lacks(&project.model.last_heard(), &["Left-over."]);
    assert_has(&project.ask(&["--resume", id]).stderr, &["still queued"]);
    assert_has(&project.model.last_heard(), &["Left-over."]);
}

#[test]
fn a_debug_log_that_nobody_reads_holds_nothing_up() {
    let project = Project::new();
    let long_name = "x".repeat(200);
    for number in 0..200 {
        project
            .model
            .script([bash(&format!("touch {long_name}{number}"))]);
    }
    let mut helve = project.helve(&["-p", "Go.", "--debug"]);
    let mut child = helve
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
}
