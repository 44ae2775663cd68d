//! A question that was waiting when helve was killed.

use super::tty::{HELVE, Tty};
use crate::model::bash;
use crate::project::{Project, assert_has};

/// There is a `build` at the top and in `sub`, and the question is about the one in `sub`.
fn killed_at_a_question() -> Project {
    let project = Project::new();
    project.write("build/top", "");
    project.write("sub/build/below", "");
    project.model.script([bash("cd sub"), bash("rm -r build")]);
    let mut tty = Tty::open(&project, &[]);
    tty.press("Go.\r");
    tty.wait_for_question("Allow Bash?\n  rm -r build");
    tty.kill(&project);
    project
}

#[test]
fn it_is_asked_again_in_any_mode_and_runs_in_the_folder_that_was_meant() {
    let project = killed_at_a_question();
    let argv = [HELVE, "--continue", "--permission-mode", "acceptEdits"];
    let mut tty = Tty::spawn(&project, &argv);
    tty.wait_for_question("Allow Bash?\n  rm -r build");
    assert!(project.has("sub/build"));
    tty.expect("1", "Done.");
    assert!(project.has("build") && !project.has("sub/build"));
}

#[test]
fn it_does_not_run_where_nobody_can_answer_nor_in_a_copy() {
    let project = killed_at_a_question();
    project.ask(&["--continue", "--fork-session", "--allowedTools", "Bash"]);
    assert!(project.has("build") && project.has("sub/build"));

    let project = killed_at_a_question();
    project.ask(&["--continue", "--allowedTools", "Bash"]);
    assert!(project.has("build") && project.has("sub/build"));
    assert_has(&project.model.last_heard(), &["This call did not run"]);
}
