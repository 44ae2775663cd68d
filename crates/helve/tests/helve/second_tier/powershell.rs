use serde_json::json;

use crate::model::{Step, call};
use crate::project::{Project, assert_has, assert_lacks};

fn project() -> Project {
    let mut project = Project::new();
    project.set_env("CLAUDE_CODE_USE_POWERSHELL_TOOL", "1");
    project
}

fn pwsh(command: &str) -> Step {
    call("PowerShell", json!({ "command": command }))
}

#[test]
fn output_exit_codes_and_the_folder_carry_as_in_bash() {
    let mut project = project();
    project.write("sub/a.txt", "");
    project.write("env.sh", "export GREETING='héllo 世界'\n");
    project.set_env("CLAUDE_ENV_FILE", "env.sh");
    project.model.script([
        pwsh("Set-Location sub; $env:GREETING # a comment"),
        pwsh("Get-ChildItem | Select-Object Name"),
        pwsh("sh -c 'exit 7'"),
        pwsh("Get-Item missing.txt"),
        pwsh("grep needle a.txt"),
        pwsh("'before'; exit 4"),
        pwsh("throw 'broken'"),
        pwsh("Write-Error oops; [pscustomobject]@{ wide = 'x' * 200; last = 'column' }"),
    ]);
    project.ask(&["--allowedTools", "PowerShell"]);
    let (successes, texts): (Vec<_>, Vec<_>) = project.model.results().into_iter().unzip();
    assert_eq!(
        successes,
        [true, true, false, false, true, false, false, true],
        "{texts:#?}"
    );
    assert_eq!(texts[0], "héllo 世界");
    for (index, word) in [
        (1, "a.txt"),
        (2, "Exit code 7"),
        (3, "missing.txt"),
        (5, "4\nbefore"),
        (6, "broken"),
    ] {
        assert_has(&texts[index], &[word]);
    }
    assert_has(&texts[7], &["oops", "x column"]);
    assert_lacks(&texts.concat(), &["\x1b", "__helve"]);
}

#[test]
fn rules_are_decided_on_powershells_own_parse() {
    let project = project();
    project.write("keep.txt", "kept");
    project.settings(json!({ "permissions": { "deny": ["PowerShell(Remove-Item *)"] } }));
    let run = |command: &str| project.tool("PowerShell", json!({ "command": command }), &[]);
    assert_eq!(run("gc keep.txt").ok().stdout, "kept\n");
    run(r#"Write-Output "$(RI keep.txt)""#).fails_with(&["PowerShell(Remove-Item *)"]);
    run("Set-Content keep.txt lost").fails_with(&["needs approval"]);
    assert_eq!(project.read("keep.txt"), "kept");
}

#[test]
fn it_runs_in_the_background_and_only_when_switched_on() {
    let input = json!({ "command": "'baked'", "run_in_background": true });
    let run = |project: Project| {
        project.tool(
            "PowerShell",
            input.clone(),
            &["--allowedTools", "PowerShell"],
        )
    };
    assert_has(
        &run(project()).ok().stdout,
        &["exit code 0", "ends:\nbaked"],
    );
    run(Project::new()).fails_with(&["PowerShell"]);
}
