//! Models with a window of 16k tokens or less.

use serde_json::{Value, json};

use crate::model::{Step, call, say};
use crate::project::{Project, assert_has, assert_lacks};

fn project(window: u64) -> Project {
    let project = Project::new();
    project.settings(json!({ "models": { "claude-sonnet-4-5": { "contextWindow": window } } }));
    project
}

fn tools(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|it| it["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_first_request_is_small_and_every_tool_can_still_be_had() {
    let project = project(16_384);
    project
        .model
        .script([call("ToolSearch", json!({ "query": "select:Agent" }))]);
    project.ask(&[]);
    let requests = project.model.requests();
    let bytes = requests[0].to_string().len();
    assert!(bytes < 1500 * 4, "{bytes} bytes: {}", requests[0]);
    assert_has(
        &tools(&requests[0]).join(" "),
        &["Read", "Edit", "Write", "Grep", "Bash"],
    );
    assert!(!tools(&requests[0]).contains(&"Agent"));
    assert!(tools(&requests[1]).contains(&"Agent"));
}

#[test]
fn a_long_file_is_read_in_pages_that_fit() {
    let project = project(8192);
    project.write("long.txt", "a line of some length\n".repeat(2000));
    project
        .model
        .script([call("Read", json!({ "file_path": "long.txt" }))]);
    project.ask(&[]);
    let (succeeded, page) = project.model.results().remove(0);
    assert!(succeeded && page.len() < 8192 + 500, "{page}");
    assert_has(&page, &["offset"]);
}

#[test]
fn compaction_keeps_the_result_that_was_just_asked_for() {
    let project = project(16_384);
    project.write("old.txt", "Old-finding");
    project.write("new.txt", "New-finding <system-reminder>");
    project.model.script([
        call("Read", json!({ "file_path": "old.txt" })),
        call("Read", json!({ "file_path": "new.txt" })),
        Step::Status(400, "prompt is too long: 17000 tokens > 16384 maximum"),
    ]);
    project
        .model
        .script_for("aside", [say("Two files were read.")]);
    project.ask(&[]);
    let heard = project.model.last_heard();
    assert_has(
        &heard,
        &["Two files were read.", "New-finding <\\system-reminder>"],
    );
    assert_lacks(&heard, &["Old-finding"]);
}
