//! The official client libraries, driving the real binary.

use serde_json::json;

use super::{node_modules, script};
use crate::model::{bash, call, say};
use crate::project::{Project, Run, assert_has};

const HELVE: &str = env!("CARGO_BIN_EXE_helve");

#[test]
fn the_python_mcp_client_borrows_the_tools_with_no_model() {
    let mut project = Project::new();
    project
        .env
        .retain(|(name, _)| !name.starts_with("ANTHROPIC"));
    project.settings(json!({
        "permissions": { "allow": ["Edit", "Bash(sh *)"], "deny": ["Read(./secret.txt)"] },
    }));
    project.write("a.txt", "alpha\n");
    project.write("secret.txt", "hidden\n");
    Run::of(
        project
            .command("python3")
            .args([&script("mcp_client.py"), HELVE]),
    )
    .ok();
    assert_eq!(
        (
            project.read("a.txt"),
            project.has("refused"),
            project.has("approved")
        ),
        ("beta\n".to_owned(), false, true)
    );
}

#[test]
fn the_python_acp_client_approves_cancels_and_loads() {
    let project = Project::new();
    project.write(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Bash"]}}"#,
    );
    let write = |name| call("Write", json!({ "file_path": name, "content": "alpha\n" }));
    project.model.script([
        write("yes.txt"),
        write("no.txt"),
        say("Written."),
        bash("touch started; sleep 60; touch finished"),
    ]);
    Run::of(
        project
            .command("python3")
            .args([&script("acp_client.py"), HELVE]),
    )
    .ok();
    assert_eq!(
        ["yes.txt", "no.txt", "started", "finished"].map(|name| project.has(name)),
        [true, false, true, false]
    );
    assert_has(
        &project.model.last_heard(),
        &["First prompt.", "After loading."],
    );
}

#[test]
fn the_typescript_sdk_runs_a_query_with_a_permission_callback() {
    let project = Project::new();
    project
        .model
        .script([bash("touch allowed"), bash("touch denied"), say("Over.")]);
    let sdk = format!("{}/@anthropic-ai/claude-agent-sdk/sdk.mjs", node_modules());
    let run = Run::of(
        project
            .command("node")
            .args([&script("sdk_query.mjs"), &sdk, HELVE]),
    )
    .ok();
    assert_eq!(
        (
            run.stdout.as_str(),
            project.has("allowed"),
            project.has("denied")
        ),
        ("Over.\n", true, false)
    );
    assert_has(&project.model.results()[1].1, &["Not that one."]);
}
