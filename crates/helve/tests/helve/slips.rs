//! What weak models get wrong.

use serde_json::json;

use crate::model::{Step, bash, call, say};
use crate::project::{Project, assert_has, assert_lacks};

fn written(command: &str) -> Step {
    let call = json!({ "name": "Bash", "arguments": { "command": command } });
    say(&format!("<tool_call>{call}</tool_call>"))
}

#[test]
fn an_empty_reply_is_asked_again() {
    let project = Project::new();
    project.model.script([say(""), say(" \n"), say("Here.")]);
    assert_eq!(project.ask(&[]).stdout, "Here.\n");
}

#[test]
fn silence_fails_the_run_unless_work_was_done() {
    let project = Project::new();
    project.model.script((0..4).map(|_| say("")));
    project.run(&["-p", "Go."]).fails_with(&["empty replies"]);

    project.model.script([bash("touch made")]);
    project.model.script((0..4).map(|_| say("")));
    let run = project.ask(&["--allowedTools", "Bash"]);
    assert_has(&run.stderr, &["gave no account"]);
}

#[test]
fn a_written_call_runs_only_once_the_model_insists() {
    let project = Project::new();
    project.model.script([
        written("touch echoed"),
        written("touch meant"),
        written("touch next"),
    ]);
    assert_eq!(project.ask(&["--allowedTools", "Bash"]).stdout, "Done.\n");
    assert!(!project.has("echoed"));
    assert!(project.has("meant") && project.has("next"));
}

#[test]
fn a_written_call_passes_the_gate() {
    let project = Project::new();
    project
        .model
        .script([written("touch made"), written("touch made")]);
    project.ask(&[]);
    assert!(!project.has("made"));
    assert_has(&project.model.last_heard(), &["needs approval"]);
}

#[test]
fn two_failing_calls_in_turn_are_a_loop_too() {
    let project = Project::new();
    let read = |number: u32| {
        call(
            "Read",
            json!({ "file_path": format!("gone-{}", number % 2) }),
        )
    };
    project.model.script((0..40).map(read));
    project
        .run(&["-p", "Go."])
        .fails_with(&["same failing call to Read"]);
    assert_has(&project.model.last_heard(), &["same Read call 3 times"]);
    assert_eq!(project.model.requests().len(), 19);
}

#[test]
fn a_test_that_fails_after_each_change_is_no_loop() {
    let project = Project::new();
    for _ in 0..12 {
        project
            .model
            .script([bash("ls passed"), bash("echo x >> changes")]);
    }
    project.ask(&["--allowedTools", "Bash"]);
    assert_lacks(&project.model.last_heard(), &["same Bash call"]);
}

#[test]
fn looking_at_the_same_thing_between_failures_is_no_progress() {
    let project = Project::new();
    for _ in 0..20 {
        project.model.script([
            call("Read", json!({ "file_path": "gone" })),
            call("Glob", json!({ "pattern": "*" })),
        ]);
    }
    project
        .run(&["-p", "Go."])
        .fails_with(&["same failing call to Read"]);
}

#[test]
fn a_model_that_has_made_a_real_call_must_insist_again() {
    let project = Project::new();
    project
        .model
        .script([written("touch one"), bash("true"), written("touch two")]);
    project.ask(&["--allowedTools", "Bash"]);
    assert!(!project.has("one") && !project.has("two"));
}
