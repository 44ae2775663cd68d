//! Managed settings have one fixed place, so bubblewrap shows helve a scratch folder there.

use serde_json::{Value, json};

use super::sandbox::serve;
use crate::model::{bash, call, say};
use crate::project::{Project, Run, assert_has, assert_lacks};

fn managed(project: &Project, settings: &Value, args: &[&str]) -> Run {
    project.write("~/managed/.claude/.keep", "");
    project.write("~/managed/managed-settings.json", settings.to_string());
    let mut bwrap = project.command("bwrap");
    bwrap.args(["--dev-bind", "/", "/", "--tmpfs", "/etc", "--ro-bind"]);
    bwrap
        .arg(project.path("~/managed"))
        .args(["/etc/claude-code", env!("CARGO_BIN_EXE_helve")]);
    Run::of(bwrap.args(args))
}

fn touches(file: &str, event: &str) -> Value {
    json!({ event: [{ "hooks": [{ "type": "command", "command": format!("touch {file}") }] }] })
}

#[test]
fn managed_rules_outrank_the_users() {
    let project = Project::new();
    project.settings(json!({ "permissions": { "allow": ["Bash(make *)"] } }));
    let check = |settings| {
        managed(
            &project,
            &settings,
            &["permissions", "check", "Bash(make all)"],
        )
        .stdout
    };
    assert!(check(json!({})).starts_with("allow"));
    assert!(check(json!({ "permissions": { "deny": ["Bash(make *)"] } })).starts_with("deny"));
    assert!(check(json!({ "allowManagedPermissionRulesOnly": true })).starts_with("ask"));
}

#[test]
fn a_broken_managed_file_stops_the_run() {
    let project = Project::new();
    project.write("~/managed/managed-settings.d/10-team.json", "{");
    managed(&project, &json!({}), &["-p", "Go."]).fails_with(&["10-team.json", "not valid JSON"]);
    assert!(project.model.requests().is_empty());
}

#[test]
fn only_managed_hooks_run_if_the_organisation_says_so() {
    let project = Project::new();
    project.settings(json!({ "hooks": touches("by-user", "Stop"), "disableAllHooks": false }));
    project.model.script([say("Done.")]);
    let settings = json!({ "allowManagedHooksOnly": true, "hooks": touches("by-managed", "Stop") });
    managed(&project, &settings, &["-p", "Go."]).ok();
    assert!(project.has("by-managed") && !project.has("by-user"));
}

#[test]
fn a_list_of_marketplaces_stops_installing() {
    let project = Project::new();
    project.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    let install = |settings| managed(&project, &settings, &["plugin", "install", "./kit"]);
    install(json!({ "strictKnownMarketplaces": [] })).fails_with(&["strictKnownMarketplaces"]);
    install(json!({ "blockedMarketplaces": [{ "source": "github" }] }))
        .fails_with(&["blockedMarketplaces"]);
    install(json!({})).ok();
}

#[test]
fn a_kind_that_is_locked_to_plugins_comes_from_nowhere_else() {
    let kinds = [
        ("skills", "skills"),
        ("agents", "agents"),
        ("mcp", "mcp_servers"),
    ];
    for lock in [
        json!(false),
        json!(true),
        json!(["skills", "hooks"]),
        json!(["agents", "mcp"]),
    ] {
        let project = Project::new();
        for (folder, name) in [
            ("~/.claude", "mine"),
            ("~/kit", "lent"),
            ("~/managed/.claude", "issued"),
        ] {
            let definition = format!("---\nname: {name}\ndescription: One.\n---\nWork.");
            project.write(&format!("{folder}/skills/{name}/SKILL.md"), &definition);
            project.write(&format!("{folder}/agents/{name}.md"), &definition);
        }
        let servers =
            |name: &str| json!({ "mcpServers": { name: { "command": "true", "args": [name] } } });
        project.write("~/.claude.json", servers("mine").to_string());
        project.write("~/kit/.mcp.json", servers("lent").to_string());
        project.write(
            "~/kit/hooks/hooks.json",
            json!({ "hooks": touches("lent", "Stop") }).to_string(),
        );
        project.settings(json!({ "hooks": touches("mine", "Stop") }));
        project.model.script([say("Done.")]);

        let flags = [
            "-p",
            "Go.",
            "--plugin-dir",
            "~/kit",
            "--output-format",
            "stream-json",
            "--verbose",
        ];
        let lines = managed(
            &project,
            &json!({ "strictPluginOnlyCustomization": lock }),
            &flags,
        )
        .ok()
        .lines();
        let init = lines.iter().find(|line| line["subtype"] == "init").unwrap();
        let is_open = |kind| lock != true && !lock.to_string().contains(kind);
        for (kind, key) in kinds {
            let listed = init[key].to_string();
            assert_eq!(listed.contains("mine"), is_open(kind), "{lock}: {listed}");
            assert_has(
                &listed,
                if kind == "mcp" {
                    &["lent"]
                } else {
                    &["lent", "issued"]
                },
            );
        }
        assert_eq!(
            (project.has("mine"), project.has("lent")),
            (is_open("hooks"), true),
            "{lock}"
        );
    }
}

#[test]
fn a_skill_is_no_way_round_locked_hooks() {
    for lock in [json!([]), json!(["hooks"])] {
        let project = Project::new();
        let hooks = touches("hooked", "PreToolUse");
        project.write(
            "~/.claude/skills/tidy/SKILL.md",
            format!("---\nhooks: {hooks}\n---\nTidy up."),
        );
        project.model.script([
            call("Skill", json!({ "skill": "tidy" })),
            bash("true"),
            say("Done."),
        ]);
        let settings = json!({ "strictPluginOnlyCustomization": lock });
        managed(
            &project,
            &settings,
            &["-p", "Go.", "--allowedTools", "Skill"],
        )
        .ok();
        assert_eq!(project.has("hooked"), lock == json!([]));
    }
}

#[test]
fn only_managed_read_paths_open_a_hidden_folder_if_the_organisation_says_so() {
    let project = Project::new();
    project.write("~/secret/key", "the-secret");
    project.write("~/script.sh", "cat ~/secret/key");
    project.settings(json!({ "sandbox": { "filesystem": { "allowRead": ["~/secret/key"] } } }));
    let read = |only_managed: bool| {
        let filesystem =
            json!({ "denyRead": ["~/secret"], "allowManagedReadPathsOnly": only_managed });
        let sandbox =
            json!({ "enabled": true, "failIfUnavailable": true, "filesystem": filesystem });
        let call = ["tool", "Bash", r#"{"command": "sh ~/script.sh"}"#];
        managed(&project, &json!({ "sandbox": sandbox }), &call).stdout
    };
    assert_has(&read(false), &["the-secret"]);
    assert_lacks(&read(true), &["the-secret"]);
}

#[test]
fn only_managed_domains_are_reached_if_the_organisation_says_so() {
    let project = Project::new();
    let (port, _) = serve();
    project.settings(json!({ "sandbox": { "network": { "allowedDomains": ["127.0.0.1"] } } }));
    let fetch = |only_managed: bool| {
        let network = json!({ "allowManagedDomainsOnly": only_managed });
        let sandbox = json!({ "enabled": true, "failIfUnavailable": true, "network": network });
        let call = json!({ "command": format!("curl -fsS --noproxy '' http://127.0.0.1:{port}/") });
        managed(
            &project,
            &json!({ "sandbox": sandbox }),
            &["tool", "Bash", &call.to_string()],
        )
    };
    fetch(false).ok();
    fetch(true).fails_with(&["The sandbox blocked"]);
}
