//! The files in `tests/stored` are as a release wrote them, and are never changed.

use serde_json::json;

use crate::model::call;
use crate::project::{Project, assert_has};
use crate::serve::{runs, trigger};

/// A project whose state folder holds format 1's samples.
pub(crate) fn with_format_1() -> Project {
    let project = Project::new();
    project.ask(&[]);
    project.sh(&format!(
        r#"samples="{}/tests/stored/1" root=$PWD; cd ~/.local/state/helve; own=$(ls sessions)
        for kind in sessions schedules workflows checkpoints/v1; do
            mkdir -p $kind/$own; cp -r "$samples/$kind"/* $kind/$own
        done
        mkdir history; cp "$samples/history.jsonl" history/$own.jsonl
        cp -r "$samples"/{{serve,feedback}} .
        sed "s|/project|$root|" "$samples/trust.json" > trust.json"#,
        env!("CARGO_MANIFEST_DIR")
    ));
    project
}

#[test]
fn a_conversation_with_its_tasks_schedules_and_workflow_resumes() {
    let project = with_format_1();
    let resume = call("Workflow", json!({ "resumeFromRunId": "run-3f3f75fb" }));
    project.model.script([
        call("TaskList", json!({})),
        call("CronList", json!({})),
        resume,
    ]);
    project.ask(&[
        "--resume",
        "00000000-0000-4000-8000-000000000001",
        "--allowedTools",
        "Workflow",
    ]);
    let heard = project.model.last_heard();
    let results = project.model.results();
    assert_has(&heard, &["Set things up.", "Edited a.txt", "All set."]);
    assert_has(&results[6].1, &["Water the plants"]);
    assert_has(
        &results[7].1,
        &["Check the backups.", "Renew the certificate."],
    );
    assert_eq!(heard.matches("The Danube.").count(), 2);
}

#[test]
fn trust_holds() {
    let project = with_format_1();
    project.write(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Bash(make *)"]}}"#,
    );
    assert!(
        project
            .run(&["permissions", "check", "Bash(make all)"])
            .stdout
            .starts_with("allow")
    );
}

#[test]
fn pages_routines_runs_and_drafts_are_all_there() {
    let project = with_format_1();
    let read = |version| {
        json!({
            "action": "read",
            "url": format!("http://localhost/p/66fe8136c2dc?v={version}"),
        })
    };
    assert_has(
        &project
            .tool("Artifact", read(1), &["--allowedTools", "Artifact"])
            .ok()
            .stdout,
        &["# One"],
    );
    assert_has(
        &project
            .tool("Artifact", read(2), &["--allowedTools", "Artifact"])
            .ok()
            .stdout,
        &["# Two"],
    );
    assert_has(
        &trigger(&project, json!({ "action": "list" })).to_string(),
        &["Tidy up.", "0 3 * * *"],
    );
    assert_eq!(runs(&project)[0]["status"], "succeeded");
    project.settings(json!({ "cleanupPeriodDays": 100_000 }));
    assert_has(
        &project.run(&["-p", "/feedback"]).ok().stdout,
        &["The footer flickers"],
    );
}
