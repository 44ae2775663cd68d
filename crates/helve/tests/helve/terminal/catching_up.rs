//! What happened while the terminal was not looking: behind an editor, or before a kill.

use serde_json::json;

use super::tty::{IDLE, Tty};
use crate::model::Step;
use crate::project::{Project, wait_until};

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
