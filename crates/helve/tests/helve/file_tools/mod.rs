//! The file tools and searches, as cases in the YAML files beside this one.
//!
//! Each case is one session of the real binary in a fresh project, where edits need no approval.
//! [`Case`] and [`Call`] say what a case may hold.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Step, call, computed};
use crate::project::{Project, Run, assert_has, assert_lacks};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    /// Written first.
    files: BTreeMap<String, String>,
    /// A script for what `files` cannot say: bytes, links, modes, times and bulk.
    setup: String,
    env: BTreeMap<String, String>,
    flags: Vec<String>,
    calls: Vec<Call>,
    /// What these files hold at the end. Null means that there is no such file.
    then: BTreeMap<String, Option<String>>,
    /// A script that must succeed at the end.
    verify: String,
}

/// A call must succeed, unless it `fails`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Call {
    /// A script that the user runs just before the call.
    meanwhile: Option<String>,
    tool: String,
    input: Value,
    /// The whole result.
    gives: Option<String>,
    /// It is an error, with each of these in it.
    fails: Option<Vec<String>>,
    has: Vec<String>,
    lacks: Vec<String>,
}

#[test]
fn read() {
    check_all(include_str!("read.yaml"));
}

#[test]
fn edit() {
    check_all(include_str!("edit.yaml"));
}

#[test]
fn write() {
    check_all(include_str!("write.yaml"));
}

#[test]
fn notebooks() {
    check_all(include_str!("notebooks.yaml"));
}

#[test]
fn glob() {
    check_all(include_str!("glob.yaml"));
}

#[test]
fn grep() {
    check_all(include_str!("grep.yaml"));
}

/// Runs every case, so that one failure hides no other.
fn check_all(yaml: &str) {
    let cases: Vec<Case> = serde_saphyr::from_str(yaml).unwrap();
    assert!(!cases.is_empty());
    let mut failed = Vec::new();
    for case in &cases {
        if catch_unwind(AssertUnwindSafe(|| check(case))).is_err() {
            eprintln!("in the case: {}\n", case.name);
            failed.push(&case.name);
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

fn check(case: &Case) {
    let mut project = Project::new();
    for (name, content) in &case.files {
        project.write(name, content);
    }
    project.sh(&case.setup);
    for (name, value) in &case.env {
        project.set_env(name, value);
    }
    project
        .model
        .script(case.calls.iter().map(|it| it.step(&project)));
    let mut flags = vec!["--permission-mode", "acceptEdits"];
    flags.extend(case.flags.iter().map(String::as_str));
    project.ask(&flags);

    let results = project.model.results();
    assert_eq!(results.len(), case.calls.len());
    for (call, (succeeded, text)) in case.calls.iter().zip(results) {
        call.judge(succeeded, &text);
    }
    for (name, expected) in &case.then {
        let actual = project.has(name).then(|| project.read(name));
        assert_eq!(&actual, expected, "{name}");
    }
    project.sh(&case.verify);
}

impl Call {
    fn step(&self, project: &Project) -> Step {
        let step = call(&self.tool, self.input.clone());
        let Some(script) = &self.meanwhile else {
            return step;
        };
        let mut user = project.command("bash");
        user.args(["-ec", script]);
        computed(move |_| {
            Run::of(&mut user).ok();
            step
        })
    }

    fn judge(&self, succeeded: bool, text: &str) {
        let Self { tool, input, .. } = self;
        assert_eq!(succeeded, self.fails.is_none(), "{tool} {input}:\n{text}");
        if let Some(whole) = &self.gives {
            assert_eq!(text, whole, "{tool} {input}");
        }
        for words in self.has.iter().chain(self.fails.iter().flatten()) {
            assert_has(text, &[words]);
        }
        for words in &self.lacks {
            assert_lacks(text, &[words]);
        }
    }
}
