//! Settings through the real binary. How a file is read is tested in the config crate.

use serde_json::json;

use crate::model::{bash, say};
use crate::project::{Project, assert_has, assert_lacks};

#[test]
fn a_guard_that_cannot_be_read_stops_the_run_before_any_request() {
    let project = Project::new();
    let settings = "{\n  \"sandbox\": { \"enabled\": \"ture\" }\n}";
    project.write(".claude/settings.json", settings);
    let run = project.run(&["-p", "Go."]);
    run.fails_with(&[".claude/settings.json", "line 2", "sandbox.enabled"]);
    assert!(project.model.requests().is_empty());
}

#[test]
fn a_profile_is_read_as_any_settings_are() {
    let project = Project::new();
    let settings = r#"{"profiles": {
        "careful": {"permissions": {"Deny": "Bash(touch *)"}},
        "broken": {"sandbox": {"enabled": "ture"}}
    }}"#;
    project.write("~/.claude/settings.json", settings);
    project.model.script([bash("touch made")]);
    project.ask(&["--allowedTools", "Bash", "--profile", "careful"]);
    assert!(!project.has("made"));
    let run = project.run(&["-p", "Go.", "--profile", "broken"]);
    run.fails_with(&["the profile broken", "line 3"]);
}

#[test]
fn the_debug_log_names_each_file_and_holds_no_key() {
    let project = Project::new();
    project.settings(json!({
        "env": { "TOKEN": "variable-0123456789abcdef" },
        "providers": { "own": { "apiKey": ["setting-0123456789abcdef"] } },
        "claudeMdExcludes": ["**/CLAUDE.local.md"],
    }));
    project.write(".claude/settings.json", "{ half");
    project.write("CLAUDE.md", "Be brief.");
    project.write("CLAUDE.local.md", "Be long.");
    project.write(".claude/skills/tidy/SKILL.md", "Tidy up.");
    project.write(".claude/agents/nameless.md", "---\ndescription: No.\n---\n");
    project.model.script([say("Done.")]);
    let run = project.ask(&["--debug-file", "log"]);

    let log = project.read("log");
    for words in [
        ["settings read", "~/.claude/settings.json"],
        ["settings skipped", "not valid JSON"],
        ["instructions read", "CLAUDE.md"],
        ["instructions skipped", "CLAUDE.local.md"],
        ["definition read", "tidy/SKILL.md"],
        ["definition skipped", "nameless.md"],
    ] {
        let tells = |line: &str| words.iter().all(|word| line.contains(word));
        assert!(log.lines().any(tells), "{words:?} is not in:\n{log}");
    }
    assert_has(&run.stderr, &["providers.own.apiKey"]);
    assert_lacks(&(log + &run.stderr), &["0123456789abcdef"]);
}
