use crate::model::{Step, bash, say};
use crate::project::{Project, assert_has, assert_lacks};

const TOO_LONG: Step = Step::Status(400, "prompt is too long: 210000 tokens > 200000 maximum");

#[test]
fn with_no_summary_to_be_had_the_turn_still_goes_on() {
    let project = Project::new();
    project
        .model
        .script([bash("echo finding-$((6*7))"), TOO_LONG, say("Recovered.")]);
    project
        .model
        .script_for("aside", [Step::Status(400, "no summaries here")]);
    assert_eq!(
        project
            .run(&["-p", "Mend the oven.", "--allowedTools", "Bash"])
            .ok()
            .stdout,
        "Recovered.\n"
    );
    assert_has(
        &project.model.last_heard(),
        &["No model could summarise", "Mend the oven.", "finding-42"],
    );
}

#[test]
fn a_model_that_is_down_costs_no_history() {
    let mut project = Project::new();
    project.set_env("CLAUDE_CODE_MAX_RETRIES", "0");
    project
        .model
        .script([say("Early-reply."), Step::Status(529, "overloaded")]);
    project.ask(&[]);
    project
        .run(&["-p", "/compact", "--continue"])
        .fails_with(&["overloaded"]);
    project.ask(&["--continue"]);
    assert_has(&project.model.last_heard(), &["Early-reply."]);
}

#[test]
fn a_prompt_that_can_never_fit_does_not_spoil_the_session() {
    let project = Project::new();
    project.model.script([say("Hello."), TOO_LONG, TOO_LONG]);
    project
        .model
        .script_for("aside", [say("The user said hello.")]);
    project.ask(&[]);
    project
        .run(&["-p", "An-enormous-paste", "--continue"])
        .fails_with(&["too long"]);
    project.ask(&["--continue"]);
    assert_has(&project.model.last_heard(), &["The user said hello."]);
    assert_lacks(&project.model.last_heard(), &["An-enormous-paste"]);
}

#[test]
fn a_loaded_skill_and_the_task_list_outlive_a_summary() {
    let project = Project::new();
    project.write(
        ".claude/skills/bake/SKILL.md",
        "---\ndescription: Bakes.\n---\nPreheat-first.\n",
    );
    let task = crate::model::call(
        "TaskCreate",
        serde_json::json!({ "subject": "Knead-it", "description": "" }),
    );
    project.model.script([task, TOO_LONG]);
    project.run(&["-p", "/bake"]).ok();
    assert_has(
        &project.model.last_heard(),
        &[
            "replaced by this summary",
            "Preheat-first.",
            "#1 [pending] Knead-it",
        ],
    );
}
