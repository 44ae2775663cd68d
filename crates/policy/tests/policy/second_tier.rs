//! Decisions on the parse of a real `pwsh`.

use std::io::Write;
use std::process::{Command, Stdio};

use helve_policy::Verdict::{Allow, Ask, Deny};
use helve_policy::{Call, powershell};
use helve_protocol::{Access, Dialect, Script};

use crate::fixture::Project;

fn digest(script: &str) -> String {
    let mut pwsh = Command::new("pwsh");
    pwsh.args([
        "-NoProfile",
        "-NonInteractive",
        "-Command",
        powershell::PARSER_SCRIPT,
    ]);
    let mut child = pwsh
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("pwsh: {error}"));
    child
        .stdin
        .take()
        .unwrap()
        .write_all(script.as_bytes())
        .unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn powershell_is_decided_on_its_own_parse() {
    let project = Project::new();
    let policy =
        project.policy("allow PowerShell(make *); deny PowerShell(Remove-Item *); deny Read(.env)");
    for (text, verdict) in [
        (
            "Get-ChildItem src | Where-Object { $_.Length -gt 1 } | Select-Object -First 3",
            Allow,
        ),
        (
            "$n = gc a.txt; Write-Output \"é $n Remove-Item a\" 2>$null",
            Allow,
        ),
        ("git log -3; MAKE all", Allow),
        ("Get-Content -Path:..\\outside\\a", Ask),
        ("Get-ChildItem Env:", Ask),
        ("Write-Output a > b", Ask),
        ("[IO.File]::Delete('a.txt')", Ask),
        ("gci | % Delete", Ask),
        ("$env:PATH = '.'; git log", Ask),
        ("& $program", Ask),
        ("if (", Ask),
        ("Write-Output \"$(DEL a.txt)\"", Deny),
        ("gci | ForEach-Object { & 'ri' $_ }", Deny),
        ("Get-Content a.txt, .env", Deny),
    ] {
        let accesses = &[Access::Run(Script {
            dialect: Dialect::PowerShell(Some(digest(text))),
            ..project.script(text)
        })];
        let decision = project.with_call("PowerShell", |call| {
            policy.decide(&Call { accesses, ..call })
        });
        assert_eq!(decision.verdict, verdict, "{text}: {}", decision.reason);
        assert!(!decision.reason.to_string().contains("no answer"), "{text}");
    }
}
