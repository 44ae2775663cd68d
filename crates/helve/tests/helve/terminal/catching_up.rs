//! What happened while the terminal was not looking: behind an editor, or before a kill.

use serde_json::json;

use super::tty::{HELVE, IDLE, Tty, UP};
use crate::model::{Step, bash, say};
use crate::project::{Project, assert_has, assert_lacks, wait_until};

/// More than a subscriber's queue holds.
const PIECES: usize = 5000;

#[track_caller]
fn assert_shown_once(tty: &Tty, texts: &[&str]) {
    let history = tty.history().join("\n");
    for text in texts {
        assert_eq!(history.matches(text).count(), 1, "{text:?} in:\n{history}");
    }
}

#[test]
fn a_reply_and_a_question_that_came_behind_the_editor_are_shown_once() {
    let mut project = Project::new();
    project.write(
        "~/editor",
        "touch editing; until [ -e asked ]; do sleep 0.05; done",
    );
    project.set_env("EDITOR", "bash ~/editor");
    let hook = json!({ "type": "command", "command": "touch asked" });
    project.settings(json!({ "hooks": { "PermissionRequest": [{ "hooks": [hook] }] } }));

    let mut pieces = vec!["The opening.\n\nHalf a sen", "tence.\n\n"];
    pieces.extend(["z "; PIECES]);
    pieces.push("\n\nThe close.");
    let editing = project.path("editing");
    project.model.script([Step::Paused {
        blocks: vec![
            json!({ "type": "text", "text": pieces }),
            json!({ "type": "tool_use", "name": "Bash", "input": { "command": "echo >> runs" } }),
        ],
        at: "tence.",
        wait: Box::new(move || wait_until(|| editing.exists())),
    }]);

    let mut tty = Tty::open(&project, &[]);
    tty.expect("Go\r", "Half a sen");
    tty.press("\x07");
    tty.wait_for_question("Allow Bash?");
    assert_shown_once(
        &tty,
        &[
            "The opening.",
            "Half a sen",
            "Half a sentence.",
            "The close.",
            "Allow Bash?",
        ],
    );
    let history = tty.history().join("\n");
    let words = history.split_whitespace();
    assert_eq!(words.filter(|&word| word == "z").count(), PIECES);

    tty.expect("1", "Done.");
    tty.wait_for(IDLE);
    assert_eq!(project.read("runs"), "\n");
}

/// A new terminal on a conversation that was killed with `Left waiting` queued behind a command.
fn continue_with_a_queued_message(project: &Project) -> Tty {
    project
        .model
        .script([bash("echo begun-$((1+1)); sleep 600")]);
    let mut tty = Tty::open(project, &["--allowedTools", "Bash"]);
    tty.expect("Go\r", "│ begun-2");
    tty.expect("Left waiting\r", "↳ Left waiting · queued");
    tty.kill(project);

    let tty = Tty::open(project, &["--continue"]);
    tty.wait_for("↳ Left waiting · goes before your next message, ↑ to edit");
    tty.wait_for("A message was still queued");
    assert_eq!(project.model.requests().len(), 1);
    tty
}

#[test]
fn a_message_queued_before_a_kill_goes_before_the_next() {
    let project = Project::new();
    let mut tty = continue_with_a_queued_message(&project);
    tty.ask("Typed later", "Done.");
    wait_until(|| project.model.last_heard().contains("Typed later"));
    tty.wait_for("❯ Typed later");
    for text in [project.model.last_heard(), tty.screen()] {
        let (before, _) = text.split_once("Typed later").unwrap();
        assert_has(before, &["Left waiting"]);
        assert_eq!(text.matches("Left waiting").count(), 1, "{text}");
    }
}

#[test]
fn a_message_queued_before_a_kill_can_be_taken_back() {
    let project = Project::new();
    let mut tty = continue_with_a_queued_message(&project);
    tty.expect(UP, "❯ Left waiting");
    assert_lacks(&tty.screen(), &["↳"]);
    tty.ask("\x15Something else", "Done.");
    assert_has(&project.model.last_heard(), &["Something else"]);
    assert_lacks(&project.model.last_heard(), &["Left waiting"]);
}

#[test]
fn a_question_open_at_a_kill_is_asked_again_and_its_call_runs_once() {
    let project = Project::new();
    project
        .model
        .script([bash("echo ran >> runs"), say("It has run.")]);
    let mut tty = Tty::open(&project, &[]);
    tty.press("Go\r");
    tty.wait_for_question("Allow Bash?\n  echo ran >> runs");
    tty.kill(&project);

    let mut tty = Tty::spawn(&project, &[HELVE, "--continue"]);
    tty.wait_for_question("Allow Bash?\n  echo ran >> runs");
    assert!(!project.has("runs"));
    tty.expect("1", "It has run.");
    tty.wait_for(IDLE);
    assert_eq!(project.read("runs"), "ran\n");
    assert!(matches!(project.model.results()[..], [(true, _)]));
    assert_shown_once(&tty, &["❯ Go", "Bash echo ran >> runs"]);
}
