//! The git runner against real repositories that name programs.
#![cfg(test)]

use std::process::Command;
use std::time::Duration;

use helve_process::{Git, GitError, Supervisor};
use helve_protocol::{AbsPath, Env};
use tempfile::TempDir;

/// A repository with one changed file, an `origin`, and `$MARK`, a program that leaves a mark.
const SETUP: &str = r#"
    printf '#!/bin/sh\ntouch "$HOME/ran"\nexit 1\n' > "$MARK"; chmod +x "$MARK"
    git config --global user.name Test; git config --global user.email test@example.com
    git init -q; echo one > a; git add a; git commit -qm one; echo two > a
    git clone -q --bare . "$HOME/origin"; git remote add origin "$HOME/origin"
"#;

struct Repository {
    home: AbsPath,
    env: Env,
    _folder: TempDir,
}

impl Repository {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = AbsPath::new(folder.path()).unwrap();
        let mut env = Env::default();
        env.set("PATH", std::env::var_os("PATH").unwrap());
        env.set("HOME", home.as_os_str());
        env.set("MARK", home.join("mark").as_os_str());
        std::fs::create_dir(home.join("work")).unwrap();
        let setup = Command::new("sh")
            .args(["-ec", &format!("{SETUP}\n{script}")])
            .current_dir(home.join("work"))
            .env_clear()
            .envs(env.iter())
            .output()
            .unwrap();
        assert!(setup.status.success(), "{script}\n{setup:?}");
        assert!(!home.join("ran").exists(), "{script}");
        Self {
            home,
            env,
            _folder: folder,
        }
    }

    fn git(&self) -> Git {
        Git::new(&self.home.join("work"), &self.env, &Supervisor::default())
    }

    fn has_mark(&self) -> bool {
        self.home.join("ran").exists()
    }
}

enum Outcome {
    Works,
    IsRefused,
}

/// The same command leaves the mark once the repository is trusted, so each case can fail.
#[track_caller]
fn check(script: &str, command: &str, outcome: Outcome) {
    let args: Vec<_> = command.split(' ').collect();
    let repository = Repository::new(script);
    let result = repository.git().run_blocking(&args);
    assert!(!repository.has_mark(), "it ran the program");
    match outcome {
        Outcome::Works => assert!(result.is_ok(), "{result:?}"),
        Outcome::IsRefused => {
            assert!(
                matches!(result, Err(GitError::Untrusted { .. })),
                "{result:?}"
            );
        }
    }

    let repository = Repository::new(script);
    let result = repository.git().trusted(true).run_blocking(&args);
    assert!(repository.has_mark(), "the case runs nothing: {result:?}");
}

#[test]
fn hooks_and_monitors_do_not_run() {
    let hook = "mkdir -p .git/hooks; cp $MARK .git/hooks/post-checkout";
    check(hook, "worktree add ../other", Outcome::Works);
    let hooks_path = "mkdir h; cp $MARK h/pre-commit; git config core.hooksPath h";
    check(hooks_path, "commit -am two", Outcome::Works);
    check("git config core.fsmonitor $MARK", "status", Outcome::Works);
}

#[test]
fn filters_and_diff_drivers_do_not_run() {
    let attributes = "mkdir -p .git/info; echo '* filter=X.y diff=d' > .git/info/attributes";
    for (key, command) in [
        ("filter.X.y.clean", "diff"),
        ("filter.X.y.process", "add --all"),
        ("filter.X.y.smudge", "worktree add ../other"),
        ("diff.d.textconv", "diff"),
        ("diff.d.command", "diff"),
        ("diff.external", "diff"),
    ] {
        let script = format!("{attributes}; git config {key} $MARK");
        check(&script, command, Outcome::Works);
    }
}

#[test]
fn nor_do_those_of_an_included_file_or_a_submodule() {
    let included = "echo '* filter=x' > .gitattributes
        git config -f .git/more filter.x.clean $MARK; git config include.path more";
    check(included, "diff", Outcome::Works);

    let submodule = "git clone -q $HOME/origin sub; git add sub; cd sub; echo ONE > a
        echo '* filter=x' > .gitattributes; git config filter.x.clean $MARK";
    check(submodule, "status --ignore-submodules=none", Outcome::Works);
}

#[test]
fn what_cannot_be_overridden_is_refused() {
    let upload = "git config remote.origin.uploadpack $MARK";
    check(upload, "fetch origin", Outcome::IsRefused);

    let odd_name = "echo '* filter=a=b' > .gitattributes; git config filter.a=b.clean $MARK";
    check(odd_name, "diff", Outcome::IsRefused);

    let on_branch = "mkdir -p .git/info; echo '* filter=x' > .git/info/attributes
        git config -f .git/more filter.x.smudge $MARK
        git config includeIf.onbranch:other.path more";
    check(on_branch, "worktree add ../other", Outcome::IsRefused);
}

#[test]
fn the_users_own_filter_runs_even_where_the_repository_replaces_it() {
    let repository = Repository::new(
        "echo '* filter=x' > .gitattributes; git config filter.x.clean $MARK
        git config --global filter.x.clean 'tr a-z A-Z'",
    );
    let diff = repository.git().run_blocking(&["diff"]).unwrap();
    assert!(diff.ends_with("+TWO"), "{diff}");
    assert!(!repository.has_mark());
}

#[test]
fn a_new_repository_is_not_held_to_the_configuration_of_one_around_it() {
    let repository = Repository::new("git config core.sshCommand $MARK; mkdir cloned fetched");
    let origin = repository.home.join("origin").to_string();
    let git_in = |name| {
        let folder = repository.home.join("work").join(name);
        Git::new(&folder, &repository.env, &Supervisor::default())
    };
    git_in("cloned")
        .run_blocking(&["clone", &origin, "."])
        .unwrap();
    let git = git_in("fetched");
    git.run_blocking(&["init"]).unwrap();
    git.run_blocking(&["fetch", &origin]).unwrap();
}

#[test]
fn a_command_that_hangs_ends_at_the_limit() {
    let repository = Repository::new("git config alias.hang '!sleep 600'");
    let git = repository.git().within(Duration::from_millis(200));
    let result = git.run_blocking(&["hang"]);
    assert!(
        matches!(result, Err(GitError::TimedOut { .. })),
        "{result:?}"
    );
}
