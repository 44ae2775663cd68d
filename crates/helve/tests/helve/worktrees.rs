//! Making, seeding and removing worktrees, with the real git.

use serde_json::json;

use crate::model::{Step, bash, call};
use crate::project::{Project, assert_has};

const FLAGS: [&str; 4] = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"];
const WORKTREE: &str = ".claude/worktrees/w";

fn repository() -> Project {
    let project = Project::new();
    project.write(
        "~/.gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    project.write(".gitignore", "*.local\nmodules\n");
    project.write("kept/a", "a");
    project.write("other/b", "b");
    project.sh("git init -q; git add -A; git commit -qm First");
    project
}

fn enter() -> Step {
    call("EnterWorktree", json!({ "name": "w" }))
}

fn remove() -> Step {
    call("ExitWorktree", json!({ "action": "remove" }))
}

#[test]
fn a_repositorys_hooks_run_only_once_it_is_trusted() {
    let project = repository();
    project.write(".git/hooks/post-checkout", "#!/bin/sh\ntouch ~/hooked\n");
    project.sh("chmod +x .git/hooks/post-checkout");
    project.ask(&["--worktree", "before"]);
    assert!(project.has(".claude/worktrees/before/kept/a"));
    assert!(!project.has("~/hooked"));

    project.run(&["trust"]).ok();
    project.ask(&["--worktree", "after"]);
    assert!(project.has("~/hooked"));
    assert_eq!(project.sh("git status --short"), "");
    assert_eq!(project.sh("grep -c worktrees .git/info/exclude"), "1\n");
}

#[test]
fn a_worktree_is_seeded_and_is_removed_if_that_is_all_it_holds() {
    let project = repository();
    project.write(".worktreeinclude", "wanted.local\n");
    for name in ["wanted.local", "unwanted.local", "modules/m"] {
        project.write(name, "x");
    }
    let worktree = json!({ "symlinkDirectories": ["modules"], "sparsePaths": ["kept"] });
    project.settings(json!({ "worktree": worktree }));
    project.model.script([enter(), bash("ls -F"), remove()]);
    project.ask(&FLAGS);

    let (_, listing) = &project.model.results()[1];
    assert_eq!(listing.trim(), "kept/\nmodules@\nwanted.local");
    assert!(!project.has(WORKTREE));
    assert!(project.has("modules/m"));
    assert_eq!(project.sh("git branch --list worktree-w"), "");
}

#[test]
fn work_that_is_nowhere_else_is_named_and_kept() {
    let ignored_file = json!({ "file_path": "notes.local", "content": "x" });
    for (work, named) in [
        (bash("touch new"), "new"),
        (bash("git commit -q --allow-empty -m Mine"), "1 commit"),
        (call("Write", ignored_file), "notes.local"),
    ] {
        let project = repository();
        project.model.script([enter(), work, remove()]);
        project.ask(&FLAGS);

        let (succeeded, text) = &project.model.results()[2];
        assert!(!succeeded, "{text}");
        assert_has(text, &["Nothing was removed", named]);
        assert!(project.has(WORKTREE));
    }
}

#[test]
fn a_name_cannot_lead_out_of_the_folder() {
    let project = repository();
    let run = project.tool("EnterWorktree", json!({ "name": "../out" }), &[]);
    run.fails_with(&["a name is up to 64"]);
    assert!(!project.has(".claude"));
}
