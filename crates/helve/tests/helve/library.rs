//! The library, through the example that the docs show.

use std::path::Path;

use serde_json::json;

use crate::model::{bash, call, say};
use crate::project::{Project, Run, assert_has};

/// `cargo test` builds the examples beside the binary. With `--test`, build them first.
fn run_example(project: &Project) -> Run {
    let example = Path::new(env!("CARGO_BIN_EXE_helve")).with_file_name("examples/embed");
    assert!(example.exists(), "run `cargo build --examples` first");
    Run::of(&mut project.command(example)).ok()
}

#[test]
fn the_example_runs_its_own_tool_and_answers_questions() {
    let project = Project::new();
    project.model.script([
        call("Weather", json!({ "city": "Bergen" })),
        bash("touch made"),
        say("Take one."),
    ]);
    assert_eq!(run_example(&project).stdout, "Take one.\nDone.\n");
    assert_has(
        &project.model.last_heard(),
        &["It is raining in Bergen.", "Only Weather may run."],
    );
    assert!(!project.has("made"));
}

#[test]
fn it_obeys_the_same_settings_as_the_binary() {
    let project = Project::new();
    project.write(
        "~/.claude/agents/poet.md",
        "---\nname: poet\ndescription: Rhymes.\n---\nRhyme-always.\n",
    );
    project.settings(json!({ "agent": "poet" }));
    run_example(&project);
    assert_has(
        &project.model.requests()[0]["system"].to_string(),
        &["Rhyme-always."],
    );
}
