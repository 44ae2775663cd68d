//! Scripts past the limits ask, and no script overflows the stack.

use helve_policy::{Reason, Verdict};

use crate::fixture::Project;

#[test]
fn huge_and_deep_scripts_ask() {
    let project = Project::new();
    let policy = project.policy("allow Bash");
    let nest = |open: &str, close: &str, depth: usize| {
        format!("{}ls{}", open.repeat(depth), close.repeat(depth))
    };
    let mut scripts = vec![
        "ls; ".repeat(1_000_000),
        format!("echo {}", "a".repeat(10_000)),
    ];
    for depth in [30, 400, 100_000] {
        scripts.extend([
            nest("( ", " )", depth),
            nest("{ ", "; }", depth),
            nest("echo $(", ")", depth),
            nest("echo \"${a:-", "}\"", depth),
            nest("if ls; then ", "; fi", depth),
            nest("{ echo '}'; ", "; }", depth),
            nest("eval ", "", depth),
            nest("env ", "", depth),
            nest("(", "", depth),
            nest("for a in 1 2 3 4; do ", "; done", depth),
        ]);
    }
    for script in scripts {
        let decision = project.run(&policy, &script);
        let head: String = script.chars().take(40).collect();
        assert!(
            decision.verdict == Verdict::Ask && matches!(decision.reason, Reason::Unclear(_)),
            "{head}"
        );
    }
}

#[test]
fn long_flat_scripts_are_analysed() {
    let project = Project::new();
    let policy = project.policy("");
    let scripts = [
        format!("[[ {}a ]]", "! ".repeat(4_000)),
        format!("[[ {}a ]]", "a && ".repeat(1_900)),
        "echo $(pwd) && ".repeat(600) + "ls",
        format!("cat <<'EOF'\n{}EOF", "it's ((( \" `\n".repeat(10_000)),
    ];
    for script in scripts {
        let decision = project.run(&policy, &script);
        assert_eq!(decision.verdict, Verdict::Allow, "{}", decision.reason);
    }
}

#[test]
fn a_here_document_with_an_empty_delimiter_is_judged() {
    let project = Project::new();
    let policy = project.policy("deny Bash(rm *)");
    for opening in ["<<''", "<<\"\"", "<<-''", "<< ''\"\""] {
        for ending in [
            "", " a &b  ", " \\", " \\\n", " # note", " <<B ", " $(", " | (", "\ntext",
        ] {
            let script = format!("rm a; cat {opening}{ending}");
            assert_eq!(
                project.run(&policy, &script).verdict,
                Verdict::Deny,
                "{script}"
            );
        }
    }
}
